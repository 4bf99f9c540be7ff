package replica

import (
	"cmp"
	"math"
	"slices"

	"dynonode/coordinator/paxos"
	"dynonode/coordinator/request"
	"dynonode/internal/collection"
	"dynonode/internal/command"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/storage"
)

// EncodeShow returns the question for the replica's own copy of keys. The answer has a
// request.Shown for each.
func EncodeShow(id paxos.GroupID, keys []record.Key) []byte {
	return wire.AppendList(id.Append(nil), keys, record.Key.Append)
}

func (p *Replica) handleShow(m peer.Message, answer peer.Answer) {
	in := wire.NewReader(m.Payload)
	id, keys := paxos.ReadGroupID(in), wire.ReadList(in, record.ReadKey)
	if err := in.Close(); err != nil {
		answer(nil, err)
		return
	}
	answer(p.show(id, keys, request.AppendShown))
}

// RowsQuestion asks for a request.Page of a collection. The stamp of the key's head, the digest of its elements
// and the time of its highest stamp come first.
type RowsQuestion struct {
	Group   paxos.GroupID
	Key     record.Key
	From    []byte
	Reverse bool
	Limit   int
}

// Encode returns the wire form of q.
func (q RowsQuestion) Encode() []byte {
	b := wire.AppendBytes(q.Key.Append(q.Group.Append(nil)), q.From)
	return wire.AppendCount(wire.AppendBool(b, q.Reverse), q.Limit)
}

func (p *Replica) handleRows(m peer.Message, answer peer.Answer) {
	in := wire.NewReader(m.Payload)
	q := RowsQuestion{paxos.ReadGroupID(in), record.ReadKey(in), in.Bytes(), in.Bool(), int(min(in.Uvarint(), request.MaxPageRows))}
	if err := in.Close(); err != nil {
		answer(nil, err)
		return
	}
	answer(p.show(q.Group, []record.Key{q.Key}, func(b []byte, e *command.Entry) []byte {
		var digest record.Digest
		if e.Elements != nil {
			digest = e.Elements.Digest
		}
		b = digest.Append(e.Record.Head.Stamp.Append(b))
		b = wire.AppendUint64(b, e.Record.Highest().Time)
		return request.PageOf(e.Elements.Rows(), q.From, q.Reverse, q.Limit).Append(b)
	}))
}

// LandmarkQuestion asks for a collection.Landmark. The answer is empty if none is known.
type LandmarkQuestion struct {
	Group paxos.GroupID
	Key   record.Key
	// Elements is their digest as the asker has them. No rank is given in a collection that has changed since.
	Elements record.Digest
	Goal     collection.Goal
}

// Encode returns the wire form of q.
func (q LandmarkQuestion) Encode() []byte {
	return wire.AppendCount(wire.AppendBytes(q.Elements.Append(q.Key.Append(q.Group.Append(nil))), q.Goal.Key), q.Goal.Rank)
}

// ReadLandmark reads the answer to a LandmarkQuestion.
func ReadLandmark(answer []byte) (_ collection.Landmark, known bool) {
	in := wire.NewReader(answer)
	mark := collection.Landmark{Key: in.Bytes(), Rank: int(in.Uvarint())}
	return mark, in.Close() == nil
}

func (p *Replica) handleLandmark(m peer.Message, answer peer.Answer) {
	in := wire.NewReader(m.Payload)
	q := LandmarkQuestion{Group: paxos.ReadGroupID(in), Key: record.ReadKey(in), Elements: record.ReadDigest(in)}
	q.Goal = collection.Goal{Key: in.Bytes(), Rank: int(min(in.Uvarint(), math.MaxInt))}
	if err := in.Close(); err != nil {
		answer(nil, err)
		return
	}
	answer(p.show(q.Group, []record.Key{q.Key}, func(b []byte, e *command.Entry) []byte {
		mark, known := collection.LandmarkBefore(e.Elements.Rows(), q.Goal)
		if !known || e.Elements.Digest != q.Elements {
			return b
		}
		return wire.AppendCount(wire.AppendBytes(b, mark.Key), mark.Rank)
	}))
}

func (p *Replica) show(id paxos.GroupID, keys []record.Key, appendKey func([]byte, *command.Entry) []byte) (payload []byte, _ error) {
	if _, err := p.Admit(id, 0); err != nil {
		return nil, err
	}
	p.store.Fetch(slices.Values(keys))
	var refusal error
	_, err := p.store.Read(func(r *storage.Reader) {
		if !p.Current(id) {
			refusal = peer.ErrStale
		}
		for _, key := range keys {
			found := r.Get(key)
			if found.Damaged {
				refusal = storage.ErrDamaged
			}
			payload = appendKey(payload, &command.Entry{Record: found.Record, Elements: found.Collection()})
		}
	})
	return payload, cmp.Or(err, refusal)
}
