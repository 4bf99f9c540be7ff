package coordinator

import (
	"sync"
	"time"

	"dynonode/ring"
)

// slotLocks lets one holder at a time have a slot, in the order of asking. A set
// of slots is asked for in one step, so holders cannot deadlock.
type slotLocks struct {
	mu    sync.Mutex
	queue []*slotLock // held or waited for, oldest first
}

type slotLock struct {
	slots *ring.SlotSet
	gone  chan struct{}
}

// lock waits until the deadline for slots, which must not change until unlock.
func (l *slotLocks) lock(slots *ring.SlotSet, deadline time.Time) (unlock func(), ok bool) {
	mine := &slotLock{slots, make(chan struct{})}
	unlock = func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.queue = without(l.queue, mine)
		close(mine.gone)
	}
	var ahead []*slotLock
	l.mu.Lock()
	for _, other := range l.queue {
		if other.slots.Overlaps(slots) {
			ahead = append(ahead, other)
		}
	}
	l.queue = append(l.queue, mine)
	l.mu.Unlock()

	for _, other := range ahead {
		select {
		case <-other.gone:
		case <-time.After(time.Until(deadline)):
			unlock()
			return nil, false
		}
	}
	return unlock, true
}
