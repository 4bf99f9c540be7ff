package coordinator

import (
	"sync"
	"time"
)

const (
	// A caller gains a point each time it is back within eagerGap of its answer, or within
	// the time that the answer took. Otherwise it loses half. From eagerPoints on it is eager.
	eagerGap    = 2 * time.Millisecond
	eagerPoints = 16
	// The gate holds writes only among minEager callers or more, for at most maxHold, and
	// until they fill a round.
	minEager = 8
	maxHold  = 8 * time.Millisecond
)

// Caller is what the coordinator remembers of a connection from one Do to the next.
type Caller struct {
	asked, answered time.Time
	points          int
	passed          uint64 // the gate's turn in which its last writes passed, or zero
}

func (c *Caller) eagerAt(now time.Time) bool {
	if now.Sub(c.answered) > max(eagerGap, c.answered.Sub(c.asked)) {
		c.points /= 2
	} else {
		c.points = min(c.points+1, 4*eagerPoints)
	}
	return c.points >= eagerPoints
}

// gate keeps callers that write without pause in step. Left alone they drift apart into
// many small rounds, and a round's messages and syncs cost the same whatever it carries.
// So an eager caller's writes wait until those who passed before it are back. Reads never
// wait, nor do callers that take their time, and nobody waits for them.
type gate struct {
	release func([]part)
	timer   *time.Timer

	mu      sync.Mutex
	turn    uint64 // changes when the gate gives up on those who are missing
	missing int    // callers that have passed in this turn, and are not back
	callers []*Caller
	held    []part
	writes  int
}

func newGate(release func([]part)) *gate {
	g := &gate{release: release, turn: 1}
	g.timer = time.AfterFunc(time.Hour, g.giveUp)
	g.timer.Stop()
	return g
}

// pass releases the parts of a caller, which may be nil, and returns when they have ended.
func (g *gate) pass(caller *Caller, parts []part) {
	done := make(chan struct{})
	if issueTicket(parts, func() { close(done) }); caller == nil {
		g.release(parts)
		<-done
		return
	}
	start := time.Now()
	g.enter(caller, parts, start)
	<-done
	caller.asked, caller.answered = start, time.Now()
}

func (g *gate) enter(caller *Caller, parts []part, now time.Time) {
	writes := 0
	for i := range parts {
		if parts[i].key.path != pathRead {
			writes += len(parts[i].requests)
		}
	}
	hold := caller.eagerAt(now) && writes > 0
	if !hold && caller.passed == 0 {
		g.release(parts)
		return
	}

	g.mu.Lock()
	if caller.passed == g.turn {
		g.missing--
	}
	if caller.passed = 0; hold {
		g.callers, g.held, g.writes, parts = append(g.callers, caller), append(g.held, parts...), g.writes+writes, nil
	}
	if g.missing == 0 || g.missing+len(g.callers) < minEager || g.writes >= roundRequests {
		parts = append(g.open(), parts...)
	} else if hold && len(g.callers) == 1 {
		g.timer.Reset(maxHold)
	}
	g.mu.Unlock()
	g.release(parts)
}

func (g *gate) open() (parts []part) {
	g.timer.Stop()
	for _, caller := range g.callers {
		caller.passed = g.turn
	}
	clear(g.callers)
	parts, g.missing = g.held, g.missing+len(g.callers)
	g.callers, g.held, g.writes = g.callers[:0], nil, 0
	return parts
}

func (g *gate) giveUp() {
	g.mu.Lock()
	g.turn, g.missing = g.turn+1, 0
	parts := g.open()
	g.mu.Unlock()
	g.release(parts)
}
