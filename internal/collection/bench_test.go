package collection

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"dynonode/internal/record"
)

// BenchmarkFill measures a replica's merge of a copied collection, which comes in the order of its hashes.
func BenchmarkFill(b *testing.B) {
	const size = 500_000
	elements := scored(0, size, 0, record.Firm, stampOf(east, 1))
	slices.SortFunc(elements, func(x, y record.Element) int {
		return cmp.Compare(record.ElementHash(x.Name), record.ElementHash(y.Name))
	})
	for _, t := range []record.Type{record.Hash, record.SortedSet} {
		for i := range elements {
			elements[i].Type = t
		}
		b.Run(t.String(), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				new(Collection).Merge(record.Head{}, elements)
			}
		})
	}
}

// BenchmarkRescore measures a replica's merge of a ZADD that gives a random member a random score.
func BenchmarkRescore(b *testing.B) {
	const size = 100_000
	random := rand.New(rand.NewPCG(1, 1))
	c := new(Collection)
	c.Merge(record.Head{}, scored(0, size, 0, record.Firm, stampOf(east, 1)))
	b.ReportAllocs()
	for now := uint64(2); b.Loop(); now++ {
		member := random.IntN(size)
		score := random.IntN(size)
		c.Merge(record.Head{}, scored(member, 1, score-member, record.Firm, stampOf(east, now)))
	}
}
