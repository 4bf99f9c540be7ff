package collection

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"dynonode/internal/record"
)

// scored returns the members from first on, whose scores are their numbers plus shift.
func scored(first, count, shift int, trend record.Trend, stamp record.Stamp) (added []record.Element) {
	for n := first; n < first+count; n++ {
		head := record.Head{Stamp: stamp, Trend: trend, Value: fmt.Append(nil, n+shift)}
		added = append(added, record.Element{Type: record.SortedSet, Name: fmt.Append(nil, n), Cells: record.Record{Head: head}})
	}
	return added
}

func scorePosition(score int) []byte { return record.AppendScore(nil, float64(score)) }

// randomScores writes, increments, removes and cuts members, from two origins and from none. It keeps no rule of real histories.
func randomScores(random *rand.Rand, size int) []record.Delta {
	origins := []record.Origin{east, east, east, west, 0}[:1+random.IntN(5)]
	deltas := []record.Delta{{Elements: scored(0, size, 0, record.Still, stampOf(east, 5))}}
	for range 1 + random.IntN(10) {
		stamp := stampOf(origins[random.IntN(len(origins))], 1+random.Uint64N(12))
		d := record.Delta{Elements: scored(random.IntN(size), 1+random.IntN(3), random.IntN(2*size)-size, record.Trend(random.IntN(4)), stamp)}
		switch kind := random.IntN(20); {
		case kind == 0:
			d = record.Delta{Record: record.Tombstone(stampOf(stamp.Origin(), stamp.Time/2+1))}
		case kind == 1:
			d.Elements[0].Cells = record.Tombstone(stamp)
		case kind < 4:
			total := record.Total{Writer: 1, Birth: stamp, Stamp: stamp, State: d.Elements[0].Cells.Head.Value}
			if kind == 2 {
				total.Base = stampOf(east, 5)
			}
			d.Elements[0].Cells = record.Record{Totals: []record.Total{total}}
		case kind < 11 && stamp.Origin() != 0:
			cut := record.Cut{Of: record.SortedSet, Stamp: stampOf(stamp.Origin(), stamp.Time+5)}
			if random.IntN(2) == 0 {
				cut.After = scorePosition(random.IntN(size / 2))
			}
			if random.IntN(3) > 0 {
				cut.Before = scorePosition(size/2 + random.IntN(size/2))
			}
			d.Elements = []record.Element{cut.Element()}
		}
		deltas = append(deltas, d)
	}
	return deltas
}

// membersLeft works out what a history leaves without a collection: it merges each member's cells, and only then cuts.
func membersLeft(deltas []record.Delta) map[string]record.Digest {
	keyHead, members, cuts := mergeWithoutCutting(deltas)
	left := map[string]record.Digest{}
	for _, e := range members {
		for _, cut := range cuts {
			e = cut.Leaves(e)
		}
		if e = e.Under(keyHead); !e.Cells.IsZero() {
			left[string(e.Name)] = e.Digest()
		}
	}
	return left
}

func TestCutsOfSortedSetsMergeAlikeInAnyOrderGroupingAndNumber(t *testing.T) {
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 3))
		size := 6
		if seed%25 == 0 { // large enough for a cut to rebuild the collection
			size = 3 * shortRun / 2
		}
		deltas := randomScores(random, size)
		got := map[string]record.Digest{}
		for _, e := range mergeInEveryWay(t, seed, random, deltas).All() {
			if e.Type == record.SortedSet {
				got[string(e.Name)] = e.Digest()
			}
		}
		if want := membersLeft(deltas); !maps.Equal(got, want) {
			t.Fatalf("seed %d: %d members are left, which are not the %d that should be", seed, len(got), len(want))
		}
	}
}

// The cut has 512 members in its run and 10 behind it, so it copies those that stay.
func TestALongCutLooksAtEachMemberThatIsNotPlain(t *testing.T) {
	const run, kept = 2 * shortRun, 10
	for name, c := range map[string]struct {
		other []record.Element
		want  int
	}{
		"a firm score in the run":              {scored(7, 1, 0, record.Firm, stampOf(east, 3)), kept + 1},
		"a fallen score in the run":            {scored(run+kept, 1, -run, record.Falling, stampOf(east, 3)), kept + 1},
		"another origin's member in the run":   {scored(run+kept, 1, -run, record.Still, stampOf(west, 3)), kept + 1},
		"another origin's score under the run": {scored(7, 1, 0, record.Still, stampOf(west, 1)), kept + 1},
		"a score of the run that is hidden":    {scored(7, 1, run, record.Still, stampOf(west, 3)), kept + 1},
	} {
		cut := record.Cut{Of: record.SortedSet, Before: scorePosition(run), Stamp: stampOf(east, 4)}
		deltas := []record.Delta{{Elements: scored(0, run+kept, 0, record.Still, stampOf(east, 2))}, {Elements: c.other}, {Elements: []record.Element{cut.Element()}}}
		var merged key
		for _, d := range deltas {
			merged.merge(d)
		}
		want := membersLeft(deltas)
		for _, e := range merged.elements.All() {
			if e.Type == record.SortedSet && e.Digest() != want[string(e.Name)] {
				t.Errorf("%s: member %s is %+v", name, e.Name, e.Cells)
			}
		}
		if got := merged.elements.Len(record.SortedSet); got != c.want {
			t.Errorf("%s: %d members are left, want %d", name, got, c.want)
		}
	}
}

func TestACutOfNearlyAllMembersReadsOnlyWhatStays(t *testing.T) {
	const size, kept = 10000, 100
	var stored Collection
	stored.Merge(record.Head{}, scored(0, size, 0, record.Still, stampOf(east, 1)))
	stored.Merge(record.Head{}, scored(1000, 50, 1, record.Rising, stampOf(east, 2)))
	stored.Merge(record.Head{}, scored(size-10, 10, 0, record.Firm, stampOf(west, 2)))
	cut := record.Cut{Of: record.SortedSet, Before: scorePosition(size - kept), Stamp: stampOf(east, 3)}
	reads := 0
	c := Collection{Summary: stored.Summary, Below: counted{stored.Rows(), &reads}}
	c.Merge(record.Head{}, []record.Element{cut.Element()})
	if reads > 10*kept || c.Len(record.SortedSet) != kept || c.Size != kept+1 {
		t.Errorf("the cut read %d rows, and left %v of %d elements", reads, c.Live, c.Size)
	}
	check(t, 0, &c)
}
