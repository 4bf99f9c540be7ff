package storage

import (
	"cmp"
	"sync"
	"time"

	"dynonode/internal/record"
	"dynonode/storage/engine"
	"dynonode/storage/memtable"
)

// Any number of Readers use the store at once, or one Writer does. Commands, scans and comparisons are all Readers,
// so only merges wait for each other.
//
// The memory table keeps no old versions, since writing in place is what makes it quick and small. So a Reader's
// view of one instant comes from keeping Writers out, and both must be brief. Work that would not be is cut
// into chunks, and what has to come from the disk is brought in beforehand: see Fetch.

// Reader sees the store at one instant, and changes nothing. It is valid inside Store.Read only.
type Reader struct {
	s    *Store
	view engine.Snapshot
	seq  Seq // the latest log record that anything read depends on

	// The damage that it has found, which a Writer deals with afterwards.
	badRows []badRow
	lost    []record.Key // those with an element that has failed its checksum

	// Memory that is used again.
	arena      record.Arena
	deltas     []record.Delta
	key        []byte
	prefetched int
}

// Writer is a Reader that has the store to itself, and can change it. It is valid inside Store.Update or Store.Write only.
type Writer struct {
	Reader
	inEntry bool // what is being merged is an entry, and leaves its slots warm

	// Memory that is used again.
	merging openCollection
	encoded memtable.Entry
}

var readers = sync.Pool{New: func() any { return new(Reader) }}

func (r *Reader) begin(s *Store) {
	*r = Reader{s: s, view: s.engine.Snapshot(), arena: r.arena, deltas: r.deltas, key: r.key}
}

// end returns the failure of the engine, if there has been one.
func (r *Reader) end() error {
	err := r.view.Close()
	r.arena.Reset()
	r.s = nil
	r.view = nil
	return err
}

// Read calls read, which must be quick. A crash can undo what it saw until the returned Seq is durable.
func (s *Store) Read(read func(*Reader)) (Seq, error) {
	r := readers.Get().(*Reader)
	defer readers.Put(r)
	var reloads int
	var failure error
	broken := s.shared(func() {
		reloads = s.reloads
		r.begin(s)
		read(r)
		failure = r.end()
	})
	if broken != nil {
		return 0, broken
	}
	if failure == nil && len(r.badRows) == 0 && len(r.lost) == 0 {
		return r.seq, nil
	}
	return r.seq, s.actOnDamage(r, failure, reloads)
}

// shared runs work while no Writer does, unless the store is broken.
func (s *Store) shared(work func()) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.broken == nil {
		work()
	}
	return s.broken
}

// actOnDamage has a Writer deal with what a Reader has found, unless the store has been reloaded since.
func (s *Store) actOnDamage(r *Reader, failure error, reloads int) error {
	return s.exclusively(func(w *Writer) error {
		if s.reloads != reloads {
			return ErrDamaged
		}
		if failure != nil {
			s.breakDown(failure)
			return s.broken
		}
		w.badRows = r.badRows
		w.lost = r.lost
		return w.lostElements()
	})
}

// Err reports whether something that the Reader has found absent may only be unreadable. Nothing must be stored that rests on it.
func (r *Reader) Err() error { return cmp.Or(r.view.Err(), r.lostElements()) }

func (r *Reader) lostElements() error {
	if len(r.lost) > 0 {
		return ErrDamaged
	}
	return nil
}

// Update is Read with a Writer. What that has done and seen is safe when the returned Seq is durable.
func (s *Store) Update(work func(*Writer)) (seq Seq, err error) {
	err = s.exclusively(func(w *Writer) error {
		work(w)
		seq = w.seq
		return w.lostElements()
	})
	return seq, err
}

// Write is Update for work that adds to the store, and so waits for room first.
func (s *Store) Write(deadline time.Time, work func(*Writer) error) (seq Seq, err error) {
	if err := s.awaitRoom(deadline); err != nil {
		return 0, err
	}
	err = s.exclusively(func(w *Writer) error {
		err := work(w)
		seq = w.seq
		return err
	})
	return seq, err
}

// exclusively runs work with the store to itself. If the engine cannot be read, the work
// may have taken a record for absent and left memory wrong. That breaks the store until it is reloaded.
func (s *Store) exclusively(work func(*Writer) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken != nil {
		return s.broken
	}
	w := &s.writer
	w.begin(s)
	err := work(w)
	for _, key := range w.lost {
		w.salvage(key)
	}
	w.quarantineBadRows()
	w.merging = openCollection{}
	if failure := w.end(); failure != nil {
		s.breakDown(failure)
		return s.broken
	}
	return err
}
