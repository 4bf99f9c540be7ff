package gossip

import (
	"math"
	"time"
)

// phiWindow is how many intervals the mean is taken over.
const phiWindow = 100

// detector is a phi-accrual failure detector that takes the intervals between
// heartbeats to be exponentially distributed.
type detector struct {
	period    time.Duration // the floor of the mean
	last      time.Time
	beats     int
	intervals [phiWindow]time.Duration
	sum       time.Duration
}

func (d *detector) beat(now time.Time) {
	if d.beats > 0 {
		oldest := &d.intervals[(d.beats-1)%phiWindow]
		d.sum += now.Sub(d.last) - *oldest
		*oldest = now.Sub(d.last)
	}
	d.last = now
	d.beats++
}

func (d *detector) reset() { *d = detector{period: d.period} }

// excuse takes a time in which this node was not listening out of the silence.
func (d *detector) excuse(pause time.Duration, now time.Time) {
	if d.last = d.last.Add(pause); d.last.After(now) {
		d.last = now
	}
}

// phi is the suspicion to report: none until there is an interval to go by.
func (d *detector) phi(now time.Time) float64 {
	if d.beats < 2 {
		return 0
	}
	return d.suspicion(now)
}

// suspicion is what convicts. After a single heartbeat, the mean is the period.
func (d *detector) suspicion(now time.Time) float64 {
	mean := d.period
	if d.beats > 1 {
		mean = max(mean, d.sum/time.Duration(min(d.beats-1, phiWindow)))
	}
	return float64(now.Sub(d.last)) / (float64(mean) * math.Ln10)
}
