// Package peer carries requests between nodes: frames, deadlines and batching.
//
// A node keeps a connection to each peer for each Lane, and one for
// background work. Calls on a connection share writes and may be answered in
// any order. Every call ends exactly once: with an answer, at its deadline, or
// as soon as the link is known to be broken or silent.
package peer

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"time"

	"dynonode/internal/wire"
)

// Op is the kind of a request. The package that handles one defines its payload.
type Op uint8

// The requests. A number is never given a new meaning.
const (
	opHello Op = iota + 1
	opPing

	OpRoster  // exchange rosters
	OpConsent // one phase of a roster change

	OpStamps  // the highest stamps of keys or slots
	OpConfirm // compare keys' digests, perhaps under a claim
	OpStore   // merge deltas
	OpCopy    // the same, on a replica that the level should not need
	OpAccept  // hold a steward's intents
	OpYield   // finish with slots that another steward wants
	OpForward // run reads or updates
	OpList    // list or count the keys of slots

	OpCompare  // one level of the Merkle tree
	OpFetch    // the records of ranges
	OpPromises // the ballots of slots

	OpLease     // one step of a command whose keys have several stewards
	OpReconcile // pull one key from the caller

	OpWait // queue blocked clients at their keys' steward
	OpWake // give a blocked client its turn

	OpPublish     // deliver messages to a node's subscribers
	OpSubscribers // describe a node's subscriptions
	OpScript      // load, find or flush cached scripts

	OpTask  // start long work of repair, or ask how it goes
	OpHints // keep the hints of a node that is leaving

	OpSubmit  // have a group's steward run a bundle of tasks
	OpProbe   // ask whether a group's steward is at work
	OpPrepare // promise a ballot
	OpEntry   // accept an entry
	OpCommit  // merge an entry that is committed
	OpCopies  // give a steward the keys that differ from its own
	OpDigests // check the digests of a read

	OpWeak  // run commands on one replica
	OpMerge // merge deltas, outside any entry
	OpShip  // take deltas from another data centre

	OpShow // the state of keys, for a command that runs elsewhere
	OpRows // more rows of a collection
	OpKeys // list or count the keys of slots
	OpLong // run a slow command beside its steward

	OpUpgrade // one step of the switch from write protocol 1 to 2

	OpApply    // have a member admit the caller, together with others
	OpStewards // tell of the groups that the caller is the steward of

	OpHotKeys  // the keys that a node's clients use most
	OpServing  // whether a node can serve clients, for Sentinel's protocol
	OpLandmark // a place in a collection whose rank is known

	OpEvents  // deliver the keyspace events of an entry
	OpListen  // subscribe to the changes of keys
	OpChanges // report such changes

	OpSync // sync the log

	OpUses // report the keys that clients have used, for eviction

	opLimit
)

// The codes of the frames that answer.
const (
	codeOK      = 0x80 + iota
	codeRefused // the payload is the reason
	codeStale   // the caller's roster is out of date
	codeAlive   // no answer yet, but the peer is at work
)

// stillArriving, in the epoch field of a codeAlive, says that one request has been arriving for a pulse or more.
const stillArriving = 1

// A frame is a header and a payload:
//
//	payload length (4) | op or code (1) | call id (4) | roster epoch (4) | time left in ms (4)
const (
	headerSize = 17
	// MaxPayload is all that the header can say. The largest message is a promise to a new steward. That has two
	// entries, each of which may hold a request of 1 GiB, and the group's table.
	MaxPayload = min(math.MaxUint32, math.MaxInt)
	// ioChunk is how much memory is taken for a payload at a time.
	ioChunk = 1 << 20
	// writeChunk is how much is written under one deadline, and so sets the slowest link that works.
	writeChunk = 256 << 10
)

type header struct {
	code              uint8
	id, epoch, millis uint32
}

func appendFrame(b []byte, h header, payload []byte) []byte {
	b = append(binary.BigEndian.AppendUint32(b, uint32(len(payload))), h.code)
	for _, field := range [...]uint32{h.id, h.epoch, h.millis} {
		b = binary.BigEndian.AppendUint32(b, field)
	}
	return wire.Append(b, payload)
}

// frameReader reads frames. It waits without limit for a frame to begin, and
// under a deadline for each further part of it.
type frameReader struct {
	conn    net.Conn
	in      *bufio.Reader
	timeout time.Duration
	// progress is called as the parts of a long frame arrive.
	progress func()
}

func newFrameReader(conn net.Conn, timeout time.Duration) *frameReader {
	return &frameReader{conn, bufio.NewReaderSize(conn, 32<<10), timeout, func() {}}
}

// next returns the next frame. The payload is the caller's to keep.
func (r *frameReader) next(limit int) (header, []byte, error) {
	if _, err := r.in.Peek(1); err != nil {
		return header{}, nil, err
	}
	var raw [headerSize]byte
	if err := r.fill(raw[:]); err != nil {
		return header{}, nil, err
	}
	field := func(at int) uint32 { return binary.BigEndian.Uint32(raw[at:]) }
	h, size := header{raw[4], field(5), field(9), field(13)}, int64(field(0))
	if size > int64(limit) {
		return h, nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, limit)
	}
	// Memory is committed as bytes arrive, not on the word of the header.
	payload := make([]byte, 0, min(size, ioChunk))
	for left := int(size); left > 0; left = int(size) - len(payload) {
		if len(payload) == cap(payload) {
			payload = wire.Append(make([]byte, 0, len(payload)+min(left, 7*len(payload))), payload)
		}
		from, to := len(payload), min(len(payload)+min(left, ioChunk), cap(payload))
		if err := r.fill(payload[from:to]); err != nil {
			return h, nil, err
		}
		payload = payload[:to]
	}
	return h, payload, nil
}

func (r *frameReader) fill(b []byte) error {
	if r.in.Buffered() >= len(b) {
		_, err := r.in.Read(b)
		return err
	}
	for len(b) > 0 {
		if err := r.conn.SetReadDeadline(time.Now().Add(r.timeout)); err != nil {
			return err
		}
		n, err := r.in.Read(b)
		if err == io.EOF {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
		b = b[n:]
		r.progress()
	}
	return r.conn.SetReadDeadline(time.Time{})
}

func writeAll(conn net.Conn, b []byte, timeout time.Duration) error {
	for chunk := range slices.Chunk(b, writeChunk) {
		if err := conn.SetWriteDeadline(time.Now().Add(timeout)); err != nil {
			return err
		}
		if _, err := conn.Write(chunk); err != nil {
			return err
		}
	}
	return nil
}

// reusable returns b emptied, or nil if it is too large to keep.
func reusable(b []byte) []byte {
	if cap(b) > ioChunk {
		return nil
	}
	return b[:0]
}
