package wal

import (
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"dynonode/internal/disk"
	"dynonode/internal/frame"
	"dynonode/internal/wire"
)

// The log is a run of segments, log-000001 and so on, of framed records:
//
//	header  kind, format, salt (8 bytes), synced length of the previous segment
//	sync    kind, salt (8 bytes), synced length of this segment (8 bytes)
//	others  kind, body
//
// A crash may tear the last write, which nobody has been told is safe. A broken record in the synced
// part is different: it has lost an acknowledged write. To tell the two apart, every write starts
// with a sync record, which says how much of the segment was synced by then. A replay that meets a
// broken record searches the rest for the salt, which is random, so that no user's value can pass for it.
const (
	format         = 1
	segmentPrefix  = "log-"
	saltSize       = 8
	SyncRecordSize = frame.HeaderSize + 1 + saltSize + 8
	longestHeader  = frame.HeaderSize + 1 + 10 + saltSize + 10
)

// A record's first byte is its kind.
const (
	kindHeader byte = iota + 1
	kindSync
	// FirstKind is the lowest that the log's user may give a record.
	FirstKind
)

// SegmentName returns the name of a segment's file.
func SegmentName(number uint64) string { return fmt.Sprintf("%s%06d", segmentPrefix, number) }

// listSegments returns the set of the segments' numbers.
func listSegments(dir disk.Dir) (map[uint64]bool, error) {
	names, err := dir.List()
	numbers := map[uint64]bool{}
	for _, name := range names {
		digits, ok := strings.CutPrefix(name, segmentPrefix)
		if number, err := strconv.ParseUint(digits, 10, 64); ok && err == nil {
			numbers[number] = true
		}
	}
	return numbers, err
}

// RemoveSegmentsBefore removes the segments before first. A Log that is open does that with Trim.
func RemoveSegmentsBefore(dir disk.Dir, first uint64) error {
	numbers, err := listSegments(dir)
	for number := range numbers {
		if number < first && err == nil {
			err = dir.Remove(SegmentName(number))
		}
	}
	return err
}

// Move moves the segments of a log that is not open into a subdirectory.
func Move(dir disk.Dir, subdirectory string) error {
	numbers, err := listSegments(dir)
	if err != nil {
		return err
	}
	for number := range numbers {
		if err := dir.Rename(SegmentName(number), filepath.Join(subdirectory, SegmentName(number))); err != nil {
			return err
		}
	}
	return nil
}

// End is a segment's number and the length of it that is durable.
type End struct {
	Segment uint64
	Synced  int64
}

// segment is the file that the log is appending to.
type segment struct {
	End
	path    string
	file    disk.File // nil if the store was opened on a full disk
	salt    [saltSize]byte
	written int64 // where the next record goes
	zeroed  int64 // where the zeros end that were written ahead
}

// createSegment starts the segment that follows previous.
func createSegment(dir disk.Dir, previous End) (*segment, error) {
	name := SegmentName(previous.Segment + 1)
	file, err := dir.Open(name)
	if err != nil {
		return nil, err
	}
	seg := &segment{End: End{Segment: previous.Segment + 1}, path: dir.Path(name), file: file}
	rand.Read(seg.salt[:])
	header := wire.AppendUvarint(append(frame.Begin(nil), kindHeader), format)
	header = wire.AppendUvarint(append(header, seg.salt[:]...), uint64(previous.Synced))
	frame.End(header, 0)
	if err := errors.Join(file.Truncate(0), seg.write(header), seg.sync()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return seg, nil
}

// writeGroup writes records that start with room for a sync record.
func (seg *segment) writeGroup(group []byte) error {
	syncRecord := append(append(frame.Begin(group[:0]), kindSync), seg.salt[:]...)
	frame.End(wire.AppendUint64(syncRecord, uint64(seg.Synced)), 0)
	if end := seg.written + int64(len(group)); end > max(seg.zeroed, int64(len(zeros))) && len(group) < len(zeros)/16 {
		if _, err := seg.file.WriteAt(zeros[:], end); err == nil { // if not, the group may still fit
			seg.zeroed = end + int64(len(zeros))
		}
	}
	return seg.write(group)
}

// zeros are written ahead of small groups, once a segment is in real use. Syncing a file
// that has not grown saves the file system a write of its own.
var zeros [256 << 10]byte

func (seg *segment) write(b []byte) error {
	if _, err := seg.file.WriteAt(b, seg.written); err != nil {
		return fmt.Errorf("write to %s: %w", seg.path, err)
	}
	seg.written += int64(len(b))
	return nil
}

func (seg *segment) sync() error {
	if seg.Synced == seg.written {
		return nil
	}
	if err := seg.file.Sync(); err != nil {
		return fmt.Errorf("sync %s: %w", seg.path, err)
	}
	seg.Synced = seg.written
	return nil
}

func (seg *segment) close() {
	if seg.file != nil {
		seg.file.Close()
	}
}
