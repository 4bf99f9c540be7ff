package wal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"

	"dynonode/internal/disk"
	"dynonode/internal/frame"
	"dynonode/internal/wire"
)

// Applier is given each record of a replay.
type Applier func(segment uint64, kind byte, body []byte) error

// Replayed is what a replay has found, and what Start goes on from.
type Replayed struct {
	// End is where the last record ends.
	End   End
	sizes map[uint64]int64 // of the segments
	// noRoom is set if a full disk has kept some records from being made durable.
	noRoom error
	// durable is End, or before it with noRoom.
	durable End
}

// Replay applies the records of the segments from first on. They are about to be served
// and built on, so it also makes them durable.
//
// It leaves earlier segments alone. The update of the data file that names first may be
// readable and not yet durable, and they are needed again if a power cut takes it.
func Replay(cfg Config, first uint64, apply Applier) (Replayed, error) {
	segments, err := replaySegments(cfg, first, apply)
	if err != nil {
		return Replayed{}, err
	}
	found := Replayed{sizes: map[uint64]int64{}}
	for _, p := range segments {
		err := p.syncUnproven()
		if disk.OutOfSpace(err) {
			found.noRoom = err
		} else if err != nil {
			return Replayed{}, err
		}
		found.sizes[p.number] = p.length
		found.End = End{p.number, p.length}
		found.durable = End{p.number, min(p.proven, p.length)}
	}
	return found, nil
}

// replaySegments returns no segments for a log that is new.
func replaySegments(cfg Config, first uint64, apply Applier) ([]*segmentReplay, error) {
	numbers, err := listSegments(cfg.Dir)
	maps.DeleteFunc(numbers, func(number uint64, _ bool) bool { return number < first })
	if err != nil || len(numbers) == 0 && first == 1 && !cfg.MustExist {
		return nil, err
	}
	var segments []*segmentReplay
	var previous *segmentReplay
	for i := range max(len(numbers), 1) {
		p := &segmentReplay{dir: cfg.Dir, number: first + uint64(i), previous: previous, apply: apply}
		if !numbers[p.number] {
			// This is also how a data file that was emptied or rolled back shows.
			return nil, disk.Damaged(p.path(), fmt.Errorf("it is missing, or %s is older than the log", cfg.DataFile))
		}
		if err := p.run(); err != nil {
			return nil, err
		}
		segments = append(segments, p)
		previous = p
	}
	return segments, nil
}

type segmentReplay struct {
	dir      disk.Dir
	number   uint64
	previous *segmentReplay // nil for the oldest
	apply    Applier
	salt     []byte
	length   int64 // up to the end of the last whole record
	// proven is the length that is known to be synced, from a sync record or the next segment's header.
	proven int64
}

func (p *segmentReplay) path() string { return p.dir.Path(SegmentName(p.number)) }

func (p *segmentReplay) run() error {
	path := p.path()
	file, err := p.dir.Open(SegmentName(p.number))
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return err
	}
	records := frame.NewReader(file, 0, size)
	for err == nil {
		var body []byte
		body, err = records.Next()
		if err == nil {
			err = p.applyRecord(path, body)
		}
	}
	p.length = records.Offset()
	if errors.Is(err, frame.ErrBroken) {
		err = p.checkTail(path, file, p.length, size)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// syncUnproven makes the rest of the segment durable. An earlier run may have died before
// it synced that, or its sync may have failed, in which case another sync alone would store nothing.
func (p *segmentReplay) syncUnproven() error {
	if p.proven >= p.length {
		return nil
	}
	file, err := p.dir.Open(SegmentName(p.number))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := errors.Join(disk.WriteBack(file, p.proven, p.length), file.Sync()); err != nil {
		return fmt.Errorf("sync %s: %w", p.path(), err)
	}
	p.proven = p.length
	return nil
}

func (p *segmentReplay) applyRecord(path string, body []byte) error {
	switch {
	case p.salt == nil:
		return p.readHeader(path, body)
	case body[0] == kindSync:
		r := wire.NewReader(body[1:])
		r.Uint64() // the salt
		p.proven = max(p.proven, int64(r.Uint64()))
		return nil
	}
	if err := p.apply(p.number, body[0], body[1:]); err != nil {
		return fmt.Errorf("replay %s: %w", path, err)
	}
	return nil
}

func (p *segmentReplay) readHeader(path string, body []byte) error {
	r := wire.NewReader(body)
	if kind, found := r.Byte(), r.Uvarint(); kind == kindHeader && found != format {
		return fmt.Errorf("%s has format %d, and this version of dynonode reads only %d", path, found, format)
	}
	p.salt = wire.AppendUint64(nil, r.Uint64())
	synced := int64(r.Uvarint())
	if body[0] != kindHeader || r.Close() != nil {
		return disk.Damaged(path, errors.New("it has no header"))
	}
	if p.previous == nil {
		return nil
	}
	if p.previous.length < synced {
		return brokenAt(p.previous.path(), p.previous.length)
	}
	p.previous.proven = max(p.previous.proven, synced)
	return nil
}

// checkTail returns an error unless the segment, broken at offset, is only torn.
func (p *segmentReplay) checkTail(path string, file disk.File, offset, size int64) error {
	if p.salt == nil { // nothing is written behind a header until it is synced
		if size > longestHeader {
			return brokenAt(path, 0)
		}
		return nil
	}
	tail := make([]byte, size-offset)
	if _, err := file.ReadAt(tail, offset); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	pattern := append([]byte{kindSync}, p.salt...)
	for from := frame.HeaderSize; from < len(tail); from++ {
		skip := bytes.Index(tail[from:], pattern)
		if skip < 0 {
			break
		}
		from += skip
		start := int64(from - frame.HeaderSize)
		body, err := frame.NewReader(bytes.NewReader(tail), start, min(start+SyncRecordSize, int64(len(tail)))).Next()
		if err == nil && len(body) > len(pattern) && int64(wire.NewReader(body[len(pattern):]).Uint64()) > offset {
			return brokenAt(path, offset)
		}
	}
	return nil
}

func brokenAt(path string, offset int64) error {
	return disk.Damaged(path, fmt.Errorf("a synced record at offset %d is broken", offset))
}
