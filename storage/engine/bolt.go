package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"dynonode/internal/disk"
)

const (
	// fillPercent is how full bbolt leaves a page that it splits.
	fillPercent = 0.8
	// PageSize is that of a new file. Most of a page's cost does not depend on its size, and
	// a flush touches nearly all pages of its slots until the data is many times the memory.
	PageSize = 8 << 10
	// warmFrom is the size of file that is worth reading ahead.
	warmFrom = 64 << 20
)

// Each table is a bucket. Those of the collections are inside one more.
var (
	bucketNames    = [tables][]byte{Meta: []byte("meta"), Live: []byte("live"), Dead: []byte("dead"), Slots: []byte("slots")}
	elementsBucket = []byte("elements")
	allBuckets     = append(bucketNames[:], elementsBucket)
)

// boltFile is the engine that keeps the tables in a bbolt file.
type boltFile struct {
	path string
	db   *bbolt.DB
	file *os.File // that db has opened
	// wedged is the fault after which bbolt must not be called again.
	wedged atomic.Pointer[error]
	// warming is the file while expect reads it.
	warming *os.File
	// metaSynced is set while the latest Update or Sync has succeeded: see syncMeta.
	metaSynced bool
}

func openBolt(path string, access Access) (*boltFile, error) {
	b := &boltFile{path: path}
	before, err := os.Stat(path) // bbolt reports what is wrong with the path
	existed := err == nil
	if existed && access == ReadOnly && before.Size() == 0 { // bbolt would try to make it a new store
		return nil, disk.Damaged(path, errors.New("it is empty"))
	}
	fault := b.guard(func() {
		b.db, err = bbolt.Open(path, 0o600, &bbolt.Options{
			Timeout:         time.Second,
			PageSize:        PageSize,
			InitialMmapSize: 1 << 30, // a remap stalls every reader
			FreelistType:    bbolt.FreelistMapType,
			ReadOnly:        access == ReadOnly, // which does not load the list of free pages
			OpenFile: func(path string, flag int, mode fs.FileMode) (_ *os.File, err error) {
				b.file, err = os.OpenFile(path, flag, mode)
				return b.file, err
			},
		})
	})
	switch {
	case fault != nil:
		b.abandon()
		return nil, fault
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, errInUse(path)
	case errors.As(err, new(*fs.PathError)) && disk.Shortage(err) == "":
		return nil, err
	case err != nil:
		return nil, disk.Damaged(path, err)
	}
	if after, err := os.Stat(path); err == nil && existed && !os.SameFile(before, after) {
		// Compact has replaced the file whose lock was waited for.
		if err := b.Close(); err != nil {
			return nil, err
		}
		return openBolt(path, access)
	}
	disk.ReadAtRandom(b.file)
	if err := checkFormat(b, path); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	if err := b.check(); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *boltFile) Close() error {
	if b.warming != nil {
		b.warming.Close()
	}
	if b.wedged.Load() != nil {
		b.abandon()
		return nil
	}
	return b.db.Close()
}

// abandon lets go of the file when bbolt cannot be asked to, so that it can be opened again.
func (b *boltFile) abandon() {
	if b.file != nil {
		unlock(b.file)
		b.file.Close()
	}
}

// guard turns the panics and faults that bbolt answers a bad page with into an
// error.
func (b *boltFile) guard(work func()) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = disk.Damaged(b.path, fmt.Errorf("%v", cause))
		}
	}()
	work()
	return nil
}

// guardLocking is guard for calls that take bbolt's locks. A panic leaves them
// held, so every later call gets the same error and does not hang.
func (b *boltFile) guardLocking(work func()) error {
	if fault := b.wedged.Load(); fault != nil {
		return *fault
	}
	if fault := b.guard(work); fault != nil {
		b.wedged.Store(new(fault))
		return fault
	}
	return nil
}

// UsedBytes returns the size of the file less its free pages.
func (b *boltFile) UsedBytes() (used int64) {
	_ = b.guardLocking(func() {
		_ = b.db.View(func(tx *bbolt.Tx) error {
			stats := b.db.Stats() // its FreeAlloc is zero until the first write
			used = tx.Size() - int64(stats.FreePageN+stats.PendingPageN)*int64(b.db.Info().PageSize)
			return nil
		})
	})
	return used
}

