package storage

import (
	"context"
	"slices"
	"time"

	"dynonode/internal/disk"
	"dynonode/internal/frame"
	"dynonode/internal/wait"
	"dynonode/storage/engine"
	"dynonode/storage/wal"
)

const (
	// logPerMemtable is how much log is written while all shards have their turns. It bounds
	// the time to restart when writes keep hitting the same keys, and the table does not grow.
	logPerMemtable = 1.5
	// A checkpoint is for about flushBytes of the table, or for segmentBytes of the log.
	flushBytes, segmentBytes = 4 << 20, 6 << 20
	// upkeepInterval is how often a failed disk is tried again, and the quota checked.
	upkeepInterval = time.Second
)

// portion is how much a checkpoint takes at least: so many shards, with so many bytes.
type portion struct {
	shards, bytes int
	// keepsLog makes it only free memory. It then need not log the groups again.
	keepsLog bool
}

var everything = portion{shards: shardCount}

// due returns what should be flushed now, which is mostly nothing. Shards take their turns in step with
// the log that is written, which bounds the replay, and sooner if the memory table is full.
func (s *Store) due() (p portion) {
	limit := int64(logPerMemtable * float64(s.cfg.MemtableBytes))
	if s.activeBytes >= s.cfg.MemtableBytes {
		p.bytes = max(min(flushBytes, s.cfg.MemtableBytes/2), 1)
	}
	// Logging many pieces again would hold all writes up. So the log may grow until they have been merged.
	if staged := s.stagedBytes(); staged > segmentBytes && s.log.Bytes() < 4*(limit+staged) {
		p.keepsLog = p.bytes > 0
		return p
	}
	if s.log.Bytes() >= 2*(limit+s.groupBytes) { // restarts can leave many short segments
		return everything
	}
	written := s.log.SegmentBytes() - s.groupBytes
	if written >= min(segmentBytes, limit/2) {
		p.shards = int(max((written*shardCount+limit/2)/limit, 1))
	}
	return p
}

func (s *Store) needsCheckpoint() bool { return s.due() != portion{} }

func (s *Store) requestCheckpoint() { wait.Signal(s.wake) }

