package hintstore

import (
	"bytes"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"dynonode/internal/disk"
	"dynonode/internal/disk/disktest"
	"dynonode/internal/frame"
)

func TestLayout(t *testing.T) {
	file := appendHint(encodeHeader("id", 258), hint{deadline: 5, payload: []byte("xyz")})
	r := frame.NewReader(bytes.NewReader(file), 0, int64(len(file)))
	for _, want := range []string{"DYNOHINT\x00\x01\x01\x02\x02id", "\x00\x00\x00\x00\x00\x00\x00\x05xyz"} {
		if body, err := r.Next(); err != nil || string(body) != want {
			t.Fatalf("got %q and %v, want %q", body, err, want)
		}
	}
}

func TestACutOrAFlippedBitAtEveryOffset(t *testing.T) {
	names := []string{"a", "second", "c"}
	for at := range len(segmentOf(names...)) {
		intact := 0
		for len(segmentOf(names[:intact+1]...)) <= at {
			intact++
		}
		for bit := range 9 {
			run(t, 1, func(r *rig) {
				file := segmentOf(names...)
				if bit == 8 {
					file = file[:at]
				} else {
					file[at] ^= 1 << bit
				}
				r.check(r.dir.WriteFile(segmentName(1), file))
				r.open()
				r.expect("pending", r.Pending(), int64(intact))
				r.Add(1, words("z")) // as long as "a", so that a stale tail would line up
				r.reopen()
				r.expectDrain(1, append(names[:intact:intact], "z")...)
			})
		}
	}
}

func TestReplayDropsExpiredHints(t *testing.T) {
	run(t, 1, func(r *rig) {
		file := segmentOf()
		for i, payload := range words("dead", "a", "dead", "b", "dead") {
			file = appendHint(file, hint{instant(time.Now().Add(time.Duration(i%2) * time.Minute).UnixNano()), payload})
		}
		r.check(r.dir.WriteFile(segmentName(1), file))
		r.open()
		r.expect("pending", r.Pending(), 2)
		r.expectDrain(1, "a", "b")
		r.expect("expired", count(r.metrics.expired), 3)
	})
}

func TestForeignSegmentsAreSetAside(t *testing.T) {
	run(t, 1, func(r *rig) {
		r.cfg.Cluster = "another"
		for _, name := range []string{"peer-1.hints", "peer-2.hints.tmp", "peer-01.hints"} {
			r.check(r.dir.WriteFile(name, segmentOf("theirs")))
		}
		r.open()
		r.Add(1, words("mine"))
		r.expectDrain(1, "mine")
		if names, _ := r.dir.List(); !slices.Equal(names, []string{"peer-01.hints", "peer-1.hints", "peer-1.hints.foreign"}) {
			r.t.Fatalf("the directory holds %q", names)
		}
	})
}

func futureHeader() []byte {
	b := append(frame.Begin(nil), magic+"\x00\x02"...)
	frame.End(b, 0)
	return b
}

func TestAnUnknownVersionIsAnError(t *testing.T) {
	run(t, 1, func(r *rig) {
		r.check(r.dir.WriteFile(segmentName(1), futureHeader()))
		if _, err := Open(r.cfg); !errors.Is(err, ErrVersion) {
			r.t.Fatalf("got %v", err)
		}
		r.expect("file size", r.fileSize(1), int64(len(futureHeader())))
	})
}

func TestOpensOnAFailingDisk(t *testing.T) {
	run(t, 1, func(r *rig) {
		r.check(r.dir.WriteFile(segmentName(1), append(segmentOf("a"), "torn"...)))
		r.dir.Fail(errDisk)
		r.open()
		r.Add(1, words("refused"))
		r.dir.Fail(nil)
		advance(retryInterval)
		r.Add(1, words("b"))
		r.reopen()
		r.expectDrain(1, "a", "b")
	})
}

func TestHintsBehindAFailedSyncOfTheLastRunSurviveAPowerCut(t *testing.T) {
	for name, atStart := range map[string]error{"on a sound disk": nil, "on a disk that still fails": errDisk} {
		t.Run(name, func(t *testing.T) {
			run(t, 1, func(r *rig) {
				r.open()
				r.Add(1, padded("a", copyStride))
				r.check(r.sync(1))
				r.Add(1, words("b"))
				r.dir.Fail(errDisk)
				if err := r.sync(1); !errors.Is(err, errDisk) {
					r.t.Fatalf("got %v", err)
				}
				r.crash((*disktest.Dir).Kill)
				r.dir.Fail(atStart)
				r.open()
				advance(syncInterval)
				r.dir.Fail(nil)
				advance(retryInterval)
				r.check(errors.Join(r.commit(1, words("c")), r.sync(1)))
				r.powerCut()
				r.expectDrain(1, "a", "b", "c")
			})
		})
	}
}

func TestReadErrorsLoseHintsOnlyIfTheyLast(t *testing.T) {
	for _, atOpen := range []bool{true, false} {
		for outage, want := range map[time.Duration][]string{5 * time.Second: {"a", "b"}, time.Minute: {"b"}} {
			run(t, 1, func(r *rig) {
				var failing atomic.Bool
				r.cfg.Dir = hookedDir{Dir: r.dir, read: func() error {
					if failing.Load() {
						return errDisk
					}
					return nil
				}}
				r.check(r.dir.WriteFile(segmentName(1), segmentOf("a")))
				failing.Store(atOpen)
				r.open()
				failing.Store(true)
				r.setUp(1, true)
				for range 2 * maxReadFailures { // peers that come back must not use up the tries
					r.Wake()
					advance(0)
				}
				advance(outage)
				failing.Store(false)
				advance(retryInterval)
				r.Add(1, words("b"))
				r.expectDrain(1, want...)
			})
		}
	}
}

// FuzzSegment checks that any file opens, and takes hints that can be read back.
func FuzzSegment(f *testing.F) {
	header := encodeHeader("ours", 1)
	good := appendHint(appendHint(slices.Clone(header), hint{1, []byte("old")}), hint{1 << 62, []byte("new")})
	noDeadline := append(frame.Begin(slices.Clone(good)), 1)
	frame.End(noDeadline, len(good))
	for _, seed := range [][]byte{nil, header, good, good[:len(good)-1], noDeadline, futureHeader(), encodeHeader("x", 2)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		run(t, 1, func(r *rig) {
			r.cfg.Dir = disk.NewMemory()
			r.check(r.cfg.Dir.WriteFile(segmentName(1), file))
			var err error
			if r.Store, err = Open(r.cfg); errors.Is(err, ErrVersion) {
				return
			}
			r.check(err)
			found := r.Pending()
			r.Add(1, words(" last"))
			r.reopen()
			r.expect("pending", r.Pending(), found+1)
			r.setUp(1, true)
			advance(time.Second)
			if got := r.got(1); r.Pending() != 0 || len(got) == 0 || got[len(got)-1] != "last" {
				r.t.Fatalf("received %q, with %d pending", got, r.Pending())
			}
		})
	})
}
