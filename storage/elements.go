package storage

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"dynonode/internal/collection"
	"dynonode/internal/disk"
	"dynonode/internal/record"
)

// A key's elements are the rows of a bucket of their own, named like the key's row,
// under the layers of the two memory tables. Their summary follows the key's cells.

// Collection returns a draft of the key's elements, or nil if it has none. It is valid
// for as long as the Reader is.
func (f *Found) Collection() *collection.Collection {
	if f.Elements == nil {
		return nil
	}
	return f.reader.collection(f).Draft()
}

// collection returns the elements of f, with the active memory table on top.
func (r *Reader) collection(f *Found) *collection.Collection {
	c := new(collection.Collection)
	if f.Elements == nil {
		c.Top = &collection.Layer{Cleared: true} // of the rows that a quarantined key has left
		return c
	}
	c.Summary, c.Below = *f.Elements, &bucketRows{r: r, key: f.Key}
	if e := r.s.frozenTable().get(f.Key); e != nil {
		c.Below = e.layer.Over(c.Below)
	}
	if e := r.s.active.get(f.Key); e != nil {
		c.Top = e.layer
	}
	return c
}

// bucketRows reads a key's bucket. It passes over a damaged row, and has the Reader
// salvage the key.
type bucketRows struct {
	r      *Reader
	key    record.Key
	opened bool
	bucket *bbolt.Bucket
	lookup *bbolt.Cursor
}

func (b *bucketRows) cursor() (c *bbolt.Cursor) {
	b.r.view.read(func() {
		if !b.opened {
			b.opened, b.bucket = true, b.r.view.tx.Bucket(elementsBucket).Bucket(appendRowKey(nil, b.key))
		}
		if b.bucket == nil {
			b.lose()
		} else {
			c = b.bucket.Cursor()
		}
	})
	return c
}

func (b *bucketRows) lose() {
	if !slices.ContainsFunc(b.r.lost, func(k record.Key) bool { return k.Compare(b.key) == 0 }) {
		b.r.lost = append(b.r.lost, b.key.Clone())
	}
}

// step moves a cursor, and returns its row with a nil Value if that is damaged.
func (b *bucketRows) step(move func() (key, value []byte)) (w collection.Row) {
	b.r.view.read(func() {
		switch key, value := move(); {
		case key == nil:
		case intact(key, value):
			w = collection.Row{Key: key, Value: value[sealSize:]}
		case keyIntact(key, value):
			w.Key = key
			b.lose()
		default:
			b.r.view.err = disk.Damaged(b.r.s.base.path, errKeys)
		}
	})
	return w
}

func (b *bucketRows) Get(key []byte) []byte {
	if b.lookup == nil {
		if b.lookup = b.cursor(); b.lookup == nil {
			return nil
		}
	}
	w := b.step(func() (_, _ []byte) { return b.lookup.Seek(key) })
	if bytes.Equal(w.Key, key) {
		return w.Value
	}
	b.stepBack(b.lookup, w) // as in view.seek, a miss is believed after a look at both sides
	return nil
}

func (b *bucketRows) stepBack(c *bbolt.Cursor, from collection.Row) collection.Row {
	if from.Key == nil {
		return b.step(c.Last)
	}
	return b.step(c.Prev)
}

func (b *bucketRows) From(key []byte, reverse bool) func() collection.Row {
	c := b.cursor()
	if c == nil {
		return func() collection.Row { return collection.Row{} }
	}
	move, w := c.Next, b.step(func() (_, _ []byte) { return c.Seek(key) })
	if reverse {
		if move = c.Prev; !bytes.Equal(w.Key, key) {
			w = b.stepBack(c, w)
		}
	}
	return func() (row collection.Row) {
		for row.Value == nil && w.Key != nil {
			row, w = w, b.step(move)
		}
		if row.Value == nil {
			return collection.Row{}
		}
		return row
	}
}

// salvage rebuilds a collection from its rows that are intact, and marks the key as
// damaged until the others have been fetched.
func (r *Reader) salvage(key record.Key) {
	old := r.load(key)
	kept := &collection.Collection{Top: &collection.Layer{Cleared: true}}
	kept.Merge(r.Get(key).Record.Head, old.Collection().All())
	r.s.forgetBuckets(key)
	r.s.active.put(&old, old.Record, kept, kept.Summarize().KeyDigest(key, &old.Record), r.seq)
	r.markDamaged(key.Pos)
}

// writeLayer applies a key's changed elements to its bucket.
func writeLayer(all *bbolt.Bucket, name []byte, layer *collection.Layer) (err error) {
	if layer.Cleared {
		if err := dropBucket(all, name); err != nil {
			return err
		}
	}
	var bucket *bbolt.Bucket
	layer.Changes(func(w collection.Row) bool {
		if bucket == nil {
			if bucket, err = all.CreateBucketIfNotExists(name); err != nil {
				return false
			}
			bucket.FillPercent = fillPercent
		}
		if w.Value == nil {
			err = bucket.Delete(w.Key)
		} else {
			err = bucket.Put(w.Key, seal(w.Key, w.Value))
		}
		return err == nil
	})
	return err
}

func dropBucket(all *bbolt.Bucket, name []byte) error {
	if err := all.DeleteBucket(name); !errors.Is(err, bolterrors.ErrBucketNotFound) {
		return err
	}
	return nil
}

// ScanElements visits the elements of key whose hashes lie from first to last,
// tombstones too, in the way of Scan.
func (s *Store) ScanElements(key record.Key, first, last uint64, visit func(hash uint64, e record.Element) bool) (err error) {
	for more := true; more && err == nil; {
		_, err = s.Read(func(r *Reader) { first, more = r.walkElements(key, first, last, visit) })
	}
	return err
}

// walkElements visits a chunk of elements. If more are left, it returns the next hash.
func (r *Reader) walkElements(key record.Key, first, last uint64, visit func(uint64, record.Element) bool) (next uint64, more bool) {
	found, seen, stopped := r.load(key), 0, false
	found.Collection().ScanAll(first, last, func(hash uint64, e record.Element) bool {
		if hash != next && (stopped || seen >= 4*scanChunk) {
			next, more = hash, !stopped
			return false
		}
		next, seen, stopped = hash, seen+1, cmp.Or(!visit(hash, e), stopped)
		return true
	})
	return next, more
}
