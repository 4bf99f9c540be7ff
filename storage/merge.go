package storage

import (
	"cmp"
	"math"
	"slices"
	"time"

	"dynonode/internal/collection"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/storage/wal"
)

// The kinds of log record.
const (
	logDeltas = wal.FirstKind + iota
	logClaim
	logIntents
	logPromises
	logPrepare
	logAccept
	logCommit
	logGroups
)

// Merge logs and merges a run of encoded deltas. Readers see them at once, and
// they are safe when the returned Seq is durable. After an error none is stored.
// issued is an epoch from before they were made or read.
func (s *Store) Merge(encoded []byte, issued uint32, deadline time.Time) (Seq, error) {
	return s.MergeAt(Prompt, encoded, issued, deadline)
}

// MergeAt is Merge at a given pace.
func (s *Store) MergeAt(pace Pace, encoded []byte, issued uint32, deadline time.Time) (Seq, error) {
	s.FetchFor(encoded)
	return s.Write(deadline, func(w *Writer) error { return w.Merge(pace, encoded, issued) })
}

// MergePastCeiling is Merge for what even a store that is far past its quota must take.
func (s *Store) MergePastCeiling(encoded []byte, issued uint32, deadline time.Time) (Seq, error) {
	s.FetchFor(encoded)
	return s.Write(deadline, func(w *Writer) error { return w.logAndMerge(Prompt, encoded, issued) })
}

// Merge is Store.MergeAt inside a Write. Records that the Writer has lent are not valid afterwards.
func (w *Writer) Merge(pace Pace, encoded []byte, issued uint32) error {
	if w.s.AtCeiling() && w.anyGrows(encoded) {
		return ErrFull
	}
	return w.logAndMerge(pace, encoded, issued)
}

func (w *Writer) logAndMerge(pace Pace, encoded []byte, issued uint32) error {
	s := w.s
	if s.behindBarrier(issued) {
		return ErrTooOld
	}
	deltas, err := w.decode(encoded)
	defer clear(deltas)
	if err != nil {
		return err
	}
	seq, err := s.log.Append(logDeltas, encoded, pace, false)
	if err != nil {
		return err
	}
	w.mergeAll(deltas, seq)
	w.seq = seq
	s.direct = seq
	return nil
}

// LastDirectMerge returns the log record of the latest Merge, or zero.
func (s *Store) LastDirectMerge() Seq {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.direct
}

// behindBarrier reports whether what was issued in an epoch is too old to be stored: see ErrTooOld.
func (s *Store) behindBarrier(issued uint32) bool {
	return s.cfg.WriteBarrier != nil && issued <= s.cfg.WriteBarrier()
}

// decode returns deltas in memory that the next call uses again. The caller clears them, so that
// the store keeps no large value alive.
func (r *Reader) decode(encoded []byte) ([]record.Delta, error) {
	in := wire.NewReader(encoded)
	r.deltas = r.arena.ReadDeltas(r.deltas[:0], in)
	return r.deltas, in.Err()
}

// awaitRoom is the store's back-pressure: it holds a write back while the
// memory table is half as large again as it should be.
func (s *Store) awaitRoom(deadline time.Time) error {
	for {
		s.mu.RLock()
		room := s.room
		crowded := s.memtableBytes() > s.cfg.MemtableBytes+s.cfg.MemtableBytes/2
		s.mu.RUnlock()
		if !crowded {
			return s.log.AwaitRoom(deadline)
		}
		if err := s.Err(); err != nil {
			return err
		}
		select {
		case <-room:
		case <-time.After(time.Until(deadline)):
			return ErrBusy
		}
	}
}

func (s *Store) memtableBytes() int {
	if s.flushing == nil {
		return s.activeBytes
	}
	return s.activeBytes + s.flushing.bytes
}

// anyGrows reports whether a run of deltas is well formed, and one of them grows.
func (w *Writer) anyGrows(encoded []byte) bool {
	deltas, err := w.decode(encoded)
	defer clear(deltas)
	return err == nil && slices.ContainsFunc(deltas, w.grows)
}

// grows reports whether d brings a value that the store does not have.
func (w *Writer) grows(d record.Delta) bool {
	if !d.Grows() {
		return false
	}
	old := w.Get(d.Key)
	rec := record.Merge(old.Record, d.Record)
	elements := cmp.Or(old.Collection(), new(collection.Collection))
	elements.Merge(rec.Head, d.Elements)
	return elements.Summarize().KeyDigest(d.Key, &rec) != old.Digest()
}

func (w *Writer) mergeAll(deltas []record.Delta, seq Seq) {
	w.Each(len(deltas), func(i int) record.Position { return deltas[i].Key.Pos }, func(i int) {
		if d := &deltas[i]; d.Flush != 0 {
			w.flushDB(d, seq)
		} else {
			w.merge(d, seq)
		}
	})
	w.s.judgeQuota()
	if w.s.log != nil && w.s.needsCheckpoint() { // there is no log during a replay
		w.s.requestCheckpoint()
	}
}

