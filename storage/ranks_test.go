package storage

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"dynonode/internal/collection"
	"dynonode/internal/record"
	"dynonode/storage/engine"
)

// checkRank compares a rank with a walk, and reports whether an index gave it.
func (r *rig) checkRank(random *rand.Rand) (indexed bool) {
	r.t.Helper()
	_, err := r.Read(func(reader *Reader) {
		found := reader.Get(keyOf("z"))
		c := found.Collection()
		var places []collection.Place
		c.Walk(record.SortedSet, nil, false, func(p collection.Place) bool {
			places = append(places, p)
			return true
		})
		if len(places) == 0 {
			return
		}
		rank := random.IntN(len(places))
		_, indexed = collection.LandmarkBefore(c.Rows(), collection.Goal{Rank: rank})
		if got := c.Rank(record.SortedSet, places[rank], false); got != rank {
			r.t.Fatalf("the rank is %d, want %d of %d", got, rank, len(places))
		}
		c.WalkPast(record.SortedSet, rank, false, func(p collection.Place) bool {
			if !slices.Equal(p.Name, places[rank].Name) {
				r.t.Fatalf("rank %d has %s, want %s", rank, p.Name, places[rank].Name)
			}
			return false
		})
	})
	r.must(err)
	return indexed
}

func TestRanksStayRightThroughMergesDeletesAndCheckpoints(t *testing.T) {
	story(t, Config{MemtableBytes: 64 << 10}, func(t *testing.T, r *rig) {
		random := rand.New(rand.NewPCG(1, 0))
		var time uint64
		indexed := 0
		const steps = 120
		for step := range steps {
			var deltas []record.Delta
			if step%40 == 39 {
				deltas = append(deltas, del("z", time-uint64(step%80/40*300))) // of all members, or of the older ones
			}
			for range 150 {
				time++
				score := []string{"", "1", fmt.Sprint(random.IntN(500))}[min(random.IntN(6), 2)]
				deltas = append(deltas, zadd("z", fmt.Sprint(random.IntN(3000)), score, time))
			}
			r.write(deltas...)
			if r.checkRank(random) {
				indexed++
			}
			synctest.Wait()
		}
		if indexed < steps*3/4 {
			t.Errorf("an index gave %d ranks of %d", indexed, steps)
		}
	})
}

func TestRankIndexesMakeRoomForEachOther(t *testing.T) {
	all := rankIndexes{byPosition: map[record.Position]*rankIndex{}}
	elements := &collection.Summary{Size: ranksFrom}
	for _, name := range []string{"old", "new"} {
		all.request(keyOf(name), elements)
		all.recount(all.of(keyOf(name), elements))
	}
	all.of(keyOf("old"), elements).counted += maxRankBytes
	all.bytes += maxRankBytes
	all.recount(all.of(keyOf("new"), elements))
	if all.of(keyOf("old"), elements) != nil || all.of(keyOf("new"), elements) == nil || all.bytes > maxRankBytes {
		t.Errorf("%d indexes of %d bytes are left", len(all.byPosition), all.bytes)
	}
}

// watchedSnapshot calls beginning before its first read.
type watchedSnapshot struct {
	engine.Snapshot
	beginning func()
}

func (s watchedSnapshot) Table(t engine.Table) engine.Rows {
	s.beginning()
	return s.Snapshot.Table(t)
}

func TestARankBuildBeginsItsSnapshotBeforeItTakesTheLock(t *testing.T) {
	story(t, Config{}, func(t *testing.T, r *rig) {
		r.write(zaddAll(0, ranksFrom, 1)...)
		r.reopen()
		unlocked := false
		_, err := r.Update(func(w *Writer) {
			r.ranks.request(keyOf("z"), w.Get(keyOf("z")).Elements)
			w.view = watchedSnapshot{w.view, sync.OnceFunc(func() {
				unlocked = r.ranks.mu.TryLock()
				if unlocked {
					r.ranks.mu.Unlock()
				}
			})}
			w.buildRanks()
		})
		if err != nil || !unlocked {
			t.Errorf("the lock was held; error %v", err)
		}
	})
}
