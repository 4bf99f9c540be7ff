package main

import "math/rand/v2"

// script is SET and GET in turn, encoded once so that sending them costs only system
// calls. Every pair has the same size, so bytes convert to commands.
type script struct {
	bytes             []byte
	setSize, pairSize int
}

func newScript(pairs int) *script {
	s := &script{setSize: len(setOrGet(0)), pairSize: len(setOrGet(0)) + len(setOrGet(1))}
	for n := range 2 * pairs {
		s.bytes = append(s.bytes, setOrGet(n)...)
	}
	return s
}

// pick returns that many pairs from a random place, or all if there are fewer.
func (s *script) pick(pairs int) []byte {
	all := len(s.bytes) / s.pairSize
	pairs = min(pairs, all)
	first := rand.IntN(all - pairs + 1)
	return s.bytes[first*s.pairSize : (first+pairs)*s.pairSize]
}

// commands returns how many whole commands the first size bytes of a pick hold.
func (s *script) commands(size int) int64 {
	whole := 2 * (size / s.pairSize)
	if size%s.pairSize >= s.setSize {
		whole++
	}
	return int64(whole)
}
