package server

import (
	"bytes"

	"dynonode/coordinator"
	"dynonode/internal/command"
	"dynonode/internal/resp"
)

// holdBytes is how much of an array is kept back from one batch to the next, so
// that a later failure can still replace it with one error.
const holdBytes = 4 << 20

var errShuttingDown = &coordinator.Error{Code: coordinator.TryAgain, Reason: "the node is shutting down"}

// split is a command that is served one key at a time. Its parts may span many
// batches, and none is sent after one is known to have failed.
type split struct {
	spec  *command.Spec
	resp3 bool
	// parts is their number, and answered how many have come back.
	parts, answered int
	// err is the first failure, and stored whether any part may have taken effect.
	err    *coordinator.Error
	stored bool

	sum int64
	// held and listed are for command.List: the elements that are kept back, and
	// how many are out or among those. Once begun, the header has gone out.
	held   []byte
	listed int
	begun  bool
}

func (c *conn) enqueueParts(spec *command.Spec, args [][]byte) {
	whole := &split{spec: spec, resp3: c.resp3, parts: spec.KeyCount(args)}
	part := spec.Part()
	name := []byte(part.Name)
	for i := range whole.parts {
		if c.batch.full() {
			if !c.settle() || whole.err != nil {
				return
			}
			if c.server.overdue() {
				whole.err = errShuttingDown
				c.finish(whole)
				return
			}
		}
		c.add(part, name, spec.PartArgs(args, i)).whole = whole
	}
}

// deliverParts takes in the parts of one command at the start of rest, and
// returns their number.
func (c *conn) deliverParts(rest []*pending) int {
	whole, n := rest[0].whole, 0
	for ; n < len(rest) && rest[n].whole == whole; n++ {
		whole.note(&rest[n].Request)
	}
	if whole.spec.Split.Combine == command.List && whole.err == nil {
		c.list(whole, rest[:n])
	}
	if whole.answered == whole.parts || whole.err != nil {
		c.finish(whole)
	}
	return n
}

func (s *split) note(part *coordinator.Request) {
	s.answered++
	err := part.Err
	if err == nil && resp.IsError(part.Reply) {
		text := bytes.TrimPrefix(bytes.TrimSpace(part.Reply[1:]), []byte("ERR "))
		err = &coordinator.Error{Code: coordinator.Invalid, Reason: string(text)}
	}
	if s.spec.Kind != command.Read && (err == nil || err.Code == coordinator.Uncertain) {
		s.stored = true
	}
	switch {
	case s.err != nil:
	case err != nil:
		s.err = err
	case s.spec.Split.Combine == command.Sum:
		s.sum += resp.IntOf(part.Reply)
	}
}

// list holds or emits the next elements of an array.
func (c *conn) list(whole *split, parts []*pending) {
	whole.listed += len(parts)
	for _, p := range parts {
		element := bytes.TrimPrefix(p.Reply, []byte("*1\r\n"))
		if !whole.begun && whole.listed < whole.parts && len(whole.held)+len(element) <= holdBytes {
			whole.held = append(whole.held, element...)
			continue
		}
		if !whole.begun {
			c.out.buf = resp.AppendArray(c.out.buf, whole.parts)
			c.emit(whole.held)
			whole.held, whole.begun = nil, true
		}
		c.emit(element)
	}
}

// finish emits what is left of the reply.
func (c *conn) finish(whole *split) {
	switch err := whole.err; {
	case err != nil && whole.begun:
		c.server.metrics.failed(failureOf(err.Code))
		element := resp.AppendError(nil, err.Error())
		for range whole.parts - whole.listed {
			c.emit(element)
		}
	case err != nil && whole.stored && err.Code != coordinator.Uncertain:
		c.emitError(&coordinator.Error{Code: coordinator.Uncertain, Reason: "some keys may have been written, and others not: " + err.Reason})
	case err != nil:
		c.emitError(err)
	case whole.spec.Split.Combine == command.Sum:
		c.out.buf = resp.AppendInt(c.out.buf, whole.sum)
	case whole.spec.Split.Combine == command.AllOK:
		c.out.buf = resp.AppendOK(c.out.buf)
	}
}
