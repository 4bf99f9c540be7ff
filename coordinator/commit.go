package coordinator

import (
	"errors"
	"slices"

	"dynonode/internal/record"
)

// A larger change is stored in pieces, each with a deadline of its own.
const pieceElements, pieceBytes = 4096, 4 << 20

func (t *transaction) commit() *Error {
	for _, h := range t.holds {
		for _, key := range h.keys {
			e := t.entry(key)
			if d := (record.Delta{Key: key, Record: e.Delta, Elements: e.Changed}); d.Grows() {
				h.adds = append(h.adds, d)
			} else if !d.Record.IsZero() {
				h.removes = append(h.removes, d)
			}
		}
	}
	closing := leaseClose
	if t.request.Level != One && (t.request.Level.safe() || slices.ContainsFunc(t.holds, (*hold).writes)) {
		closing = leaseCheck
	}
	for _, h := range t.holds {
		if !h.writes() {
			t.forget(h)
			if err := t.step(h, closing, nil, nothing); err != nil {
				return err
			}
		}
	}
	begun := false
	for _, deltasOf := range []func(*hold) []record.Delta{
		func(h *hold) []record.Delta { return h.adds }, func(h *hold) []record.Delta { return h.removes },
	} {
		for _, h := range t.holds {
			for i, piece := range pieces(deltasOf(h)) {
				if i > 0 {
					t.progress()
				}
				if err := t.step(h, leaseStore, piece, nothing); err != nil {
					return t.interrupted(err, begun)
				}
				begun = true
			}
		}
	}
	return nil
}

// interrupted returns the error of a command whose deltas were not all stored.
func (t *transaction) interrupted(err *Error, begun bool) *Error {
	switch {
	case !t.request.writes(): // it was only burying expired keys
		return &Error{NoQuorum, err.Reason, err.retry}
	case begun && err.Code != Uncertain:
		return uncertain(errors.New("a part of it is stored, but " + err.Reason))
	}
	return err
}

// pieces encodes deltas in runs of a bounded size.
func pieces(deltas []record.Delta) (runs [][]byte) {
	var run []byte
	elements := 0
	for _, d := range deltas {
		for rest := d.Elements; ; {
			n, size := 0, len(run)
			for ; n < len(rest) && (n == 0 || elements+n < pieceElements && size < pieceBytes); n++ {
				size += rest[n].Size()
			}
			d.Elements, rest, elements = rest[:n], rest[n:], elements+n
			if run = d.Append(run); elements >= pieceElements || len(run) >= pieceBytes {
				runs, run, elements = append(runs, run), nil, 0
			}
			if len(rest) == 0 {
				break
			}
		}
	}
	if len(run) > 0 {
		runs = append(runs, run)
	}
	return runs
}
