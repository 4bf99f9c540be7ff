package server

import "net"

// Pipe returns a connection to s from within the process. It must not be called
// during or after Shutdown.
func (s *Server) Pipe() net.Conn {
	client, socket := net.Pipe()
	s.goroutines.Go(func() { s.serveSocket(socket) })
	return client
}
