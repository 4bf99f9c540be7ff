package coordinator

import (
	"slices"

	"dynonode/ring"
)

// bitset is a set of small numbers. The zero value is empty.
type bitset[T ~uint16 | ~int] []uint64

type nodeSet = bitset[ring.NodeID]

func (s bitset[T]) has(n T) bool { return int(n/64) < len(s) && s[n/64]&(1<<(n%64)) != 0 }

func (s bitset[T]) empty() bool {
	return !slices.ContainsFunc(s, func(word uint64) bool { return word != 0 })
}

// add reports whether n is new.
func (s *bitset[T]) add(n T) bool {
	if s.has(n) {
		return false
	}
	for int(n/64) >= len(*s) {
		*s = append(*s, 0)
	}
	(*s)[n/64] |= 1 << (n % 64)
	return true
}

func (s bitset[T]) remove(n T) {
	if s.has(n) {
		s[n/64] &^= 1 << (n % 64)
	}
}
