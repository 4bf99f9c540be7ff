package server

import "sync"

// subscriber is the part of a connection that receives messages.
//
// Whoever has the turn may write to the socket. The connection's goroutine has it,
// except while it waits for input or is blocked. A courier then writes the messages:
// a goroutine that lives only while there are some.
type subscriber struct {
	conn *conn
	// names and nameBytes belong to the connection's goroutine.
	names     [topicKinds]map[string]struct{}
	nameBytes int

	turn  chan struct{} // full while the turn is taken
	tasks sync.WaitGroup

	mu sync.Mutex
	// frames are RESP2 arrays, shared with other subscribers.
	frames [][]byte
	// behind counts their bytes, and those that are being written.
	behind           int
	courier, dropped bool
}

// newSubscriber gives the turn to its caller.
func newSubscriber(c *conn) *subscriber {
	s := &subscriber{conn: c, turn: make(chan struct{}, 1)}
	s.turn <- struct{}{}
	for kind := range s.names {
		s.names[kind] = map[string]struct{}{}
	}
	return s
}

// push queues a message, or disconnects a subscriber that is too far behind.
func (s *subscriber) push(frame []byte) (queued bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.dropped:
		return false
	case s.behind > s.conn.server.cfg.Limits.MaxSubscriberBytes:
		s.dropped, s.frames = true, nil
		s.tasks.Go(s.disconnect)
		return false
	case !s.courier:
		s.courier = true
		s.tasks.Go(s.runCourier)
	}
	s.frames, s.behind = append(s.frames, frame), s.behind+len(frame)
	return true
}

func (s *subscriber) disconnect() {
	c := s.conn
	c.server.metrics.failed(slowSubscriber)
	c.server.cfg.Logger.Warn("closing a subscriber that is too far behind",
		"client", c.socket.RemoteAddr(), "max_subscriber_bytes", c.server.cfg.Limits.MaxSubscriberBytes)
	c.socket.Close()
}

func (s *subscriber) runCourier() {
	for more := true; more; {
		s.turn <- struct{}{}
		var err error
		s.drain(func(b []byte) {
			if err == nil {
				err = s.conn.writeAll(b)
			}
		})
		if err != nil {
			s.conn.noteFailedWrite(err)
			s.conn.socket.Close()
			s.drop()
		}
		<-s.turn

		s.mu.Lock()
		more = len(s.frames) > 0
		s.courier = more
		s.mu.Unlock()
	}
}

// drain writes the messages that are queued. The caller has the turn.
func (s *subscriber) drain(write func([]byte)) {
	s.mu.Lock()
	frames := s.frames
	s.frames = nil
	s.mu.Unlock()

	var buf []byte
	for i, frame := range frames {
		buf, frames[i] = s.conn.asPush(append(buf, frame...), len(buf)), nil
		if len(buf) >= flushBytes || i == len(frames)-1 {
			write(buf)
			s.mu.Lock()
			s.behind -= len(buf)
			s.mu.Unlock()
			buf = buf[:0]
		}
	}
}

// drop discards the queue, and all that is pushed later.
func (s *subscriber) drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropped, s.frames = true, nil
}

// asPush marks the array at b[at:] as a push, if the protocol has those.
func (s *session) asPush(b []byte, at int) []byte {
	if s.resp3 {
		b[at] = '>'
	}
	return b
}

// takeTurn waits for the courier, which may be stalled like any other write.
func (c *conn) takeTurn() {
	if c.sub != nil {
		c.armReadAhead(stallAfter)
		c.sub.turn <- struct{}{}
		c.stopReadAhead()
		c.sub.drain(c.emit)
	}
}

// yieldTurn must follow a flush.
func (c *conn) yieldTurn() {
	if c.sub == nil {
		return
	}
	if c.closing {
		c.sub.drop()
	}
	<-c.sub.turn
}
