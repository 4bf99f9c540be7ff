package repair

import (
	"math/bits"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/ring"
)

// Whichever majority has acknowledged a write, enough donors include one that has it.
func TestEnoughDonorsMeetEveryMajority(t *testing.T) {
	for size := 1; size <= 7; size++ {
		var owners []owner
		for id := range ring.NodeID(size) {
			owners = append(owners, owner{id: id, hasData: true})
		}
		donors := donorsAmong(owners)
		for subset := range uint(1) << size {
			pulled := map[ring.NodeID]bool{}
			for id := range ring.NodeID(size) {
				pulled[id] = subset&(1<<id) != 0
			}
			restIsMajority := size-bits.OnesCount(subset) > size/2
			if donors.MetBy(pulled) == restIsMajority {
				t.Errorf("of %d owners, %b is enough: %v", size, subset, restIsMajority)
			}
		}
	}
}

func TestADonorThatLeavesCannotBeDoneWithout(t *testing.T) {
	donors := donorsAmong([]owner{{id: 1, hasData: true}, {id: 2, hasData: true}, {id: 3, hasData: true, leaving: true}})
	if donors.MetBy(map[ring.NodeID]bool{1: true, 2: true}) || !donors.MetBy(map[ring.NodeID]bool{1: true, 3: true}) {
		t.Errorf("%+v", donors)
	}
}

func TestOwnersWithoutDataAreNoDonors(t *testing.T) {
	donors := donorsAmong([]owner{{id: 1}, {id: 2, leaving: true}, {id: 3, hasData: true}})
	if donors.MetBy(nil) || !donors.MetBy(map[ring.NodeID]bool{3: true}) {
		t.Errorf("%+v", donors)
	}
}

func TestWorkRestsLongerWhileClientsAreBusy(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct{ step, busy, want time.Duration }{
		{10 * ms, 0, 10 * ms},
		{10 * ms, 20 * ms, 10 * ms},
		{10 * ms, 21 * ms, 60 * ms},
		{time.Minute, 0, maxRest},
	} {
		if got := restAfter(c.step, c.busy, time.Second); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAnswersThatResumeBringEachElementOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hashes := rapid.SliceOfN(rapid.Uint64Range(1, 12), 1, 30).Draw(t, "hashes") // many share a position
		slices.Sort(hashes)
		name := make([]byte, rapid.IntRange(0, fetchBytes/2).Draw(t, "size"))
		var from record.Position
		fetched := 0
		for done := false; !done; {
			b := answerBuilder{fetchAnswer: fetchAnswer{rangesDone: 1}}
			for _, hash := range hashes {
				if hash >= uint64(from) && !b.addElement(hash, record.Element{Name: name}) {
					b.rangesDone = 0
					break
				}
			}
			answer := readFetchAnswer(wire.NewReader(b.encode()))
			if !answer.advances(1, from) {
				t.Fatalf("from %d, the next is %d", from, answer.next)
			}
			fetched += int(answer.count)
			from = answer.next
			done = answer.rangesDone == 1
		}
		if fetched != len(hashes) {
			t.Fatalf("%d of %d were fetched", fetched, len(hashes))
		}
	})
}

func TestALooseScoreDoesNotKeepOlderCopiesFromBeingFetched(t *testing.T) {
	tombstone := record.Tombstone(record.Stamp{Time: 3})
	score := record.Record{Head: record.Head{Stamp: record.Stamp{Time: 9}, Trend: record.Still}}
	leaf := elementLeaf(0, record.Element{Type: record.SortedSet, Cells: record.Merge(tombstone, score)})
	if leaf.Replaced != 3 || leaf.Highest != 9 {
		t.Errorf("%+v", leaf)
	}
}

func TestAnAnswerMustAdvance(t *testing.T) {
	for _, answer := range []fetchAnswer{{rangesDone: 3}, {next: 5}, {next: 4}} {
		if answer.advances(2, 5) {
			t.Errorf("%+v passes", answer)
		}
	}
}

func TestRelease1ReadsTheScopeOfAKey(t *testing.T) {
	key := record.NewKey(0, []byte("large"))
	for _, routine := range []bool{false, true} {
		encoded := within(key, routine).append(nil)
		if got := readScope(wire.NewReader(encoded)); got.routine != routine {
			t.Errorf("routine was %v, and is read as %v", routine, got.routine)
		}
		in := wire.NewReader(encoded) // release 1 reads a truth value and a key
		if !in.Bool() || record.ReadKey(in).Compare(key) != 0 || in.Close() != nil {
			t.Errorf("release 1 cannot read %x", encoded)
		}
	}
}

func TestWhenALostSlotHasRefilled(t *testing.T) {
	const slot = 7
	donors := donorsAmong([]owner{{id: 1}, {id: 2, hasData: true}, {id: 3, hasData: true}})
	from := func(ids ...ring.NodeID) map[ring.NodeID]*ring.SlotSet {
		given := map[ring.NodeID]*ring.SlotSet{}
		for _, id := range ids {
			ring.AddTo(given, id, slot)
		}
		return given
	}
	for name, c := range map[string]struct {
		refill
		refilled, sure bool
	}{
		"both are whole":      {refill{from(2, 3), nil}, true, true},
		"one is away":         {refill{from(2), nil}, false, false},
		"one has lost it too": {refill{from(2), from(3)}, true, false},
		"both have lost it":   {refill{nil, from(2, 3)}, false, false},
	} {
		if refilled, sure := c.verdict(slot, donors); refilled != c.refilled || sure != c.sure {
			t.Errorf("%s: refilled is %v, and sure is %v", name, refilled, sure)
		}
	}
	if refilled, _ := (refill{}).verdict(slot, Donors{}); refilled {
		t.Error("a slot with no other replica has refilled")
	}
}
