package merkle

import (
	"errors"
	"iter"

	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/ring"
)

// fanout is the most children that a range has.
const fanout = 16

// Range is a node of the tree: the positions that share a prefix. The zero Range
// is the root.
//
// The prefix grows by 2 bits, then by 4 at a time, and last by 2. So one level is
// exactly the slots, the next their databases, and the rest split by key hash.
type Range struct {
	First record.Position
	Bits  uint8
}

// At returns the smallest range: one position.
func At(pos record.Position) Range { return Range{pos, 64} }

// Last returns the highest position in r.
func (r Range) Last() record.Position { return r.First | ^record.Position(0)>>r.Bits }

// WholeSlots reports whether r is one or more slots, and not a part of one.
func (r Range) WholeSlots() bool { return r.Bits <= record.SlotBits }

// Slots yields those of the given slots that r touches.
func (r Range) Slots(among *ring.SlotSet) iter.Seq[ring.Slot] {
	return func(yield func(ring.Slot) bool) {
		for slot := r.First.Slot(); slot <= r.Last().Slot(); slot++ {
			if among.Has(slot) && !yield(slot) {
				return
			}
		}
	}
}

func (r Range) childBits() uint8 {
	if r.Bits == 0 {
		return 2
	}
	return min(r.Bits+4, 64)
}

func (r Range) children() int { return 1 << (r.childBits() - r.Bits) }

func (r Range) child(i int) Range {
	return Range{r.First | record.Position(i)<<(64-r.childBits()), r.childBits()}
}

// childAt returns the index of the child that has pos.
func (r Range) childAt(pos record.Position) int { return int((pos - r.First) >> (64 - r.childBits())) }

// Append appends the wire form of r.
func (r Range) Append(b []byte) []byte { return wire.AppendUint64(append(b, r.Bits), uint64(r.First)) }

// ReadRange reads what Range.Append wrote.
func ReadRange(in *wire.Reader) Range {
	r := Range{Bits: in.Byte(), First: record.Position(in.Uint64())}
	if r.Bits > 64 || r.Bits%4 != 2 && r.Bits%64 != 0 || r.First<<r.Bits != 0 {
		in.Fail(errors.New("the range is not a node of the tree"))
		return Range{}
	}
	return r
}
