package storage

import (
	"fmt"
	"math"
	"slices"
	"time"

	"dynonode/internal/record"
	"dynonode/internal/wire"
)

// The kinds of log record. The kind is a record's first byte.
const (
	logHeader byte = iota + 1
	logMark
	logDeltas
	logClaim
	logIntents
	logPromises
)

// Merge logs and merges a run of encoded deltas. Readers see them at once, and
// they are safe when the returned Seq is durable. After an error none is stored.
func (s *Store) Merge(encoded []byte, deadline time.Time) (seq Seq, err error) {
	if err := s.awaitRoom(deadline); err != nil {
		return 0, err
	}
	err = s.locked(func(r *Reader) error {
		in := wire.NewReader(encoded)
		s.scratch = record.ReadDeltas(s.scratch[:0], in)
		defer clear(s.scratch)
		if err := in.Err(); err != nil {
			return err
		}
		if s.Full() && slices.ContainsFunc(s.scratch, r.grows) {
			return ErrFull
		}
		if seq, err = s.log.append(logDeltas, encoded, false); err != nil {
			return err
		}
		r.mergeAll(s.scratch, seq)
		if s.needsCheckpoint() {
			s.requestCheckpoint()
		}
		return nil
	})
	return seq, err
}

// awaitRoom is the store's back-pressure: it holds a write back while the
// memory table is at twice the size that asked for a checkpoint.
func (s *Store) awaitRoom(deadline time.Time) error {
	for {
		s.mu.Lock()
		room, crowded := s.room, s.active.bytes > 2*s.cfg.MemtableBytes
		s.mu.Unlock()
		if !crowded {
			return s.log.awaitRoom(deadline)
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

// grows reports whether d brings a value that the store does not have.
func (r *Reader) grows(d record.Delta) bool {
	if !d.Record.Grows() {
		return false
	}
	old := r.Get(d.Key)
	return record.Merge(old.Record, d.Record).Digest(d.Key) != old.Digest()
}

// replay applies one record of the log.
func (s *Store) replay(kind byte, body []byte) error {
	return s.locked(func(r *Reader) error {
		in := wire.NewReader(body)
		switch kind {
		case logDeltas:
			if deltas := record.ReadDeltas(nil, in); in.Err() == nil {
				r.mergeAll(deltas, 0)
			}
		case logClaim:
			if claim := ReadClaim(in); in.Err() == nil {
				s.raise(claim)
			}
		case logIntents:
			if proposal := ReadProposal(in); in.Err() == nil {
				s.accept(proposal)
			}
		case logPromises:
			if promises := readPromises(in); in.Err() == nil {
				s.adopt(promises)
			}
		default:
			return fmt.Errorf("unknown record kind %d", kind)
		}
		return in.Close()
	})
}

func (r *Reader) mergeAll(deltas []record.Delta, seq Seq) {
	for i := range deltas {
		if d := &deltas[i]; d.Flush != 0 {
			r.flush(d, seq)
		} else {
			r.merge(d.Key, d.Record, seq)
		}
	}
}

// merge merges delta into the record of key. The result holds no cell that the
// flush stamp kills, and no tombstone that only repeats it.
func (r *Reader) merge(key record.Key, delta record.Record, seq Seq) {
	old := r.load(key)
	st := r.s.changeSlot(key.Slot())
	st.highest = max(st.highest, delta.Highest().Time)
	st.overwrite(key.Pos, delta.Head.Stamp)

	rec := record.Merge(old.Record, delta)
	db := st.database(key.Pos.DB())
	if !db.flush.IsZero() {
		if rec = record.Merge(rec, record.Tombstone(db.flush)); rec.Head.Stamp == db.flush {
			rec.Head = record.Head{}
		}
	}
	digest := rec.Digest(key)
	if digest == old.Digest() {
		return
	}
	st.digest = st.digest.Sub(old.Digest()).Add(digest)
	change := countOf(rec)
	change.add(countOf(old.Record), -1)
	db.count.add(change, 1)
	r.s.census[db.db].add(change, 1)
	if at := rec.Expiry.At; at != 0 && rec.HasValue() {
		st.firstExpiry, st.rescan = earlier(st.firstExpiry, at), earlier(st.rescan, at)
	}
	r.s.active.put(old, rec, digest, seq)
}

// flush raises the flush stamps that d names and removes what they kill.
func (r *Reader) flush(d *record.Delta, seq Seq) {
	slot, stamp := d.Key.Slot(), d.Record.Head.Stamp
	st := r.s.changeSlot(slot)
	st.highest = max(st.highest, stamp.Time)
	r.s.flushed = seq

	var doomed []record.Key
	r.walk(SlotSpan(slot), dead, math.MaxInt, func(f *Found) bool {
		if d.Flush.Has(f.Key.Pos.DB()) {
			doomed = append(doomed, f.Key)
		}
		return true
	})
	for db := range uint8(record.Databases) {
		if d.Flush.Has(db) && st.flush(db).Compare(stamp) < 0 {
			pos, state := record.PositionAt(slot, db, 0), st.database(db)
			st.digest = st.digest.Sub(record.FlushDigest(pos, state.flush)).Add(record.FlushDigest(pos, stamp))
			state.flush = stamp
		}
	}
	for _, key := range doomed {
		r.merge(key, record.Record{}, seq)
	}
	st.damage = slices.DeleteFunc(st.damage, func(lost damage) bool {
		return d.Flush.Has(lost.pos.DB()) && stamp.Time > lost.highest
	})
}
