package repair

import (
	"context"
	"errors"

	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/merkle"
	"dynonode/ring"
	"dynonode/storage"
)

// Every question starts with its scope.
//
//	compare   ranges, with the asker's hash for those of whole slots
//	          → the flushes of the slots that differ, a summary for each range
//	fetch     whole, the position to resume at in the first range, ranges
//	          → ranges done, the position to resume at, a count, deltas, large keys
//	promises  nothing more → ballots, floors, intents and ceilings

type answerer func(ctx context.Context, epoch uint32, sc scope, in *wire.Reader) ([]byte, error)

func (s *Service) serve(answer answerer) func(context.Context, peer.Message) ([]byte, error) {
	return func(ctx context.Context, m peer.Message) ([]byte, error) {
		if err := s.cfg.Members.Counts(); err != nil {
			return nil, err
		}
		in := wire.NewReader(m.Payload)
		sc := readScope(in)
		if sc.routine && !s.swept() {
			return nil, errors.New("the node is purging")
		}
		payload, err := answer(ctx, m.Epoch, sc, in)
		s.sent.Add(float64(len(payload)))
		return payload, errors.Join(err, in.Close())
	}
}

func (s *Service) answerCompare(ctx context.Context, _ uint32, sc scope, in *wire.Reader) ([]byte, error) {
	var flushes, summaries []byte
	tree := s.tree(sc)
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
		if differs && r.Bits == record.SlotBits && sc.key == nil && err == nil {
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

// answerPromises comes first in a stream. By answering only under the asker's
// epoch, it shows that this replica no longer counts writes of an older one, which
// the stream could miss.
func (s *Service) answerPromises(_ context.Context, epoch uint32, sc scope, _ *wire.Reader) ([]byte, error) {
	if s.cfg.Members.View().Epoch < epoch {
		return nil, errors.New("the node has not got the new roster yet")
	}
	return s.cfg.Store.ExportPromises(sc.slots)
}
