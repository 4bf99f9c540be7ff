package server

import (
	"errors"

	"dynonode/internal/script"
)

var scriptHandlers = map[string]func(c *conn, args [][]byte){}

func (s *Server) newScripts() *script.Engine { return new(script.Engine) }

func (s *Server) answerScript([]byte) ([]byte, error) { return nil, errors.ErrUnsupported }
