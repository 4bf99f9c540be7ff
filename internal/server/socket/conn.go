package socket

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"dynonode/internal/resp"
)

// idleAfter is how long a silent connection keeps its buffers, at least.
const idleAfter = 2 * time.Second

// Linger is how long input is still read and dropped before a close. Closing a socket
// with input unread resets it, and the client could then lose the last replies.
type Linger time.Duration

const (
	// NoLinger is for a client that is owed nothing.
	NoLinger Linger = 0
	// ShortLinger is for a client that expects the end.
	ShortLinger = Linger(50 * time.Millisecond)
	// LongLinger is for one that may be in the middle of a large request.
	LongLinger = Linger(time.Second)
)

// Config is what a Conn needs from its server.
type Config struct {
	Shutdown *Shutdown
	// WriteTimeout fails a write that makes no progress for so long. OnWriteTimeout is then called.
	WriteTimeout   time.Duration
	OnWriteTimeout func()
	// OnIdle is called from within Fill when the connection gives back its buffers.
	OnIdle func()
	// Bytes may be shared by many connections.
	Bytes *ByteCounts
}

// ByteCounts counts what clients have sent and been sent, without TLS's share.
type ByteCounts struct{ In, Out atomic.Int64 }

// Conn is a client's socket and its buffers. Any goroutine may call Close, Interrupt and
// the methods that return addresses. The others are for the connection's own.
type Conn struct {
	cfg    Config
	socket net.Conn
	limits *resp.Limits

	in    input
	out   output
	ahead readAhead
	// timed is set while the socket has a read deadline, and heard if anything has been
	// read since that was set.
	timed, heard bool

	ending bool
	linger Linger
	closed atomic.Bool
}

// New returns a Conn on socket. Call SetLimits before the first read or write.
func New(socket net.Conn, cfg Config) *Conn { return &Conn{cfg: cfg, socket: socket} }

// SetLimits bounds the requests from now on.
func (c *Conn) SetLimits(limits *resp.Limits) { c.limits = limits }

// RemoteAddr returns the client's address.
func (c *Conn) RemoteAddr() net.Addr { return c.socket.RemoteAddr() }

// LocalAddr returns the address that the client has reached.
func (c *Conn) LocalAddr() net.Addr { return c.socket.LocalAddr() }

type handshaker interface{ HandshakeContext(context.Context) error }

// Secured reports whether the socket has TLS.
func (c *Conn) Secured() bool {
	_, ok := c.socket.(handshaker)
	return ok
}

// Handshake completes TLS, if the socket has it. Left to the first read, the handshake
// would have no deadline.
func (c *Conn) Handshake(timeout time.Duration) error {
	secured, ok := c.socket.(handshaker)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(c.cfg.Shutdown.Running(), timeout)
	defer cancel()
	return secured.HandshakeContext(ctx)
}

// Next returns the next whole request that has been read, if there is one. The next call
// uses the slice again, but not the arguments in it.
func (c *Conn) Next() (args [][]byte, ok bool, err *resp.ProtocolError) { return c.in.next(c.limits) }

// Fill waits for more input, and reports whether there is any.
func (c *Conn) Fill() bool {
	for {
		space := c.in.makeRoom()
		if c.in.refused { // Next says so
			return true
		}
		if c.heard && !c.timed {
			// One deadline serves many reads, because each change of it moves a timer.
			_ = c.socket.SetReadDeadline(time.Now().Add(idleAfter))
			c.timed = true
			c.heard = false
		}
		// This comes after the deadline is set, which may have undone an Interrupt.
		if c.cfg.Shutdown.Begun() {
			return false
		}
		n, err := c.read(space)
		if n > 0 {
			c.in.grow(n)
			c.cfg.Bytes.In.Add(int64(n))
			c.heard = true
			return true
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return false
		}
		c.clearReadDeadline()
	}
}

// read returns what was read ahead, before anything newer.
func (c *Conn) read(p []byte) (int, error) {
	if n := c.ahead.backlog.take(p); n > 0 {
		return n, nil
	}
	return c.socket.Read(p)
}

// clearReadDeadline follows a deadline that has passed. A connection that was silent for
// all of it gives back its buffers, and then waits with no timer.
func (c *Conn) clearReadDeadline() {
	_ = c.socket.SetReadDeadline(time.Time{})
	c.timed = false
	if c.heard {
		return
	}
	c.in.release()
	c.out.buf = nil
	c.cfg.OnIdle()
}

// interruptRead ends a read that is waiting, and any later one.
func (c *Conn) interruptRead() { _ = c.socket.SetReadDeadline(time.Unix(1, 0)) }

// Interrupt follows Shutdown.Begin. It ends a read that is waiting, and leaves a write
// only the rest of the grace.
func (c *Conn) Interrupt() {
	c.interruptRead()
	_ = c.socket.SetWriteDeadline(*c.cfg.Shutdown.deadline.Load())
}

// End asks for the connection to be closed once the replies so far are written.
func (c *Conn) End(linger Linger) {
	c.ending = true
	c.linger = linger
}

// Ending reports whether End or Close has been called, or a write has failed.
func (c *Conn) Ending() bool { return c.ending || c.closed.Load() }

// Refuse sends a client that is not served its only reply. Finish or Close must follow.
func (c *Conn) Refuse(reply []byte) {
	_ = c.socket.SetWriteDeadline(time.Now().Add(time.Duration(ShortLinger)))
	if _, err := c.socket.Write(reply); err == nil {
		c.End(ShortLinger)
	}
}

// Finish lingers for as long as End has asked, and closes the socket.
func (c *Conn) Finish() {
	defer c.Close()
	halves, ok := c.socket.(interface{ CloseWrite() error })
	if c.linger == NoLinger || !ok || halves.CloseWrite() != nil {
		return
	}
	// It waits in short turns, so that a shutdown need not wait for the end.
	end := time.Now().Add(time.Duration(c.linger))
	for time.Now().Before(end) {
		_ = c.socket.SetReadDeadline(time.Now().Add(time.Duration(ShortLinger)))
		_, err := io.Copy(io.Discard, c.socket)
		if !errors.Is(err, os.ErrDeadlineExceeded) || c.cfg.Shutdown.Begun() {
			return
		}
	}
}

// Close closes the socket at once. Reads and writes that are waiting fail.
func (c *Conn) Close() {
	c.closed.Store(true)
	c.socket.Close()
}
