package repair

import (
	"context"
	"errors"
	"slices"

	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/merkle"
	"dynonode/ring"
	"dynonode/storage"
)

// Every question starts with the slots that it is about.
//
//	compare   ranges, with the asker's hash for those of whole slots
//	          → the flushes of the slots that differ, a summary for each range
//	fetch     whole, the position to resume at in the first range, ranges
//	          → ranges done, the position to resume at, a count, deltas
//	promises  nothing more → ballots, floors, intents and ceilings

// fetchBytes is the size at which an answer stops taking more records.
const fetchBytes = 256 << 10

type answerer func(ctx context.Context, epoch uint32, slots *ring.SlotSet, in *wire.Reader) ([]byte, error)

func (s *Service) serve(answer answerer) func(context.Context, peer.Message) ([]byte, error) {
	return func(ctx context.Context, m peer.Message) ([]byte, error) {
		if err := s.cfg.Members.Counts(); err != nil {
			return nil, err
		}
		in := wire.NewReader(m.Payload)
		payload, err := answer(ctx, m.Epoch, ring.ReadSlotSet(in), in)
		s.sent.Add(float64(len(payload)))
		return payload, errors.Join(err, in.Close())
	}
}

func (s *Service) answerCompare(ctx context.Context, _ uint32, slots *ring.SlotSet, in *wire.Reader) ([]byte, error) {
	var flushes, summaries []byte
	tree := s.tree(slots)
	for n := in.Count(); n > 0 && in.Err() == nil; n-- {
		r, differs := merkle.ReadRange(in), true
		if r.WholeSlots() {
			hash, err := tree.Hash(r)
			if err != nil {
				return nil, err
			}
			differs = hash != merkle.Hash(in.Uint64())
		}
		var summary merkle.Summary
		var err error
		if differs {
			summary, err = tree.Summarize(r)
		}
		if differs && r.Bits == record.SlotBits && err == nil {
			flushes, err = s.appendFlushes(flushes, r.First.Slot())
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		summaries = summary.Append(summaries)
	}
	return append(wire.AppendBytes(nil, flushes), summaries...), nil
}

func (s *Service) appendFlushes(b []byte, slot ring.Slot) ([]byte, error) {
	_, err := s.cfg.Store.Read(func(r *storage.Reader) { b = record.AppendDeltas(b, r.AppendFlushes(nil, slot)) })
	return b, err
}

// parcel gathers the answer to a fetch.
type parcel struct {
	deltas []byte
	count  uint64
	// next is where to resume, once the parcel is full.
	next, last record.Position
	full       bool
}

// add takes a record, unless the parcel is full. Keys at one position stay together.
func (p *parcel) add(f *storage.Found) bool {
	if len(p.deltas) >= fetchBytes && f.Key.Pos != p.last {
		p.next, p.full = f.Key.Pos, true
		return false
	}
	p.deltas = record.Delta{Key: f.Key, Record: f.Record}.Append(p.deltas)
	p.last = f.Key.Pos
	p.count++
	return true
}

func (s *Service) answerFetch(_ context.Context, _ uint32, slots *ring.SlotSet, in *wire.Reader) ([]byte, error) {
	whole, from, ranges := in.Bool(), record.Position(in.Uint64()), wire.ReadList(in, merkle.ReadRange)
	var p parcel
	done := 0
	for _, r := range ranges {
		if err := s.pack(&p, r, slots, from); err != nil {
			return nil, err
		}
		if whole && slices.Contains(s.cfg.Store.Damage(), r.First) {
			return nil, storage.ErrDamaged
		}
		if p.full {
			break
		}
		done, from = done+1, 0
	}
	answer := wire.AppendUvarint(wire.AppendUint64(wire.AppendCount(nil, done), uint64(p.next)), p.count)
	return wire.AppendBytes(answer, p.deltas), nil
}

// pack adds the records of r, from a position on, until p is full.
func (s *Service) pack(p *parcel, r merkle.Range, slots *ring.SlotSet, from record.Position) (err error) {
	for slot := range r.Slots(slots) {
		span := storage.SlotSpan(slot)
		span.First, span.Last = max(span.First, r.First, from), min(span.Last, r.Last())
		if span.First > span.Last {
			continue
		}
		if r.WholeSlots() {
			if p.deltas, err = s.appendFlushes(p.deltas, slot); err != nil {
				return err
			}
		}
		if err := s.cfg.Store.Scan(span, p.add); err != nil || p.full {
			return err
		}
	}
	return nil
}

// answerPromises comes first in a stream. By answering only under the asker's
// epoch, it shows that this replica no longer counts writes of an older one, which
// the stream could miss.
func (s *Service) answerPromises(_ context.Context, epoch uint32, slots *ring.SlotSet, _ *wire.Reader) ([]byte, error) {
	if s.cfg.Members.View().Epoch < epoch {
		return nil, errors.New("the node has not got the new roster yet")
	}
	return s.cfg.Store.ExportPromises(slots)
}
