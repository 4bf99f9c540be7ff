package coordinator

import (
	"errors"

	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/ring"
	"dynonode/storage"
)

// The payloads that a coordinator and a replica exchange.

var errMismatch = errors.New("the answer does not fit the question")

// stampsQuestion asks for the highest stamp time of each key, then of each slot.
// The answer is eight bytes for each.
type stampsQuestion struct {
	keys  []record.Key
	slots []ring.Slot
}

func (q stampsQuestion) append(b []byte) []byte {
	return wire.AppendList(wire.AppendList(b, q.keys, record.Key.Append), q.slots, ring.Slot.Append)
}

func readStampsQuestion(r *wire.Reader) stampsQuestion {
	return stampsQuestion{wire.ReadList(r, record.ReadKey), wire.ReadList(r, ring.ReadSlot)}
}

// keyDigest is a key and what the asker has for it.
type keyDigest struct {
	key    record.Key
	digest record.Digest
}

// confirmQuestion asks whether a replica has the same records as the asker. A
// steward adds its claim.
type confirmQuestion struct {
	claim storage.Claim // no bids, no claim
	// above is a time that the steward stamps above anyway. Lower floors are left out.
	above       uint64
	withIntents bool
	keys        []keyDigest
}

func (q confirmQuestion) append(b []byte) []byte {
	b = wire.AppendBool(wire.AppendUvarint(q.claim.Append(b), q.above), q.withIntents)
	return wire.AppendList(b, q.keys, func(k keyDigest, b []byte) []byte { return k.digest.Append(k.key.Append(b)) })
}

func readConfirmQuestion(r *wire.Reader) confirmQuestion {
	return confirmQuestion{storage.ReadClaim(r), r.Uvarint(), r.Bool(), wire.ReadList(r, func(r *wire.Reader) keyDigest {
		return keyDigest{record.ReadKey(r), record.ReadDigest(r)}
	})}
}

// inheritance is what earlier stewards have left on the slot of a bid.
type inheritance struct {
	bid    uint64 // index into the question's bids
	floor  uint64
	intent storage.Intent
}

// difference is a replica's record where it is not the asker's.
type difference struct {
	key    uint64 // index into the question's keys
	record record.Record
	// elements are left out if the collection is large.
	elements []record.Element
	large    bool
}

// confirmAnswer has either outbid or the rest.
type confirmAnswer struct {
	outbid      []storage.Bid
	inherited   []inheritance
	differences []difference
}

func (a confirmAnswer) append(b []byte) []byte {
	b = wire.AppendList(storage.AppendBids(b, a.outbid), a.inherited, func(i inheritance, b []byte) []byte {
		return i.intent.Append(wire.AppendUvarint(wire.AppendUvarint(b, i.bid), i.floor))
	})
	return wire.AppendList(b, a.differences, func(d difference, b []byte) []byte {
		b = d.record.Append(wire.AppendUvarint(b, d.key))
		return wire.AppendBool(wire.AppendList(b, d.elements, record.Element.Append), d.large)
	})
}

func readConfirmAnswer(r *wire.Reader, q confirmQuestion) confirmAnswer {
	index := func(limit int) uint64 {
		i := r.Uvarint()
		if i >= uint64(limit) {
			r.Fail(errMismatch)
		}
		return i
	}
	return confirmAnswer{
		storage.ReadBids(r),
		wire.ReadList(r, func(r *wire.Reader) inheritance {
			return inheritance{index(len(q.claim.Bids)), r.Uvarint(), storage.ReadIntent(r)}
		}),
		wire.ReadList(r, func(r *wire.Reader) difference {
			return difference{index(len(q.keys)), record.ReadRecord(r), wire.ReadList(r, record.ReadElement), r.Bool()}
		}),
	}
}

// fence is the ballots that a write was made under. A store request has the epoch of its
// issue, this, and the deltas. Its answer is the bids that have been outbid.
type fence struct {
	scope storage.Scope
	bids  []storage.Bid
}

func (f fence) append(b []byte) []byte { return storage.AppendBids(append(b, byte(f.scope)), f.bids) }

func readFence(r *wire.Reader) fence { return fence{storage.ReadScope(r), storage.ReadBids(r)} }

func readLevel(r *wire.Reader) Level {
	level := Level(r.Byte())
	if level < One || level > EachSafeQuorum {
		r.Fail(errors.New("unknown consistency level"))
		return One
	}
	return level
}

// appendError appends a code, zero for no error, then what may be retried and the reason.
func appendError(b []byte, err *Error) []byte {
	if err == nil {
		return append(b, 0)
	}
	return wire.AppendString(append(b, byte(err.Code), byte(err.retry)), err.Reason)
}

func readError(r *wire.Reader) *Error {
	code := Code(r.Byte())
	if code > Invalid {
		r.Fail(errMismatch)
	}
	if code == 0 || r.Err() != nil {
		return nil
	}
	retry := retry(r.Byte())
	return &Error{code, r.Text(), retry}
}
