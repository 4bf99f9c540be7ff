package txn

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"dynonode/internal/command"
	"dynonode/internal/record"
	"dynonode/internal/wire"
)

func hashDelta(name string, fields, valueBytes int) record.Delta {
	stamp := record.Stamp{Time: 5, Writer: 1}
	d := record.Delta{Key: record.NewKey(0, []byte(name)), Record: record.Tombstone(record.Stamp{Time: 4, Writer: 1})}
	d.Record.Shape = record.Shape{Stamp: stamp, Type: record.Hash}
	d.Record.Expiry = record.Expiry{Stamp: stamp, At: 99}
	for i := range fields {
		cells := record.Record{Head: record.Head{Stamp: stamp, Value: make([]byte, valueBytes)}}
		d.Elements = append(d.Elements, record.Element{Type: record.Hash, Name: fmt.Append(nil, i), Cells: cells})
	}
	return d
}

// digestsAfter merges runs of deltas, and returns the digest of each key.
func digestsAfter(runs ...[]byte) string {
	entries := map[string]*command.Entry{}
	digests := map[string]record.Digest{}
	for _, d := range record.ReadDeltas(nil, wire.NewReader(bytes.Join(runs, nil))) {
		name := string(d.Key.Name)
		if entries[name] == nil {
			entries[name] = new(command.Entry)
		}
		e := entries[name]
		e.Absorb(d.Record, d.Elements)
		digests[name] = e.Elements.Summarize().KeyDigest(d.Key, &e.Record)
	}
	return fmt.Sprint(digests)
}

func TestPiecesAreSmallAndMergeLikeTheWhole(t *testing.T) {
	removal := record.Delta{Key: record.NewKey(0, []byte("source")), Record: record.Tombstone(record.Stamp{Time: 5, Writer: 1})}
	deltas := []record.Delta{removal, hashDelta("many", 5000, 1), hashDelta("wide", 30, 100<<10), hashDelta("few", 3, 1)}
	whole, pieces := record.AppendDeltas(nil, deltas), slices.Collect(piecesOf(deltas))
	if got, want := digestsAfter(pieces...), digestsAfter(whole); got != want {
		t.Errorf("the pieces give %s, and the whole %s", got, want)
	}
	for i, piece := range pieces {
		elements := 0
		for _, d := range record.ReadDeltas(nil, wire.NewReader(piece)) {
			elements += len(d.Elements)
			if string(d.Key.Name) == "source" && i < len(pieces)-1 {
				t.Errorf("the removal is in piece %d of %d", i+1, len(pieces))
			}
		}
		if elements > pieceElements || len(piece) > pieceBytes+200<<10 {
			t.Errorf("piece %d has %d elements in %d bytes", i+1, elements, len(piece))
		}
	}
	if !needsPieces(deltas) || needsPieces([]record.Delta{hashDelta("small", piecesFrom-1, 1)}) {
		t.Error("a large change is not cut up, or a small one is")
	}
}

// sharingOneValue returns a hash of many large fields that takes the memory of one.
func sharingOneValue(fields, valueBytes int) []record.Delta {
	d := hashDelta("large", fields, 0)
	value := make([]byte, valueBytes)
	for i := range d.Elements {
		d.Elements[i].Cells.Head.Value = value
	}
	return []record.Delta{d}
}

func TestLargeElementsGoInPiecesUnlessThereIsOnlyOne(t *testing.T) {
	if !needsPieces(sharingOneValue(40, 1<<20)) {
		t.Error("40 fields of 1 MiB go in one entry")
	}
	short := record.Delta{Record: record.Record{Head: record.Head{Value: make([]byte, 900<<10)}}}
	if !needsPieces(slices.Repeat([]record.Delta{short}, 40)) {
		t.Error("40 strings of 900 KiB go in one entry")
	}
	if needsPieces(sharingOneValue(1, 40<<20)) {
		t.Error("one field of 40 MiB is staged")
	}
}

func TestAChangeThatNoPromiseCouldCarryIsRefused(t *testing.T) {
	a := &attempt{shares: []*share{{changes: sharingOneValue(1000, 1<<20)}}}
	if err := a.stage(); !errors.Is(err, errTooLarge) {
		t.Errorf("got %v", err)
	}
}
