package storage

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"dynonode/internal/disk"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/ring"
)

// The bbolt file has four buckets. Every value starts with the CRC-32C of its
// key and of the rest of itself, since bbolt has no checksums of its own.
//
//	meta        "state" → format, first log segment to replay, ceilings
//	slots       slot (2 bytes) → slotState
//	live, dead  position (8 bytes), 0, name         → cells
//	            position (8 bytes), 1, SHA-256(name) → name, cells
const (
	baseFormat = 1
	longName   = 1024 // a longer name is stored under its hash
)

var (
	metaBucket   = []byte("meta")
	slotsBucket  = []byte("slots")
	shelfBuckets = [...][]byte{live: []byte("live"), dead: []byte("dead")}
	stateKey     = []byte("state")

	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	errChecksum = errors.New("a checksum does not match")
)

// base is the bbolt file.
type base struct {
	path string
	db   *bbolt.DB
}

func openBase(path string) (*base, error) {
	b := &base{path: path}
	var err error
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
	return b, nil
}

func (b *base) close() error { return b.db.Close() }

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

// usedBytes returns the size of the file less its free pages.
func (b *base) usedBytes() (used int64) {
	// The only error is that the file is closed, and then it uses nothing.
	_ = b.db.View(func(tx *bbolt.Tx) error {
		used = tx.Size() - int64(b.db.Stats().FreeAlloc)
		return nil
	})
	return used
}

// loadState reads the slots and ceilings into s. It returns the number of the
// first log segment that the file does not cover.
func (b *base) loadState(s *Store) (segment uint64, err error) {
	fault := b.guard(func() {
		err = b.db.View(func(tx *bbolt.Tx) error {
			meta := tx.Bucket(metaBucket)
			if meta == nil {
				segment = 1
				return nil
			}
			r := unseal(stateKey, meta.Get(stateKey))
			if format := r.Uvarint(); r.Err() == nil && format != baseFormat {
				return fmt.Errorf("%s has format %d, and this version of dynonode reads only %d", b.path, format, baseFormat)
			}
			segment, s.ceilings = r.Uvarint(), readCeilings(r)
			if err := errors.Join(r.Close(), tx.Bucket(slotsBucket).ForEach(s.loadSlot)); err != nil {
				return disk.Damaged(b.path, err)
			}
			return nil
		})
	})
	return segment, errors.Join(fault, err)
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

func checksum(key, body []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, body)
}

// seal returns the value to store under key: parts, behind their checksum.
func seal(key []byte, parts ...[]byte) []byte {
	size := crc32.Size
	for _, part := range parts {
		size += len(part)
	}
	value := make([]byte, crc32.Size, size)
	for _, part := range parts {
		value = append(value, part...)
	}
	binary.BigEndian.PutUint32(value, checksum(key, value[crc32.Size:]))
	return value
}

func intact(key, value []byte) bool {
	return len(value) >= crc32.Size && binary.BigEndian.Uint32(value) == checksum(key, value[crc32.Size:])
}

// unseal returns a reader of what seal was given, failed if it has changed.
func unseal(key, value []byte) *wire.Reader {
	if !intact(key, value) {
		r := wire.NewReader(nil)
		r.Fail(errChecksum)
		return r
	}
	return wire.NewReader(value[crc32.Size:])
}

func appendRowKey(b []byte, key record.Key) []byte {
	b = wire.AppendUint64(b, uint64(key.Pos))
	if len(key.Name) <= longName {
		return append(append(b, 0), key.Name...)
	}
	sum := sha256.Sum256(key.Name)
	return append(append(b, 1), sum[:]...)
}

func rowValue(rowKey []byte, e *entry) []byte {
	if len(e.name) <= longName {
		return seal(rowKey, e.cells)
	}
	return seal(rowKey, wire.AppendBytes(nil, e.name), e.cells)
}

// row is a key and value of a shelf, valid while its view is open.
type row struct{ key, value []byte }

func (w row) position() record.Position { return record.Position(wire.NewReader(w.key).Uint64()) }

// decode returns false if the row is damaged.
func (w row) decode() (record.Key, record.Record, bool) {
	const nameAt = 9
	if len(w.key) < nameAt || !intact(w.key, w.value) {
		return record.Key{}, record.Record{}, false
	}
	r := wire.NewReader(w.value[crc32.Size:])
	key := record.Key{Pos: w.position(), Name: w.key[nameAt:]}
	if w.key[nameAt-1] != 0 {
		key.Name = r.Bytes()
	}
	rec := record.ReadRecord(r)
	return key, rec, r.Close() == nil
}

// view is a read transaction that begins when it is first needed. After an
// error it finds nothing.
type view struct {
	base    *base
	tx      *bbolt.Tx
	cursors [len(shelfBuckets)]*bbolt.Cursor
	key     []byte
	err     error
}

func (v *view) begin() {
	if v.tx, v.err = v.base.db.Begin(false); v.err != nil {
		return
	}
	for shelf := live; shelf <= dead; shelf++ {
		if bucket := v.tx.Bucket(shelfBuckets[shelf]); bucket != nil {
			v.cursors[shelf] = bucket.Cursor()
		}
	}
}

func (v *view) close() {
	if v.tx != nil {
		_ = v.tx.Rollback() // fails only for a transaction that has ended
	}
}

// move runs one step of a shelf's cursor. It touches the ends of the row, so
// that a row beyond the end of a truncated file faults here and not later.
func (v *view) move(shelf shelf, step func(*bbolt.Cursor) (key, value []byte)) (w row) {
	if v.err != nil {
		return row{}
	}
	fault := v.base.guard(func() {
		if v.tx == nil {
			v.begin()
		}
		if v.cursors[shelf] != nil {
			w.key, w.value = step(v.cursors[shelf])
			checksum(w.key[max(len(w.key)-1, 0):], w.value[max(len(w.value)-1, 0):])
		}
	})
	if fault != nil {
		v.err = fault
		return row{}
	}
	return w
}

func (v *view) seek(shelf shelf) row {
	return v.move(shelf, func(c *bbolt.Cursor) (_, _ []byte) { return c.Seek(v.key) })
}

// from returns the first row of a shelf at or after pos; next continues.
func (v *view) from(shelf shelf, pos record.Position) row {
	v.key = wire.AppendUint64(v.key[:0], uint64(pos))
	return v.seek(shelf)
}

func (v *view) next(shelf shelf) row { return v.move(shelf, (*bbolt.Cursor).Next) }

// get returns the row of key and the shelf that has it.
func (v *view) get(key record.Key) (row, shelf) {
	v.key = appendRowKey(v.key[:0], key)
	for shelf := live; shelf <= dead; shelf++ {
		if w := v.seek(shelf); bytes.Equal(w.key, v.key) {
			return w, shelf
		}
	}
	return row{}, nowhere
}
