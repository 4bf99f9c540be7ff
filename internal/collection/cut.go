package collection

import (
	"math"
	"slices"

	"dynonode/internal/record"
)

// A cut removes its items as soon as it is merged. It takes them out one by one or, if fewer stay than
// go, copies those that stay into a new collection. So it costs what the smaller part costs, and the
// engine frees the old rows in the background. The cut itself is kept, to stop late copies of its items.

const (
	// maxCuts bounds the cuts of a collection, since each of its summaries has them all. A cut mostly
	// includes the one before it, so there are few.
	maxCuts = 8
	// shortRun is the number of items up to which a cut always takes them out one by one.
	shortRun = 256
)

// HasRoomFor reports whether a command may add a cut. If not, it must remove the items with tombstones.
func (s *Summary) HasRoomFor(cut record.Cut) bool {
	return len(s.cuts) < maxCuts || slices.ContainsFunc(s.cuts, cut.Includes)
}

// LeavesNothing reports whether a cut that is later than all elements is sure to leave nothing of its run, which has
// the given length. Nobody then needs to look at the items in it. It reads fewer rows than the run has.
func (c *Collection) LeavesNothing(cut record.Cut, run int) bool {
	if cut.Of == record.SortedSet {
		return c.takesAllMembers(cut, run)
	}
	// Every item is an original of the cut's origin.
	return c.originals == uint64(c.Live[record.List]+c.Live[record.StreamEntry])*originHash(cut.Stamp.Origin())
}

// originHash is zero for no origin. Sums of different mixes of origins differ, as those of digests do.
func originHash(origin record.Origin) uint64 {
	if origin == 0 {
		return 0
	}
	return record.ElementHash([]byte{byte(origin >> 8), byte(origin)})
}

// originalHash returns what an element adds to Summary.originals.
func originalHash(e record.Element) uint64 {
	if !e.Type.HasItems() || e.Cells.Base().Origin() == 0 || !e.IsOriginal() {
		return 0
	}
	return originHash(e.Cells.Base().Origin())
}

// noteCut keeps the summary's cuts in step with the rows. Copies of a summary share the list, so it is never changed in place.
func (s *Summary) noteCut(old, e record.Element) {
	cuts := slices.Clone(s.cuts)
	if !old.Cells.IsZero() {
		cuts = slices.DeleteFunc(cuts, old.Cut().Includes)
	}
	if !e.Cells.IsZero() {
		cuts = append(cuts, e.Clone().Cut())
	}
	s.cuts = cuts
}

// afterCuts returns what the collection's cuts leave of an element.
func (s *Summary) afterCuts(e record.Element) record.Element {
	for _, cut := range s.cuts {
		e = cut.Leaves(e)
	}
	return e
}

// mergeCut keeps a cut in place of those that it includes, and removes its items.
func (c *Collection) mergeCut(cut record.Cut) {
	includesIt := func(other record.Cut) bool { return other.Includes(cut) }
	if c.head.Kills(cut.Stamp) || slices.ContainsFunc(c.cuts, includesIt) {
		return
	}
	for _, other := range c.cuts {
		if cut.Includes(other) {
			c.replace(other.Element(), withoutCells(other.Element()))
		}
	}
	if run := c.RunLength(cut); run > shortRun && run > c.Size-run {
		c.rebuild(c.survivors(cut, run))
	} else {
		c.removeRun(cut)
		c.cutTangled(cut)
	}
	c.replace(withoutCells(cut.Element()), cut.Element())
}

func withoutCells(e record.Element) record.Element { return record.Element{Type: e.Type, Name: e.Name} }

// RunLength counts the items in the run of a cut. It reads about as many rows as the run has, or as lie
// outside it, whichever are fewer.
func (c *Collection) RunLength(cut record.Cut) int {
	for limit := shortRun; ; limit *= 2 {
		if inside := countUpTo(limit, cut, c.WalkRun); inside < limit {
			return inside
		}
		if outside := countUpTo(limit, cut, c.walkRest); outside < limit {
			return c.Len(cut.Of) - outside
		}
	}
}

func countUpTo(limit int, cut record.Cut, walk func(record.Cut, func(Place) bool)) (count int) {
	walk(cut, func(Place) bool {
		count++
		return count < limit
	})
	return count
}

// WalkRun visits the items in the run of a cut, until visit returns false. It starts at the back if the run is
// there, and otherwise goes in order.
func (c *Collection) WalkRun(cut record.Cut, visit func(Place) bool) {
	var from *Place
	if len(cut.After) > 0 && !cut.IsAtBack() {
		after := placeOf(cut.Of, cut.After)
		from = &after
	}
	var position []byte
	c.Walk(cut.Of, from, cut.IsAtBack(), func(p Place) bool {
		position = p.AppendPosition(position[:0], cut.Of)
		if from != nil && cut.BeginsAfter(position) {
			return true
		}
		return cut.Spans(position) && visit(p)
	})
}

// walkRest visits the items outside the run of a cut, from the ends of the collection inwards.
func (c *Collection) walkRest(cut record.Cut, visit func(Place) bool) {
	more := true
	var position []byte
	walkWhile := func(outside func(position []byte) bool, reverse bool) {
		c.Walk(cut.Of, nil, reverse, func(p Place) bool {
			position = p.AppendPosition(position[:0], cut.Of)
			if !outside(position) {
				return false
			}
			more = visit(p)
			return more
		})
	}
	if len(cut.After) > 0 {
		walkWhile(cut.BeginsAfter, false)
	}
	if len(cut.Before) > 0 && more {
		walkWhile(cut.EndsBefore, true)
	}
}

func (c *Collection) removeRun(cut record.Cut) {
	var items []record.Element
	c.WalkRun(cut, c.collect(cut.Of, &items))
	for _, item := range items {
		c.replace(item, cut.Leaves(item))
	}
}

// collect returns a visitor that appends the elements at the places of a type.
func (c *Collection) collect(t record.Type, elements *[]record.Element) func(Place) bool {
	return func(p Place) bool {
		if e, ok := c.Get(t, p.Name); ok {
			*elements = append(*elements, e)
		}
		return true
	}
}

// survivors returns all that a cut leaves of the collection. Its run has the given length.
func (c *Collection) survivors(cut record.Cut, run int) (left []record.Element) {
	if c.highest.Compare(cut.Stamp) > 0 || c.hasUnordered() || !c.LeavesNothing(cut, run) {
		// Something in the run may survive, as when the cut arrives late. Only a look at everything can tell.
		c.ScanAll(0, math.MaxUint64, func(_ uint64, e record.Element) bool {
			if e = cut.Leaves(e); !e.Cells.IsZero() {
				left = append(left, e)
			}
			return true
		})
		return left
	}
	c.walkRest(cut, c.collect(cut.Of, &left))
	for t := range record.Types {
		if t != cut.Of {
			c.Walk(t, nil, false, c.collect(t, &left))
		}
	}
	next := c.Rows().From([]byte{deadShelf}, false)
	for row := next(); row.Key != nil && row.Key[0] == deadShelf; row = next() {
		_, e := readElement(row)
		left = append(left, e)
	}
	return left
}

// hasUnordered reports whether any element that exists cannot be found by a Walk.
func (s *Summary) hasUnordered() bool {
	for t, live := range s.Live {
		if live > 0 && !ordered(record.Type(t)) {
			return true
		}
	}
	return false
}

// rebuild replaces all elements with the given ones.
func (c *Collection) rebuild(elements []record.Element) {
	c.dropAll()
	for _, e := range elements {
		c.replace(withoutCells(e), e)
	}
}
