package storage

import (
	"sync/atomic"
	"time"

	"dynonode/internal/disk"
)

// The store is disk-bound while its lookups wait for the disk, as they do when the data is larger than memory.
// The remedies for that would only cost time while the system's cache has nearly all that is wanted.
const (
	// The store is disk-bound for diskBoundFor, once the process has read from disks at diskBoundRate, in bytes
	// a second. That is looked at every diskCheckInterval. A few cold pages in a row reach that rate, and fetching
	// what is cached can take a third of a node's time. So the state ends soon after the reads do.
	diskBoundRate     = 2 << 20
	diskBoundFor      = 200 * time.Millisecond
	diskCheckInterval = 50 * time.Millisecond
	// alwaysCached is the size up to which the data is taken to fit in memory.
	alwaysCached = 32 << 20
)

// diskLoad tells whether the store is disk-bound. Its times are in Unix nanoseconds.
type diskLoad struct {
	checked, until atomic.Int64
	bytesRead      atomic.Int64
	large          atomic.Bool
}

// DiskBound reports whether lookups have been waiting for the disk. Only then is there any use in Fetch.
func (s *Store) DiskBound() bool { return s.diskLoad.isDiskBound() }

func (l *diskLoad) wasDiskBoundWithin(span time.Duration) bool {
	return l.isDiskBound() || time.Now().Add(-span).UnixNano() < l.until.Load()
}

func (l *diskLoad) noteSize(bytes int64) {
	if bytes > alwaysCached {
		l.large.Store(true)
	}
}

func (l *diskLoad) isDiskBound() bool {
	if !l.large.Load() {
		return false
	}
	now := time.Now().UnixNano()
	last := l.checked.Load()
	due := now-last > int64(diskCheckInterval) || now < last
	if due && l.checked.CompareAndSwap(last, now) {
		total := disk.BytesRead()
		read := total - l.bytesRead.Swap(total)
		if float64(read) > diskBoundRate*max(time.Duration(now-last), diskCheckInterval).Seconds() {
			l.until.Store(max(l.until.Load(), now+int64(diskBoundFor)))
		}
	}
	return now < l.until.Load()
}
