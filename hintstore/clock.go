package hintstore

import (
	"math"
	"time"
)

// instant is a wall-clock time, in nanoseconds since the Unix epoch.
type instant int64

// add saturates, so that a TTL of centuries means "never" and not "long ago".
func (t instant) add(d time.Duration) instant {
	if sum := t + instant(d); d < 0 || sum >= t {
		return sum
	}
	return math.MaxInt64
}

// clock reads the wall clock once and the monotonic clock from then on, so that
// a step of the wall clock neither kills hints nor prolongs them.
type clock struct {
	anchor  instant
	started time.Time
}

func newClock(wall time.Time) clock {
	return clock{anchor: instant(wall.UnixNano()), started: time.Now()}
}

func (c clock) now() instant { return c.anchor.add(time.Since(c.started)) }
