package storage

import (
	"dynonode/internal/collection"
	"dynonode/ring"
)

// The slots are divided into sections, each with a memory table of its own. Checkpoints
// take them in turn. At any time the tables are thus anything from new to full, and each is
// folded with twice the keys that the same memory would give it if all went at once. What
// a fold costs depends on the pages that it touches, hardly on the keys in each.
const (
	sectionCount    = 64
	slotsPerSection = ring.Slots / sectionCount
)

type section struct {
	active *memtable // nil until the first write
	frozen *memtable // being folded into the engine, or nil
	// from is the first log segment with writes that are not in the engine, or will not be
	// once frozen is.
	from uint64
}

func sectionOf(slot ring.Slot) int { return int(slot / slotsPerSection) }

func (s *Store) section(slot ring.Slot) *section { return &s.sections[sectionOf(slot)] }

// store puts now into the memory table in place of old, with top as the changes to its
// elements. What old borrows is not valid afterwards.
func (r *Reader) store(old, now *Found, top *collection.Layer, seq Seq) {
	s, section := r.s, r.s.section(old.Key.Slot())
	before := section.active.size()
	if section.active == nil {
		section.active = newMemtable()
	}
	var e entry
	if size := entryHead + len(now.Key.Name) + now.Record.Size(); size > maxShared {
		e = appendEntry(make([]byte, 0, size), now, seq)
	} else if e = appendEntry(s.encoded[:0], now, seq); len(e) <= maxShared {
		s.encoded = e
	} else {
		s.encoded = nil
	}
	section.active.put(old.Key.Pos, e, old.shelf, top)
	s.activeBytes += section.active.size() - before
}
