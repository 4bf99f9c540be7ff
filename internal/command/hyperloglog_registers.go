package command

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// The parameters are Redis's, so that the counts are too.
const (
	hllIndexBits = 14
	hllSize      = 1 << hllIndexBits
	hllMaxRank   = 64 - hllIndexBits + 1
	hllSeed      = 0xadc83b19
	// hllRankMask covers the six bits that a register has in a dense string.
	hllRankMask = 1<<6 - 1
)

// hllRegisters holds the highest rank that each register has seen.
type hllRegisters [hllSize]uint8

// hllPlace returns the register that an item falls in, and its rank there.
func hllPlace(item []byte) (index int, rank uint8) {
	hash := murmur64A(item, hllSeed)
	return int(hash % hllSize), uint8(min(bits.TrailingZeros64(hash>>hllIndexBits)+1, hllMaxRank))
}

// murmur64A is Austin Appleby's MurmurHash64A.
func murmur64A(data []byte, seed uint64) uint64 {
	const multiplier, shift = 0xc6a4a7935bd1e995, 47
	hash := seed ^ uint64(len(data))*multiplier
	for ; len(data) >= 8; data = data[8:] {
		word := binary.LittleEndian.Uint64(data) * multiplier
		hash = (hash ^ (word^word>>shift)*multiplier) * multiplier
	}
	if len(data) > 0 {
		var tail [8]byte
		copy(tail[:], data)
		hash = (hash ^ binary.LittleEndian.Uint64(tail[:])) * multiplier
	}
	hash = (hash ^ hash>>shift) * multiplier
	return hash ^ hash>>shift
}

func (r *hllRegisters) merge(other *hllRegisters) {
	for i, rank := range other {
		r[i] = max(r[i], rank)
	}
}

// estimate is Otmar Ertl's improved raw estimator. Here and below, float64() keeps a
// product from being fused into a sum, so that every machine rounds alike.
func (r *hllRegisters) estimate() int64 {
	var histogram [hllRankMask + 1]float64
	for _, rank := range r {
		histogram[rank]++
	}
	z := float64(hllSize * hllTau(1-histogram[hllMaxRank]/hllSize))
	for rank := hllMaxRank - 1; rank > 0; rank-- {
		z = (z + histogram[rank]) / 2
	}
	z += float64(hllSize * hllSigma(histogram[0]/hllSize))
	count := math.Round(hllSize * hllSize / (2 * math.Ln2) / z)
	if count >= math.MaxInt64 {
		return math.MaxInt64
	}
	return int64(count)
}

// hllSigma corrects for the share x of registers that are empty.
func hllSigma(x float64) float64 {
	if x == 1 {
		return math.Inf(1)
	}
	for sum, weight := x, 1.0; ; weight *= 2 {
		x *= x
		next := sum + float64(x*weight)
		if next == sum {
			return sum
		}
		sum = next
	}
}

// hllTau corrects for the share 1-x of registers that are full.
func hllTau(x float64) float64 {
	if x == 0 || x == 1 {
		return 0
	}
	for sum, weight := 1-x, 0.5; ; weight /= 2 {
		x = math.Sqrt(x)
		next := sum - float64((1-x)*(1-x)*weight)
		if next == sum {
			return sum / 3
		}
		sum = next
	}
}
