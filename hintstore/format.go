package hintstore

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"dynonode/internal/frame"
	"dynonode/internal/wire"
	"dynonode/ring"
)

// A segment is empty, or a run of records in the framing of package frame. The
// body of the first is the header:
//
//	magic     8 bytes, "DYNOHINT"
//	version   2 bytes
//	peer      2 bytes
//	cluster   uvarint length, then the cluster id
//
// The body of each of the others is a hint:
//
//	deadline  8 bytes, signed: nanoseconds since the Unix epoch
//	payload   the rest
//
// Integers are big-endian. Every future version must keep the first two fields.
const (
	magic         = "DYNOHINT"
	formatVersion = 1
	deadlineSize  = 8
)

const (
	copySuffix    = ".tmp"     // a compaction in progress
	foreignSuffix = ".foreign" // a segment that was found in the wrong place
)

var errForeign = errors.New("the segment is for another cluster or peer")

func segmentName(peer ring.NodeID) string { return fmt.Sprintf("peer-%d.hints", peer) }

func parseSegmentName(name string) (ring.NodeID, bool) {
	n, err := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(name, "peer-"), ".hints"), 10, 16)
	return ring.NodeID(n), err == nil && name == segmentName(ring.NodeID(n))
}

func encodeHeader(cluster string, peer ring.NodeID) []byte {
	b := wire.AppendUint16(append(frame.Begin(nil), magic...), formatVersion)
	b = wire.AppendString(wire.AppendUint16(b, uint16(peer)), cluster)
	frame.End(b, 0)
	return b
}

// readHeader reads the first record, and says why it is not the wanted header.
func readHeader(r *frame.Reader, want []byte) error {
	body, err := r.Next()
	if err != nil {
		return err
	}
	rest, hasMagic := bytes.CutPrefix(body, []byte(magic))
	fields := wire.NewReader(rest)
	switch version := fields.Uint16(); {
	case !hasMagic || fields.Err() != nil:
		return fmt.Errorf("%w: not a segment header", frame.ErrBroken)
	case version != formatVersion:
		return fmt.Errorf("%w %d (this release reads version %d)", ErrVersion, version, formatVersion)
	case !bytes.Equal(body, want[frame.HeaderSize:]):
		return errForeign
	}
	return nil
}

type hint struct {
	deadline instant
	payload  []byte
}

func appendHint(b []byte, h hint) []byte {
	start := len(b)
	b = append(wire.AppendUint64(frame.Begin(b), uint64(h.deadline)), h.payload...)
	frame.End(b, start)
	return b
}

// readHint has the errors of frame.Reader.Next. The payload aliases r's buffer.
func readHint(r *frame.Reader) (hint, error) {
	body, err := r.Next()
	if err != nil {
		return hint{}, err
	}
	if len(body) < deadlineSize {
		return hint{}, fmt.Errorf("%w: a hint has no deadline", frame.ErrBroken)
	}
	return hint{deadline: instant(wire.NewReader(body).Uint64()), payload: body[deadlineSize:]}, nil
}

// recordsSize returns the space that payloads take as hints, and whether each of
// them fits in a record.
func recordsSize(payloads [][]byte) (size int64, fits bool) {
	for _, payload := range payloads {
		body := deadlineSize + int64(len(payload))
		if body > frame.MaxBody {
			return 0, false
		}
		size += frame.HeaderSize + body
	}
	return size, true
}
