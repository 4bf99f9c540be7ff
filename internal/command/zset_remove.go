package command

import (
	"bytes"

	"dynonode/internal/collection"
	"dynonode/internal/record"
)

// A run of a sorted set is removed with a record.Cut, as in runs.go. The members that the cut would leave anything
// of get tombstones: those that have been incremented, have moved the wrong way, or were written by another origin.
const (
	// middleCutsFrom is the length from which a run that is at neither end is cut. Such cuts seldom include
	// each other, and a collection has room for few.
	middleCutsFrom = 256
	// longestBound is the longest position that a cut of a sorted set names, since every summary repeats it.
	longestBound = 512
)

// popMembers removes and returns up to count of the lowest members, or of the highest, as the command's last change.
func popMembers(c *Call, e *Entry, highest bool, count int64) []collection.Place {
	z := editZset(c, e)
	members := zsetOf(z.Entry).collect(zsetRanks{0, -1}, highest, 0, count)
	ownScoredNames(members)
	// One member can be taken from rows that have drifted, unless a later command could find it again.
	if len(members) != 1 || c.nested {
		z.Elements.ForbidDrift()
	}
	if len(members) > 1 { // a tombstone is quicker than a cut
		first, last := members[0], members[len(members)-1]
		if highest {
			first, last = last, first
		}
		if z.removeWithCut(z.cutAround(first, last), len(members)) {
			return members
		}
	}
	z.removeLast(members)
	return members
}

// removeSpan removes the members of a span as the command's last change, and returns their number.
func (z zsetEditor) removeSpan(span zsetSpan) int {
	z.Elements.ForbidDrift() // ranks and ends must fit the rows, or members that are to stay would go
	if first, last, ok := zsetOf(z.Entry).endsOf(span); ok {
		cut := z.cutAround(first, last)
		if count := z.Elements.RunLength(cut); z.removeWithCut(cut, count) {
			return count
		}
	}
	members := zsetOf(z.Entry).collect(span, false, 0, -1)
	ownScoredNames(members)
	z.removeLast(members)
	return len(members)
}

// endsOf returns the first and the last member of a span, unless it is empty or they cannot be found from its two sides.
func (z zset) endsOf(span zsetSpan) (first, last collection.Place, ok bool) {
	fromBack := span
	switch s := span.(type) {
	case zsetRanks:
		before, within, after := z.rankSpan(s.start, s.stop)
		if within == 0 {
			return first, last, false
		}
		span = zsetRanks{before, before}
		fromBack = zsetRanks{after, after}
	case zsetNames:
		if z.end(false).Score != z.end(true).Score {
			return first, last, false
		}
	}
	ends := z.collect(span, false, 0, 1)
	if len(ends) == 0 {
		return first, last, false
	}
	ends = append(ends, z.collect(fromBack, true, 0, 1)...)
	if len(ends) < 2 || comparePlaces(ends[0], ends[1]) > 0 { // the rows have drifted
		return first, last, false
	}
	return ends[0], ends[1], true
}

// cutAround returns the cut whose run is the members from first to last.
func (z zsetEditor) cutAround(first, last collection.Place) record.Cut {
	return record.Cut{Of: record.SortedSet, After: z.positionNextTo(first, true), Before: z.positionNextTo(last, false), Stamp: *z.stamp}
}

// positionNextTo returns the position of the member after p or, in reverse, before it. It is nil if there is none.
func (z zsetEditor) positionNextTo(p collection.Place, reverse bool) (position []byte) {
	z.walk(&p, reverse, func(next collection.Place) bool {
		if comparePlaces(next, p) != 0 {
			position = next.AppendPosition(nil, record.SortedSet)
		}
		return position == nil
	})
	return position
}

// mayCut reports whether a run of count members can be removed with a cut.
func (z zsetEditor) mayCut(cut record.Cut, count int) bool {
	inMiddle := len(cut.After) > 0 && len(cut.Before) > 0
	if inMiddle && count < middleCutsFrom || max(len(cut.After), len(cut.Before)) > longestBound {
		return false
	}
	return cut.Stamp.Origin() != 0 && z.Elements.HasRoomFor(cut) && z.Elements.IsWorthCutting(cut)
}

// removeWithCut removes the count members in the run of a cut, if that may be cut, and reports whether it has.
func (z zsetEditor) removeWithCut(cut record.Cut, count int) bool {
	if !z.mayCut(cut, count) {
		return false
	}
	emptied := count == z.size()
	var changes []record.Element
	if !z.Elements.LeavesNothing(cut, count) {
		changes = z.tombstonesBeside(cut)
	}
	taken := count - len(changes)
	if min(taken, z.Elements.Size-taken) > oneCutUpTo {
		changes = append(changes, z.stepsOf(cut)...)
	}
	if taken > 0 {
		changes = append(changes, cut.Element())
	}
	z.lastChanges()
	z.Apply(record.Record{Shape: record.Shape{Stamp: *z.stamp, Type: record.SortedSet}}, changes...)
	if emptied {
		z.dropExpiry()
	}
	return true
}

// tombstonesBeside returns a tombstone for each member in the run of a cut that the cut would leave anything of.
func (z zsetEditor) tombstonesBeside(cut record.Cut) (tombstones []record.Element) {
	z.Elements.WalkRun(cut, func(p collection.Place) bool {
		if member, _ := z.element(p.Name); !cut.Leaves(member).Cells.IsZero() {
			tombstones = append(tombstones, record.Element{Type: record.SortedSet, Name: bytes.Clone(p.Name), Cells: record.Tombstone(cut.Stamp)})
		}
		return true
	})
	return tombstones
}

// stepsOf returns ever longer parts of a cut, each of which removes about CutStep more members.
func (z zsetEditor) stepsOf(cut record.Cut) (steps []record.Element) {
	passed := 0
	z.Elements.WalkRun(cut, func(p collection.Place) bool {
		if passed >= CutStep && len(p.Name) < longestBound {
			steps = append(steps, stepOf(cut, cut.IsAtBack(), p.AppendPosition(nil, record.SortedSet)))
			passed = 0
		}
		passed++
		return true
	})
	return steps
}
