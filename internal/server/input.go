package server

import (
	"errors"
	"io"
	"os"
	"time"

	"dynonode/internal/resp"
	"dynonode/internal/wire"
)

const (
	// The input buffer starts at idleBytes, and doubles up to busyBytes while
	// reads fill it. Only a larger request takes it further.
	idleBytes = 1 << 10
	busyBytes = 64 << 10
	// keepBytes and keepArguments are the most that stay allocated between requests.
	keepBytes     = 1 << 20
	keepArguments = 1 << 10
	// idleAfter is how long a silent connection keeps its buffers, at least.
	idleAfter = 2 * time.Second

	shortLinger = 50 * time.Millisecond
	longLinger  = time.Second
)

// input holds the bytes that a client has sent and that have not been run.
type input struct {
	// buf[start:] is unparsed. The batch's arguments point into buf[:start], so
	// nothing moves until the batch is answered.
	buf    []byte
	start  int
	framer resp.Framer
	args   [][]byte
	// backlog comes after buf. It was read while a write was stalled.
	backlog backlog
	// timed is set while the socket has the idle deadline, and heard if
	// anything has been read since that was set.
	timed, heard bool
}

// next returns the next complete request. Its slice is reused by the next call.
func (in *input) next(limits *resp.Limits) (args [][]byte, ok bool, err *resp.ProtocolError) {
	args, size, err := in.framer.Next(in.buf[in.start:], in.args, limits)
	in.args, in.start = args, in.start+size
	return args, size > 0, err
}

// makeRoom drops what has been run, and sizes the buffer for the next read. It
// grows with the bytes that have come, never with those that are announced.
func (in *input) makeRoom() {
	pending, size := in.buf[in.start:], max(cap(in.buf), idleBytes)
	switch known := in.framer.Size(); {
	case len(pending) == size && known > busyBytes:
		size = min(4*size, known)
	case len(pending) == size, len(in.buf) == size && size < busyBytes:
		size *= 2
	case size > keepBytes && in.start > 0:
		size = max(min(2*len(pending), size), busyBytes)
	}
	switch {
	case size != cap(in.buf):
		in.buf, in.args = wire.Append(make([]byte, 0, size), pending), nil
	case in.start > 0:
		in.buf = append(in.buf[:0], pending...)
	}
	in.start = 0
	if cap(in.args) > keepArguments {
		in.args = nil
	}
}

// fill waits for more input, and reports whether there is any.
func (c *conn) fill() bool {
	in := &c.in
	for {
		in.makeRoom()
		if in.heard && !in.timed {
			// Set once for many reads: each change of deadline moves a timer.
			_ = c.socket.SetReadDeadline(time.Now().Add(idleAfter)) // the read reports a dead socket
			in.timed, in.heard = true, false
		}
		if c.server.stopping() {
			return false
		}
		n, err := c.receive(in.buf[len(in.buf):cap(in.buf)])
		if n > 0 {
			in.buf, in.heard = in.buf[:len(in.buf)+n], true
			return true
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return false
		}
		c.endDeadline()
	}
}

func (c *conn) receive(p []byte) (int, error) {
	if n := c.in.backlog.take(p); n > 0 {
		return n, nil
	}
	return c.socket.Read(p)
}

// endDeadline gives back the buffers of a connection that has been silent for
// all of the idle deadline. Such a connection then waits with no timer.
func (c *conn) endDeadline() {
	in := &c.in
	_ = c.socket.SetReadDeadline(time.Time{}) // the read reports a dead socket
	in.timed = false
	if in.heard {
		return
	}
	c.batch, c.out.buf = batch{}, nil
	if len(in.buf) == 0 {
		in.buf, in.args = nil, nil
	}
}

// interruptRead ends a read that is waiting, and any later one.
func (c *conn) interruptRead() {
	_ = c.socket.SetReadDeadline(time.Unix(1, 0)) // a closed socket has no reader
}

// linger reads and drops input for a moment before a close. Closing a socket
// with input unread resets it, and the client could lose the last replies.
func (c *conn) linger(limit time.Duration) {
	socket, ok := c.socket.(interface{ CloseWrite() error })
	if limit == 0 || !ok || socket.CloseWrite() != nil {
		return
	}
	// In short turns, so that a shutdown need not wait for the end.
	for end := time.Now().Add(limit); time.Now().Before(end); {
		_ = c.socket.SetReadDeadline(time.Now().Add(shortLinger)) // the read reports a dead socket
		if _, err := io.Copy(io.Discard, c.socket); !errors.Is(err, os.ErrDeadlineExceeded) || c.server.stopping() {
			return
		}
	}
}
