package collection

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"dynonode/internal/record"
	"dynonode/internal/wire"
)

var east, west = record.NewOrigin(1), record.NewOrigin(2)

func stampOf(origin record.Origin, time uint64) record.Stamp {
	return record.Stamp{Time: time, Writer: 1000 + time}.From(origin)
}

func place(n int) []byte { return wire.AppendUint64(nil, uint64(n)) }

// items returns originals at the places from first on, as one command adds them.
func items(t record.Type, first, count int, stamp record.Stamp) (added []record.Element) {
	for n := range count {
		name := wire.AppendUint64(place(first+n), stamp.Writer)
		added = append(added, record.Element{Type: t, Name: name, Cells: record.Record{Head: record.Head{Stamp: stamp, Value: []byte("v")}}})
	}
	return added
}

// randomHistory adds, changes, removes and cuts items, from two origins and from none. Only one rule of real
// histories is kept: whatever changes an item is later than the item.
func randomHistory(random *rand.Rand, longest int) (deltas []record.Delta) {
	origins := []record.Origin{east, east, east, west, 0}[:1+random.IntN(5)]
	types := []record.Type{record.List, record.StreamEntry}[:1+random.IntN(2)]
	var all []record.Element
	for range 2 + random.IntN(16) {
		stamp := stampOf(origins[random.IntN(len(origins))], 1+random.Uint64N(20))
		t := types[random.IntN(len(types))]
		var d record.Delta
		switch kind := random.IntN(20); {
		case kind == 0:
			d.Record = record.Tombstone(stamp)
		case kind == 1:
			d.Elements = member([]record.Type{record.Hash, record.StreamGroup}[random.IntN(2)], "other", "v", stamp.Time)
		case kind < 9 || len(all) == 0:
			d.Elements = items(t, random.IntN(longest), 1+random.IntN(longest), stamp)
			all = append(all, d.Elements...)
		case kind < 12:
			item := all[random.IntN(len(all))]
			stamp = stampOf(stamp.Origin(), item.Cells.Head.Stamp.Time+1+random.Uint64N(3))
			item.Cells.Head = record.Head{Stamp: stamp, Deleted: kind == 9}
			d.Elements = []record.Element{item}
		case stamp.Origin() != 0:
			cut := record.Cut{Of: t, Stamp: stampOf(stamp.Origin(), stamp.Time+5)}
			if kind > 12 {
				cut.Before = place(random.IntN(2 * longest))
				if random.IntN(3) == 0 {
					cut.After, cut.Before = cut.Before, nil
				}
			}
			d.Elements = []record.Element{cut.Element()}
		}
		deltas = append(deltas, d)
	}
	return deltas
}

// mergeWithoutCutting merges a history without a collection. It returns the key's head, each element with all
// of its cells merged, and the cuts, which it has not applied.
func mergeWithoutCutting(deltas []record.Delta) (keyHead record.Head, elements []record.Element, cuts []record.Cut) {
	type id struct {
		of   record.Type
		name string
	}
	var own record.Record
	merged := map[id]record.Element{}
	for _, d := range deltas {
		own = record.Merge(own, d.Record)
		for _, e := range d.Elements {
			if e.Type == record.CutElement {
				cuts = append(cuts, e.Cut())
				continue
			}
			at := id{e.Type, string(e.Name)}
			e.Cells = record.Merge(merged[at].Cells, e.Cells)
			merged[at] = e
		}
	}
	return own.Head, slices.Collect(maps.Values(merged)), cuts
}

// liveItems works out from the rules alone which items a history leaves.
func liveItems(deltas []record.Delta) (count int) {
	keyHead, elements, cuts := mergeWithoutCutting(deltas)
	for _, e := range elements {
		head := e.Cells.Head
		live := e.Type.HasItems() && !head.Deleted && !keyHead.Kills(head.Stamp)
		for _, cut := range cuts {
			inRun := bytes.Compare(e.Name, cut.After) > 0 && (len(cut.Before) == 0 || bytes.Compare(e.Name, cut.Before) < 0)
			seen := head.Stamp.Origin() == cut.Stamp.Origin() && head.Stamp.Time <= cut.Stamp.Time
			live = live && (cut.Of != e.Type || !inRun || !seen)
		}
		if live {
			count++
		}
	}
	return count
}

