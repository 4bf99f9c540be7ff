package storage

import (
	"cmp"
	"errors"
	"fmt"

	"dynonode/internal/disk"
	"dynonode/internal/wire"
	"dynonode/ring"
)

const dataFormat = 1

var stateKey, newestKey = []byte("state"), []byte("newest")

func sealState(segment uint64, ceilings map[ring.NodeID]uint64) []byte {
	return seal(stateKey, appendCeilings(wire.AppendUvarint(wire.AppendUvarint(nil, dataFormat), segment), ceilings))
}

// loadState reads the slots and ceilings. It returns the number of the first log segment
// that the engine does not cover, and of one that must exist.
func (s *Store) loadState() (segment, newest uint64, err error) {
	view, path := s.engine.snapshot(), s.cfg.DataFile
	defer func() { err = cmp.Or(view.close(), err) }()
	state, started := view.table(metaTable).get(stateKey), view.table(metaTable).get(newestKey)
	if state.key == nil && started.key == nil {
		return 1, 0, nil
	}
	r, began := unseal(stateKey, state.value), unseal(newestKey, started.value)
	if format := r.Uvarint(); r.Err() == nil && format != dataFormat {
		return 0, 0, fmt.Errorf("%s has format %d, and this version of dynonode reads only %d", path, format, dataFormat)
	}
	segment, s.ceilings, newest = r.Uvarint(), readCeilings(r), began.Uvarint()
	err = errors.Join(r.Close(), began.Close())
	next := view.table(slotsTable).from(nil, false)
	for w := next(); w.key != nil && err == nil; w = next() {
		err = s.loadSlot(w)
	}
	if err != nil {
		return 0, 0, disk.Damaged(path, err)
	}
	return segment, newest, nil
}

func (s *Store) loadSlot(w row) error {
	r := unseal(w.key, w.value)
	st := readSlotState(r)
	if err := r.Close(); err != nil {
		return err
	}
	s.slots[ring.ReadSlot(wire.NewReader(w.key))] = st
	for _, d := range st.dbs {
		s.census[d.db].add(d.count, 1)
	}
	return nil
}

// noteSegment records that the log goes on to segment, so that its loss cannot pass
// for a shorter log. It also sets up a new store.
func (s *Store) noteSegment(segment uint64) error {
	err := s.engine.update(func(c changes) error {
		if c.get(metaTable, stateKey) == nil {
			if err := c.set(metaTable, stateKey, sealState(1, nil)); err != nil {
				return err
			}
		}
		return c.set(metaTable, newestKey, seal(newestKey, wire.AppendUvarint(nil, segment)))
	})
	if err != nil {
		return err
	}
	return s.engine.sync()
}
