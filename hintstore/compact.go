package hintstore

import (
	"context"
	"errors"
	"time"

	"dynonode/internal/disk"
)

const (
	// minWaste is the least that a compaction must free, in all but tiny stores.
	minWaste     = 1 << 20
	compactRetry = 10 * time.Second
	// copyStride is how much a compaction or a write-back copies between syncs, so that it never
	// queues enough writes to stall the log.
	copyStride = 8 << 20
)

// replacement is a copy of a segment without the hints before its head.
type replacement struct {
	file           disk.File
	shift          int64 // how much nearer to the start each byte lies
	copied, synced int64 // how far it has come, as offsets in the original
}

// WriteAt takes an offset in the original.
func (r *replacement) WriteAt(p []byte, off int64) (int, error) {
	return r.file.WriteAt(p, off-r.shift)
}

func (r *replacement) copy(original disk.File, to int64) error {
	from := r.copied
	r.copied = to
	return disk.CopyRange(r, original, from, to)
}

// catchUp copies and syncs the original up to an offset.
func (r *replacement) catchUp(ctx context.Context, original disk.File, to int64) error {
	for r.synced < to {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := r.copy(original, min(to, r.copied+copyStride)); err != nil {
			return err
		}
		if err := r.file.Sync(); err != nil {
			return err
		}
		r.synced = r.copied
	}
	return nil
}

// compactIfWasteful copies no more than it frees, so that all the copying costs
// no more than the appends did.
func (d *drainer) compactIfWasteful(ctx context.Context) {
	e := d.snapshot()
	waste := d.recordBytes(e.head)
	if waste <= min(minWaste, d.cfg.MaxBytes/8) || waste < e.end-e.head ||
		d.failure() != nil || d.store.clock.now() < d.nextCompact {
		return
	}
	if err := d.compact(ctx, e); err != nil && ctx.Err() == nil {
		d.log.Warn("could not compact a hint segment; will try again", "err", err)
		d.nextCompact = d.store.clock.now().add(compactRetry)
	}
}

// compact replaces the file with a copy of its waiting hints. Appends go on
// meanwhile, and a crash at any point leaves one or the other complete.
func (seg *segment) compact(ctx context.Context, e extent) error {
	dir := seg.store.cfg.Dir
	name := seg.name + copySuffix
	file, err := dir.Open(name)
	if err != nil {
		return err
	}
	r := &replacement{file: file, shift: seg.recordBytes(e.head), copied: e.head, synced: e.head}
	err = seg.copyBacklog(ctx, r, e)
	if err == nil {
		err = seg.replace(ctx, r, e.file)
	}
	if err != nil {
		_ = dir.Remove(name) // if it stays, the next compaction empties it
		return errors.Join(err, file.Close())
	}
	return e.file.Close()
}

func (seg *segment) copyBacklog(ctx context.Context, r *replacement, e extent) error {
	if err := r.file.Truncate(0); err != nil {
		return err
	}
	if _, err := r.file.WriteAt(seg.header, 0); err != nil {
		return err
	}
	if err := r.catchUp(ctx, e.file, e.end); err != nil {
		return err
	}
	// The second pass is short, and leaves less to do while syncs have to wait.
	return r.catchUp(ctx, e.file, seg.snapshot().end)
}

// replace keeps the syncer out, so that no hint is durable in the original only.
func (seg *segment) replace(ctx context.Context, r *replacement, original disk.File) error {
	seg.syncTurn <- struct{}{}
	defer func() { <-seg.syncTurn }()
	if err := r.catchUp(ctx, original, seg.snapshot().end); err != nil {
		return err
	}
	if err := r.copy(original, seg.snapshot().end); err != nil {
		return err
	}
	if err := seg.startMirror(r); err != nil {
		return err
	}
	return seg.endMirror(r, seg.store.cfg.Dir.Rename(seg.name+copySuffix, seg.name))
}

// startMirror sends appends to both files, so that they need not wait for the
// rename and its sync of the directory.
func (seg *segment) startMirror(r *replacement) error {
	seg.mu.Lock()
	defer seg.mu.Unlock()
	err := r.copy(seg.file, seg.end)
	if err == nil {
		seg.mirror = r
	}
	return err
}

func (seg *segment) endMirror(r *replacement, renameErr error) error {
	seg.mu.Lock()
	defer seg.mu.Unlock()
	seg.mirror = nil
	if renameErr != nil {
		// Either file may have the name now. Both are complete: restore loads that one.
		_ = seg.file.Close()
		seg.forget(nil)
		return seg.fail(renameErr)
	}
	seg.file = r.file
	seg.head = seg.head - r.shift
	seg.end = seg.end - r.shift
	seg.replayEnd = seg.replayEnd - r.shift
	seg.unsynced = r.synced - r.shift
	seg.store.space.free(r.shift)
	return nil
}
