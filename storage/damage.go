package storage

import (
	"bytes"
	"context"
	"math"
	"slices"

	"dynonode/internal/record"
	"dynonode/internal/wait"
	"dynonode/ring"
	"dynonode/storage/engine"
	"dynonode/storage/memtable"
)

// The replica may have acknowledged a write or a delete that its disk has lost. So it remembers
// what it has lost, and has no say about that until package repair has fetched it from others.
//
// A value that fails its checksum costs one key. Where keys themselves cannot be read, nothing says which
// they were, and a salvage marks the whole slot as lost. Then every key of the slot is damaged, and the slot
// cannot be listed, counted, warmed or purged. It still takes writes. A key that has been set or deleted
// since the loss is sound again, as that kills all that was lost of it.

// wholeSlot returns the position at which damage stands for all of a slot. A key that really is there only
// makes its damage look larger.
func wholeSlot(slot ring.Slot) record.Position { return SlotSpan(slot).Last }

// damage is what is left of a lost record, or of a lost slot.
type damage struct {
	pos     record.Position
	highest uint64 // no lost stamp is above this time
}

func (d damage) ofSlot() bool { return d.pos == wholeSlot(d.pos.Slot()) }

// lose notes damage at pos.
func (st *slotState) lose(pos record.Position, highest uint64) {
	if known := st.damageAt(pos); known != nil {
		known.highest = max(known.highest, highest)
	} else {
		st.damage = append(st.damage, damage{pos, highest})
	}
}

// badRow is a damaged row that the next checkpoint deletes.
type badRow struct {
	key   []byte
	table keyTable
	// hidden means that a memory table had the key's whole record when the row was quarantined. The key's elements
	// are then still in use.
	hidden bool
}

func (b badRow) slot() ring.Slot { return positionOf(engine.Row{Key: b.key}).Slot() }

// damageAt returns the damage at pos, or nil. st may be nil.
func (st *slotState) damageAt(pos record.Position) *damage {
	if st != nil {
		for i := range st.damage {
			if st.damage[i].pos == pos {
				return &st.damage[i]
			}
		}
	}
	return nil
}

// overwrite forgets the damage at pos if a head at stamp kills all that was lost.
func (st *slotState) overwrite(pos record.Position, stamp record.Stamp) {
	if d := st.damageAt(pos); d != nil && stamp.Time > d.highest && !d.ofSlot() {
		st.repair(pos)
	}
}

func (st *slotState) repair(pos record.Position) {
	st.damage = slices.DeleteFunc(st.damage, func(d damage) bool { return d.pos == pos })
}

// noteBadRow notes a row that has failed its checksum, and reports whether the store did not know of it yet.
func (r *Reader) noteBadRow(key []byte, t keyTable) (isNew bool) {
	bad := badRow{key: key, table: t}
	if r.s.isQuarantined(bad) {
		return false
	}
	if !slices.ContainsFunc(r.badRows, bad.equals) {
		r.badRows = append(r.badRows, badRow{key: bytes.Clone(key), table: t})
	}
	return true
}

func (b badRow) equals(other badRow) bool {
	return b.table == other.table && bytes.Equal(b.key, other.key)
}

func (s *Store) isQuarantined(bad badRow) bool {
	return slices.ContainsFunc(s.badRows, bad.equals) || s.flushing != nil && slices.ContainsFunc(s.flushing.badRows, bad.equals)
}

// quarantineBadRows takes the rows that have been noted out of their slots. It needs no log record: until
// a checkpoint has deleted such a row, a restart finds it again.
func (w *Writer) quarantineBadRows() {
	for len(w.badRows) > 0 { // counting a slot again may find more
		bad := w.badRows[0]
		w.badRows = w.badRows[1:]
		// Others may have dealt with it since a Reader noted it.
		row := w.view.Table(engine.Table(bad.table)).Get(bad.key)
		if _, sound := w.decodeRow(row, bad.table); row.Key != nil && !sound && !w.s.isQuarantined(bad) {
			bad.hidden = w.hides(row)
			w.s.badRows = append(w.s.badRows, bad)
			w.markDamaged(positionOf(row))
		}
	}
}

// hides reports whether a memory table has an entry for the key of a row.
func (r *Reader) hides(row engine.Row) bool {
	pos := positionOf(row)
	shard := r.s.shard(pos.Slot())
	for _, table := range []*memtable.Table{shard.active, shard.frozen} {
		for e := range table.At(pos) {
			if bytes.Equal(appendRowKey(nil, record.Key{Pos: pos, Name: e.Name()}), row.Key) {
				return true
			}
		}
	}
	return false
}

