package wal

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"dynonode/internal/disk"
	"dynonode/internal/frame"
)

// sampleLog returns a segment of three synced writes, and where each ends.
func sampleLog(t testing.TB) (data []byte, ends []int) {
	dir := disk.NewMemory()
	seg, err := createSegment(dir, End{})
	for i := 0; i < 3 && err == nil; i++ {
		group := fmt.Append(append(frame.Begin(make([]byte, SyncRecordSize)), FirstKind), "record ", i)
		frame.End(group, SyncRecordSize)
		err = errors.Join(seg.writeGroup(group), seg.sync())
		ends = append(ends, int(seg.written))
	}
	data, unread := dir.ReadFile(SegmentName(1))
	if err := errors.Join(err, unread); err != nil {
		t.Fatal(err)
	}
	return data, ends
}

// replayBytes replays a segment, and again with a new one behind it, as two starts do.
func replayBytes(t *testing.T, data []byte) (records int, err error) {
	cfg := Config{Dir: disk.NewMemory()}
	if err := cfg.Dir.WriteFile(SegmentName(1), data); err != nil {
		t.Fatal(err)
	}
	found, err := Replay(cfg, 1, func(uint64, byte, []byte) error { records++; return nil })
	if err != nil {
		return 0, err
	}
	again := 0
	_, err = createSegment(cfg.Dir, found.End)
	_, second := Replay(cfg, 1, func(uint64, byte, []byte) error { again++; return nil })
	if err != nil || second != nil || again != records {
		t.Fatalf("the second start read %d of %d records: %v, %v", again, records, err, second)
	}
	return records, nil
}

func TestATornTailOpensAtEveryOffset(t *testing.T) {
	data, ends := sampleLog(t)
	for cut := range len(data) + 1 {
		want, _ := slices.BinarySearch(ends, cut+1)
		if got, err := replayBytes(t, data[:cut]); got != want || err != nil {
			t.Fatalf("cut at %d: %d records, want %d: %v", cut, got, want, err)
		}
	}
}

func TestDamageInTheSyncedMiddleNamesTheFile(t *testing.T) {
	data, ends := sampleLog(t)
	for at := range ends[1] {
		damaged := bytes.Clone(data)
		damaged[at] ^= 1 << (at % 8)
		if _, err := replayBytes(t, damaged); err == nil || !strings.Contains(err.Error(), "log-000001 is damaged") {
			t.Fatalf("flip at %d: %v", at, err)
		}
	}
}

func TestAnUnknownLogFormatIsAnError(t *testing.T) {
	header := append(frame.Begin(nil), kindHeader, format+1)
	frame.End(header, 0)
	if _, err := replayBytes(t, header); !strings.Contains(fmt.Sprint(err), "has format 2") {
		t.Fatal(err)
	}
}

func FuzzLogReader(f *testing.F) {
	data, ends := sampleLog(f)
	f.Add(data)
	f.Add(data[:ends[1]+3])
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := replayBytes(t, data); err != nil && !strings.Contains(err.Error(), SegmentName(1)) {
			t.Fatalf("the error does not name the file: %v", err)
		}
	})
}
