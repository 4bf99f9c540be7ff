package storage

import (
	"errors"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"dynonode/internal/disk/disktest"
	"dynonode/internal/record"
	"dynonode/storage/engine"
	"dynonode/storage/wal"
)

func TestAcknowledgedWritesSurviveAPowerCut(t *testing.T) {
	for name, c := range map[string]struct {
		interval time.Duration
		then     func(*rig)
	}{
		"always":                  {0, func(*rig) {}},
		"everysec, a second on":   {time.Second, func(*rig) { time.Sleep(time.Second + 1) }},
		"everysec, after a Sync":  {time.Second, func(r *rig) { r.must(r.Sync(soon())) }},
		"everysec, after a claim": {time.Second, func(r *rig) { r.claim(Ballot(0).Next(1), r.ceilings[1]+1) }},
	} {
		t.Run(name, func(t *testing.T) {
			story(t, Config{SyncInterval: c.interval}, func(_ *testing.T, r *rig) {
				for i := range 10 {
					r.write(set(nth(i), "kept", 1))
					c.then(r)
					r.crash((*disktest.Dir).PowerCut)
					r.open()
					r.want(nth(i), "kept")
				}
			})
		})
	}
}

func TestALogThatEndsInZerosLosesNothing(t *testing.T) {
	story(t, Config{}, func(t *testing.T, r *rig) {
		for i := range 300 {
			r.write(set(nth(i), strings.Repeat("v", 1000), 1))
		}
		data, err := r.dir.ReadFile(wal.SegmentName(1))
		if r.must(err); int64(len(data)) <= r.log.Bytes() {
			t.Fatal("no zeros were written")
		}
		r.crash((*disktest.Dir).PowerCut)
		r.open()
		r.want(nth(299), strings.Repeat("v", 1000))
	})
}

func TestAShortenedEarlierSegmentIsDamage(t *testing.T) {
	story(t, Config{}, func(_ *testing.T, r *rig) {
		r.write(set("a", "1", 1))
		r.kill()
		r.open()
		r.kill()
		data, err := r.dir.ReadFile(wal.SegmentName(1))
		r.must(errors.Join(err, r.dir.WriteFile(wal.SegmentName(1), data[:len(data)-1])))
		r.wantError(r.tryOpen(), "log-000001 is damaged")
	})
}

func TestAFailedDiskRefusesWritesAndRecovers(t *testing.T) {
	story(t, Config{}, func(t *testing.T, r *rig) {
		r.write(set("before", "1", 1))
		r.dir.Fail(syscall.ENOSPC)
		for range 3 {
			if err := r.tryWrite(set("during", "2", 1)); !errors.Is(err, syscall.ENOSPC) || r.Err() == nil {
				t.Fatalf("a write to a full disk: %v", err)
			}
			time.Sleep(upkeepInterval)
		}
		r.want("before", "1")
		r.dir.Fail(nil)
		time.Sleep(2 * upkeepInterval)
		r.write(set("after", "3", 1))
		r.crash((*disktest.Dir).PowerCut)
		r.open()
		r.want("before", "1")
		r.want("after", "3")
	})
}

func TestAHangingDiskRefusesWritesAndRecovers(t *testing.T) {
	for name, hang := range map[string]func(*rig){
		"in a write": func(r *rig) { r.wantError(r.tryWrite(set("a", "1", 1)), ErrBusy.Error()) },
		"in starting a segment": func(r *rig) {
			go func() { _, _ = r.log.Rotate(nil) }()
		},
	} {
		t.Run(name, func(t *testing.T) {
			story(t, Config{}, func(_ *testing.T, r *rig) {
				r.dir.Pause()
				hang(r)
				time.Sleep(wal.StuckAfter + 1)
				_, err := r.send(set("refused", "1", 1))
				r.wantError(err, wal.ErrStuck.Error())
				r.dir.Resume()
				synctest.Wait()
				r.write(set("a", "2", 2))
				r.want("refused", "")
			})
		})
	}
}

func TestAReadWaitsForTheWriteThatItSaw(t *testing.T) {
	story(t, Config{}, func(_ *testing.T, r *rig) {
		r.dir.Pause()
		_, err := r.send(set("a", "1", 1))
		r.must(err)
		seq, err := r.Read(func(r *Reader) { r.Get(keyOf("a")) })
		r.must(err)
		r.wantError(r.Await(seq, soon()), ErrBusy.Error())
		r.dir.Resume()
		r.must(r.Await(seq, soon()))
	})
}

