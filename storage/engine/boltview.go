package engine

import (
	"bytes"
	"cmp"
	"errors"

	"go.etcd.io/bbolt"

	"dynonode/internal/disk"
)

// errKeys is damage to the tree itself. Unlike a damaged value it cannot be
// quarantined: nothing says whose record was lost, searches for its neighbours go
// astray, and bbolt finds a page in its parent by the page's first key.
var errKeys = errors.New("a key has changed or is out of order")

// boltView is a read transaction that begins when it is first needed.
type boltView struct {
	file   *boltFile
	tx     *bbolt.Tx
	tables [tables]boltRows
	err    error
}

func (b *boltFile) Snapshot() Snapshot { return &boltView{file: b} }

func (v *boltView) Err() error { return v.err }

func (v *boltView) Close() error {
	if v.tx != nil {
		_ = v.tx.Rollback() // fails only for a transaction that has ended
	}
	return v.err
}

// read runs work, which uses the transaction, unless the view has failed.
func (v *boltView) read(work func()) {
	if v.err == nil && v.tx == nil {
		fault := v.file.guardLocking(func() { v.tx, v.err = v.file.db.Begin(false) })
		v.err = cmp.Or(fault, v.err)
	}
	if v.err == nil {
		fault := v.file.guard(work)
		v.err = cmp.Or(fault, v.err)
	}
}

func (v *boltView) Table(t Table) Rows {
	if v.tables[t].view == nil {
		v.tables[t].view = v
		v.read(func() { v.tables[t].bucket = v.tx.Bucket(bucketNames[t]) })
	}
	return &v.tables[t]
}

func (v *boltView) Elements(name []byte) Rows {
	var bucket *bbolt.Bucket
	v.read(func() { bucket = v.tx.Bucket(elementsBucket).Bucket(name) })
	if bucket == nil {
		return nil
	}
	return &boltRows{view: v, bucket: bucket}
}

// boltRows is a bucket, which is nil in a new file.
type boltRows struct {
	view   *boltView
	bucket *bbolt.Bucket
	lookup *bbolt.Cursor
}

// move runs one step of a cursor. It touches the ends of the row, so that a row beyond
// the end of a truncated file faults here and not later.
func (b *boltRows) move(step func() (key, value []byte)) (w Row) {
	b.view.read(func() {
		w.Key, w.Value = step()
		w.Value = valueIn(b.bucket, w.Key, w.Value)
		checksum(w.Key[max(len(w.Key)-1, 0):], w.Value[max(len(w.Value)-1, 0):])
		if w.Key != nil && !keyIntact(w.Key, w.Value) {
			b.view.err = disk.Damaged(b.view.file.path, errKeys)
		}
	})
	if b.view.err != nil {
		return Row{}
	}
	return w
}

// around returns the row of key or else, with the cursor left on the earlier, the two
// beside it. A damaged key that misleads the search always ends up on one side of that
// gap, so a miss is believed only after a look at both.
func (b *boltRows) around(c *bbolt.Cursor, key []byte) (before, at Row) {
	at = b.move(func() (_, _ []byte) { return c.Seek(key) })
	if at.Key != nil && bytes.Equal(at.Key, key) {
		return at, at
	}
	if at.Key == nil {
		before = b.move(c.Last)
	} else {
		before = b.move(c.Prev)
	}
	if at.Key != nil && bytes.Compare(at.Key, key) < 0 || before.Key != nil && bytes.Compare(before.Key, key) >= 0 {
		b.view.err = disk.Damaged(b.view.file.path, errKeys)
	}
	if b.view.err != nil {
		return Row{}, Row{}
	}
	return before, at
}

func (b *boltRows) Get(key []byte) Row {
	if b.bucket == nil {
		return Row{}
	}
	if b.lookup == nil {
		b.lookup = b.bucket.Cursor()
	}
	if _, at := b.around(b.lookup, key); bytes.Equal(at.Key, key) {
		return at
	}
	return Row{}
}

func (b *boltRows) From(key []byte, reverse bool) func() Row {
	if b.bucket == nil {
		return func() Row { return Row{} }
	}
	c := b.bucket.Cursor()
	first, at := b.around(c, key)
	step := c.Prev
	begun := false
	if !reverse {
		step = c.Next
		first = at
		if at.Key != nil && !bytes.Equal(at.Key, key) {
			first = b.move(func() (_, _ []byte) { return c.Seek(key) })
		}
	}
	return func() Row {
		if begun && first.Key != nil {
			first = b.move(step)
		}
		begun = true
		return first
	}
}