// check finds a truncated file before a checkpoint grows it again, with holes.
func (b *boltFile) check() (err error) {
	fault := b.guard(func() {
		err = b.db.View(func(tx *bbolt.Tx) error {
			info, err := os.Stat(b.path)
			if err == nil && info.Size() < tx.Size() {
				return disk.Damaged(b.path, fmt.Errorf("it has %d of its %d bytes", info.Size(), tx.Size()))
			}
			if first, _ := tx.Cursor().First(); first != nil && slices.ContainsFunc(allBuckets, func(name []byte) bool { return tx.Bucket(name) == nil }) {
				return disk.Damaged(b.path, errors.New("a bucket is missing"))
			}
			return err
		})
	})
	return errors.Join(fault, err)
}

// Expect reads the file through in the background if lookups will touch much of it. Pages
// that the system has not cached would otherwise be read one at a time.
func (b *boltFile) Expect(lookups int) {
	if size := b.UsedBytes(); b.warming != nil || size < warmFrom || size > 2*PageSize*int64(lookups) {
		return
	}
	file, err := os.Open(b.path)
	b.warming = file
	if err != nil {
		return
	}
	go func(buffer []byte) {
		for err == nil { // the lookups report what is wrong with the file
			_, err = file.Read(buffer)
		}
	}(make([]byte, 1<<20))
}

// Sync has nothing to do after an update that has succeeded, since bbolt syncs each one.
func (b *boltFile) Sync() error {
	if err := b.syncMeta(); err != nil {
		return fmt.Errorf("write to %s: %w", b.path, err)
	}
	b.metaSynced = true
	return nil
}

func (b *boltFile) Reclaim() error { return nil }

func (b *boltFile) Update(work func(Changes) error) (err error) {
	fault := b.guardLocking(func() {
		err = b.db.Update(func(tx *bbolt.Tx) (err error) {
			if err := b.syncMeta(); err != nil {
				return err
			}
			c := new(boltChanges)
			for t, name := range bucketNames {
				c.tables[t], err = tx.CreateBucketIfNotExists(name)
				if err != nil {
					return err
				}
				c.tables[t].FillPercent = fillPercent
			}
			c.collections, err = tx.CreateBucketIfNotExists(elementsBucket)
			if err != nil {
				return err
			}
			return work(c)
		})
	})
	err = errors.Join(fault, err)
	b.metaSynced = err == nil
	if err != nil {
		return fmt.Errorf("write to %s: %w", b.path, err)
	}
	return nil
}

// syncMeta makes sure that the disk has the transaction that bbolt sees. If the sync of a meta page has failed,
// in this run or an earlier one, the disk still has the transaction before. bbolt takes some of
// that one's pages for free, and a power cut after it has written over them would ruin the file.
func (b *boltFile) syncMeta() error {
	const metaPages = 2 // at the start of the file
	if b.metaSynced {
		return nil
	}
	if err := disk.WriteBack(b.file, 0, metaPages*int64(b.db.Info().PageSize)); err != nil {
		return err
	}
	return b.file.Sync()
}

type boltChanges struct {
	tables      [tables]*bbolt.Bucket
	collections *bbolt.Bucket
}

func (c *boltChanges) Get(t Table, key []byte) []byte {
	return valueIn(c.tables[t], key, c.tables[t].Get(key))
}

func (c *boltChanges) Set(t Table, key, value []byte) error { return setIn(c.tables[t], key, value) }

func (c *boltChanges) SetElement(name, key, value []byte) (err error) {
	bucket := c.collections.Bucket(name)
	if bucket == nil {
		bucket, err = c.collections.CreateBucket(name)
		if err != nil {
			return err
		}
	}
	bucket.FillPercent = fillPercent
	return setIn(bucket, key, value)
}

func (c *boltChanges) DropElements(name []byte) error {
	if err := c.collections.DeleteBucket(name); !errors.Is(err, bolterrors.ErrBucketNotFound) {
		return err
	}
	return nil
}