// merge merges d into its key. The result holds no cell that the FLUSHDB stamp kills,
// and no tombstone that only repeats it.
func (w *Writer) merge(d *record.Delta, seq Seq) {
	old := w.load(d.Key)
	st := w.s.changeSlot(d.Key.Slot())
	w.s.noteStamp(st, d.Record.Highest().Time)
	st.overwrite(d.Key.Pos, d.Record.Head.Stamp)

	cells := record.Merge(old.Record, d.Record)
	cleared := st.clearedFor(d.Key)
	if !cleared.IsZero() {
		cells = record.Merge(cells, record.Tombstone(cleared))
	}
	var elements *collection.Collection
	if old.Elements != nil || len(d.Elements) > 0 {
		elements = w.mergeElements(&old, cells.Head, d.Elements)
	}
	if cells.Head.Stamp == cleared {
		cells.Head = record.Head{}
	}
	before := st.digest
	w.replace(&old, cells, elements, seq)
	if st.digest != before {
		w.changed(d)
	}
}

func (s *Store) noteStamp(st *slotState, time uint64) {
	st.highest = max(st.highest, time)
	s.highest = max(s.highest, time)
}

// replace gives a key new cells and, unless they are nil, new elements.
func (w *Writer) replace(old *Found, cells record.Record, elements *collection.Collection, seq Seq) {
	now := Found{Key: old.Key, Record: cells, Elements: elements.Summarize()}
	if now.Digest() == old.Digest() && elements == nil {
		return
	}
	st := w.s.changeSlot(old.Key.Slot())
	db := st.database(old.Key.Pos.DB())
	w.s.changeDigest(st, old.Digest(), now.Digest())
	change := now.count()
	if at := now.firstExpiry(); at != 0 && change.Keys > 0 {
		st.firstExpiry = earlier(st.firstExpiry, at)
		st.rescan = earlier(st.rescan, at)
		w.s.nothingExpires = false
	}
	change.add(old.count(), -1)
	db.count.add(change, 1)
	w.s.census[db.db].add(change, 1)
	w.s.addWeight(old.Key.Slot(), now.weight().minus(old.weight()))
	var top *collection.Layer
	if elements != nil {
		top = elements.Top
	}
	w.store(old, &now, top, seq)
	if w.s.observer != nil {
		w.s.observer(old.Key.Pos)
	}
}

func (w *Writer) mergeElements(old *Found, head record.Head, changed []record.Element) *collection.Collection {
	elements := w.collection(old)
	buckets := w.s.bucketsOf(old.Key)
	if buckets != nil {
		elements.Observe = buckets.observe
	}
	ranks := w.s.ranks.of(old.Key, old.Elements)
	if ranks != nil {
		elements.Index = ranks.RankIndex
	}
	elements.Merge(head, changed)
	if buckets != nil && elements.Observe == nil {
		w.s.forgetBuckets(old.Key)
	}
	if ranks != nil && elements.Index == nil {
		w.s.ranks.drop(ranks)
	} else if ranks != nil {
		ranks.digest = elements.Digest
		w.s.ranks.recount(ranks)
	}
	return elements
}

// flushDB raises the FLUSHDB stamps that d names and removes what they kill.
func (w *Writer) flushDB(d *record.Delta, seq Seq) {
	slot := d.Key.Slot()
	stamp := d.Record.Head.Stamp
	st := w.s.changeSlot(slot)
	w.s.noteStamp(st, stamp.Time)
	w.s.cleared = seq

	var doomed []record.Key
	if st.hasRecords(slot) {
		w.walk(SlotSpan(slot), dead, math.MaxInt, func(f *Found) bool {
			if d.Flush.Has(f.Key.Pos.DB()) {
				doomed = append(doomed, f.Key)
			}
			return true
		})
	}
	for db := range uint8(record.Databases) {
		if d.Flush.Has(db) && st.clearedAt(db).Compare(stamp) < 0 {
			pos := record.PositionAt(slot, db, 0)
			state := st.database(db)
			w.s.changeDigest(st, record.FlushDigest(pos, state.cleared), record.FlushDigest(pos, stamp))
			state.cleared = stamp
			w.changed(d)
		}
	}
	for _, key := range doomed {
		w.merge(&record.Delta{Key: key}, seq)
	}
	st.damage = slices.DeleteFunc(st.damage, func(lost damage) bool {
		return !lost.ofSlot() && lost.pos != record.Libraries.Pos && d.Flush.Has(lost.pos.DB()) && stamp.Time > lost.highest
	})
}
