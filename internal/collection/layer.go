package collection

import (
	"bytes"
	"encoding/binary"

	"github.com/tidwall/btree"
)

// Row is a key and a value. A nil Key means that there is no row.
type Row struct{ Key, Value []byte }

// Rows is an ordered set of rows that does not change while it is being read.
type Rows interface {
	// Get returns the value of key, which is not nil if there is one.
	Get(key []byte) []byte
	// From returns a function that gives one row after another: those from key on
	// or, in reverse, those from key back.
	From(key []byte, reverse bool) func() Row
}

// Layer is changes to the rows below it. The zero value has none.
type Layer struct {
	// Cleared hides all rows below.
	Cleared bool
	// Bytes is about the memory that the layer has taken.
	Bytes int

	// Most layers get one row, as from an HSET of one field. That is kept in only, which costs
	// no tree. With a second row, rows is made and takes both.
	only  change
	rows  *btree.BTreeG[change]
	holes btree.Map[string, string] // from where to where
	// lastLive is the highest lead of the changes on the live shelf. A command that fills a key from another writes in the
	// order of that shelf. Each of its elements is then known to be new here, and goes where the one before it went.
	lastLive uint64
	livePath btree.PathHint
}

// change is a row or its removal. A tree moves many of them with each one that it takes, so it is small.
type change struct {
	// bytes is the key, and then the value. A removal has no value, and a row's is never empty.
	bytes []byte
	// lead is the start of the key. It decides most comparisons, with no cache miss.
	lead     uint64
	keyBytes int32
	// fresh means that no row below has the key, so removing it need leave nothing.
	fresh bool
}

// newChange returns the change whose key is the first keyBytes of b.
func newChange(b []byte, keyBytes int) change {
	var lead [8]byte
	copy(lead[:], b[:keyBytes])
	return change{bytes: b, lead: binary.BigEndian.Uint64(lead[:]), keyBytes: int32(keyBytes)}
}

// removalOf returns a change with no value. It also serves to look a key up.
func removalOf(key []byte) change { return newChange(key, len(key)) }

// key is nil for the zero change.
func (c change) key() []byte { return c.bytes[:c.keyBytes:c.keyBytes] }

// value is nil for a removal.
func (c change) value() []byte {
	if len(c.bytes) == int(c.keyBytes) {
		return nil
	}
	return c.bytes[c.keyBytes:]
}

func (c change) row() Row { return Row{c.key(), c.value()} }

func (c change) isLive() bool { return c.lead>>56 == liveShelf }

func (c change) less(other change) bool {
	return c.lead < other.lead || c.lead == other.lead && bytes.Compare(c.key(), other.key()) < 0
}

// changeOverhead is about what a change costs beside its bytes.
const changeOverhead = 96

func (l *Layer) find(key []byte) (change, bool) {
	if l.rows == nil {
		if l.only.key() != nil && bytes.Equal(l.only.key(), key) {
			return l.only, true
		}
		return change{}, false
	}
	wanted := removalOf(key)
	if wanted.isLive() && wanted.lead > l.lastLive {
		return change{}, false
	}
	return l.rows.Get(wanted)
}

// Prefetch brings the only row of a layer, which may be nil, into the processor's cache. The caller must
// use the number that it returns, or the compiler drops the loads.
func (l *Layer) Prefetch() int {
	if l == nil || len(l.only.bytes) == 0 {
		return 0
	}
	return int(l.only.bytes[0]) + int(l.only.bytes[len(l.only.bytes)-1])
}

// set keeps c, and returns the change with the same key that it replaces, if any.
func (l *Layer) set(c change) (old change, replaced bool) {
	if c.isLive() && c.lead > l.lastLive {
		l.lastLive = c.lead
		if l.rows != nil {
			return l.rows.SetHint(c, &l.livePath)
		}
	}
	if l.rows != nil {
		return l.rows.Set(c)
	}
	old = l.only
	if old.key() == nil || bytes.Equal(old.key(), c.key()) {
		l.only = c
		return old, old.key() != nil
	}
	l.rows = btree.NewBTreeGOptions(change.less, btree.Options{NoLocks: true})
	l.rows.Set(old)
	l.only = change{}
	return l.rows.Set(c)
}

