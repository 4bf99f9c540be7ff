package txn

import (
	"bytes"
	"slices"

	"github.com/tidwall/btree"

	"dynonode/coordinator/request"
	"dynonode/internal/collection"
)

// afterAllRows is above the key of every row.
const afterAllRows = "\xff"

// remoteRows is a leased collection. It fetches rows as the command asks for them, in
// ever larger pages, and keeps them: a pop reads a few, and a copy each only once.
type remoteRows struct {
	fetch func(from []byte, reverse bool, limit int) request.Page
	// landmark, which may be nil, asks the same replica for one.
	landmark func(collection.Goal) (collection.Landmark, bool)
	limit    int
	// misled reports whether drift has misled the command. No rows show then: those from before and after a change could
	// have an element twice, which a merge must never meet.
	misled func() bool
	// known has what has been fetched, by where it starts. The stretches do not overlap.
	known btree.Map[string, stretch]
}

// stretch is all the rows whose keys are at least from, and below to. They are in order.
type stretch struct {
	from, to string
	rows     []collection.Row
}

// below returns the number of rows whose keys are below key.
func (s stretch) below(key string) int {
	n, _ := slices.BinarySearchFunc(s.rows, []byte(key), func(w collection.Row, key []byte) int { return bytes.Compare(w.Key, key) })
	return n
}

// justAfter returns the least key above the given one.
func justAfter(key []byte) string { return string(key) + "\x00" }

func newRemoteRows(first request.Page, fetch func([]byte, bool, int) request.Page) *remoteRows {
	r := &remoteRows{fetch: fetch, limit: 4, misled: func() bool { return false }}
	r.keepFrom("", first)
	return r
}

// stretchAt returns the stretch that has key, and fetches it if need be.
func (r *remoteRows) stretchAt(key string) stretch {
	if s := r.knownBefore(key + "\x00"); key < s.to {
		return s
	}
	return r.keepFrom(key, r.nextPage(key, false))
}

// stretchBelow returns the stretch that has the keys just below a bound, and fetches it if need be.
func (r *remoteRows) stretchBelow(bound string) stretch {
	previous := r.knownBefore(bound)
	if bound <= previous.to {
		return previous
	}
	page := r.nextPage(bound, true)
	slices.Reverse(page.Rows)
	s := stretch{from: previous.to, to: bound, rows: page.Rows}
	if page.More {
		s.from = max(s.from, string(page.Rows[0].Key))
	}
	return r.keep(s)
}

// knownBefore returns the last stretch that starts below a bound.
func (r *remoteRows) knownBefore(bound string) (found stretch) {
	r.known.Descend(bound, func(from string, s stretch) bool {
		if from < bound {
			found = s
		}
		return from == bound
	})
	return found
}

func (r *remoteRows) nextPage(from string, reverse bool) request.Page {
	r.limit = min(2*r.limit, request.MaxPageRows)
	return r.fetch([]byte(from), reverse, r.limit)
}

// keepFrom keeps a page that was read forwards from a key, as far as the next stretch.
func (r *remoteRows) keepFrom(key string, page request.Page) stretch {
	s := stretch{from: key, to: afterAllRows, rows: page.Rows}
	if page.More {
		s.to = justAfter(page.Rows[len(page.Rows)-1].Key)
	}
	r.known.Ascend(key, func(next string, _ stretch) bool {
		s.to = min(s.to, next)
		return false
	})
	return r.keep(s)
}

// keep drops the rows that lie outside a stretch, and adds it to those that are known.
func (r *remoteRows) keep(s stretch) stretch {
	s.rows = s.rows[s.below(s.from):s.below(s.to)]
	r.known.Set(s.from, s)
	return s
}

// Before implements collection.Landmarks. The walk from a landmark is short, so pages start small again.
func (r *remoteRows) Before(goal collection.Goal) (collection.Landmark, bool) {
	if r.landmark == nil {
		return collection.Landmark{}, false
	}
	mark, known := r.landmark(goal)
	if known {
		r.limit = 32
	}
	return mark, known
}

func (r *remoteRows) Get(key []byte) []byte {
	if r.misled() {
		return nil
	}
	s := r.stretchAt(string(key))
	if i := s.below(string(key)); i < len(s.rows) && bytes.Equal(s.rows[i].Key, key) {
		return s.rows[i].Value
	}
	return nil
}

func (r *remoteRows) From(key []byte, reverse bool) func() collection.Row {
	next := r.onFrom(key)
	if reverse {
		next = r.backFrom(key)
	}
	return func() collection.Row {
		if r.misled() {
			return collection.Row{}
		}
		row := next()
		if r.misled() { // the fetch of this row has found that out
			return collection.Row{}
		}
		return row
	}
}

func (r *remoteRows) onFrom(key []byte) func() collection.Row {
	var rows []collection.Row
	next := string(key) // where the rows after those are
	return func() collection.Row {
		for len(rows) == 0 {
			if next >= afterAllRows {
				return collection.Row{}
			}
			s := r.stretchAt(next)
			rows = s.rows[s.below(next):]
			next = s.to
		}
		row := rows[0]
		rows = rows[1:]
		return row
	}
}

func (r *remoteRows) backFrom(key []byte) func() collection.Row {
	var rows []collection.Row
	bound := min(justAfter(key), afterAllRows) // the rows before those are below it
	return func() collection.Row {
		for len(rows) == 0 {
			if bound == "" {
				return collection.Row{}
			}
			s := r.stretchBelow(bound)
			rows = s.rows[:s.below(bound)]
			bound = s.from
		}
		row := rows[len(rows)-1]
		rows = rows[:len(rows)-1]
		return row
	}
}
