package server

import (
	"errors"
	"os"
	"time"
)

const (
	// A reply of directBytes goes to the socket without a copy. Smaller ones are
	// gathered, up to flushBytes.
	directBytes = 32 << 10
	flushBytes  = 128 << 10
	// progressBytes is how much a client must take in each write timeout.
	progressBytes = 256 << 10
)

// output holds the replies that are ready, in order.
type output struct {
	buf []byte
	// broken is set once a write has failed. Later replies are dropped.
	broken bool
	// lastCall is the write deadline in a shutdown. Each batch starts a new one,
	// because the cluster may have taken longer than the grace to answer it.
	lastCall time.Time
	ahead    readAhead
}

// emit sends reply after those before it. It does not keep the slice.
func (c *conn) emit(reply []byte) {
	if len(reply) >= directBytes {
		c.flush()
		c.send(reply)
		return
	}
	if c.out.buf = append(c.out.buf, reply...); len(c.out.buf) >= flushBytes {
		c.flush()
	}
}

func (c *conn) flush() {
	c.send(c.out.buf)
	c.out.buf = c.out.buf[:0]
}

func (c *conn) send(b []byte) {
	if len(b) == 0 || c.out.broken {
		return
	}
	c.armReadAhead(stallAfter)
	err := c.writeAll(b)
	c.stopReadAhead()
	if err == nil {
		return
	}
	c.out.broken, c.closing, c.lingerFor = true, true, 0
	c.noteFailedWrite(err)
}

func (c *conn) noteFailedWrite(err error) {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.server.metrics.failed(writeTimeout)
		c.server.cfg.Logger.Warn("closing a client connection that does not read its replies", "client", c.socket.RemoteAddr())
	}
}

func (c *conn) writeAll(b []byte) error {
	for len(b) > 0 {
		c.setWriteDeadline()
		n, err := c.socket.Write(b[:min(len(b), progressBytes)])
		if err != nil {
			return err
		}
		b = b[n:]
	}
	return nil
}

// setWriteDeadline renews the deadline, except in a shutdown: then a batch's
// first write fixes it, so that a slow reader cannot keep the node up.
func (c *conn) setWriteDeadline() {
	// The write that follows reports a dead socket.
	if !c.server.stopping() {
		_ = c.socket.SetWriteDeadline(time.Now().Add(c.server.cfg.Limits.WriteTimeout))
	}
	if c.server.stopping() {
		if c.out.lastCall.IsZero() {
			c.out.lastCall = time.Now().Add(shutdownGrace)
		}
		_ = c.socket.SetWriteDeadline(c.out.lastCall)
	}
}
