package disktest

import (
	"cmp"
	"io/fs"
	"time"
)

// file is one run's handle on an inode.
type file struct {
	dir    *Dir
	inode  *inode
	closed bool
}

func (f *file) usable() error {
	if err := f.dir.alive(); err != nil {
		return err
	}
	if f.closed {
		return fs.ErrClosed
	}
	return nil
}

func (f *file) usableAt(off int64) error {
	if off < 0 {
		return fs.ErrInvalid
	}
	return f.usable()
}

func (f *file) ReadAt(p []byte, off int64) (int, error) {
	f.dir.mu.Lock()
	defer f.dir.mu.Unlock()
	if err := f.usable(); err != nil {
		return 0, err
	}
	return f.inode.data.ReadAt(p, off)
}

func (f *file) WriteAt(p []byte, off int64) (int, error) {
	f.dir.mu.Lock()
	defer f.dir.mu.Unlock()
	if err := f.usableAt(off); err != nil {
		return 0, err
	}
	if f.dir.failure != nil && len(p) > 0 {
		p = p[:f.dir.random.IntN(len(p))]
	}
	f.inode.write(p, off)
	return len(p), f.dir.failure
}

func (f *file) Size() (int64, error) {
	f.dir.mu.Lock()
	defer f.dir.mu.Unlock()
	if err := f.usable(); err != nil {
		return 0, err
	}
	return f.inode.size(), nil
}

func (f *file) Truncate(size int64) error {
	f.dir.mu.Lock()
	defer f.dir.mu.Unlock()
	if err := cmp.Or(f.usableAt(size), f.dir.failure); err != nil {
		return err
	}
	f.inode.truncate(size)
	return nil
}

func (f *file) Sync() error {
	d := f.dir
	d.mu.Lock()
	err := f.usable()
	covered := f.inode.version()
	delay := d.syncDelay
	d.mu.Unlock()
	if err != nil {
		return err
	}
	d.stall(delay)

	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.alive(); err != nil {
		return err
	}
	if d.failure != nil {
		f.inode.strand(covered)
		return d.failure
	}
	f.inode.settle(covered)
	return nil
}

// stall waits for delay and then for the end of any pause, or until the run ends.
func (d *Dir) stall(delay time.Duration) {
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-d.dead:
		}
	}
	d.mu.Lock()
	paused := d.paused
	d.mu.Unlock()
	if paused != nil {
		select {
		case <-paused:
		case <-d.dead:
		}
	}
}

func (f *file) Close() error {
	f.dir.mu.Lock()
	defer f.dir.mu.Unlock()
	err := f.usable()
	f.closed = true
	return err
}
