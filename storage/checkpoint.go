package storage

import (
	"context"
	"time"

	"dynonode/ring"
)

const (
	// logPerMemtable bounds the log, and so the time to restart, when writes
	// keep hitting the same keys and the memory table does not grow.
	logPerMemtable = 2
	// tendInterval is how often a failed disk is tried again, and the quota checked.
	tendInterval = time.Second
)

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
		if over {
			if err := s.engine.reclaim(); err != nil {
				s.cfg.Logger.Warn("could not reclaim the space of deleted data", "err", err)
			}
		}
		s.checkQuota()
	}
}

func (s *Store) usedBytes() int64 { return s.engine.usedBytes() + s.log.segmentBytes() }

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

// checkpoint folds the memory table into the engine. It is also how the store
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
	c.state = sealState(segment, s.ceilings)
	var buf []byte
	for slot := range s.dirty.All() {
		buf = s.slots[slot].append(buf[:0])
		c.slots = append(c.slots, frozenSlot{slot, seal(slot.Append(nil), buf)})
	}
	s.frozen, s.active, s.badRows, s.dirty = c, newMemtable(s.active.index.used), nil, ring.SlotSet{}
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
	if err := c.write(s.engine); err != nil {
		return err
	}
	s.mu.Lock()
	s.frozen = nil
	s.mu.Unlock()
	return removeSegmentsBefore(s.cfg.LogDir, c.segment)
}
