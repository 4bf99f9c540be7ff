package collection

import (
	"bytes"
	"math"

	"dynonode/internal/record"
)

// Collection is the elements of a key. The zero value has none, and so has nil for
// the methods that only read. What they return is valid for as long as the rows below
// are, and a visit must not change the collection.
type Collection struct {
	Summary
	// Top takes the changes. It is made when it is first needed.
	Top   *Layer
	Below Rows
	// Observe, if set, is told how the digest of the elements with a hash changes.
	// A Merge that replaces all rows at once sets it to nil instead.
	Observe func(hash uint64, change record.Digest)
	// Index, if set, is kept up to date by Merge, or likewise set to nil.
	Index *RankIndex
	// Drift is nil unless the rows are fetched from another node. Drafts share it.
	Drift *Drift
}

// Drift is about rows that are fetched while a command runs. They can change meanwhile, and then fit neither
// the Summary nor each other.
type Drift struct {
	// Happened is set once rows have arrived that are newer than the Summary.
	Happened bool
	// Highest is a time that no stamp in the fetched rows is above.
	Highest uint64
	// Matters is set by a command whose change is right only if that has not happened.
	Matters bool
}

// Misleads reports whether the command must run again. d may be nil.
func (d *Drift) Misleads() bool { return d != nil && d.Happened && d.Matters }

// ForbidDrift has the command run again if the rows have drifted, or do so before its end. It sees no more rows then.
func (c *Collection) ForbidDrift() {
	if c != nil && c.Drift != nil {
		c.Drift.Matters = true
	}
}

// Rows returns the rows that show, or nil.
func (c *Collection) Rows() Rows {
	if c == nil || c.Size == 0 {
		return nil
	}
	return c.Top.Over(c.Below)
}

// Draft returns a collection that starts as c, and whose changes leave c alone.
func (c *Collection) Draft() *Collection {
	if c == nil {
		return nil
	}
	return &Collection{Summary: c.Summary, Below: c.Rows(), Drift: c.Drift}
}

// Len returns the number of elements of type t that exist.
func (c *Collection) Len(t record.Type) int {
	if c == nil {
		return 0
	}
	return c.Live[t]
}

// Summarize returns the summary, or nil if there are no elements.
func (c *Collection) Summarize() *Summary {
	if c == nil || c.Size == 0 {
		return nil
	}
	return &c.Summary
}

// TypeOf is Summary.TypeOf.
func (c *Collection) TypeOf(own record.Record) record.Type { return c.Summarize().TypeOf(&own) }

// Get returns an element that exists.
func (c *Collection) Get(t record.Type, name []byte) (record.Element, bool) {
	if c.Len(t) == 0 {
		return record.Element{Type: t, Name: name}, false
	}
	return c.get(liveShelf, t, name)
}

// Stored returns all the cells of an element, whether it exists or not.
func (c *Collection) Stored(t record.Type, name []byte) record.Element {
	e, ok := c.Get(t, name)
	if !ok && c != nil && c.Size > c.Live[t] {
		e, _ = c.get(deadShelf, t, name)
	}
	return e
}

func (c *Collection) get(shelf byte, t record.Type, name []byte) (record.Element, bool) {
	row := Row{Key: elementKey(shelf, t, name)}
	row.Value = c.Rows().Get(row.Key)
	if row.Value == nil {
		return record.Element{Type: t, Name: name}, false
	}
	_, e := readElement(row)
	return e, true
}

// Scan visits the elements of type t that exist, in the order of their hashes from
// the given one on, until visit returns false.
func (c *Collection) Scan(t record.Type, from uint64, visit func(hash uint64, e record.Element) bool) {
	if c.Len(t) == 0 {
		return
	}
	next := c.Rows().From(hashKey(liveShelf, from), false)
	for row := next(); row.Key != nil && row.Key[0] == liveShelf; row = next() {
		if hash, e := readElement(row); e.Type == t && !visit(hash, e) {
			return
		}
	}
}

// ScanAll is Scan for all elements, tombstones too, with hashes from first to last.
func (c *Collection) ScanAll(first, last uint64, visit func(hash uint64, e record.Element) bool) {
	rows := c.Rows()
	if rows == nil {
		return
	}
	nextLive, nextDead := rows.From(hashKey(liveShelf, first), false), rows.From(hashKey(deadShelf, first), false)
	for live, dead := nextLive(), nextDead(); ; {
		var row Row
		switch hasLive, hasDead := live.Key != nil && live.Key[0] == liveShelf, dead.Key != nil && dead.Key[0] == deadShelf; {
		case hasLive && (!hasDead || bytes.Compare(live.Key[1:], dead.Key[1:]) < 0):
			row = live
			live = nextLive()
		case hasDead:
			row = dead
			dead = nextDead()
		default:
			return
		}
		if hash, e := readElement(row); hash > last || !visit(hash, e) {
			return
		}
	}
}

// All returns a copy of every element, tombstones too.
func (c *Collection) All() (elements []record.Element) {
	c.ScanAll(0, math.MaxUint64, func(_ uint64, e record.Element) bool {
		elements = append(elements, e.Clone())
		return true
	})
	return elements
}

// Accompanying returns a copy of the elements that travel with their key, whose head is given. That is all of them, unless the
// collection is Large. Of a long string it is then the header, without which the string would seem absent until its chunks arrive.
func (c *Collection) Accompanying(head record.Head) []record.Element {
	if !c.Summarize().Large() {
		return c.All()
	}
	if header, ok := c.Get(record.Chunk, head.ChunkHeaderName()); ok {
		return []record.Element{header.Clone()}
	}
	return nil
}

// Walk visits the places of an ordered type in order, or in reverse, until
// visit returns false. It starts at from, which is included, or if that is nil at
// the end. A score of -0 is given as 0.
func (c *Collection) Walk(t record.Type, from *Place, reverse bool, visit func(Place) bool) {
	if c.Len(t) == 0 {
		return
	}
	start := []byte{orderShelf, byte(t)}
	if from != nil {
		start = orderKey(t, *from)
	} else if reverse {
		start[1]++
	}
	c.walkOrder(start, reverse, func(row Row) bool {
		if typ := record.Type(row.Key[1]); typ != t {
			return reverse == (typ > t) // t's rows are still to come
		}
		return visit(readPlace(t, row))
	})
}

// walkOrder visits the order rows of all types from start on, or back.
func (c *Collection) walkOrder(start []byte, reverse bool, visit func(Row) bool) {
	final := c.last
	if reverse {
		final = c.first
	}
	switch {
	case len(final) == 0, reverse && bytes.Compare(start, c.first) < 0, !reverse && bytes.Compare(start, c.last) > 0:
		return
	case bytes.Compare(start, c.first) < 0:
		start = c.first
	case bytes.Compare(start, c.last) > 0:
		start = c.last
	}
	next := c.Rows().From(start, reverse)
	for row := next(); len(row.Key) >= 2 && row.Key[0] == orderShelf; row = next() {
		if !visit(row) || bytes.Equal(row.Key, final) {
			return
		}
	}
}
