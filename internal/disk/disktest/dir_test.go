package disktest

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func contents(d *Dir, name string) string { return string(must(d.ReadFile(name))) }

func TestPowerCutTakesOnlyUnsyncedBytes(t *testing.T) {
	const synced, later = "synced ", "and not yet synced"
	outcomes := map[string]bool{}
	run := func(seed uint64) string {
		d := New(seed)
		f := must(d.Open("temp"))
		must(f.WriteAt([]byte(synced), 0))
		check(f.Sync())
		must(f.WriteAt([]byte(later), int64(len(synced))))
		check(d.Rename("temp", "f"))
		if d = d.Kill(); contents(d, "f") != synced+later {
			t.Fatalf("seed %d: a kill left %q", seed, contents(d, "f"))
		}
		return contents(d.PowerCut(), "f")
	}
	for seed := range uint64(200) {
		tail, ok := strings.CutPrefix(run(seed), synced)
		switch {
		case !ok || run(seed) != synced+tail:
			t.Fatalf("seed %d: left %q, and %q the second time", seed, tail, run(seed))
		case tail == "" || tail == later:
			outcomes[tail] = true
		case strings.HasPrefix(later, tail):
			outcomes["torn"] = true
		default:
			outcomes["damaged"] = true
		}
	}
	if len(outcomes) != 4 {
		t.Fatalf("saw only %v", outcomes)
	}
}

func TestPowerCutCanUndoATruncation(t *testing.T) {
	outcomes := map[string]bool{}
	for seed := range uint64(20) {
		d := New(seed)
		check(d.WriteFile("f", []byte("long")))
		check(must(d.Open("f")).Truncate(1))
		outcomes[contents(d.PowerCut(), "f")] = true
	}
	if len(outcomes) != 2 || !outcomes["l"] || !outcomes["long"] {
		t.Fatalf("saw %v", outcomes)
	}
}

func TestSyncCoversOnlyEarlierWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lost := false
		for seed := range uint64(20) {
			d := New(seed)
			d.SetSyncDelay(time.Second)
			f := must(d.Open("f"))
			must(f.WriteAt([]byte("a"), 0))
			time.AfterFunc(time.Millisecond, func() { must(f.WriteAt([]byte("b"), 1)) })
			check(f.Sync())
			got := contents(d.PowerCut(), "f")
			if !strings.HasPrefix(got, "a") {
				t.Fatalf("seed %d: left %q", seed, got)
			}
			lost = lost || got == "a"
		}
		if !lost {
			t.Fatal("a write made during a sync always survived")
		}
	})
}

func TestPausedSyncEndsOnResumeOrKill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := New(1)
		f := must(d.Open("f"))
		for _, end := range []struct {
			do   func()
			want error
		}{{d.Resume, nil}, {func() { d.Kill() }, ErrDead}} {
			d.Pause()
			start := time.Now()
			time.AfterFunc(time.Hour, end.do)
			if err := f.Sync(); !errors.Is(err, end.want) || time.Since(start) != time.Hour {
				t.Fatalf("got %v after %v, want %v", err, time.Since(start), end.want)
			}
		}
		if _, err := f.WriteAt([]byte("x"), 0); !errors.Is(err, ErrDead) || !errors.Is(d.Remove("f"), ErrDead) {
			t.Fatal("a dead run can still change the directory")
		}
	})
}

func TestFailLastsUntilCleared(t *testing.T) {
	full := errors.New("no space left on device")
	d := New(1)
	f := must(d.Open("f"))
	d.Fail(full)
	n, err := f.WriteAt([]byte("0123456789"), 0)
	for _, err := range []error{err, f.Sync(), f.Truncate(0), d.WriteFile("g", nil)} {
		if !errors.Is(err, full) {
			t.Errorf("got %v", err)
		}
	}
	d.Fail(nil)
	if got := contents(d, "f"); got != "0123456789"[:n] || f.Sync() != nil {
		t.Fatalf("a write of %d bytes left %q", n, got)
	}
}

func TestAFailedSyncStrandsBytesUntilTheyAreWrittenAgain(t *testing.T) {
	d := New(1)
	check(d.WriteFile("f", []byte("old")))
	f := must(d.Open("f"))
	must(f.WriteAt([]byte("abcde"), 1))
	d.Fail(errors.New("input/output error"))
	_ = f.Sync()
	d.Fail(nil)
	must(f.WriteAt([]byte("d"), 4))
	check(f.Sync())
	if got := contents(d, "f"); got != "oabcde" {
		t.Fatalf("read %q", got)
	}
	if got := contents(d.PowerCut(), "f"); got != "old\x00d\x00" {
		t.Fatalf("a power cut left %q", got)
	}
}

func TestWritingTheSameBytesAgainRisksNothing(t *testing.T) {
	for seed := range uint64(50) {
		d := New(seed)
		check(d.WriteFile("f", []byte("synced")))
		must(must(d.Open("f")).WriteAt([]byte("synced"), 0))
		if got := contents(d.PowerCut(), "f"); got != "synced" {
			t.Fatalf("seed %d: left %q", seed, got)
		}
	}
}
