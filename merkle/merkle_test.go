package merkle

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/ring"
)

// replica is the naive Source: a list of keys, all looked at for each question.
type replica struct {
	leaves   []Leaf
	keyReads int
}

func (r Range) has(pos record.Position) bool { return r.First <= pos && pos <= r.Last() }

func (p *replica) Slots(r Range, among *ring.SlotSet, visit func(ring.Slot, record.Digest)) error {
	sums := map[ring.Slot]record.Digest{}
	for _, l := range p.leaves {
		if slot := l.Pos.Slot(); r.has(l.Pos) && among.Has(slot) {
			sums[slot] = sums[slot].Add(l.Digest)
		}
	}
	for slot, sum := range sums {
		visit(slot, sum)
	}
	return nil
}

func (p *replica) Leaves(r Range, visit func(Leaf)) error {
	p.keyReads++
	for _, l := range p.leaves {
		if r.has(l.Pos) {
			visit(l)
		}
	}
	return nil
}

// evenSlots is the share of the ring that the tests compare.
func evenSlots() *ring.SlotSet {
	var slots ring.SlotSet
	for slot := ring.Slot(0); slot < ring.Slots; slot += 2 {
		slots.Add(slot)
	}
	return &slots
}

// descend returns the positions that ours would fetch from theirs.
func descend(t *testing.T, ours, theirs *replica) map[record.Position]bool {
	slots, fetched := evenSlots(), map[record.Position]bool{}
	for todo := []Range{{}}; len(todo) > 0; todo = todo[1:] {
		question := wire.NewReader(todo[0].Append(nil))
		summary, _ := Tree{theirs, slots}.Summarize(ReadRange(question))
		answer := wire.NewReader(summary.Append(nil))
		deeper, fetch, _ := Tree{ours, slots}.Compare(todo[0], ReadSummary(answer))
		if question.Close() != nil || answer.Close() != nil {
			t.Fatalf("%v does not survive the wire: %v, %v", todo[0], question.Err(), answer.Err())
		}
		todo = append(todo, deeper...)
		for _, r := range fetch {
			for _, l := range theirs.leaves {
				if r.has(l.Pos) && slots.Has(l.Pos.Slot()) {
					fetched[l.Pos] = true
				}
			}
		}
	}
	return fetched
}

func TestDescendingFindsExactlyWhatIsLacking(t *testing.T) {
	const lastEven = record.Position(1<<64 - 1 - 1<<50)
	for name, varying := range map[string]record.Position{
		"all slots": 1<<64 - 1, "one slot": 1<<50 - 1, "a few positions": 7, "one position": 0,
	} {
		for seed := range uint64(5) {
			t.Run(fmt.Sprint(name, " seed ", seed), func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 0))
				var ours, theirs replica
				lacking := map[record.Position]bool{}
				for i := range 1000 {
					pos := lastEven ^ record.Position(random.Uint64())&varying
					l := Leaf{Pos: pos, Name: uint16(i), Digest: record.Digest{Hi: random.Uint64(), Lo: random.Uint64()}}
					other := l
					other.Digest.Lo = random.Uint64()
					kind := random.IntN(60)
					switch kind {
					case 0:
						theirs.leaves = append(theirs.leaves, l)
					case 1:
						ours.leaves, theirs.leaves = append(ours.leaves, l), append(theirs.leaves, other)
					case 2:
						ours.leaves = append(ours.leaves, l)
					default:
						ours.leaves, theirs.leaves = append(ours.leaves, l), append(theirs.leaves, l)
					}
					if kind <= 1 && pos.Slot()%2 == 0 {
						lacking[pos] = true
					}
				}
				if fetched := descend(t, &ours, &theirs); !maps.Equal(fetched, lacking) {
					t.Fatalf("fetched %v, want %v", fetched, lacking)
				}
				ours = replica{leaves: theirs.leaves}
				theirs.keyReads = 0
				if fetched := descend(t, &ours, &theirs); len(fetched)+ours.keyReads+theirs.keyReads > 0 {
					t.Fatalf("equal trees fetched %v and read keys %d times", fetched, ours.keyReads+theirs.keyReads)
				}
			})
		}
	}
}

func TestOnlyAKeyThatIsWhollyReplacedIsNotFetched(t *testing.T) {
	for highest, want := range map[uint64]int{4: 0, 5: 1, 6: 1} {
		ours := replica{leaves: []Leaf{{Pos: 1, Digest: record.Digest{Lo: 1}, Replaced: 5, Highest: 9}}}
		theirs := replica{leaves: []Leaf{{Pos: 1, Digest: record.Digest{Lo: 2}, Highest: highest}}}
		if fetched := descend(t, &ours, &theirs); len(fetched) != want {
			t.Errorf("their highest stamp is %d: fetched %v", highest, fetched)
		}
	}
}

func TestRangesOutsideTheTreeAreErrors(t *testing.T) {
	for _, r := range []Range{{0, 1}, {0, 4}, {0, 66}, {0, 128}, {1, 0}, {1, 62}} {
		in := wire.NewReader(r.Append(nil))
		if ReadRange(in); in.Err() == nil {
			t.Errorf("%v was accepted", r)
		}
	}
}
