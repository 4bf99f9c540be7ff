package storage

import (
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/ring"
	"dynonode/storage/engine"
)

// scanChunk is how many positions a scan visits before it lets others have the
// store. It also keeps the engine's read transactions short.
const scanChunk = 256

// Span is the positions from First to Last, both included, within one slot.
type Span struct{ First, Last record.Position }

// SlotSpan returns all of slot.
func SlotSpan(slot ring.Slot) Span {
	return Span{record.PositionAt(slot, 0, 0), DBSpan(slot, record.Databases-1).Last}
}

// DBSpan returns all of one database in slot.
func DBSpan(slot ring.Slot, db uint8) Span {
	return Span{record.PositionAt(slot, db, 0), record.PositionAt(slot, db, 1<<record.HashBits-1)}
}

// Scan visits the stored records in span, tombstones too, in order of position.
// When visit returns false, the scan ends after the keys of the same position.
// What visit is given is valid only during the call, which keeps
// writers out. A scan is no snapshot, but it sees every key that is there throughout.
func (s *Store) Scan(span Span, visit func(*Found) bool) error { return s.scan(span, dead, visit) }

// ScanValues is Scan for the records that have a value. It fails in a lost slot, and leaves out a damaged key.
func (s *Store) ScanValues(span Span, visit func(*Found) bool) error {
	return s.scan(span, live, visit)
}

// ScanEveryValue is ScanValues for answers to clients. It fails rather than leave out a damaged key.
func (s *Store) ScanEveryValue(span Span, visit func(*Found) bool) error {
	before := s.Losses()
	if s.damagedIn(span) {
		return ErrDamaged
	}
	if err := s.ScanValues(span, visit); err != nil {
		return err
	}
	if s.Losses() != before {
		return ErrDamaged
	}
	return nil
}

func (s *Store) scan(span Span, upTo keyTable, visit func(*Found) bool) error {
	for more := true; more; {
		lost := false
		_, err := s.Read(func(r *Reader) {
			lost = upTo == live && s.lost.Has(span.First.Slot())
			if !lost {
				span.First, more = r.walk(span, upTo, scanChunk, visit)
			}
		})
		if err != nil {
			return err
		}
		if lost {
			return ErrDamaged
		}
	}
	return nil
}

// walk visits up to limit positions of span, on the key tables up to upTo. If more
// are left, it returns the first of them.
func (r *Reader) walk(span Span, upTo keyTable, limit int, visit func(*Found) bool) (record.Position, bool) {
	return r.walkTables(span, live, upTo, limit, visit)
}

// walkTables is walk on the key tables from first on.
func (r *Reader) walkTables(span Span, first, upTo keyTable, limit int, visit func(*Found) bool) (record.Position, bool) {
	if !r.s.slots[span.First.Slot()].mayHold(span, upTo) {
		return 0, false
	}
	w := walker{r: r, shard: r.s.shard(span.First.Slot()), first: first, upTo: upTo, visit: visit}
	for t := first; t <= upTo; t++ {
		w.next[t] = r.view.Table(engine.Table(t)).From(wire.AppendUint64(nil, uint64(span.First)), false)
		w.rows[t] = w.next[t]()
	}
	for pos := span.First; ; pos++ {
		var found bool
		pos, found = w.seek(pos, span.Last)
		if !found {
			return 0, false
		}
		limit--
		if limit < 0 {
			return pos, true
		}
		w.visitAt(pos)
		if w.stopped || pos == span.Last {
			return 0, false
		}
	}
}

// mayHold spares a walk of a slot that is plainly empty. st may be nil.
func (st *slotState) mayHold(span Span, upTo keyTable) bool {
	if st == nil {
		return false
	}
	for _, d := range st.dbs {
		if span.First.DB() <= d.db && d.db <= span.Last.DB() && (upTo == dead || d.count.Keys > 0) {
			return true
		}
	}
	return false
}

// walker merges the two memory tables and the key tables.
type walker struct {
	r           *Reader
	shard       *shard
	first, upTo keyTable
	visit       func(*Found) bool
	rows        [dead + 1]engine.Row // each key table's next row
	next        [dead + 1]func() engine.Row
	stopped     bool
	current     Found
}

// seek returns the first position in use from pos to last.
func (w *walker) seek(pos, last record.Position) (next record.Position, found bool) {
	consider := func(p record.Position, ok bool) {
		if ok && p <= last && (!found || p < next) {
			next = p
			found = true
		}
	}
	consider(w.shard.active.Seek(pos))
	consider(w.shard.frozen.Seek(pos))
	for _, row := range w.rows {
		consider(max(positionOf(row), pos), row.Key != nil) // never back, whatever the file holds
	}
	return next, found
}

func (w *walker) visitAt(pos record.Position) {
	active := w.shard.active
	frozen := w.shard.frozen
	for e := range active.At(pos) {
		w.emit(w.r.fromEntry(pos, e))
	}
	for e := range frozen.At(pos) {
		if active.Get(record.Key{Pos: pos, Name: e.Name()}) == nil {
			w.emit(w.r.fromEntry(pos, e))
		}
	}
	for t := w.first; t <= w.upTo; t++ {
		for ; w.rows[t].Key != nil && positionOf(w.rows[t]) <= pos; w.rows[t] = w.next[t]() {
			switch found, ok := w.r.decodeRow(w.rows[t], t); {
			case !ok:
				w.r.noteBadRow(w.rows[t].Key, t)
			case active.Get(found.Key) == nil && frozen.Get(found.Key) == nil:
				w.emit(found)
			}
		}
	}
}

func (w *walker) emit(found Found) {
	if w.first <= found.table && found.table <= w.upTo {
		w.current = found
		w.stopped = !w.visit(&w.current) || w.stopped
	}
}
