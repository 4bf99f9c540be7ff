package storage

import (
	"bytes"
	"iter"

	"github.com/tidwall/btree"

	"dynonode/internal/collection"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/ring"
)

// shelf is the table that a record belongs in. Tombstones sit apart so
// that listing keys never walks over them.
type shelf uint8

const (
	nowhere shelf = iota
	live
	dead
)

func shelfOf(rec *record.Record, elements *collection.Summary) shelf {
	switch {
	case rec.IsZero() && elements == nil:
		return nowhere
	case elements.TypeOf(rec) != record.None:
		return live
	default:
		return dead
	}
}

// entry is a key's whole record. Its bytes are never changed in place.
type entry struct {
	// data is the key's name, its own cells, and the summary of its elements if it has any.
	data       []byte
	digest     record.Digest
	seq        Seq
	next       *entry            // another key at the same position
	layer      *collection.Layer // the changes to its elements, or nil
	layerBytes int               // as counted in the table's size
	nameBytes  uint32
	shelf      shelf
	below      shelf // where the record that this one hides is, or will be, in the engine
}

func (e *entry) name() []byte  { return e.data[:e.nameBytes:e.nameBytes] }
func (e *entry) cells() []byte { return e.data[e.nameBytes:] }

// entryOverhead is about what an entry costs beside its bytes.
const entryOverhead = 160

// readCells reads an entry's or a row's cells.
func readCells(r *wire.Reader) (rec record.Record, elements *collection.Summary) {
	if rec = record.ReadRecord(r); r.More() {
		elements = collection.ReadSummary(r)
	}
	return rec, elements
}

// memtable holds the records written since a checkpoint began.
type memtable struct {
	index index
	order [ring.Slots]*btree.Set[record.Position]
	bytes int
}

func newMemtable(room int) *memtable { return &memtable{index: newIndex(room)} }

// at returns the first of the entries at pos. m may be nil.
func (m *memtable) at(pos record.Position) *entry {
	if m == nil {
		return nil
	}
	return m.index.find(pos).first
}

// inSlot yields the entries of slot, in order.
func (m *memtable) inSlot(slot ring.Slot) iter.Seq2[record.Position, *entry] {
	return func(yield func(record.Position, *entry) bool) {
		if m.order[slot] == nil {
			return
		}
		m.order[slot].Scan(func(pos record.Position) bool {
			for e := m.at(pos); e != nil; e = e.next {
				if !yield(pos, e) {
					return false
				}
			}
			return true
		})
	}
}

func (m *memtable) get(key record.Key) *entry {
	e := m.at(key.Pos)
	for e != nil && !bytes.Equal(e.name(), key.Name) {
		e = e.next
	}
	return e
}

// seek returns the first position in use from pos on, within its slot.
func (m *memtable) seek(pos record.Position) (next record.Position, found bool) {
	if m != nil && m.order[pos.Slot()] != nil {
		m.order[pos.Slot()].Ascend(pos, func(p record.Position) bool {
			next, found = p, true
			return false
		})
	}
	return next, found
}

// put stores a copy of rec in place of old, and keeps the top layer of elements, which
// may be nil.
func (m *memtable) put(old *Found, rec record.Record, elements *collection.Collection, digest record.Digest, seq Seq) {
	e := old.active
	if e == nil {
		pos := old.Key.Pos
		if m.order[pos.Slot()] == nil {
			m.order[pos.Slot()] = new(btree.Set[record.Position])
		}
		m.order[pos.Slot()].Insert(pos)
		e = &entry{below: old.shelf}
		m.index.add(pos, e)
		m.bytes += entryOverhead
	}
	name := old.Key.Name
	summary, size := elements.Summarize(), len(name)+rec.Size()
	if summary != nil {
		size += 160 // enough for most
	}
	buf := rec.Append(append(make([]byte, 0, size), name...))
	if summary != nil {
		buf = summary.Append(buf)
	}
	if elements != nil && elements.Top != nil {
		m.bytes += elements.Top.Bytes - e.layerBytes
		e.layer, e.layerBytes = elements.Top, elements.Top.Bytes
	}
	m.bytes += cap(buf) - cap(e.data)
	e.data, e.nameBytes = buf, uint32(len(name))
	e.digest, e.seq, e.shelf = digest, seq, shelfOf(&rec, summary)
}
