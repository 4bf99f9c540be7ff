package storage

import (
	"time"

	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/ring"
	"dynonode/storage/engine"
)

// Even a SET has to look its key up, to take the old record out of the slot's digest and counts. While the store is
// disk-bound that costs a read from the disk. So a slot in which new keys are being written gets a Bloom filter of all its
// keys, and nearly all new ones then skip the engine. So do reads of keys that are not there.
//
// A checkpoint builds the filters, and they are kept in memory only.
const (
	// A filter has a word for every keysPerWord keys, and each key sets bitsPerKey bits of one word. That lets
	// about one in fifty new keys through when it is full.
	keysPerWord, bitsPerKey = 6, 5
	// maxFilteredSlot is the weight from which a slot takes too long to read through. Only a hash tag makes one so large.
	maxFilteredSlot = 32 << 20
	// filterTime is how long one checkpoint spends on building filters.
	filterTime = 50 * time.Millisecond
	// flushLull is how long a disk-bound store may read nothing at the end of a flush, while that is synced.
	flushLull = 2 * time.Second
)

// filter has every position of a slot that is in the engine or the memory table, and a few others.
type filter struct {
	words []uint64
	room  int // how many more keys it takes
}

// newFilter leaves room for the slot to grow by half.
func newFilter(positions []record.Position) *filter {
	words := (len(positions)+len(positions)/2)/keysPerWord + 8
	f := &filter{words: make([]uint64, words), room: words * keysPerWord}
	for _, pos := range positions {
		f.add(pos)
	}
	return f
}

// bits uses the position itself, which is a hash: its low bits choose those of a word, and the rest the word.
func (f *filter) bits(pos record.Position) (word *uint64, mask uint64) {
	hash := pos.Hash()
	for range bitsPerKey {
		mask |= 1 << (hash % 64)
		hash /= 64
	}
	return &f.words[hash%uint64(len(f.words))], mask
}

func (f *filter) add(pos record.Position) {
	if word, mask := f.bits(pos); *word&mask != mask {
		*word |= mask
		f.room--
	}
}

// mayHaveRow reports whether the engine has to be asked for a key that is not in the memory table. st may be nil.
func (st *slotState) mayHaveRow(pos record.Position) bool {
	if st == nil || st.filter == nil {
		return st != nil
	}
	word, mask := st.filter.bits(pos)
	return *word&mask == mask
}

// noteNewKey is called when a key gets its first record.
func (s *Store) noteNewKey(pos record.Position) {
	st := s.slots[pos.Slot()]
	if st.filter != nil {
		st.filter.add(pos)
		if st.filter.room > 0 {
			return
		}
		s.filterBytes -= 8 * len(st.filter.words)
		st.filter = nil
	}
	if st.weight.live+st.weight.dead < maxFilteredSlot {
		s.unfiltered.Add(pos.Slot())
	}
}

// buildFilters follows a flush. Nothing else writes to the engine, so the keys that a filter must have are
// those in the engine, and those in the active table by the time that it is put to use.
func (s *Store) buildFilters() {
	if !s.diskLoad.wasDiskBoundWithin(flushLull) {
		return
	}
	s.mu.RLock()
	wanted := s.unfiltered
	room := s.cfg.MemtableBytes/2 - s.filterBytes
	s.mu.RUnlock()
	began := time.Now()
	for slot := range wanted.All() {
		if room <= 0 || time.Since(began) > filterTime {
			return
		}
		positions, err := s.storedPositions(slot)
		if err != nil { // a lookup will meet that too, and act on it
			return
		}
		s.mu.Lock()
		for pos := range s.shard(slot).active.InSlot(slot) {
			positions = append(positions, pos)
		}
		st := s.slots[slot]
		st.filter = newFilter(positions)
		s.filterBytes += 8 * len(st.filter.words)
		room -= 8 * len(st.filter.words)
		s.unfiltered.Remove(slot)
		s.mu.Unlock()
	}
}

func (s *Store) storedPositions(slot ring.Slot) (positions []record.Position, _ error) {
	span := SlotSpan(slot)
	view := s.engine.Snapshot()
	for _, t := range []engine.Table{engine.Live, engine.Dead} {
		next := view.Table(t).From(wire.AppendUint64(nil, uint64(span.First)), false)
		for row := next(); row.Key != nil && positionOf(row) <= span.Last; row = next() {
			positions = append(positions, positionOf(row))
		}
	}
	return positions, view.Close()
}