// Checkpoint flushes the whole memory table.
func (s *Store) Checkpoint(ctx context.Context) error {
	outcome := make(chan error, 1)
	for requests := s.requests; ; requests = nil {
		select {
		case requests <- outcome:
		case err := <-outcome:
			return err
		case <-s.stopped:
			return errClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// runCheckpoints is the one goroutine that writes to the engine.
func (s *Store) runCheckpoints() {
	defer close(s.stopped)
	upkeep := time.NewTicker(upkeepInterval)
	defer upkeep.Stop()
	for {
		wake := s.wake
		if s.postponed { // every write would ask again
			wake = nil
		}
		select {
		case <-s.stop:
			return
		case <-wake:
		case <-upkeep.C:
		case outcome := <-s.requests:
			outcome <- s.checkpointOnRequest()
		}
		if s.reloadIfBroken() {
			s.keepUp()
		}
	}
}

func (s *Store) checkpointOnRequest() error {
	if err := s.brokenBy(); err != nil {
		return err
	}
	err := s.checkpoint(everything)
	s.noteCheckpoint(err)
	return err
}

// keepUp makes the checkpoint that is due, if one is, and judges the quota.
func (s *Store) keepUp() {
	s.mu.Lock()
	// Only a flush shows how many pages the latest deletes have freed.
	squeezed := s.Full() && s.activeBytes > 0
	amount := s.due()
	s.mu.Unlock()
	if squeezed || s.postponed || s.log.Failure() != nil {
		amount = everything
	}
	if amount != (portion{}) {
		err := s.checkpoint(amount)
		s.noteCheckpoint(err)
		if err == nil && amount != everything {
			s.requestCheckpoint() // it may not have been enough
		}
	}
	s.tendQuota()
	s.tendCache()
}

// noteCheckpoint acts on the outcome of a checkpoint.
func (s *Store) noteCheckpoint(err error) {
	s.mu.Lock()
	if s.isDamage(err) {
		s.breakDown(err)
	}
	broken := s.broken != nil
	s.mu.Unlock()

	wasPostponed := s.postponed
	s.postponed = disk.Shortage(err) != "" && !disk.OutOfSpace(err)
	switch {
	case broken:
	case s.postponed: // the open segment still takes writes, for as long as the memory table does
		if !wasPostponed {
			s.cfg.Logger.Warn(disk.Shortage(err)+": writes stay in the log and in memory for now", "err", err)
		}
	case err != nil:
		s.log.Fail(err)
	case wasPostponed:
		s.cfg.Logger.Info("writes reach the data file again")
	}
}

// checkpoint flushes a portion of the memory table into the engine. Flushing everything is also
// how the store recovers from a failed log: memory holds all that the log may have lost.
func (s *Store) checkpoint(amount portion) error {
	start := time.Now()
	if err := s.flush(); err != nil { // one that failed earlier
		return err
	}
	if amount.keepsLog {
		if err := s.freeze(0, amount); err != nil {
			return err
		}
		return s.flush()
	}
	recovering := s.log.Failure() != nil
	var groups []byte
	if recovering { // nothing is appended, so the groups cannot change before the freeze
		amount = everything
		groups = s.encodeGroups()
	}
	segment, err := s.log.Rotate(groups)
	if err != nil {
		return err
	}
	if !recovering {
		if err := s.logGroups(); err != nil {
			return err
		}
	}
	if err := s.freeze(segment, amount); err != nil {
		return err
	}
	if err := s.flush(); err != nil {
		return err
	}
	if recovering {
		s.log.Resume()
	}
	s.metrics.checkpoints.Observe(time.Since(start).Seconds())
	return nil
}

// encodeGroups returns the kind and body of a record of all groups, or nil if there are none.
func (s *Store) encodeGroups() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.encodeGroupsLocked()
}

func (s *Store) encodeGroupsLocked() []byte {
	s.groupBytes = 0
	if len(s.groups) == 0 {
		return nil
	}
	encoded := s.appendGroups([]byte{logGroups})
	s.groupBytes = int64(wal.SyncRecordSize + frame.HeaderSize + len(encoded))
	return encoded
}

// logGroups puts the state of all groups into the new segment, so that the older ones can go.
func (s *Store) logGroups() error {
	s.mu.Lock()
	encoded := s.encodeGroupsLocked()
	if encoded == nil {
		s.mu.Unlock()
		return nil
	}
	seq, err := s.log.Append(logGroups, encoded[1:], Prompt, true)
	s.mu.Unlock()
	if err != nil {
		return err
	}
	return s.Await(seq, time.Now().Add(backgroundTimeout))
}

// freeze takes the next shards out of use, with the state of their slots, for flush to write.
// segment is the first of the log with writes that they lack, unless all of that is kept.
func (s *Store) freeze(segment uint64, amount portion) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken != nil { // memory may hold a merge that took an unreadable record for none
		return s.broken
	}
	if s.flushing != nil {
		panic("storage: a checkpoint has begun before the last was flushed")
	}
	c := &checkpoint{rowsPerUpdate: rowsPerUpdate(s.cfg.MaxBytes)}
	var taken [shardCount]bool
	for n := 0; n < shardCount && (n < amount.shards || c.bytes < amount.bytes); n++ {
		shard := &s.shards[s.turn]
		c.bytes += shard.active.Size()
		shard.frozen = shard.active
		shard.active = nil
		if !amount.keepsLog {
			shard.from = segment
		}
		c.weight = c.weight.plus(shard.unflushed)
		shard.unflushed = weight{}
		taken[s.turn] = true
		c.tables[s.turn] = shard.frozen
		s.turn = (s.turn + 1) % shardCount
	}
	var buf []byte
	for slot := range s.dirty.All() {
		if taken[shardOf(slot)] {
			buf = s.slots[slot].append(buf[:0])
			if len(s.groups) > 0 { // until then the node may go back to release 1: see dataFormat
				buf = s.slots[slot].appendWeight(buf)
			}
			c.slots = append(c.slots, frozenSlot{slot, engine.Seal(slot.Append(nil), buf)})
			s.dirty.Remove(slot)
		}
	}
	s.badRows = slices.DeleteFunc(s.badRows, func(bad badRow) bool {
		if taken[shardOf(bad.slot())] {
			c.badRows = append(c.badRows, bad)
		}
		return taken[shardOf(bad.slot())]
	})
	c.state = s.sealState()
	c.segment = s.firstSegment()
	s.flushing = c
	s.activeBytes = s.activeBytes - c.bytes
	s.signalRoom()
	return nil
}

func (s *Store) signalRoom() {
	close(s.room)
	s.room = make(chan struct{})
}

// flush writes the frozen checkpoint, if there is one, and drops the log before it.
func (s *Store) flush() (err error) {
	c := s.flushing // only this goroutine sets it
	if c == nil {
		return nil
	}
	if err := c.write(s.engine, &s.diskLoad); err != nil {
		return err
	}
	s.mu.Lock()
	s.flushing = nil
	for i := range s.shards {
		s.shards[i].frozen = nil
	}
	s.measureEngine(c.weight)
	s.signalRoom()
	s.mu.Unlock()
	s.buildFilters()
	return s.log.Trim(c.segment)
}
