package storage

import (
	"slices"

	"dynonode/internal/collection"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/ring"
	"dynonode/storage/engine"
	"dynonode/storage/memtable"
)

// Found is a key's record. It may borrow memory from the store: use Keep to
// hold on to it after the Reader has ended.
type Found struct {
	Key    record.Key
	Record record.Record
	// Elements is nil if the key has none. Collection gives them.
	Elements *collection.Summary
	// Damaged means that the replica has lost this key's record. All it knows is
	// a bound on the stamps, which Highest gives.
	Damaged bool

	digest   record.Digest // zero until it is needed
	reader   *Reader
	highest  uint64
	table    keyTable
	borrowed bool
}

// Digest returns the digest of the record.
func (f *Found) Digest() record.Digest {
	if f.digest == (record.Digest{}) {
		f.digest = f.Elements.KeyDigest(f.Key, &f.Record)
	}
	return f.digest
}

// Type returns the type that the key shows in its database, expired or not.
func (f *Found) Type() record.Type {
	if f.Key.IsLibraries() {
		return record.None
	}
	return f.Elements.TypeOf(&f.Record)
}

// Delta returns the key's state, less the elements of a large collection.
func (f *Found) Delta() record.Delta {
	return record.Delta{Key: f.Key, Record: f.Record, Elements: f.Collection().Accompanying(f.Record.Head)}
}

// Highest returns a time that no stamp of the key is above.
func (f *Found) Highest() uint64 { return max(f.highest, f.Record.Highest().Time) }

// Keep returns the record in memory that outlives the Reader. That is taken from in, which
// may be nil.
func (f *Found) Keep(in *record.Arena) record.Record {
	if f.borrowed {
		return in.Clone(f.Record)
	}
	kept := f.Record // of a huge entry, whose bytes stay as they are
	kept.Totals = slices.Clone(kept.Totals)
	return kept
}

// Get returns the record of key. A FLUSHDB shows as the tombstone that it stands
// for, so that callers need not know about FLUSHDB.
func (r *Reader) Get(key record.Key) Found {
	found := r.load(key)
	st := r.s.slots[key.Slot()]
	if cleared := st.clearedFor(key); !cleared.IsZero() && found.Record.Head.Stamp.IsZero() {
		found.Record.Head = record.Tombstone(cleared).Head
		found.digest = record.Digest{}
		r.seq = max(r.seq, r.s.cleared)
	}
	if d := st.damageAt(key.Pos); d != nil {
		found.Damaged = true
		found.highest = d.highest
	}
	if r.s.lost.Has(key.Slot()) && found.Record.Head.Stamp.Time <= st.damageAt(wholeSlot(key.Slot())).highest {
		found.Damaged = true
		found.highest = st.highest
	}
	return found
}

// Has reports whether Get would find key intact, with the given digest. It is quicker.
func (r *Reader) Has(key record.Key, digest record.Digest) bool {
	st := r.s.slots[key.Slot()]
	if e := r.entry(key); e != nil && len(st.damage) == 0 && st.clearedAt(key.Pos.DB()).IsZero() {
		r.seq = max(r.seq, Seq(e.Seq()))
		return e.Digest() == digest
	}
	found := r.Get(key)
	return !found.Damaged && found.Digest() == digest
}

// Bound returns a time that no stamp of key is above.
func (r *Reader) Bound(key record.Key) uint64 {
	found := r.Get(key)
	return found.Highest()
}

// Highest returns a time that no stamp in slot is above.
func (r *Reader) Highest(slot ring.Slot) uint64 {
	if st := r.s.slots[slot]; st != nil {
		return st.highest
	}
	return 0
}

// Below reports whether every stamp in slot is below a time. With clocks in step it need not look at the slot.
func (r *Reader) Below(slot ring.Slot, time uint64) bool {
	return r.s.highest < time || r.Highest(slot) < time
}

// SlotDigest returns the digest of all of slot. It reads no keys.
func (r *Reader) SlotDigest(slot ring.Slot) record.Digest {
	if st := r.s.slots[slot]; st != nil {
		return st.digest
	}
	return record.Digest{}
}

// Digest returns the digest of all slots together. Two stores with the same one agree on every key that is intact.
func (r *Reader) Digest() record.Digest { return r.s.digest }

// AppendFlushes appends the FLUSHDB stamps that are in force in slot.
func (r *Reader) AppendFlushes(dst []record.Delta, slot ring.Slot) []record.Delta {
	st := r.s.slots[slot]
	if st == nil {
		return dst
	}
	first := len(dst)
	for _, d := range st.dbs {
		switch last := len(dst) - 1; {
		case d.cleared.IsZero():
		case last >= first && dst[last].Record.Head.Stamp == d.cleared:
			dst[last].Flush |= record.OneDB(d.db)
		default:
			dst = append(dst, record.NewFlush(slot, record.OneDB(d.db), d.cleared))
		}
	}
	return dst
}

// load returns the record of key as it is stored.
func (r *Reader) load(key record.Key) Found {
	if r.s.slots[key.Slot()] == nil {
		return Found{Key: key}
	}
	if e := r.entry(key); e != nil {
		return r.fromEntry(key.Pos, e)
	}
	if !r.s.slots[key.Slot()].mayHaveRow(key.Pos) {
		return Found{Key: key}
	}
	if found, cached := r.fromCache(key); cached {
		return found
	}
	r.key = appendRowKey(r.key[:0], key)
	for t := live; t <= dead; t++ {
		if w := r.view.Table(engine.Table(t)).Get(r.key); w.Key != nil {
			if found, ok := r.decodeRow(w, t); ok {
				return found
			}
			if r.noteBadRow(w.Key, t) {
				return Found{Key: key, Damaged: true, highest: r.Highest(key.Slot())}
			}
			break
		}
	}
	return Found{Key: key}
}

// load is Reader.load for a change, which must find the slot's digest and counts without a damaged row.
func (w *Writer) load(key record.Key) Found {
	found := w.Reader.load(key)
	w.quarantineBadRows()
	return found
}

// entry returns what the memory tables have for key, or nil.
func (r *Reader) entry(key record.Key) memtable.Entry {
	shard := r.s.shard(key.Slot())
	if e := shard.active.Get(key); e != nil {
		return e
	}
	return shard.frozen.Get(key)
}

func (r *Reader) fromEntry(pos record.Position, e memtable.Entry) (f Found) {
	r.seq = max(r.seq, Seq(e.Seq()))
	f.Key = record.Key{Pos: pos, Name: e.Name()}
	f.reader = r
	f.digest = e.Digest()
	f.table = keyTable(e.Table())
	f.borrowed = !e.Huge()
	f.readCells(wire.NewReader(e.Cells()))
	return f
}

// Census returns the counts of each database, expired keys included.
func (s *Store) Census() [record.Databases]Count {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.census
}
