package hintstore

import (
	"errors"
	"fmt"
	"io"
	"time"

	"dynonode/internal/disk"
	"dynonode/internal/frame"
	"dynonode/internal/wait"
)

// maxReadFailures is how often in a row the disk may fail to read a record, with
// a try each retryInterval, before the record counts as damaged.
const maxReadFailures = 30

// deadline returns when the hint at an offset expires. A replayed one gets no
// more than the TTL from then on, in case the clock went back or the TTL shrank.
func (e extent) deadline(h hint, off int64, ttl time.Duration) instant {
	if off < e.replayEnd {
		return min(h.deadline, e.replayTime.add(ttl))
	}
	return h.deadline
}

// replayed is what a replay has found.
type replayed struct {
	extent        // up to the last good record; empty if no hint is live
	size          int64
	live, expired int64
	stop          error // what ended it, unless that was the end of the file
}

func replay(file disk.File, header []byte, now instant, ttl time.Duration) replayed {
	found := replayed{extent: extent{file: file, replayTime: now}}
	found.size, found.stop = file.Size()
	if found.stop != nil {
		return found
	}
	found.replayEnd = found.size
	r := frame.NewReader(file, 0, found.size)
	err := readHeader(r, header)
	for err == nil {
		err = found.next(r, ttl)
	}
	if !errors.Is(err, io.EOF) {
		found.stop = err
	}
	found.replayEnd = found.end
	return found
}

func (found *replayed) next(r *frame.Reader, ttl time.Duration) error {
	off := r.Offset()
	h, err := readHint(r)
	if err != nil {
		return err
	}
	if found.deadline(h, off, ttl) <= found.replayTime {
		found.expired++
	} else {
		if found.live == 0 {
			found.head = off
		}
		found.live++
	}
	if found.live > 0 {
		found.end = r.Offset()
	}
	return nil
}

// load opens the file, or creates it, and replays it. The caller holds seg.mu,
// unless the segment is not shared yet.
func (seg *segment) load() error {
	cfg := &seg.store.cfg
	file, err := cfg.Dir.Open(seg.name)
	if err != nil {
		return err
	}
	found := replay(file, seg.header, seg.store.clock.now(), cfg.TTL)
	switch err := found.stop; {
	case errors.Is(err, ErrVersion):
		_ = file.Close() // nothing was written
		return fmt.Errorf("%s: %w: run the release that wrote it, or remove it", cfg.Dir.Path(seg.name), err)
	case errors.Is(err, errForeign):
		_ = file.Close() // nothing was written
		return seg.setAside()
	case disk.Shortage(err) != "":
		return errors.Join(err, file.Close())
	case err != nil && !errors.Is(err, frame.ErrBroken):
		seg.loadFailures++
		if seg.loadFailures < maxReadFailures {
			return errors.Join(err, file.Close())
		}
	}
	return seg.adopt(found)
}

// setAside keeps a foreign segment, since its hints may matter to someone.
func (seg *segment) setAside() error {
	aside := seg.name + foreignSuffix
	if err := seg.store.cfg.Dir.Rename(seg.name, aside); err != nil {
		return err
	}
	seg.log.Warn("set aside a hint segment of another cluster or peer", "as", aside)
	return seg.load()
}

func (seg *segment) adopt(found replayed) error {
	seg.extent = found.extent
	seg.unsynced = 0 // nothing says how much the last run has synced
	seg.loadFailures = 0
	seg.pending.Store(found.live)
	seg.store.space.used.Add(seg.recordBytes(seg.end))
	seg.store.metrics.expired.Add(float64(found.expired))
	if found.stop != nil {
		seg.store.metrics.damaged.Inc() // at least: what lies behind cannot be counted
		seg.log.Warn("a hint segment is torn or damaged; kept the hints before that point",
			"hints", found.live, "size", found.size, "err", found.stop)
	}
	if found.size > 0 {
		seg.markDirty()
		wait.Signal(seg.filled)
	}
	if found.size > seg.end {
		return seg.file.Truncate(seg.end)
	}
	return nil
}
