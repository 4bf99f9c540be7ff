package storage

import (
	"bytes"

	"github.com/tidwall/btree"

	"dynonode/internal/collection"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/ring"
)

// shelf is the bbolt bucket that a record belongs in. Tombstones sit apart so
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

// entry is a key's whole record. Its byte slices are never changed in place.
type entry struct {
	name       []byte
	cells      []byte            // the key's own, then the summary of its elements if it has any
	layer      *collection.Layer // the changes to its elements, or nil
	layerBytes int               // as counted in the table's size
	digest     record.Digest
	seq        Seq
	shelf      shelf
	below      shelf  // where the record that this one hides is, or will be, in bbolt
	next       *entry // another key at the same position
}

// entryOverhead is about what an entry costs beside its bytes.
const entryOverhead = 128

// readCells reads an entry's or a row's cells.
func readCells(r *wire.Reader) (rec record.Record, elements *collection.Summary) {
	if rec = record.ReadRecord(r); r.More() {
		elements = collection.ReadSummary(r)
	}
	return rec, elements
}

type slotTable = btree.Map[record.Position, *entry]

// memtable holds the records written since a checkpoint began.
type memtable struct {
	slots [ring.Slots]*slotTable
	bytes int
}

// at returns the first of the entries at pos. m may be nil.
func (m *memtable) at(pos record.Position) *entry {
	if m == nil || m.slots[pos.Slot()] == nil {
		return nil
	}
	e, _ := m.slots[pos.Slot()].Get(pos)
	return e
}

func (m *memtable) get(key record.Key) *entry {
	e := m.at(key.Pos)
	for e != nil && !bytes.Equal(e.name, key.Name) {
		e = e.next
	}
	return e
}

// seek returns the first position in use from pos on, within its slot.
func (m *memtable) seek(pos record.Position) (next record.Position, found bool) {
	if m != nil && m.slots[pos.Slot()] != nil {
		m.slots[pos.Slot()].Ascend(pos, func(p record.Position, _ *entry) bool {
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
		slot := old.Key.Slot()
		if m.slots[slot] == nil {
			m.slots[slot] = new(slotTable)
		}
		e = &entry{below: old.shelf}
		e.next, _ = m.slots[slot].Set(old.Key.Pos, e)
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
	m.bytes += len(buf) - len(e.name) - len(e.cells)
	e.name, e.cells = buf[:len(name):len(name)], buf[len(name):]
	e.digest, e.seq, e.shelf = digest, seq, shelfOf(&rec, summary)
}
