package gossip

import (
	"slices"
	"time"

	"dynonode/internal/record"
)

// keptMarks is how many steps lie between a mark and the floor's reaching it:
//
//  1. the mark is taken: from the next epoch on, all stamps are above it
//  2. the fence passes its epoch, so nothing older than the mark arrives any more
//  3. the replicas converge, so the tombstones below the mark are on all of them
//  4. the fence passes the epochs in which a dead value could still be read and sent
//  5. former owners have given up whatever reached them before that
const keptMarks = 5

// Horizon is how far the whole cluster has got with purging. It takes a step only when
// every member has just converged with all its replicas, so safety rests on no clock and
// no grace period.
type Horizon struct {
	// Fence is the latest epoch whose writes and hints are refused.
	Fence uint32 `json:"fence"`
	// Floor is the stamp time below which tombstones are purged.
	Floor uint64 `json:"floor"`
	// At is when the latest step was taken, in Unix nanoseconds.
	At    int64  `json:"at"`
	Marks []Mark `json:"marks"`
}

// Mark is what the members said when they had converged under an epoch.
type Mark struct {
	Epoch uint32 `json:"epoch"`
	// Time is the earliest of their clocks.
	Time uint64 `json:"time"`
	// Writers is all the ids under which they could add to counter totals.
	Writers []uint64 `json:"writers"`
}

// Latest returns the newest mark, which is zero before the first step.
func (h Horizon) Latest() Mark {
	if len(h.Marks) == 0 {
		return Mark{}
	}
	return h.Marks[len(h.Marks)-1]
}

// after returns the horizon with one more mark. The floor stays life behind it.
func (h Horizon) after(mark Mark, life time.Duration, now time.Time) Horizon {
	latest := h.Latest()
	mark.Time = max(mark.Time, latest.Time+1)
	h.Fence, h.At = latest.Epoch, now.UnixNano()
	if h.Marks = append(slices.Clone(h.Marks[max(len(h.Marks)-keptMarks+1, 0):]), mark); len(h.Marks) == keptMarks {
		h.Floor = max(h.Floor, min(h.Marks[0].Time, mark.Time-min(mark.Time, uint64(life))))
	}
	return h
}

// nextFloor returns the highest floor that the next step can have.
func (h Horizon) nextFloor() uint64 {
	if i := len(h.Marks) + 1 - keptMarks; i >= 0 {
		return h.Marks[i].Time
	}
	return 0
}

func (h Horizon) purge(floor uint64) record.Purge {
	p := record.Purge{Floor: floor, Mark: h.Latest().Time}
	for _, mark := range h.Marks {
		p.Writers = append(p.Writers, mark.Writers...)
	}
	slices.Sort(p.Writers)
	return p
}
