package hintstore

import (
	"context"
	"sync"
	"time"

	"dynonode/internal/disk"
	"dynonode/internal/wait"
)

const (
	// syncInterval is how long an append may stay unsynced.
	syncInterval = time.Second
	// retryInterval is how often a failing disk is tried again.
	retryInterval = time.Second
	// probeSize is how much a file must be able to grow to count as writable.
	probeSize = 4096
)

// round is one sync, shared by all who asked for it before it began.
type round struct {
	done chan struct{}
	err  error
}

// rounds has a mutex of its own, so that a hung write cannot hold up joining.
type rounds struct {
	mu     sync.Mutex
	next   *round
	wanted chan struct{}
}

func (rs *rounds) join() *round {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.next == nil {
		rs.next = &round{done: make(chan struct{})}
		wait.Signal(rs.wanted)
	}
	return rs.next
}

// run calls sync on behalf of those who have joined.
func (rs *rounds) run(sync func() error) error {
	rs.mu.Lock()
	r := rs.next
	rs.next = nil
	rs.mu.Unlock()
	err := sync()
	if r != nil {
		r.err = err
		close(r.done)
	}
	return err
}

// runSyncer syncs the segment on request and some time after each change, and
// restores it after a fault.
func (seg *segment) runSyncer(ctx context.Context) {
	var due <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-seg.dirtied:
			if seg.failure() != nil {
				due = time.After(retryInterval)
			} else if due == nil {
				due = time.After(syncInterval)
			}
			continue
		case <-seg.rounds.wanted:
		case <-due:
		}
		due = nil
		if seg.rounds.run(seg.sync) != nil || seg.failure() != nil {
			due = time.After(retryInterval)
		}
	}
}

// sync makes everything that was appended durable.
func (seg *segment) sync() error {
	seg.syncTurn <- struct{}{}
	defer func() { <-seg.syncTurn }()

	seg.mu.Lock()
	defer seg.mu.Unlock()
	fault := seg.fault.Load()
	if fault == nil && !seg.dirty {
		return nil
	}
	if fault != nil {
		if err := seg.restore(); err != nil {
			return seg.fail(err)
		}
	}
	if err := seg.syncReplayed(); err != nil {
		return seg.fail(err)
	}
	if err := seg.syncUnlocked(seg.end); err != nil {
		return seg.fail(err)
	}
	// A fault that arose during the sync has not been restored.
	if fault != nil && seg.fault.CompareAndSwap(fault, nil) {
		seg.log.Info("hints are stored again")
	}
	return nil
}

// syncReplayed writes back and syncs what the replay has found. A sync of the last run may have failed,
// and a power cut would then leave a hole that hides all later hints. The backlog can be
// large, so it goes in strides, between which appends and the drainer go on.
func (seg *segment) syncReplayed() error {
	for seg.unsynced < seg.replayEnd {
		to := min(seg.replayEnd, seg.unsynced+copyStride)
		if err := disk.WriteBack(seg.file, seg.unsynced, to); err != nil {
			return err
		}
		if err := seg.syncUnlocked(to); err != nil {
			return err
		}
	}
	return nil
}

// syncUnlocked syncs the file, which makes it durable up to an offset. It lets go of seg.mu while it waits.
func (seg *segment) syncUnlocked(to int64) error {
	file := seg.file
	from := seg.unsynced
	seg.dirty = false
	seg.unsynced = to
	seg.mu.Unlock()
	err := file.Sync()
	seg.mu.Lock()
	if err != nil {
		seg.unsynced = min(seg.unsynced, from)
	}
	return err
}

// restore readies a faulty file for a sync and for more appends.
func (seg *segment) restore() error {
	if seg.file == nil {
		if err := seg.load(); err != nil {
			return err
		}
	}
	// A failed append may have left part of a record.
	if err := seg.file.Truncate(seg.end); err != nil {
		return err
	}
	// What lies before replayEnd is left to syncReplayed.
	if err := disk.WriteBack(seg.file, max(seg.unsynced, seg.replayEnd), seg.end); err != nil {
		return err
	}
	// A full disk passes both of those steps. Zeros are no record.
	if _, err := seg.file.WriteAt(make([]byte, probeSize), seg.end); err != nil {
		return err
	}
	return seg.file.Truncate(seg.end)
}
