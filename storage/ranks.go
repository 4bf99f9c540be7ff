package storage

import (
	"container/list"
	"sync"

	"dynonode/internal/collection"
	"dynonode/internal/record"
	"dynonode/internal/wait"
	"dynonode/storage/engine"
)

// A large list or sorted set gets a rank index when a command first asks for a rank in it. That command
// counts rows, as do all until the index has been built in the background. Merges then keep it up to date.
// So a collection that nobody ranks pays nothing, and nothing is stored.
const (
	// ranksFrom is the number of elements from which a collection gets an index.
	ranksFrom = 256
	// maxRankBytes bounds all indexes. Those that were used least recently make room.
	maxRankBytes = 64 << 20
	// rankBuildRows is how many rows are read at a time while writers wait.
	rankBuildRows = 2048
	maxRankBuilds = 64
)

type rankIndex struct {
	*collection.RankIndex
	key record.Key
	// digest is that of the elements which the index describes. If they change in any way but by a
	// merge that it has followed, it no longer matches, and the index is dropped.
	digest  record.Digest
	counted int           // its part of rankIndexes.bytes
	use     *list.Element // in rankIndexes.used
}

// rankIndexes is changed by Readers too.
type rankIndexes struct {
	// mu is for those. A Writer is alone anyway.
	mu         sync.Mutex
	byPosition map[record.Position]*rankIndex
	used       list.List // of *rankIndex, the most recent first
	bytes      int
	// unbuilt has the indexes that are waiting to be built. wake signals a new one.
	unbuilt []*rankIndex
	wake    chan struct{}
}

// of returns the index of a key's present elements, or nil.
func (all *rankIndexes) of(key record.Key, elements *collection.Summary) *rankIndex {
	x := all.byPosition[key.Pos]
	if x == nil || x.key.Compare(key) != 0 {
		return nil
	}
	if elements == nil || elements.Digest != x.digest {
		all.drop(x)
		return nil
	}
	return x
}

func (all *rankIndexes) drop(x *rankIndex) {
	if all.byPosition[x.key.Pos] == x {
		delete(all.byPosition, x.key.Pos)
		all.used.Remove(x.use)
		all.bytes -= x.counted
	}
}

// request has an index built for a key, if there is room in the queue.
func (all *rankIndexes) request(key record.Key, elements *collection.Summary) {
	if len(all.unbuilt) == maxRankBuilds || all.byPosition[key.Pos] != nil {
		return
	}
	x := &rankIndex{RankIndex: collection.NewRankIndex(elements), key: key.Clone(), digest: elements.Digest}
	x.use = all.used.PushFront(x)
	all.byPosition[key.Pos] = x
	all.unbuilt = append(all.unbuilt, x)
	wait.Signal(all.wake)
}

// recount is called when an index may have grown.
func (all *rankIndexes) recount(x *rankIndex) {
	all.bytes += x.Bytes() - x.counted
	x.counted = x.Bytes()
	for all.bytes > maxRankBytes {
		all.drop(all.used.Back().Value.(*rankIndex))
	}
}

// rankedRows is a key's rows with the landmarks of its index.
type rankedRows struct {
	collection.Rows
	indexes  *rankIndexes
	key      record.Key
	elements *collection.Summary
}

// Before implements collection.Landmarks.
func (r *rankedRows) Before(goal collection.Goal) (collection.Landmark, bool) {
	r.indexes.mu.Lock()
	defer r.indexes.mu.Unlock()
	x := r.indexes.of(r.key, r.elements)
	if x == nil {
		r.indexes.request(r.key, r.elements)
		return collection.Landmark{}, false
	}
	r.indexes.used.MoveToFront(x.use)
	return x.Before(goal)
}

func (s *Store) runRankBuilds() {
	for {
		select {
		case <-s.ranks.wake:
		case <-s.stop:
			return
		}
		for more := true; more; {
			select {
			case <-s.stop:
				return
			default:
			}
			more = false
			_, _ = s.Read(func(r *Reader) { more = r.buildRanks() }) // a damaged row changes the digest, which ends that build
		}
	}
}

// buildRanks builds a little of the index that has waited longest, and reports whether any work is left.
func (r *Reader) buildRanks() (more bool) {
	// A snapshot that begins waits while bbolt maps its file anew, and that waits for all open snapshots.
	// A command with an open one may be waiting for the lock. So this one begins before the lock is taken.
	r.view.Table(engine.Live)
	all := &r.s.ranks
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.unbuilt) == 0 {
		return false
	}
	x := all.unbuilt[0]
	found := r.load(x.key)
	wanted := all.of(x.key, found.Elements) == x
	if wanted {
		x.Build(found.Collection(), rankBuildRows)
		all.recount(x)
	}
	if !wanted || x.Complete() {
		all.unbuilt[0] = nil
		all.unbuilt = all.unbuilt[1:]
	}
	return len(all.unbuilt) > 0
}
