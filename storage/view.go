package storage

import (
	"bytes"
	"cmp"
	"errors"

	"go.etcd.io/bbolt"

	"dynonode/internal/disk"
	"dynonode/internal/record"
	"dynonode/internal/wire"
)

// errKeys is damage to the tree itself. Unlike a damaged value it cannot be
// quarantined: nothing says whose record was lost, searches for its neighbours go
// astray, and bbolt finds a page in its parent by the page's first key.
var errKeys = errors.New("a key has changed or is out of order")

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
	if fault := v.base.guardLocking(func() { v.tx, v.err = v.base.db.Begin(false) }); fault != nil {
		v.err = fault
	}
	if v.err != nil {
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

// read runs work, which uses the transaction, unless the view has failed.
func (v *view) read(work func()) {
	if v.err == nil && v.tx == nil {
		fault := v.base.guard(v.begin)
		v.err = cmp.Or(fault, v.err)
	}
	if v.err == nil {
		fault := v.base.guard(work)
		v.err = cmp.Or(fault, v.err)
	}
}

// move runs one step of a shelf's cursor. It touches the ends of the row, so
// that a row beyond the end of a truncated file faults here and not later.
func (v *view) move(shelf shelf, step func(*bbolt.Cursor) (key, value []byte)) (w row) {
	v.read(func() {
		if v.cursors[shelf] != nil {
			w.key, w.value = step(v.cursors[shelf])
			checksum(w.key[max(len(w.key)-1, 0):], w.value[max(len(w.value)-1, 0):])
		}
		if w.key != nil && !keyIntact(w.key, w.value) {
			v.err = disk.Damaged(v.base.path, errKeys)
		}
	})
	if v.err != nil {
		return row{}
	}
	return w
}

// seek returns the first row at or after v.key. A damaged key that misleads the
// search always ends up on one side of the gap where v.key would be, so a miss
// is believed only after a look at both. That leaves the cursor on the earlier.
func (v *view) seek(shelf shelf) row {
	w := v.move(shelf, func(c *bbolt.Cursor) (_, _ []byte) { return c.Seek(v.key) })
	if bytes.Equal(w.key, v.key) {
		return w
	}
	back := (*bbolt.Cursor).Prev
	if w.key == nil {
		back = (*bbolt.Cursor).Last
	}
	before := v.move(shelf, back)
	if w.key != nil && bytes.Compare(w.key, v.key) < 0 || bytes.Compare(before.key, v.key) >= 0 {
		v.err = disk.Damaged(v.base.path, errKeys)
	}
	if v.err != nil {
		return row{}
	}
	return w
}

// from returns the first row of a shelf at or after pos; next continues.
func (v *view) from(shelf shelf, pos record.Position) row {
	v.key = wire.AppendUint64(v.key[:0], uint64(pos))
	if v.seek(shelf).key == nil {
		return row{}
	}
	return v.move(shelf, func(c *bbolt.Cursor) (_, _ []byte) { return c.Seek(v.key) })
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
