package coordinator

import (
	"slices"

	"dynonode/internal/collection"
	"dynonode/internal/wire"
)

// page is consecutive rows of a collection.
type page struct {
	rows []collection.Row
	more bool
}

func (p page) append(b []byte) []byte {
	return wire.AppendBool(wire.AppendList(b, p.rows, func(w collection.Row, b []byte) []byte {
		return wire.AppendBytes(wire.AppendBytes(b, w.Key), w.Value)
	}), p.more)
}

func readPage(r *wire.Reader) page {
	p := page{wire.ReadList(r, func(r *wire.Reader) collection.Row { return collection.Row{Key: r.Bytes(), Value: r.Bytes()} }), r.Bool()}
	if p.more && len(p.rows) == 0 || slices.ContainsFunc(p.rows, func(w collection.Row) bool { return len(w.Key) == 0 }) {
		r.Fail(errMismatch)
	}
	return p
}

func pageOf(rows collection.Rows, from []byte, reverse bool, limit int) (p page) {
	if rows == nil {
		return p
	}
	next, size := rows.From(from, reverse), 0
	for w := next(); w.Key != nil; w = next() {
		if p.more = len(p.rows) >= max(limit, 2) || size >= pageBytes && len(p.rows) > 1; p.more {
			break
		}
		p.rows, size = append(p.rows, w), size+len(w.Key)+len(w.Value)
	}
	return p
}
