package storage

import (
	"cmp"
	"slices"

	"dynonode/internal/collection"
	"dynonode/internal/record"
	"dynonode/storage/engine"
)

// A key's elements are the rows of a table of their own, named like the key's row,
// under the layers of the two memory tables. Their summary follows the key's cells.

// Collection returns a draft of the key's elements, or nil if it has none. It is valid
// for as long as the Reader is.
func (f *Found) Collection() *collection.Collection {
	if f.Elements == nil {
		return nil
	}
	draft := new(openCollection).open(f.reader, f)
	draft.Below = draft.Rows()
	if f.Elements.Size >= ranksFrom {
		draft.Below = &rankedRows{draft.Below, &f.reader.s.ranks, f.Key, f.Elements}
	}
	draft.Top = nil
	return draft
}

// openCollection is a collection and its stored rows, in one allocation.
type openCollection struct {
	collection.Collection
	stored storedRows
}

// collection returns the elements of f, with the active memory table on top. They are valid until the next call.
func (w *Writer) collection(f *Found) *collection.Collection {
	w.merging = openCollection{}
	return w.merging.open(&w.Reader, f)
}

func (o *openCollection) open(r *Reader, f *Found) *collection.Collection {
	c := &o.Collection
	if f.Elements == nil {
		c.Top = &collection.Layer{Cleared: true} // of the rows that a quarantined key has left
		return c
	}
	o.stored = storedRows{r: r, key: f.Key}
	r.layElements(c, f, &o.stored)
	return c
}

// layElements makes c the elements of f: the layers of the memory tables, over the stored rows.
func (r *Reader) layElements(c *collection.Collection, f *Found, stored collection.Rows) {
	c.Summary = *f.Elements
	c.Below = stored
	shard := r.s.shard(f.Key.Slot())
	if e := shard.frozen.Get(f.Key); e != nil {
		c.Below = shard.frozen.LayerOf(e).Over(c.Below)
	}
	c.Top = shard.active.LayerOf(shard.active.Get(f.Key))
}

// storedRows reads a collection's table. It passes over a damaged row, and notes the key,
// which is salvaged when the read has ended.
type storedRows struct {
	r     *Reader
	key   record.Key
	table engine.Rows
}

func (s *storedRows) open() bool {
	if s.table == nil {
		s.table = s.r.view.Elements(appendRowKey(nil, s.key))
		if s.table == nil {
			s.lose()
		}
	}
	return s.table != nil
}

func (s *storedRows) lose() {
	if !slices.ContainsFunc(s.r.lost, func(k record.Key) bool { return k.Compare(s.key) == 0 }) {
		s.r.lost = append(s.r.lost, s.key.Clone())
	}
}

// unseal returns nil for a row that is none or is damaged.
func (s *storedRows) unseal(w engine.Row) []byte {
	if w.Key != nil && engine.Intact(w.Key, w.Value) {
		return w.Value[engine.SealSize:]
	} else if w.Key != nil {
		s.lose()
	}
	return nil
}

func (s *storedRows) Get(key []byte) []byte {
	if !s.open() {
		return nil
	}
	return s.unseal(s.table.Get(key))
}

func (s *storedRows) From(key []byte, reverse bool) func() collection.Row {
	if !s.open() {
		return func() collection.Row { return collection.Row{} }
	}
	next := s.table.From(key, reverse)
	return func() collection.Row {
		for w := next(); w.Key != nil; w = next() {
			if value := s.unseal(w); value != nil {
				return collection.Row{Key: w.Key, Value: value}
			}
		}
		return collection.Row{}
	}
}

// salvage rebuilds a collection from its rows that are intact, and marks the key as
// damaged until the others have been fetched.
func (w *Writer) salvage(key record.Key) {
	old := w.load(key)
	kept := &collection.Collection{Top: &collection.Layer{Cleared: true}}
	kept.Merge(w.Get(key).Record.Head, old.Collection().All())
	if ranks := w.s.ranks.of(key, old.Elements); ranks != nil {
		w.s.ranks.drop(ranks)
	}
	w.store(&old, &Found{Key: key, Record: old.Record, Elements: kept.Summarize()}, kept.Top, w.seq)
	w.markDamaged(key.Pos)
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
	found := r.load(key)
	seen := 0
	stopped := false
	found.Collection().ScanAll(first, last, func(hash uint64, e record.Element) bool {
		if hash != next && (stopped || seen >= 4*scanChunk) {
			next = hash
			more = !stopped
			return false
		}
		next = hash
		seen = seen + 1
		stopped = cmp.Or(!visit(hash, e), stopped)
		return true
	})
	return next, more
}
