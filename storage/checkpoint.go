package storage

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/bbolt"

	"dynonode/internal/record"
	"dynonode/ring"
)

const (
	// logPerMemtable bounds the log, and so the time to restart, when writes
	// keep hitting the same keys and the memory table does not grow.
	logPerMemtable = 4
	// fillPercent is how full bbolt leaves a page that it splits.
	fillPercent = 0.8
	// tendInterval is how often a failed disk is tried again, and the quota checked.
	tendInterval = time.Second
)

// checkpoint is the state of the store at one instant, on its way into bbolt.
type checkpoint struct {
	table   *memtable
	slots   []row
	badRows []badRow
	state   []byte
	segment uint64 // the first log segment that is still needed afterwards
}

func (s *Store) frozenTable() *memtable {
	if s.frozen == nil {
		return nil
	}
	return s.frozen.table
}

func (s *Store) needsCheckpoint() bool {
	return s.active.bytes >= s.cfg.MemtableBytes || s.log.segmentBytes() >= int64(logPerMemtable*s.cfg.MemtableBytes)
}

func (s *Store) requestCheckpoint() { signal(s.wake) }

// Checkpoint makes lasting what Sweep and Drop have done, which the log does not record.
func (s *Store) Checkpoint(ctx context.Context) error {
	outcome := make(chan error, 1)
	for demands := s.demands; ; demands = nil {
		select {
		case demands <- outcome:
		case err := <-outcome:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Store) runCheckpoints() {
	defer close(s.stopped)
	tend := time.NewTicker(tendInterval)
	defer tend.Stop()
	for {
		select {
		case <-s.stop:
			return
		case <-s.wake:
		case <-tend.C:
		case outcome := <-s.demands:
			err := s.checkpoint()
			if outcome <- err; err != nil {
				s.log.fail(err)
			}
		}
		// Space in the log and under deleted keys comes back before the quota is judged.
		over := s.cfg.MaxBytes > 0 && s.usedBytes() >= s.cfg.MaxBytes
		s.mu.Lock()
		squeezed := over && (s.active.bytes > 0 || s.log.segmentBytes() > longestHeader)
		needed := s.broken == nil && (s.needsCheckpoint() || squeezed || s.log.failure() != nil)
		s.mu.Unlock()
		if needed {
			if err := s.checkpoint(); err != nil {
				s.log.fail(err)
			}
		}
		s.checkQuota()
	}
}

func (s *Store) usedBytes() int64 { return s.base.usedBytes() + s.log.segmentBytes() }

func (s *Store) checkQuota() {
	if s.cfg.MaxBytes == 0 {
		return
	}
	used := s.usedBytes()
	if full := used >= s.cfg.MaxBytes; s.full.Swap(full) == full {
		return
	} else if full {
		s.cfg.Logger.Warn("the data has reached --max-disk: only deletes are stored", "bytes", used)
	} else {
		s.cfg.Logger.Info("the data is below --max-disk again", "bytes", used)
	}
}

// checkpoint folds the memory table into bbolt. It is also how the store
// recovers from a failed log: memory holds all that the log may have lost.
func (s *Store) checkpoint() error {
	start := time.Now()
	if err := s.fold(); err != nil { // one that failed earlier
		return err
	}
	recovering := s.log.failure() != nil
	segment, err := s.log.rotate()
	if err != nil {
		return err
	}
	if err := s.freeze(segment); err != nil {
		return err
	}
	if err := s.fold(); err != nil {
		return err
	}
	if recovering {
		s.log.resume()
	}
	s.metrics.checkpoints.Observe(time.Since(start).Seconds())
	return nil
}

func (s *Store) freeze(segment uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken != nil { // memory may hold a merge that took an unreadable record for none
		return s.broken
	}
	c := &checkpoint{table: s.active, badRows: s.badRows, segment: segment}
	c.state = encodeState(segment, s.ceilings)
	var buf []byte
	for slot := range s.dirty.All() {
		key := slot.Append(nil)
		buf = s.slots[slot].append(buf[:0])
		c.slots = append(c.slots, row{key, seal(key, buf)})
	}
	s.frozen, s.active, s.badRows, s.dirty = c, new(memtable), nil, ring.SlotSet{}
	close(s.room)
	s.room = make(chan struct{})
	return nil
}

// fold writes the frozen checkpoint, if there is one, and drops the log before it.
func (s *Store) fold() (err error) {
	c := s.frozen // only this goroutine sets it
	if c == nil {
		return nil
	}
	fault := s.base.guardLocking(func() { err = s.base.db.Update(c.write) })
	if err = errors.Join(fault, err); err != nil {
		return fmt.Errorf("checkpoint to %s: %w", s.base.path, err)
	}
	s.mu.Lock()
	s.frozen = nil
	s.mu.Unlock()
	return removeSegmentsBefore(s.cfg.LogDir, c.segment)
}

func (c *checkpoint) write(tx *bbolt.Tx) error {
	meta, slots, elements := tx.Bucket(metaBucket), tx.Bucket(slotsBucket), tx.Bucket(elementsBucket)
	shelves := [...]*bbolt.Bucket{live: tx.Bucket(shelfBuckets[live]), dead: tx.Bucket(shelfBuckets[dead])}
	for _, bad := range c.badRows {
		if intact(bad.key, shelves[bad.shelf].Get(bad.key)) {
			continue // an earlier checkpoint has replaced it
		}
		if err := errors.Join(shelves[bad.shelf].Delete(bad.key), dropBucket(elements, bad.key)); err != nil {
			return err
		}
	}
	for _, slot := range c.slots {
		if err := slots.Put(slot.key, slot.value); err != nil {
			return err
		}
	}
	if err := c.writeRecords(shelves, elements); err != nil {
		return err
	}
	return meta.Put(stateKey, seal(stateKey, c.state))
}

// writeRecords goes in key order: unsorted inserts are quadratic in bbolt.
func (c *checkpoint) writeRecords(shelves [len(shelfBuckets)]*bbolt.Bucket, elements *bbolt.Bucket) (err error) {
	shelves[live].FillPercent, shelves[dead].FillPercent = fillPercent, fillPercent
	var key []byte
	for _, table := range c.table.slots {
		if table == nil {
			continue
		}
		table.Scan(func(pos record.Position, e *entry) bool {
			for ; e != nil && err == nil; e = e.next {
				key = appendRowKey(key[:0], record.Key{Pos: pos, Name: e.name})
				if e.below != nowhere && e.below != e.shelf {
					err = shelves[e.below].Delete(key)
				}
				if e.shelf != nowhere && err == nil {
					err = shelves[e.shelf].Put(key, rowValue(key, e))
				}
				if e.layer != nil && err == nil {
					err = writeLayer(elements, key, e.layer)
				}
			}
			return err == nil
		})
	}
	return err
}
