package storage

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
	"dynonode/internal/wire"
	"dynonode/ring"
)

// The bbolt file has five buckets. Every value starts with two checksums, since
// bbolt has none of its own: see seal.
//
//	meta        "state" → format, first log segment to replay, ceilings
//	            "newest" → the log segment that the latest start began
//	slots       slot (2 bytes) → slotState
//	live, dead  position (8 bytes), 0, name         → cells
//	            position (8 bytes), 1, SHA-256(name) → name, cells
//	elements    the key of a live or dead row → a bucket of that collection's rows
const (
	baseFormat = 1
	longName   = 1024 // a longer name is stored under its hash
)

var (
	metaBucket     = []byte("meta")
	slotsBucket    = []byte("slots")
	shelfBuckets   = [...][]byte{live: []byte("live"), dead: []byte("dead")}
	elementsBucket = []byte("elements")
	newestKey      = []byte("newest")
	allBuckets     = [][]byte{metaBucket, slotsBucket, shelfBuckets[live], shelfBuckets[dead], elementsBucket}
	stateKey       = []byte("state")
)

// base is the bbolt file.
type base struct {
	path string
	db   *bbolt.DB
	// wedged is the fault after which bbolt must not be called again.
	wedged atomic.Pointer[error]
}

func openBase(path string) (*base, error) {
	b := &base{path: path}
	before, err := os.Stat(path) // bbolt reports what is wrong with the path
	existed := err == nil
	fault := b.guard(func() {
		b.db, err = bbolt.Open(path, 0o600, &bbolt.Options{
			Timeout:         time.Second,
			InitialMmapSize: 1 << 30, // a remap stalls every reader
			FreelistType:    bbolt.FreelistMapType,
		})
	})
	switch {
	case fault != nil:
		return nil, fault
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, fmt.Errorf("%s is in use by another process: stop it, or give this node its own --data-dir", path)
	case errors.As(err, new(*fs.PathError)):
		return nil, err
	case err != nil:
		return nil, disk.Damaged(path, err)
	}
	if after, err := os.Stat(path); err == nil && existed && !os.SameFile(before, after) {
		// Compact has replaced the file whose lock was waited for.
		if err := b.close(); err != nil {
			return nil, err
		}
		return openBase(path)
	}
	return b, nil
}

func (b *base) close() error {
	if b.wedged.Load() != nil {
		return nil
	}
	return b.db.Close()
}

// guard turns the panics and faults that bbolt answers a bad page with into an
// error.
func (b *base) guard(work func()) (err error) {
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
func (b *base) guardLocking(work func()) error {
	if fault := b.wedged.Load(); fault != nil {
		return *fault
	}
	if fault := b.guard(work); fault != nil {
		b.wedged.Store(new(fault))
		return fault
	}
	return nil
}

// usedBytes returns the size of the file less its free pages. A file that is
// closed or wedged counts as empty: reads and writes report why.
func (b *base) usedBytes() (used int64) {
	_ = b.guardLocking(func() {
		_ = b.db.View(func(tx *bbolt.Tx) error {
			stats := b.db.Stats() // its FreeAlloc is zero until the first write
			used = tx.Size() - int64(stats.FreePageN+stats.PendingPageN)*int64(b.db.Info().PageSize)
			return nil
		})
	})
	return used
}

// checkSize finds a truncated file before a checkpoint grows it again, with holes.
func (b *base) checkSize(tx *bbolt.Tx) error {
	info, err := os.Stat(b.path)
	if err == nil && info.Size() < tx.Size() {
		return disk.Damaged(b.path, fmt.Errorf("it has %d of its %d bytes", info.Size(), tx.Size()))
	}
	return err
}

// loadState reads the slots and ceilings into s. It returns the number of the
// first log segment that the file does not cover, and of one that must exist.
func (b *base) loadState(s *Store) (segment, newest uint64, err error) {
	fault := b.guard(func() {
		err = b.db.View(func(tx *bbolt.Tx) error {
			if err := b.checkSize(tx); err != nil {
				return err
			}
			meta := tx.Bucket(metaBucket)
			if meta == nil {
				segment = 1
				return nil
			}
			r := unseal(stateKey, meta.Get(stateKey))
			if format := r.Uvarint(); r.Err() == nil && format != baseFormat {
				return fmt.Errorf("%s has format %d, and this version of dynonode reads only %d", b.path, format, baseFormat)
			}
			if slices.ContainsFunc(allBuckets, func(name []byte) bool { return tx.Bucket(name) == nil }) {
				return disk.Damaged(b.path, errors.New("a bucket is missing"))
			}
			segment, s.ceilings = r.Uvarint(), readCeilings(r)
			started := unseal(newestKey, meta.Get(newestKey))
			newest = started.Uvarint()
			if err := errors.Join(r.Close(), started.Close(), tx.Bucket(slotsBucket).ForEach(s.loadSlot)); err != nil {
				return disk.Damaged(b.path, err)
			}
			return nil
		})
	})
	return segment, newest, errors.Join(fault, err)
}

// noteSegment records that the log goes on to segment, so that its loss cannot pass
// for a shorter log. It also sets up a new file.
func (b *base) noteSegment(segment uint64) (err error) {
	fault := b.guardLocking(func() {
		err = b.db.Update(func(tx *bbolt.Tx) error {
			if tx.Bucket(metaBucket) == nil {
				if err := setUp(tx); err != nil {
					return err
				}
			}
			return tx.Bucket(metaBucket).Put(newestKey, seal(newestKey, wire.AppendUvarint(nil, segment)))
		})
	})
	if err = errors.Join(fault, err); err != nil {
		return fmt.Errorf("write to %s: %w", b.path, err)
	}
	return nil
}

func setUp(tx *bbolt.Tx) error {
	for _, name := range allBuckets {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return tx.Bucket(metaBucket).Put(stateKey, seal(stateKey, encodeState(1, nil)))
}

func encodeState(segment uint64, ceilings map[ring.NodeID]uint64) []byte {
	return appendCeilings(wire.AppendUvarint(wire.AppendUvarint(nil, baseFormat), segment), ceilings)
}

func (s *Store) loadSlot(key, value []byte) error {
	r := unseal(key, value)
	st := readSlotState(r)
	if err := r.Close(); err != nil {
		return err
	}
	s.slots[ring.ReadSlot(wire.NewReader(key))] = st
	for _, d := range st.dbs {
		s.census[d.db].add(d.count, 1)
	}
	return nil
}
