package server

import (
	"sync/atomic"
	"time"
)

const (
	// stallAfter is how long a write waits before the server reads ahead.
	stallAfter = 50 * time.Millisecond
	chunkBytes = 64 << 10
)

// readAhead keeps a connection reading while a write is stalled, or a command blocks. Many clients
// send a whole pipeline before they read a reply. Once the socket's buffers are
// full both ways, each side would otherwise wait for the other for ever.
//
// The input is only stored. From the timer's firing to the send on done, its
// goroutine owns the socket's read side and the backlog.
type readAhead struct {
	timer *time.Timer
	stop  atomic.Bool
	done  chan struct{}
	// hungUp, if it is set, is called when the client has gone, or has sent too much to tell.
	hungUp func()
}

func (c *conn) armReadAhead(after time.Duration) {
	ahead := &c.out.ahead
	c.in.backlog.limit = c.limits().RequestBytes
	if ahead.timer == nil {
		ahead.done = make(chan struct{}, 1)
		ahead.timer = time.AfterFunc(after, c.readAhead)
		return
	}
	ahead.timer.Reset(after)
}

func (c *conn) stopReadAhead() {
	ahead := &c.out.ahead
	if ahead.timer.Stop() {
		return
	}
	ahead.stop.Store(true)
	c.interruptRead()
	<-ahead.done
	ahead.stop.Store(false)
	c.in.timed = true // the deadline has passed: the next read clears it
}

// readAhead leaves errors to the connection's own next read, which meets them
// again after the backlog.
func (c *conn) readAhead() {
	ahead, backlog := &c.out.ahead, &c.in.backlog
	err := c.socket.SetReadDeadline(time.Time{})
	for err == nil && backlog.size < backlog.limit && !ahead.stop.Load() {
		var n int
		n, err = c.socket.Read(backlog.room())
		backlog.grow(n)
	}
	if !ahead.stop.Load() && ahead.hungUp != nil {
		ahead.hungUp()
	}
	ahead.done <- struct{}{}
}

// backlog is a queue of bytes, in chunks so that it grows without copying.
type backlog struct {
	chunks      [][]byte
	size, limit int
}

// room returns the space at the end of the queue, for grow to claim.
func (b *backlog) room() []byte {
	if n := len(b.chunks); n == 0 || len(b.chunks[n-1]) == cap(b.chunks[n-1]) {
		b.chunks = append(b.chunks, make([]byte, 0, chunkBytes))
	}
	last := b.chunks[len(b.chunks)-1]
	return last[len(last):cap(last)]
}

func (b *backlog) grow(n int) {
	last := &b.chunks[len(b.chunks)-1]
	*last = (*last)[:len(*last)+n]
	b.size += n
}

// take moves bytes from the front of the queue to p.
func (b *backlog) take(p []byte) (n int) {
	for len(b.chunks) > 0 && n < len(p) {
		copied := copy(p[n:], b.chunks[0])
		n += copied
		if b.chunks[0] = b.chunks[0][copied:]; len(b.chunks[0]) == 0 {
			b.chunks[0], b.chunks = nil, b.chunks[1:]
		}
	}
	b.size -= n
	return n
}
