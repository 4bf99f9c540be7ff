package simnet

import (
	"sync"
	"time"
)

// signal is a condition variable that can time out. The Net's mutex guards it.
type signal struct{ fired chan struct{} }

func (s *signal) fire() {
	if s.fired != nil {
		close(s.fired)
		s.fired = nil
	}
}

// wait lets go of mu until s fires, a time comes or cancel is closed. The zero
// time never comes.
func (s *signal) wait(mu *sync.Mutex, until time.Time, cancel <-chan struct{}) {
	if s.fired == nil {
		s.fired = make(chan struct{})
	}
	fired := s.fired
	mu.Unlock()
	defer mu.Lock()
	var timeout <-chan time.Time
	if !until.IsZero() {
		timer := time.NewTimer(time.Until(until))
		defer timer.Stop()
		timeout = timer.C
	}
	select {
	case <-fired:
	case <-timeout:
	case <-cancel:
	}
}

// passed reports whether t has come. The zero time never does.
func passed(t time.Time) bool { return !t.IsZero() && !t.After(time.Now()) }

// sooner returns the earlier of two times, where the zero time means never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
