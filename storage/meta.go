package storage

import (
	"cmp"
	"errors"

	"dynonode/internal/disk"
	"dynonode/internal/wire"
	"dynonode/ring"
	"dynonode/storage/engine"
)

// The second format may have groups in its log, weights and lost slots. A store keeps the first until
// it has a group or a lost slot, so that a node can go back to the program that it was upgraded from.
const firstFormat, dataFormat = 1, engine.LatestFormat

var stateKey, newestKey = []byte(engine.StateKey), []byte("newest")

// sealState is called with the store locked, or not yet open.
func (s *Store) sealState() []byte {
	state := wire.AppendUvarint(nil, firstFormat)
	if len(s.groups) > 0 || !s.lost.Empty() {
		state = wire.AppendUvarint(nil, dataFormat)
	}
	for i := range s.shards {
		state = wire.AppendUvarint(state, s.shards[i].from)
	}
	return engine.Seal(stateKey, appendCeilings(state, s.ceilings))
}

// firstSegment returns the oldest that a shard needs.
func (s *Store) firstSegment() uint64 {
	first := s.shards[0].from
	for i := range s.shards {
		first = min(first, s.shards[i].from)
	}
	return first
}

// loadState reads the shards, slots and ceilings. It returns the number of a log segment
// that must exist.
func (s *Store) loadState() (newest uint64, err error) {
	view := s.engine.Snapshot()
	path := s.cfg.DataFile
	defer func() { err = cmp.Or(view.Close(), err) }()
	state := view.Table(engine.Meta).Get(stateKey)
	started := view.Table(engine.Meta).Get(newestKey)
	if state.Key == nil && started.Key == nil {
		for i := range s.shards {
			s.shards[i].from = 1
		}
		return 0, nil
	}
	r := engine.Unseal(stateKey, state.Value)
	began := engine.Unseal(newestKey, started.Value)
	r.Uvarint() // the format, which the engine has checked
	for i := range s.shards {
		s.shards[i].from = r.Uvarint()
		if s.shards[i].from < s.shards[s.turn].from {
			s.turn = i
		}
		newest = max(newest, s.shards[i].from)
	}
	s.ceilings = readCeilings(r)
	newest = max(newest, began.Uvarint())
	err = errors.Join(r.Close(), began.Close())
	next := view.Table(engine.Slots).From(nil, false)
	for w := next(); w.Key != nil && err == nil; w = next() {
		err = s.loadSlot(w)
	}
	if err != nil {
		return 0, disk.Damaged(path, err)
	}
	return newest, nil
}

func (s *Store) loadSlot(w engine.Row) error {
	r := engine.Unseal(w.Key, w.Value)
	st := readSlotState(r)
	if err := r.Close(); err != nil {
		return err
	}
	slot := ring.ReadSlot(wire.NewReader(w.Key))
	s.slots[slot] = st
	s.digest = s.digest.Add(st.digest)
	if st.damageAt(wholeSlot(slot)) != nil {
		s.lost.Add(slot)
	}
	s.space.total = s.space.total.plus(st.weight)
	if st.unweighed || st.weight.dead > 0 {
		s.space.untidy.Add(slot)
	}
	s.highest = max(s.highest, st.highest)
	for _, d := range st.dbs {
		s.census[d.db].add(d.count, 1)
	}
	return nil
}

// noteSegment records that the log goes on to segment, so that its loss cannot pass
// for a shorter log. It also sets up a new store.
func (s *Store) noteSegment(segment uint64) error {
	err := s.engine.Update(func(c engine.Changes) error {
		if c.Get(engine.Meta, stateKey) == nil {
			if err := c.Set(engine.Meta, stateKey, s.sealState()); err != nil {
				return err
			}
		}
		return c.Set(engine.Meta, newestKey, engine.Seal(newestKey, wire.AppendUvarint(nil, segment)))
	})
	if err != nil {
		return err
	}
	return s.engine.Sync()
}
