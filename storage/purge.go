package storage

import (
	"context"
	"errors"
	"time"

	"dynonode/internal/collection"
	"dynonode/internal/record"
	"dynonode/ring"
)

// This file removes what the replica no longer needs. None of it is logged: after a crash
// the data is merely there again, unless SaveRemovals has followed.

// backgroundTimeout is how long a chunk waits for room in the memory table.
const backgroundTimeout = time.Minute

var errWanted = errors.New("the slot is needed again")

// Reloads counts how often the store has been loaded again while it was open.
func (s *Store) Reloads() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.reloads
}

// SaveRemovals makes lasting what Sweep, Drop and ForgetGroup have done since Reloads returned reloads.
// It fails if a reload may have undone some.
func (s *Store) SaveRemovals(ctx context.Context, reloads int) error {
	if err := s.Checkpoint(ctx); err != nil {
		return err
	}
	if s.Reloads() != reloads {
		return errors.New("the store has been reloaded, and what was removed before that may be back")
	}
	return nil
}

// Held returns the slots that have any data.
func (s *Store) Held() *ring.SlotSet {
	s.mu.RLock()
	defer s.mu.RUnlock()
	held := new(ring.SlotSet)
	for slot, st := range s.slots {
		if st != nil && st.digest != (record.Digest{}) {
			held.Add(ring.Slot(slot))
		}
	}
	return held
}

// shrink runs one chunk of work under the same back-pressure as a write.
func (s *Store) shrink(work func(*Writer) error) error {
	if err := s.awaitRoom(time.Now().Add(backgroundTimeout)); err != nil {
		return err
	}
	return s.exclusively(func(w *Writer) error {
		err := work(w)
		s.judgeQuota()
		if s.needsCheckpoint() {
			s.requestCheckpoint()
		}
		return err
	})
}

// eachChunk gives change the keys of slot that pick wants, a few at a time. It looks at the key tables from first on.
func (s *Store) eachChunk(slot ring.Slot, first keyTable, pick func(*Found) bool, change func(*Writer, []record.Key) error) (err error) {
	span := SlotSpan(slot)
	for more := true; more && err == nil; {
		err = s.shrink(func(w *Writer) error {
			var keys []record.Key
			span.First, more = w.walkTables(span, first, dead, scanChunk, func(f *Found) bool {
				if pick(f) {
					keys = append(keys, f.Key.Clone())
				}
				return true
			})
			return change(w, keys)
		})
	}
	return err
}

// Sweep purges slot, and returns how many keys and elements have changed. It reads all of them.
func (s *Store) Sweep(slot ring.Slot, p record.Purge) (changed int, _ error) {
	return s.sweepSlot(slot, p, collection.Everything)
}

// SweepTombstones is Sweep at a cost that follows the number of tombstones. It may leave old counter totals.
func (s *Store) SweepTombstones(slot ring.Slot, p record.Purge) (changed int, _ error) {
	return s.sweepSlot(slot, p, collection.OnlyTombstones)
}

// planSweep returns the first key table that a sweep has to read, or nowhere. It weighs a slot that has no weight yet.
func (s *Store) planSweep(slot ring.Slot, reach collection.Reach) (first keyTable, _ error) {
	err := s.exclusively(func(w *Writer) error {
		st := s.slots[slot]
		if st == nil {
			return nil
		}
		if st.unweighed {
			s.changeSlot(slot)
			w.recount(slot)
			s.judgeQuota()
		}
		switch {
		case s.lost.Has(slot): // it would compact counters from only some of their totals
		case reach == collection.Everything || st.weight.deadElements > 0:
			first = live
		case st.weight.dead > 0:
			first = dead
		}
		return nil
	})
	return first, err
}

func (s *Store) sweepSlot(slot ring.Slot, p record.Purge, reach collection.Reach) (changed int, _ error) {
	first, err := s.planSweep(slot, reach)
	if first == nowhere || err != nil {
		return 0, err
	}
	if err := s.prepareSweep(p.LatestSync); err != nil {
		return 0, err
	}
	type rest struct {
		key  record.Key
		from uint64
	}
	var large []rest
	sweep := func(w *Writer, key record.Key, from uint64, limit int) {
		n, next, more := w.sweep(key, p, reach, from, limit)
		changed += n
		if more {
			large = append(large, rest{key, next})
		}
	}
	pick := func(f *Found) bool {
		if f.Elements != nil && (reach == collection.Everything || f.Elements.Tombstones() > 0) {
			return true
		}
		mayShrink := f.table == dead || reach == collection.Everything && len(f.Record.Totals) > 1
		return mayShrink && p.Key(f.Record, f.Elements != nil).Digest(f.Key) != f.Record.Digest(f.Key)
	}
	err = s.eachChunk(slot, first, pick, func(w *Writer, keys []record.Key) error {
		for _, key := range keys {
			sweep(w, key, 0, scanChunk/16)
		}
		return nil
	})
	for len(large) > 0 && err == nil {
		last := large[len(large)-1]
		large = large[:len(large)-1]
		err = s.shrink(func(w *Writer) error {
			sweep(w, last.key, last.from, 2*scanChunk)
			return nil
		})
	}
	return changed, err
}

// prepareSweep empties the log before a new purge. It may hold a late write that a tombstone
// has killed, which a crash in the middle of the next checkpoint would bring back.
func (s *Store) prepareSweep(watermark uint64) error {
	if s.sweptTo.Load() == watermark {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), backgroundTimeout)
	defer cancel()
	err := s.Checkpoint(ctx)
	if err == nil {
		s.sweptTo.Store(watermark)
	}
	return err
}

// sweep purges a key's own cells and some of its elements, in the way of Collection.Purge.
func (w *Writer) sweep(key record.Key, p record.Purge, reach collection.Reach, from uint64, limit int) (changed int, next uint64, more bool) {
	old := w.load(key)
	var elements *collection.Collection
	if old.Elements != nil {
		elements = w.collection(&old)
		if buckets := w.s.bucketsOf(key); buckets != nil {
			elements.Observe = buckets.observe
		}
		changed, next, more = elements.Purge(p, reach, from, limit)
	}
	cells := p.Key(old.Record, elements.Summarize() != nil)
	if cells.Digest(key) != old.Record.Digest(key) {
		changed++
	}
	if changed > 0 {
		w.replace(&old, cells, elements, w.seq)
	}
	return changed, next, more
}

// Drop removes all the data of slot, for as long as unwanted says so. That is called with
// the store locked.
func (s *Store) Drop(slot ring.Slot, unwanted func() bool) error {
	err := s.eachChunk(slot, live, func(*Found) bool { return true }, func(w *Writer, keys []record.Key) error {
		if !unwanted() {
			return errWanted
		}
		for _, key := range keys {
			old := w.load(key)
			none := (*collection.Collection)(nil)
			if old.Elements != nil {
				none = &collection.Collection{Top: &collection.Layer{Cleared: true}}
				s.forgetBuckets(key)
			}
			w.replace(&old, record.Record{}, none, w.seq)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.shrink(func(*Writer) error {
		if !unwanted() {
			return errWanted
		}
		st := s.changeSlot(slot)
		for i := range st.dbs {
			d := &st.dbs[i]
			s.changeDigest(st, record.FlushDigest(record.PositionAt(slot, d.db, 0), d.cleared), record.Digest{})
			d.cleared = record.Stamp{}
		}
		st.damage = nil
		s.lost.Remove(slot)
		s.warmth.cool(slot)
		return nil
	})
}
