package command

import (
	"math/bits"

	"dynonode/internal/resp"
)

// BITCOUNT and BITPOS read the base and correct for the patches. They never build the
// string, which a single patch can make 512 MB long.

// parseBitUnit returns the bits in the unit that rest names, if any, or answers that it cannot.
func parseBitUnit(p parser, rest [][]byte) (int64, bool) {
	switch {
	case len(rest) == 0 || resp.Is(rest[0], "byte"):
		return 8, true
	case resp.Is(rest[0], "bit"):
		return 1, true
	}
	p.fail(SyntaxError)
	return 0, false
}

// span returns the offsets [from, to) of the units from start to end.
func (b bitmap) span(start, end, unit int64) (from, to int64) {
	from, to = stringSpan(8*b.length/unit, start, end)
	return from * unit, to * unit
}

func bitCount(c *Call) {
	switch e, args := c.Entries[0], c.Args[2:]; {
	case !e.exists():
		c.reply().integer(0)
	case !c.holdsString(e):
	case len(args) == 0:
		b := bitmapOf(e)
		c.reply().integer(b.count(0, 8*b.length))
	case len(args) == 2 || len(args) == 3:
		bitCountIn(c, bitmapOf(e), args)
	default:
		c.fail(SyntaxError)
	}
}

func bitCountIn(c *Call, b bitmap, args [][]byte) {
	start, end, ok := c.parse().startAndEnd(args)
	if !ok {
		return
	}
	if end < start && start < 0 {
		c.reply().integer(0)
	} else if unit, ok := parseBitUnit(c.parse(), args[2:]); ok {
		c.reply().integer(b.count(b.span(start, end, unit)))
	}
}

// count returns the number of ones in [from, to).
func (b bitmap) count(from, to int64) (ones int64) {
	b.patches(from, to, func(offset int64, bit byte) { ones += int64(bit) - int64(b.base.bit(offset)) })
	to = min(to, 8*b.base.length)
	for ; from < to && from%8 != 0; from++ {
		ones += int64(b.base.bit(from))
	}
	for ; from < to && to%8 != 0; to-- {
		ones += int64(b.base.bit(to - 1))
	}
	b.base.eachSlice(from/8, to/8, func(_ int64, slice []byte) bool {
		ones += int64(countOnes(slice))
		return true
	})
	return ones
}

func countOnes(value []byte) (ones int) {
	for ; len(value) >= 32; value = value[32:] {
		ones += bits.OnesCount64(wordOf(value)) + bits.OnesCount64(wordOf(value[8:])) +
			bits.OnesCount64(wordOf(value[16:])) + bits.OnesCount64(wordOf(value[24:]))
	}
	for _, b := range value {
		ones += bits.OnesCount8(b)
	}
	return ones
}

func bitPos(c *Call) {
	bit, ok := c.parse().integer(c.Args[2])
	switch e := c.Entries[0]; {
	case !ok:
	case bit&^1 != 0:
		c.fail("ERR The bit argument must be 1 or 0.")
	case !e.exists():
		c.reply().integer(-bit) // all zeros: the first is at 0, and there is no one
	case !c.holdsString(e):
	case len(c.Args) > 6:
		c.fail(SyntaxError)
	default:
		bitPosIn(c, bitmapOf(e), byte(bit), c.Args[3:])
	}
}

func bitPosIn(c *Call, b bitmap, bit byte, args [][]byte) {
	start := int64(0)
	end := int64(-1)
	unit := int64(8)
	ok := true
	if len(args) > 0 {
		start, ok = c.parse().integer(args[0])
	}
	hasEnd := len(args) > 1
	if ok && hasEnd {
		unit, ok = parseBitUnit(c.parse(), args[2:])
		if ok {
			end, ok = c.parse().integer(args[1])
		}
	}
	if !ok {
		return
	}
	from, to := b.span(start, end, unit)
	found := b.find(bit, from, to)
	// With no end given, the string counts as padded with zeros.
	if from == to || found == to && (bit == 1 || hasEnd) {
		found = -1
	}
	c.reply().integer(found)
}

// find returns the first offset in [from, to) that has bit, or else to.
func (b bitmap) find(bit byte, from, to int64) int64 {
	hidden := map[int64]bool{}
	b.patches(from, to, func(offset int64, patch byte) {
		if patch == bit {
			to = min(to, offset)
		} else if b.base.bit(offset) == bit {
			hidden[offset] = true
		}
	})
	size := 8 * b.base.length
	for ; from < to && (from < size || bit == 0); from++ {
		if from%8 == 0 && from < size {
			b.base.eachSlice(from/8, to/8, func(_ int64, slice []byte) bool {
				passed := bytesWithout(bit, slice)
				from += 8 * int64(passed)
				return passed == len(slice)
			})
		}
		if from < to && b.base.bit(from) == bit && !hidden[from] {
			return from
		}
	}
	return to
}

// bytesWithout returns the length of the whole words at the start of value that lack bit.
func bytesWithout(bit byte, value []byte) int {
	lacking := uint64(bit) - 1
	rest := value
	for len(rest) >= 8 && wordOf(rest) == lacking {
		rest = rest[8:]
	}
	return len(value) - len(rest)
}
