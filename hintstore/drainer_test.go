package hintstore

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"dynonode/internal/disk/disktest"
	"dynonode/ring"
)

// fill adds numbered hints for peer 1, and returns their names.
func (r *rig) fill(hints, size int) []string {
	var names []string
	for i := range hints {
		names = append(names, strconv.Itoa(i))
		r.Add(1, padded(names[i], size))
	}
	return names
}

func TestBatchesAreBoundedAndPaced(t *testing.T) {
	run(t, 1, func(r *rig) {
		const took = 100 * time.Millisecond
		var sizes []int
		var previous time.Time
		r.onShip = func(_ context.Context, _ ring.NodeID, payloads []byte) error {
			if time.Since(previous) < took {
				r.t.Errorf("rested only %v", time.Since(previous))
			}
			time.Sleep(took)
			r.Wake() // as when another peer comes back
			sizes, previous = append(sizes, len(payloads)>>10), time.Now()
			return nil
		}
		r.open()
		want := r.fill(5, 100<<10)
		r.Add(1, padded("huge", 1<<20))
		r.expectDrain(1, append(want, "huge")...)
		if !slices.Equal(sizes, []int{200, 200, 100, 1024}) {
			r.t.Fatalf("shipped batches of %v KiB", sizes)
		}
	})
}

func TestFailuresBackOffUntilWake(t *testing.T) {
	run(t, 1, func(r *rig) {
		var tries atomic.Int64
		r.onShip = func(context.Context, ring.NodeID, []byte) error {
			tries.Add(1)
			return errors.New("refused")
		}
		r.open()
		r.setUp(1, true)
		r.Add(1, words("a"))
		advance(time.Minute)
		before := tries.Load()
		if before < 12 || before > 35 {
			r.t.Fatalf("%d tries in a minute", before)
		}
		r.Wake()
		advance(0)
		r.expect("tries after Wake", tries.Load(), before+1)
		advance(testTTL)
		r.expect("expired", count(r.metrics.expired), 1)
	})
}

func TestAStuckPeerHoldsUpNoOther(t *testing.T) {
	run(t, 1, func(r *rig) {
		r.onShip = func(ctx context.Context, peer ring.NodeID, _ []byte) error {
			if peer == 1 {
				<-ctx.Done()
			}
			return ctx.Err()
		}
		r.open()
		r.setUp(1, true)
		r.Add(1, words("a"))
		r.Add(2, words("b"))
		r.expectDrain(2, "b")
		r.reopen()
		r.expect("pending", r.PendingFor(1), 1)
	})
}

func TestAnEmptyStoreIsIdle(t *testing.T) {
	run(t, 1, func(r *rig) {
		r.open()
		r.Add(1, words("a"))
		r.expectDrain(1, "a")
		polls := r.polls
		r.dir.Fail(errDisk) // any sync would be noticed
		advance(time.Hour)
		r.expect("polls", int64(r.polls), int64(polls))
		r.check(r.failure())
	})
}

func TestExpiryFreesSpaceWhileThePeerIsAway(t *testing.T) {
	run(t, 1, func(r *rig) {
		r.open()
		r.fill(300, 10<<10)
		advance(testTTL / 2)
		r.Add(1, words("young"))
		advance(testTTL/2 + pollInterval)
		r.expect("file size", r.fileSize(1), int64(len(segmentOf("young"))))
		r.expect("bytes", r.space.used.Load(), r.recordBytesOnDisk(1))
		advance(testTTL / 2)
		r.expect("expired", count(r.metrics.expired), 301)
		r.expectDrain(1)
	})
}

func TestDamageFoundWhileDraining(t *testing.T) {
	run(t, 1, func(r *rig) {
		r.open()
		r.Add(1, words("a", "b", "c"))
		f, err := r.dir.Open(segmentName(1))
		r.check(err)
		_, err = f.WriteAt([]byte("!"), int64(len(segmentOf("a", "b"))-1))
		r.check(err)
		r.expectDrain(1, "a")
		r.expect("damaged", count(r.metrics.damaged), 2)
		r.Add(1, words("d"))
		r.expectDrain(1, "a", "d")
	})
}

func TestAppendsDuringACompactionsRename(t *testing.T) {
	for name, outcome := range map[string]func(do func() error) error{
		"succeeds":          func(do func() error) error { return do() },
		"fails":             func(func() error) error { return errDisk },
		"fails to be known": func(do func() error) error { return errors.Join(do(), errDisk) },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, 1, func(r *rig) {
				var renames atomic.Int64
				r.cfg.Dir = hookedDir{Dir: r.dir, rename: func(do func() error) error {
					if renames.Add(1) > 1 {
						return do()
					}
					r.Add(1, words("during"))
					return outcome(do)
				}}
				r.open()
				r.fill(2, minWaste)
				advance(testTTL / 2)
				r.Add(1, words("before"))
				advance(testTTL/2 + time.Minute)
				r.check(errors.Join(r.commit(1, words("after")), r.sync(1)))
				r.expect("bytes", r.space.used.Load(), r.recordBytesOnDisk(1))
				r.powerCut()
				r.expect("file size", r.fileSize(1), int64(len(segmentOf("before", "during", "after"))))
				r.expectDrain(1, "before", "during", "after")
			})
		})
	}
}

// The store is small and the peer slow, so that crashes land inside compactions.
func TestNoSafeHintIsLostToRandomFaults(t *testing.T) {
	for seed := range uint64(60) {
		run(t, seed, func(r *rig) {
			r.cfg.MaxBytes = 2 << 20
			r.dir.SetSyncDelay(20 * time.Millisecond)
			r.onShip = func(context.Context, ring.NodeID, []byte) error {
				time.Sleep(30 * time.Millisecond)
				return nil
			}
			r.open()
			safe := r.misbehave(rand.New(rand.NewPCG(seed, 0)))
			r.dir.Fail(nil)
			r.setUp(1, true)
			advance(time.Minute)
			got := r.got(1)
			for _, name := range safe {
				if !slices.Contains(got, name) {
					r.t.Fatalf("seed %d: hint %s was lost", seed, name)
				}
			}
			if r.Pending() != 0 || r.space.used.Load() != 0 || r.fileSize(1) != 0 || len(safe) == 0 {
				r.t.Fatalf("seed %d: %d hints were safe, and %d bytes are left", seed, len(safe), r.space.used.Load())
			}
		})
	}
}

// misbehave returns the hints that were synced, and so must be delivered.
func (r *rig) misbehave(random *rand.Rand) (safe []string) {
	var unsynced []string
	for step := range 300 {
		switch n := random.IntN(100); {
		case n < 2:
			unsynced = nil
			r.powerCut()
		case n < 4:
			r.crash((*disktest.Dir).Kill)
			r.open()
		case n < 5:
			r.dir.Fail(errDisk)
		case n < 15:
			r.dir.Fail(nil)
		case n < 20:
			r.setUp(1, random.IntN(2) == 0)
		case n < 30:
			if r.sync(1) == nil {
				safe, unsynced = append(safe, unsynced...), nil
			}
		default:
			if name := strconv.Itoa(step); r.commit(1, padded(name, 10+random.IntN(64<<10))) == nil {
				unsynced = append(unsynced, name)
			}
			time.Sleep(time.Duration(random.IntN(10)) * time.Millisecond)
		}
	}
	return safe
}
