package storage

import (
	"context"
	"math"
	"slices"
	"time"
)

const (
	// logPerMemtable bounds the log, and so the time to restart, when writes
	// keep hitting the same keys and the memory table does not grow.
	logPerMemtable = 2
	// tendInterval is how often a failed disk is tried again, and the quota checked.
	tendInterval = time.Second
	// A checkpoint that is only for room takes sections until it has about foldBytes. Others
	// take everything.
	foldBytes, everything = 4 << 20, math.MaxInt
)

func (s *Store) needsCheckpoint() bool {
	return s.activeBytes >= s.cfg.MemtableBytes || s.log.bytes() >= int64(logPerMemtable*s.cfg.MemtableBytes)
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
		case <-s.stopped:
			return errClosed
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
			err := s.checkpoint(everything)
			if outcome <- err; err != nil {
				s.log.fail(err)
			}
		}
		// Space in the log and under deleted keys comes back before the quota is judged.
		over := s.cfg.MaxBytes > 0 && s.usedBytes() >= s.cfg.MaxBytes
		s.mu.Lock()
		squeezed := over && (s.activeBytes > 0 || s.log.bytes() > longestHeader)
		amount, needed := min(foldBytes, s.cfg.MemtableBytes/2), s.needsCheckpoint()
		if squeezed || s.log.failure() != nil {
			amount, needed = everything, true
		}
		needed = needed && s.broken == nil
		s.mu.Unlock()
		if needed {
			if err := s.checkpoint(amount); err != nil {
				s.log.fail(err)
			} else if amount != everything {
				s.requestCheckpoint() // it may not have been enough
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

func (s *Store) usedBytes() int64 { return s.engine.usedBytes() + s.log.bytes() }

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

// checkpoint folds an amount of the memory table into the engine. Folding everything is also
// how the store recovers from a failed log: memory holds all that the log may have lost.
func (s *Store) checkpoint(amount int) error {
	start := time.Now()
	if err := s.fold(); err != nil { // one that failed earlier
		return err
	}
	recovering := s.log.failure() != nil
	if recovering {
		amount = everything
	}
	segment, err := s.log.rotate()
	if err != nil {
		return err
	}
	if err := s.freeze(segment, amount); err != nil {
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

func (s *Store) freeze(segment uint64, amount int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken != nil { // memory may hold a merge that took an unreadable record for none
		return s.broken
	}
	c := new(checkpoint)
	var taken [sectionCount]bool
	for !taken[s.turn] && (c.bytes < amount || c.bytes == 0) {
		section := &s.sections[s.turn]
		c.bytes += section.active.size()
		section.frozen, section.active, section.from = section.active, nil, segment
		taken[s.turn], c.tables[s.turn], s.turn = true, section.frozen, (s.turn+1)%sectionCount
	}
	var buf []byte
	for slot := range s.dirty.All() {
		if taken[sectionOf(slot)] {
			buf = s.slots[slot].append(buf[:0])
			c.slots = append(c.slots, frozenSlot{slot, seal(slot.Append(nil), buf)})
			s.dirty.Remove(slot)
		}
	}
	s.badRows = slices.DeleteFunc(s.badRows, func(bad badRow) bool {
		if taken[sectionOf(bad.slot())] {
			c.badRows = append(c.badRows, bad)
		}
		return taken[sectionOf(bad.slot())]
	})
	c.state, c.segment = s.sealState(), s.firstSegment()
	s.folding, s.activeBytes = c, s.activeBytes-c.bytes
	s.signalRoom()
	return nil
}

func (s *Store) signalRoom() {
	close(s.room)
	s.room = make(chan struct{})
}

// fold writes the frozen checkpoint, if there is one, and drops the log before it.
func (s *Store) fold() (err error) {
	c := s.folding // only this goroutine sets it
	if c == nil {
		return nil
	}
	if err := c.write(s.engine); err != nil {
		return err
	}
	s.mu.Lock()
	s.folding = nil
	for i := range s.sections {
		s.sections[i].frozen = nil
	}
	s.signalRoom()
	s.mu.Unlock()
	return s.log.trim(c.segment)
}