// mergeInEveryWay merges deltas in order, in two halves, and shuffled with repeats. The outcomes must be the same.
func mergeInEveryWay(t *testing.T, seed uint64, random *rand.Rand, deltas []record.Delta) *Collection {
	t.Helper()
	var inOrder, shuffled key
	halves := [2]key{{elements: new(Collection)}, {elements: new(Collection)}}
	for _, d := range deltas {
		inOrder.merge(d)
		halves[random.IntN(2)].merge(d)
	}
	for _, i := range append(random.Perm(len(deltas)), random.Perm(len(deltas))[len(deltas)/2:]...) {
		shuffled.merge(record.ReadDelta(wire.NewReader(deltas[i].Append(nil))))
		if random.IntN(4) == 0 {
			shuffled.freeze()
		}
	}
	halves[0].merge(halves[1].whole())
	want := inOrder.elements
	for _, other := range []key{shuffled, halves[0]} {
		check(t, seed, other.elements)
		if !bytes.Equal(other.whole().Append(nil), inOrder.whole().Append(nil)) || other.elements.originals != want.originals || other.elements.loose != want.loose {
			t.Fatalf("seed %d: the outcomes differ", seed)
		}
	}
	return want
}

func TestCutsMergeAlikeInAnyOrderGroupingAndNumber(t *testing.T) {
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 2))
		longest := 6
		if seed%15 == 0 { // long enough for a cut to rebuild the collection
			longest = 3 * shortRun
		}
		deltas := randomHistory(random, longest)
		c := mergeInEveryWay(t, seed, random, deltas)
		if got, want := c.Len(record.List)+c.Len(record.StreamEntry), liveItems(deltas); got != want {
			t.Fatalf("seed %d: %d items are left, want %d", seed, got, want)
		}
	}
}

func TestACutOfNearlyAllReadsOnlyWhatStays(t *testing.T) {
	const size, kept = 20000, 100
	for _, back := range []bool{false, true} {
		var stored Collection
		stored.Merge(record.Head{}, items(record.StreamEntry, 0, size, stampOf(east, 1)))
		stored.Merge(record.Head{}, member(record.StreamGroup, "group", "v", 2))
		stored.Merge(record.Head{}, member(record.StreamGroup, "gone", "", 2))
		cut := record.Cut{Of: record.StreamEntry, Before: place(size - kept), Stamp: stampOf(east, 3)}
		if back {
			cut.After, cut.Before = place(kept), nil
		}
		reads := 0
		c := Collection{Summary: stored.Summary, Below: counted{stored.Rows(), &reads}}
		c.Merge(record.Head{}, []record.Element{cut.Element()})
		if reads > 10*kept || c.Len(record.StreamEntry) != kept || c.Len(record.StreamGroup) != 1 || c.Size != kept+3 {
			t.Errorf("back=%v: the cut read %d rows, and left %v of %d elements", back, reads, c.Live, c.Size)
		}
		check(t, 0, &c)
	}
}

func TestACutThatArrivesLateSparesLaterItems(t *testing.T) {
	var c Collection
	c.Merge(record.Head{}, items(record.List, 10, 4*shortRun, stampOf(east, 1)))
	c.Merge(record.Head{}, items(record.List, 0, 3, stampOf(east, 3)))
	c.Merge(record.Head{}, []record.Element{record.Cut{Of: record.List, Stamp: stampOf(east, 2)}.Element()})
	if c.Len(record.List) != 3 {
		t.Errorf("%d items are left, want 3", c.Len(record.List))
	}
}

func TestThePurgeRemovesACut(t *testing.T) {
	var c Collection
	c.Merge(record.Head{}, items(record.List, 0, 5, stampOf(east, 1)))
	c.Merge(record.Head{}, []record.Element{record.Cut{Of: record.List, Before: place(3), Stamp: stampOf(east, 2)}.Element()})
	for _, step := range []struct{ watermark, size, cuts int }{{2, 3, 1}, {3, 2, 0}} {
		c.Purge(record.Purge{Watermark: uint64(step.watermark)}, OnlyTombstones, 0, 100)
		if c.Size != step.size || len(c.cuts) != step.cuts {
			t.Errorf("watermark %d leaves %d elements and %d cuts", step.watermark, c.Size, len(c.cuts))
		}
	}
}

func TestASummaryWithNothingNewHasTheFormOfRelease1(t *testing.T) {
	var c Collection
	c.Merge(record.Head{}, items(record.List, 0, 2, stampOf(0, 1)))
	in := wire.NewReader(c.Append(nil))
	record.ReadDigest(in)
	in.Uvarint()
	in.Uvarint()
	if types := in.Count(); types != 9 || !bytes.HasSuffix(in.Rest(), c.last) {
		t.Errorf("the summary counts %d types, and ends in %q", types, in.Rest())
	}
}