// failSync makes a write that reaches the log's file, and whose sync fails.
func (r *rig) failSync(delta record.Delta) {
	r.t.Helper()
	synctest.Wait()
	r.dir.Pause()
	seq, err := r.send(delta)
	r.must(err)
	synctest.Wait()
	r.dir.Fail(syscall.EIO)
	r.dir.Resume()
	r.wantError(r.Await(seq, soon()), syscall.EIO.Error())
}

func TestWhatARestartReadsAfterAFailedSyncSurvivesAPowerCut(t *testing.T) {
	for name, then := range map[string]func(*rig){
		"in the last segment": func(*rig) {},
		"in an earlier segment": func(r *rig) {
			r.dir.Fail(nil)
			_, err := r.log.Rotate(nil)
			r.must(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			story(t, Config{}, func(_ *testing.T, r *rig) {
				r.write(set("a", "1", 1))
				r.failSync(set("b", "2", 1))
				then(r)
				r.kill()
				r.open()
				r.want("b", "2")
				r.restartAfterPowerCut()
				r.want("a", "1")
				r.want("b", "2")
			})
		})
	}
}

func TestAStartOnAFullDiskDoesNotVouchForAFailedSync(t *testing.T) {
	story(t, Config{}, func(_ *testing.T, r *rig) {
		r.write(set("a", "1", 1))
		r.failSync(set("b", "2", 1))
		r.kill()
		r.dir.Fail(syscall.ENOSPC)
		r.open()
		r.want("a", "1")
		r.wantError(r.tryWrite(set("c", "3", 1)), syscall.ENOSPC.Error())

		synctest.Wait()
		r.dir.Fail(nil)
		_, err := r.log.Rotate(nil) // as a checkpoint begins
		r.must(err)
		r.restartAfterPowerCut()
		r.want("a", "1")
	})
}

// fullUntilRemoval is a disk that gets room when a file is removed.
type fullUntilRemoval struct{ *disktest.Dir }

func (d fullUntilRemoval) Remove(name string) error {
	d.Fail(nil)
	return d.Dir.Remove(name)
}

func TestAStartOnAFullDiskTakesTheRoomOfObsoleteSegments(t *testing.T) {
	story(t, Config{}, func(_ *testing.T, r *rig) {
		r.write(set("a", "1", 1))
		name := wal.SegmentName(1)
		obsolete, err := r.dir.ReadFile(name)
		r.must(err)
		r.close()
		r.must(r.dir.WriteFile(name, obsolete)) // as if the process had died between a flush and its Trim

		r.dir.Fail(syscall.ENOSPC)
		r.cfg.LogDir = fullUntilRemoval{r.dir}
		r.Store, err = Open(r.cfg)
		r.must(err)
		synctest.Wait() // this disk refuses the replay's write-back too, so the log needs the first checkpoint
		r.write(set("b", "2", 1))
		r.restartAfterPowerCut()
		r.want("a", "1")
		r.want("b", "2")
	})
}

// failingSync is an engine that cannot make its state durable.
type failingSync struct {
	engine.Engine
	err error
}

func (f failingSync) Sync() error { return f.err }

func TestObsoleteSegmentsStayUnlessTheEngineIsDurable(t *testing.T) {
	for failure, want := range map[error]error{syscall.ENOSPC: nil, syscall.EIO: syscall.EIO} {
		dir := disktest.New(1)
		name := wal.SegmentName(1)
		if err := dir.WriteFile(name, nil); err != nil {
			t.Fatal(err)
		}
		s := &Store{cfg: Config{LogDir: dir}, engine: failingSync{err: failure}}
		for i := range s.shards {
			s.shards[i].from = 2
		}
		if err := s.removeObsoleteSegments(); !errors.Is(err, want) {
			t.Errorf("%v: got the error %v, want %v", failure, err, want)
		}
		if _, err := dir.ReadFile(name); err != nil {
			t.Errorf("%v: %v", failure, err)
		}
	}
}

func TestACleanStopSavesWhatAFailedLogHasLost(t *testing.T) {
	story(t, Config{SyncInterval: time.Second / 2}, func(_ *testing.T, r *rig) {
		r.write(set("a", "1", 1))
		r.dir.Fail(syscall.EIO)
		time.Sleep(r.cfg.SyncInterval + 1)
		r.wantError(r.Err(), syscall.EIO.Error())
		r.dir.Fail(nil)
		r.close()
		r.dir = r.dir.PowerCut()
		r.open()
		r.want("a", "1")
	})
}
