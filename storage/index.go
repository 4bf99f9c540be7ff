package storage

import (
	"math/bits"
	"math/rand/v2"

	"dynonode/internal/record"
)

// index finds the entries of a memory table by position. It is not a Go map because a
// lookup's cost is its cache misses, and Reader.Each must be able to take those apart.
type index struct {
	cells []cell // a power of two of them, at most half in use
	used  int
	// A position's home is the top of its product with scatter, which no client can know.
	scatter uint64
	shift   uint8
}

type cell struct {
	pos   record.Position
	first *entry
}

func newIndex(room int) index {
	width := bits.Len(uint(max(2*room, 256) - 1))
	return index{cells: make([]cell, 1<<width), scatter: rand.Uint64() | 1, shift: uint8(64 - width)}
}

func (x *index) home(pos record.Position) int { return int(uint64(pos) * x.scatter >> x.shift) }

// find returns the cell of pos, which is an empty one if it has none.
func (x *index) find(pos record.Position) *cell {
	for i := x.home(pos); ; i = (i + 1) & (len(x.cells) - 1) {
		if c := &x.cells[i]; c.first == nil || c.pos == pos {
			return c
		}
	}
}

// add puts e before the other entries at pos.
func (x *index) add(pos record.Position, e *entry) {
	if 2*x.used >= len(x.cells) {
		old := *x
		*x = newIndex(2 * old.used)
		x.used = old.used
		for _, c := range old.cells {
			if c.first != nil {
				*x.find(c.pos) = c
			}
		}
	}
	c := x.find(pos)
	if c.first == nil {
		x.used++
	}
	e.next, *c = c.first, cell{pos, e}
}

// prefetchRun is how many keys are prefetched together: few enough to stay in the cache.
const prefetchRun = 64

// Each calls visit for 0 to n-1, having brought into the processor's cache what Get will
// need for the key at each position. A lookup is a chain of three misses. Taking each step
// for many keys at once lets the processor overlap them.
func (r *Reader) Each(n int, positionOf func(int) record.Position, visit func(int)) {
	var positions [prefetchRun]record.Position
	var entries [prefetchRun]*entry
	var states [prefetchRun]*slotState
	for start := 0; start < n; start += prefetchRun {
		x, run, sum := &r.s.active.index, positions[:min(n-start, prefetchRun)], 0
		for i := range run {
			run[i] = positionOf(start + i)
		}
		for i, pos := range run {
			entries[i], states[i] = x.cells[x.home(pos)].first, r.s.slots[pos.Slot()]
		}
		for i, pos := range run {
			entries[i] = x.find(pos).first
		}
		for i := range run {
			if e, st := entries[i], states[i]; e != nil && st != nil {
				sum += len(e.data) + int(e.shelf) + len(st.dbs) + len(st.damage) + int(st.promises[LocalDC].Ballot)
			}
		}
		for i := range run {
			if e, st := entries[i], states[i]; e != nil && st != nil && len(st.dbs) > 0 {
				sum += int(e.data[0]) + int(e.data[len(e.data)/2]) + int(e.data[len(e.data)-1]) + int(st.dbs[0].db)
			}
		}
		r.prefetched = sum // so that the compiler keeps the loads
		for i := range run {
			visit(start + i)
		}
	}
}
