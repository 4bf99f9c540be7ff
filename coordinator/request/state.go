package request

import (
	"errors"
	"slices"

	"dynonode/internal/collection"
	"dynonode/internal/command"
	"dynonode/internal/record"
	"dynonode/internal/wire"
)

// This file has the forms in which the state of a key goes from node to node.

const (
	// firstRows come with a key that is shown. They are all of a small collection.
	firstRows = 32
	// MaxPageRows bounds a page, which also stops at pageBytes.
	MaxPageRows = 1024
	pageBytes   = 1 << 20
)

// Page is consecutive rows of a collection.
type Page struct {
	Rows []collection.Row
	More bool
}

// PageOf returns the rows, which may be nil, from a key on or back. The page borrows from them.
func PageOf(rows collection.Rows, from []byte, reverse bool, limit int) (p Page) {
	if rows == nil {
		return p
	}
	next := rows.From(from, reverse)
	size := 0
	p.Rows = make([]collection.Row, 0, min(limit, MaxPageRows))
	for w := next(); w.Key != nil; w = next() {
		// The first row may be one that the asker has. A page of two always makes progress.
		if len(p.Rows) > 1 && (len(p.Rows) >= limit || size >= pageBytes) {
			p.More = true
			break
		}
		p.Rows = append(p.Rows, w)
		size += len(w.Key) + len(w.Value)
	}
	return p
}

// Append appends the wire form of p.
func (p Page) Append(b []byte) []byte {
	const framing = 8 // of a row, and of the page
	size := framing
	for _, w := range p.Rows {
		size += framing + len(w.Key) + len(w.Value)
	}
	b = slices.Grow(b, size) // growing row by row would make garbage of several times the page
	b = wire.AppendList(b, p.Rows, func(w collection.Row, b []byte) []byte {
		return wire.AppendBytes(wire.AppendBytes(b, w.Key), w.Value)
	})
	return wire.AppendBool(b, p.More)
}

var errPage = errors.New("the page of rows is not valid")

// ReadPage reads what Page.Append wrote.
func ReadPage(in *wire.Reader) (p Page) {
	p.Rows = wire.ReadList(in, func(in *wire.Reader) collection.Row {
		w := collection.Row{Key: in.Bytes(), Value: in.Bytes()}
		if len(w.Key) == 0 {
			in.Fail(errPage)
		}
		return w
	})
	p.More = in.Bool()
	if p.More && len(p.Rows) == 0 {
		in.Fail(errPage)
	}
	return p
}

// Shown is a key as a command on another node starts with it. It fetches more rows as it needs them.
type Shown struct {
	Record record.Record
	// Summary is nil if the key has no elements.
	Summary *collection.Summary
	First   Page
}

// AppendShown appends e as a Shown.
func AppendShown(b []byte, e *command.Entry) []byte {
	summary := e.Elements.Summarize()
	b = wire.AppendBool(e.Record.Append(b), summary != nil)
	if summary == nil {
		return b
	}
	return PageOf(e.Elements.Rows(), nil, false, firstRows).Append(summary.Append(b))
}

// ReadShown reads what AppendShown wrote.
func ReadShown(in *wire.Reader) Shown {
	s := Shown{Record: record.ReadRecord(in)}
	if in.Bool() {
		s.Summary = collection.ReadSummary(in)
		s.First = ReadPage(in)
	}
	return s
}

// LeaseToken names one grant of a lease, so that a transaction notices if its lease has
// lapsed and been granted again. Zero is none.
type LeaseToken uint64

// Append appends the wire form of t.
func (t LeaseToken) Append(b []byte) []byte { return wire.AppendUint64(b, uint64(t)) }

// ReadLeaseToken reads what LeaseToken.Append wrote.
func ReadLeaseToken(in *wire.Reader) LeaseToken { return LeaseToken(in.Uint64()) }

// Grant starts the body of a Lease's result. A Shown for each key follows.
type Grant struct {
	Token LeaseToken
	// Writer owns the counter totals that the command writes to the keys.
	Writer uint64
	// Above is a time that the command's stamps must be above.
	Above uint64
	// Full means that the steward's data has reached its quota.
	Full bool
}

// Append appends the wire form of g.
func (g Grant) Append(b []byte) []byte {
	b = wire.AppendUint64(wire.AppendUint64(g.Token.Append(b), g.Writer), g.Above)
	return wire.AppendBool(b, g.Full)
}

// ReadGrant reads what Grant.Append wrote.
func ReadGrant(in *wire.Reader) Grant {
	return Grant{ReadLeaseToken(in), in.Uint64(), in.Uint64(), in.Bool()}
}

// Copy is one replica's state of a key, to be merged by another.
type Copy struct {
	Digest record.Digest
	// Delta lacks the elements if the collection is Large. Those are compared by their Merkle tree.
	Delta record.Delta
	Large bool
}

// CopyOf returns the state of a key that e shows.
func CopyOf(key record.Key, e *command.Entry) Copy {
	summary := e.Elements.Summarize()
	delta := record.Delta{Key: key, Record: e.Record, Elements: e.Elements.Accompanying(e.Record.Head)}
	return Copy{summary.KeyDigest(key, &e.Record), delta, summary.Large()}
}

// Append appends the wire form of c.
func (c Copy) Append(b []byte) []byte {
	return wire.AppendBool(c.Delta.Append(c.Digest.Append(b)), c.Large)
}

// ReadCopy reads what Copy.Append wrote. The result aliases the input.
func ReadCopy(in *wire.Reader) Copy {
	return Copy{record.ReadDigest(in), record.ReadDelta(in), in.Bool()}
}

// Exported is a steward's state of a key. The body of an Export's result has one for each key.
type Exported struct {
	Copy
	// ElementBytes is about the size of the key's elements.
	ElementBytes int
	// AtCeiling means that the steward's store is far past its quota.
	AtCeiling bool
}

// Append appends the wire form of x.
func (x Exported) Append(b []byte) []byte {
	return wire.AppendBool(wire.AppendUvarint(x.Copy.Append(b), uint64(x.ElementBytes)), x.AtCeiling)
}

// ReadExported reads what Exported.Append wrote. The result aliases the input.
func ReadExported(in *wire.Reader) Exported {
	return Exported{ReadCopy(in), int(in.Uvarint()), in.Bool()}
}
