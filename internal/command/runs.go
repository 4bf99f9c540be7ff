package command

import (
	"bytes"

	"dynonode/internal/collection"
	"dynonode/internal/record"
)

// A run of a list, a stream or a sorted set is removed with a record.Cut, where that is possible. Merging one
// costs as much as the run or as the rest of the collection, whichever is smaller.
const (
	// oneCutUpTo is the cost from which the run is removed in steps, which can be merged between other writes.
	oneCutUpTo = 1 << 14
	// CutStep is the number of items that each step removes.
	CutStep = 2048
)

// removeRun removes count items of type t from the front or the back. The command must make no other
// change afterwards, except at the other end.
func (e editor) removeRun(t record.Type, back bool, count int) {
	if count == 0 {
		return
	}
	e.Elements.ForbidDrift() // which could leave nameAt with no item
	if count == e.Elements.Len(t) {
		e.removeUpTo(t, back, count, nil)
	} else if keep := e.nameAt(t, back, count); keep != nil { // if not, the rows could not be read, and the run is thrown away
		e.removeUpTo(t, back, count, keep)
	}
}

// removeUpTo is removeRun for a caller that knows the first item to stay, which is nil if none does.
func (e editor) removeUpTo(t record.Type, back bool, count int, keep []byte) {
	e.Elements.ForbidDrift() // count and keep must fit the rows, or items that are to stay would go
	size := e.Elements.Len(t)
	cut := record.Cut{Of: t, Before: keep, Stamp: *e.stamp}
	if back {
		cut = record.Cut{Of: t, After: keep, Stamp: *e.stamp}
	}
	changes := e.removalOf(cut, back, count)
	e.lastChanges()
	e.Apply(record.Record{Shape: record.Shape{Stamp: *e.stamp, Type: e.Record.Shape.Type}}, changes...)
	if t == record.List && count == size {
		e.dropExpiry()
	}
}

// nameAt returns a copy of the name that has skip others before it, counted from the front or the back.
func (e editor) nameAt(t record.Type, back bool, skip int) (name []byte) {
	if fromOtherEnd := e.Elements.Len(t) - 1 - skip; fromOtherEnd < skip {
		skip = fromOtherEnd
		back = !back
	}
	e.Elements.WalkPast(t, skip, back, func(p collection.Place) bool {
		name = bytes.Clone(p.Name)
		return false
	})
	return name
}

// removalOf returns the cuts and tombstones that remove the count items in the run of a cut.
func (e editor) removalOf(cut record.Cut, back bool, count int) (changes []record.Element) {
	eachItem := func(visit func(passed int, name []byte)) {
		passed := 0
		e.Elements.Walk(cut.Of, nil, back, func(p collection.Place) bool {
			visit(passed, p.Name)
			passed++
			return passed < count
		})
	}
	remove := func(name []byte) {
		changes = append(changes, record.Element{Type: cut.Of, Name: bytes.Clone(name), Cells: record.Tombstone(cut.Stamp)})
	}

	origin := cut.Stamp.Origin()
	reachesAll := e.Elements.LeavesNothing(cut, count)
	switch {
	case origin == 0 || !e.Elements.HasRoomFor(cut) || !reachesAll && count > CutStep:
		eachItem(func(_ int, name []byte) { remove(name) })
		return changes
	case !reachesAll:
		eachItem(func(_ int, name []byte) {
			if item, _ := e.Elements.Get(cut.Of, name); !cut.Reaches(item.Cells.Head.Stamp) {
				remove(name)
			}
		})
	case min(count, e.Elements.Size-count) > oneCutUpTo:
		eachItem(func(passed int, name []byte) {
			if passed > 0 && passed%CutStep == 0 {
				changes = append(changes, stepOf(cut, back, name))
			}
		})
	}
	return append(changes, cut.Element())
}

// stepOf returns the part of a cut that goes from the front of its run, or from the back, up to a position.
func stepOf(cut record.Cut, back bool, position []byte) record.Element {
	if back {
		cut.After = position
	} else {
		cut.Before = position
	}
	return cut.Element()
}
