package hintstore

import (
	"context"
	"errors"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"dynonode/internal/disk"
	"dynonode/ring"
)

var errDisk = errors.New("input/output error")

func TestHintsOutliveARestartOnARealDisk(t *testing.T) {
	run(t, 1, func(r *rig) {
		var err error
		r.cfg.Dir, err = disk.OpenOS(r.t.TempDir())
		r.check(err)
		r.open()
		r.Add(1, words("a", "b"))
		r.Add(2, words("other"))
		r.reopen()
		r.check(r.commit(1, words("c")))
		r.expect("pending", r.Pending(), 4)
		r.expectDrain(1, "a", "b", "c")
		r.reopen()
		r.expect("pending", r.Pending(), 1)
	})
}

func TestReservationsAreAllOrNothing(t *testing.T) {
	run(t, 1, func(r *rig) {
		const hintSize = 18
		registry := prometheus.NewRegistry()
		r.cfg.MaxBytes, r.cfg.Metrics = 3*hintSize, registry
		r.open()
		both := []ring.NodeID{1, 2}
		first, err := r.Reserve(both, words("a"))
		r.check(err)
		if _, err := r.Reserve(both, words("b")); !errors.Is(err, ErrFull) {
			r.t.Fatalf("got %v", err)
		}
		r.expect("pending", r.Pending(), 0)
		r.Add(1, words("d"))
		r.Add(1, words("e"))
		r.check(first.Commit())
		r.expectDrain(1, "d", "a")

		r.expect("stored", count(r.metrics.stored), 3)
		r.expect("delivered", count(r.metrics.delivered), 2)
		r.expect("refused", count(r.metrics.full), 3)
		r.check(testutil.GatherAndCompare(registry, strings.NewReader(`
# HELP dynonode_hints_bytes Bytes of the hint store's capacity that are in use.
# TYPE dynonode_hints_bytes gauge
dynonode_hints_bytes 18
# HELP dynonode_hints_pending Hints that await delivery.
# TYPE dynonode_hints_pending gauge
dynonode_hints_pending 1
`), "dynonode_hints_bytes", "dynonode_hints_pending"))
	})
}

func TestRefusals(t *testing.T) {
	run(t, 1, func(r *rig) {
		r.cfg.TTL = 0
		r.open()
		for _, want := range []error{ErrNoTTL, ErrClosed} {
			r.Add(1, words("a"))
			if err := r.commit(1, words("b")); !errors.Is(err, want) {
				r.t.Fatalf("got %v, want %v", err, want)
			}
			r.check(r.Close())
		}
		r.expect("refused for the TTL", count(r.metrics.noTTL), 2)
		r.expect("refused after Close", count(r.metrics.closed), 2)
	})
}

func TestHintsBecomeDurable(t *testing.T) {
	for name, wait := range map[string]func(*rig){
		"by Sync":  func(r *rig) { r.check(r.sync(1, 7)) },
		"by Close": func(r *rig) { r.check(r.Close()) },
		"in time":  func(*rig) { advance(time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(10) {
				run(t, seed, func(r *rig) {
					r.open()
					r.Add(1, words("a"))
					wait(r)
					r.powerCut()
					r.expectDrain(1, "a")
				})
			}
		})
	}
}

func TestSyncsAreShared(t *testing.T) {
	run(t, 1, func(r *rig) {
		r.dir.SetSyncDelay(time.Second)
		r.open()
		start := time.Now()
		var writers sync.WaitGroup
		for i := range 100 {
			writers.Go(func() {
				time.Sleep(time.Duration(i) * time.Millisecond)
				if err := errors.Join(r.commit(1, words("a")), r.sync(1)); err != nil {
					r.t.Error(err)
				}
			})
		}
		writers.Wait()
		r.expect("syncs", int64(time.Since(start)/time.Second), 2)
	})
}

func TestAHungSyncHoldsUpNobody(t *testing.T) {
	run(t, 1, func(r *rig) {
		r.open()
		r.dir.Pause()
		r.Add(1, words("a"))
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
		defer cancel()
		if err := r.Sync(ctx, []ring.NodeID{1}); !errors.Is(err, context.DeadlineExceeded) {
			r.t.Fatalf("got %v", err)
		}
		r.Add(1, words("b"))
		r.expectDrain(1, "a", "b")
	})
}

func TestRecoversWithTheDisk(t *testing.T) {
	for seed := range uint64(40) {
		run(t, seed, func(r *rig) {
			r.open()
			r.Add(1, words("before"))
			r.dir.Fail(errDisk)
			var err error
			if seed%2 == 0 {
				err = r.commit(1, words("torn", "torn", "torn"))
			} else {
				err = r.sync(1)
			}
			advance(time.Minute)
			if _, refusal := r.Reserve([]ring.NodeID{2}, words("x")); !errors.Is(err, errDisk) || !errors.Is(refusal, errDisk) {
				r.t.Fatalf("seed %d: got %v, then %v", seed, err, refusal)
			}
			r.dir.Fail(nil)
			advance(retryInterval)
			r.check(errors.Join(r.commit(1, words("a")), r.sync(1)))
			r.expect("bytes", r.space.used.Load(), r.recordBytesOnDisk(1))
			r.powerCut()
			r.expectDrain(1, "before", "a")
		})
	}
}

func (r *rig) recordBytesOnDisk(peer ring.NodeID) int64 {
	return r.find(peer).recordBytes(r.fileSize(peer))
}

func TestDeadlinesAreReanchored(t *testing.T) {
	for name, c := range map[string]struct{ step, left time.Duration }{
		"a later clock":    {40 * time.Minute, 20 * time.Minute},
		"an earlier clock": {-100 * time.Hour, testTTL},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, 1, func(r *rig) {
				var skew time.Duration
				r.cfg.Now = func() time.Time { return time.Now().Add(skew) }
				r.open()
				r.Add(1, words("old"))
				skew = c.step
				r.reopen()
				skew = 1000 * time.Hour // too late to matter
				advance(c.left - time.Minute)
				r.Add(1, words("new"))
				r.expect("pending before the deadline", r.Pending(), 2)
				advance(2 * time.Minute)
				r.expect("expired", count(r.metrics.expired), 1)
				r.expectDrain(1, "new")
			})
		})
	}
}

func TestAnEndlessTTLDoesNotWrap(t *testing.T) {
	run(t, 1, func(r *rig) {
		r.cfg.TTL = math.MaxInt64
		r.open()
		r.Add(1, words("a"))
		r.reopen()
		r.expectDrain(1, "a")
	})
}

func BenchmarkAdd(b *testing.B) {
	dir, err := disk.OpenOS(b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	s, err := Open(Config{Dir: dir, TTL: time.Hour, MaxBytes: 1 << 40, Ready: func(ring.NodeID) bool { return false }})
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()
	payloads := padded("x", 100)
	b.ReportAllocs()
	for b.Loop() {
		s.Add(1, payloads)
	}
}