func (w *Writer) markDamaged(pos record.Position) {
	s := w.s
	st := s.changeSlot(pos.Slot())
	st.lose(pos, st.highest)
	if pos == wholeSlot(pos.Slot()) {
		s.lost.Add(pos.Slot())
	}
	// These may still have what was lost.
	s.cache = nil
	s.buckets = nil
	w.recount(pos.Slot())
	s.warmth.cool(pos.Slot())
	s.losses.Add(1)
	s.metrics.damaged.Inc()
	s.cfg.Logger.Error("a stored value is damaged, and will be repaired from a replica",
		"file", s.cfg.DataFile, "slot", pos.Slot(), "db", pos.DB())
	wait.Signal(s.damaged)
}

// recount rebuilds the digest, counts and weight of a slot from its records.
func (w *Writer) recount(slot ring.Slot) {
	var total weight
	var digest record.Digest
	var counts [record.Databases]Count
	w.walk(SlotSpan(slot), dead, math.MaxInt, func(f *Found) bool {
		digest = digest.Add(f.Digest())
		counts[f.Key.Pos.DB()].add(f.count(), 1)
		total = total.plus(f.weight())
		return true
	})
	st := w.s.slot(slot)
	for i := range st.dbs {
		d := &st.dbs[i]
		digest = digest.Add(record.FlushDigest(record.PositionAt(slot, d.db, 0), d.cleared))
		w.s.census[d.db].add(d.count, -1)
		w.s.census[d.db].add(counts[d.db], 1)
		d.count = counts[d.db]
	}
	w.s.changeDigest(st, st.digest, digest)
	w.s.setWeight(slot, total)
}

// DamageFound signals that Damage or LostSlots has something new.
func (s *Store) DamageFound() <-chan struct{} { return s.damaged }

// Damage returns the positions of the records that have been lost.
func (s *Store) Damage() (lost []record.Position) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, st := range s.slots {
		if st != nil {
			for _, d := range st.damage {
				if !d.ofSlot() {
					lost = append(lost, d.pos)
				}
			}
		}
	}
	return lost
}

// Losses counts the records that have been found damaged. A scan leaves those out, so one that must be complete
// compares the count before and after: the damage may have been mended by then.
func (s *Store) Losses() uint64 { return s.losses.Load() }

// damagedIn reports whether a record in span has been lost.
func (s *Store) damagedIn(span Span) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	st := s.slots[span.First.Slot()]
	return st != nil && slices.ContainsFunc(st.damage, func(d damage) bool { return span.First <= d.pos && d.pos <= span.Last })
}

// Repaired declares that the record at pos has been fetched from enough replicas.
func (s *Store) Repaired(pos record.Position) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changeSlot(pos.Slot()).repair(pos)
}

// Loss is the slots that were lost at one time.
type Loss struct {
	Slots   ring.SlotSet
	reloads int
}

// LostSlots returns the slots that must be refilled.
func (s *Store) LostSlots() *Loss {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return &Loss{s.lost, s.reloads}
}

// Refilled declares that a slot has been pulled from enough replicas, all after LostSlots returned loss. It reports
// false if that is not enough, because another salvage may have lost some of it again.
func (s *Store) Refilled(loss *Loss, slot ring.Slot) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken != nil || s.reloads != loss.reloads {
		return false
	}
	s.changeSlot(slot).repair(wholeSlot(slot))
	s.lost.Remove(slot)
	return true
}

// AcceptLoss takes what is left of every damaged key and lost slot for all that there is. It returns the
// number of slots that had damage.
func (s *Store) AcceptLoss(ctx context.Context) (slots int, _ error) {
	reloads := s.Reloads()
	err := s.exclusively(func(*Writer) error {
		for slot, st := range s.slots {
			if st != nil && len(st.damage) > 0 {
				s.changeSlot(ring.Slot(slot)).damage = nil
				slots++
			}
		}
		s.lost = ring.SlotSet{}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return slots, s.SaveRemovals(ctx, reloads)
}

// Intact reports whether the replica has lost nothing of a slot.
func (r *Reader) Intact(slot ring.Slot) bool {
	st := r.s.slots[slot]
	return st == nil || len(st.damage) == 0
}