// put keeps c. fresh says that it replaces no row that shows.
func (l *Layer) put(c change, fresh bool) {
	c.fresh = fresh
	if old, replaced := l.set(c); replaced {
		l.Bytes -= changeOverhead + len(old.bytes)
		if old.fresh != fresh {
			c.fresh = old.fresh
			l.set(c)
		}
	}
	l.Bytes += changeOverhead + len(c.bytes)
	if c.value() != nil {
		l.fill(c.key())
	}
}

// remove makes sure that no row with the key shows.
func (l *Layer) remove(key []byte) {
	old, had := l.take(key)
	if had {
		l.Bytes -= changeOverhead + len(old.bytes)
	}
	if !had || !old.fresh { // a row below may have the key, and must be hidden
		l.put(removalOf(key), false)
	}
}

// take deletes the change that has the key, if any, and returns it.
func (l *Layer) take(key []byte) (change, bool) {
	if l.rows != nil {
		return l.rows.Delete(removalOf(key))
	}
	old, had := l.find(key)
	if had {
		l.only = change{}
	}
	return old, had
}

// Changes visits the layer's rows in order. A nil Value removes the row.
func (l *Layer) Changes(visit func(Row) bool) {
	if l.rows != nil {
		l.rows.Scan(func(c change) bool { return visit(c.row()) })
	} else if l.only.key() != nil {
		visit(l.only.row())
	}
}

// fromOnly is from for a layer with no tree.
func (l *Layer) fromOnly(key []byte, reverse bool) func() Row {
	left := l.only.row()
	order := bytes.Compare(left.Key, key)
	if reverse && order > 0 || !reverse && order < 0 {
		return noRows
	}
	return func() Row {
		row := left
		left = Row{}
		return row
	}
}

func (l *Layer) from(key []byte, reverse bool) func() Row {
	if l.rows == nil {
		return l.fromOnly(key, reverse)
	}
	it := l.rows.Iter()
	ok := it.Seek(removalOf(key))
	if reverse && !ok {
		ok = it.Last()
	} else if reverse && !bytes.Equal(it.Item().key(), key) {
		ok = it.Prev()
	}
	return func() (row Row) {
		if !ok {
			return Row{}
		}
		row = it.Item().row()
		if reverse {
			ok = it.Prev()
		} else {
			ok = it.Next()
		}
		return row
	}
}

// Over returns the rows that show when l lies on below. Either may be nil.
func (l *Layer) Over(below Rows) Rows {
	switch {
	case l == nil:
		return below
	case l.Cleared:
		return overlay{l, nil}
	}
	return overlay{l, below}
}

type overlay struct {
	layer *Layer
	below Rows
}

func (o overlay) Get(key []byte) []byte {
	if c, ok := o.layer.find(key); ok || o.below == nil {
		return c.value()
	}
	return o.below.Get(key)
}

func noRows() Row { return Row{} }

func (o overlay) fromBelow(key []byte, reverse bool) func() Row {
	if o.below == nil {
		return noRows
	}
	return o.below.From(key, reverse)
}

func (o overlay) From(key []byte, reverse bool) func() Row {
	if o.layer.rows == nil && o.layer.only.key() == nil {
		return o.fromBelow(key, reverse)
	}
	nextAbove := o.layer.from(key, reverse)
	nextBelow := o.fromBelow(key, reverse)
	above := nextAbove()
	below := nextBelow()
	return func() (row Row) {
		for above.Key != nil {
			order := bytes.Compare(above.Key, below.Key)
			if reverse {
				order = -order
			}
			if below.Key != nil && order > 0 {
				break
			}
			if order == 0 {
				below = nextBelow()
			}
			row = above
			above = nextAbove()
			if row.Value != nil {
				return row
			}
			if edge, ok := o.layer.across(row.Key, reverse); ok {
				nextAbove = o.layer.from(edge, reverse)
				nextBelow = o.fromBelow(edge, reverse)
				above = nextAbove()
				below = nextBelow()
			}
		}
		row = below
		if row.Key != nil {
			below = nextBelow()
		}
		return row
	}
}
