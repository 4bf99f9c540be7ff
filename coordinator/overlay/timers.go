package overlay

import "time"

// A run holds the store, and with it all other commands. Two timers stop one that takes too long. A script or a
// transaction can be stopped between its steps, and gets stepTime for all of them. A single command can be stopped
// only as it reads rows. Its budget of rows usually does that, and walkTime is for rows that come from the disk.
//
// Each timer counts from its first look at the clock. Most runs end before that, and so never read it.
const (
	stepTime = 10 * time.Millisecond
	walkTime = 100 * time.Millisecond
)

// stepTimer limits the time that a script or a transaction takes for its steps.
type stepTimer struct {
	polls int
	began time.Time
}

// poll reports whether the time is up. The number of polls is bounded too, so that a loop ends under a clock that
// stands still.
func (t *stepTimer) poll() (expired bool) {
	const pollsPerLook, mostPolls = 8, 10000
	t.polls++
	if t.polls%pollsPerLook != 0 {
		return false
	}
	if t.polls == pollsPerLook {
		t.began = time.Now()
		return false
	}
	return t.polls >= mostPolls || time.Since(t.began) > stepTime
}

// budgetPerLook is how much of its budget of rows a run spends between two looks at the clock.
const budgetPerLook = 256

// walkTimer limits the time that a run takes to go through the rows of large collections.
type walkTimer struct {
	lookAt int // the budget at which to look at the clock next
	began  time.Time
}

func newWalkTimer(budget int) walkTimer { return walkTimer{lookAt: budget - budgetPerLook} }

// poll reports whether the time is up, given the budget of rows that is left.
func (t *walkTimer) poll(budget int) (expired bool) {
	if budget > t.lookAt {
		return false
	}
	t.lookAt = budget - budgetPerLook
	if t.began.IsZero() {
		t.began = time.Now()
	}
	return time.Since(t.began) > walkTime
}
