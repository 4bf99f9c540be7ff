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

// Every question starts with its scope.
//
//	compare   ranges, with the asker's hash for those of whole slots
//	          → the FLUSHDB stamps of the slots that differ, a summary for each range
//	fetch     whole, the position to resume at in the first range, ranges
//	          → ranges done, the position to resume at, a count, deltas, large keys
//	promises  nothing more → ballots, floors, intents and ceilings

type answerer func(ctx context.Context, epoch uint32, sc scope, in *wire.Reader) ([]byte, error)

// serve makes a handler of an answerer. Only anti-entropy is answered about what this node has lost.
// Every other asker would take the answer for all that the node has ever acknowledged.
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
		if s.hasLost(sc) {
			return nil, storage.ErrDamaged
		}
		losses := s.cfg.Store.Losses()
		payload, err := answer(ctx, m.Epoch, sc, in)
		if s.hasLost(sc) || !sc.routine && s.cfg.Store.Losses() != losses { // damage has been found meanwhile
			return nil, storage.ErrDamaged
		}
		s.sent.Add(float64(len(payload)))
		return payload, errors.Join(err, in.Close())
	}
}

func (s *Service) hasLost(sc scope) bool {
	if sc.routine {
		return false
	}
	lost := s.cfg.Store.LostSlots().Slots
	if sc.key != nil {
		return lost.Has(sc.key.Slot())
	}
	lost.Intersect(sc.slots)
	return !lost.Empty()
}

// hasLostAKey is hasLost for single keys. It does not hold for the fetch of one position, or two replicas with
// damaged keys in the same slot could not mend each other.
func (s *Service) hasLostAKey(sc scope) bool {
	inScope := func(pos record.Position) bool {
		if sc.key != nil {
			return pos == sc.key.Pos
		}
		return sc.slots.Has(pos.Slot())
	}
	return !sc.routine && slices.ContainsFunc(s.cfg.Store.Damage(), inScope)
}

func (s *Service) answerCompare(ctx context.Context, _ uint32, sc scope, in *wire.Reader) ([]byte, error) {
	if s.hasLostAKey(sc) {
		return nil, storage.ErrDamaged
	}
	var flushes, summaries []byte
	tree := sc.tree(s.cfg.Store)
	for n := in.Count(); n > 0 && in.Err() == nil; n-- {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		r := merkle.ReadRange(in)
		if r.WholeSlots() {
			hash, err := tree.Hash(r)
			if err != nil {
				return nil, err
			}
			if hash == merkle.Hash(in.Uint64()) {
				summaries = merkle.Summary{}.Append(summaries) // there is nothing to fetch
				continue
			}
		}
		summary, err := tree.Summarize(r)
		if err != nil {
			return nil, err
		}
		summaries = summary.Append(summaries)
		if r.Bits == record.SlotBits && sc.key == nil {
			flushes, err = s.appendFlushes(flushes, r.First.Slot())
			if err != nil {
				return nil, err
			}
		}
	}
	return append(wire.AppendBytes(nil, flushes), summaries...), nil
}

func (s *Service) appendFlushes(b []byte, slot ring.Slot) ([]byte, error) {
	_, err := s.cfg.Store.Read(func(r *storage.Reader) { b = record.AppendDeltas(b, r.AppendFlushes(nil, slot)) })
	return b, err
}

// answerPromises comes first in a stream. A replica with an older roster than the asker's would still
// acknowledge writes that leave the asker out, and the stream could miss them. So it refuses.
func (s *Service) answerPromises(_ context.Context, epoch uint32, sc scope, _ *wire.Reader) ([]byte, error) {
	if s.cfg.Members.View().Epoch < epoch {
		return nil, errors.New("the node has not got the new roster yet")
	}
	return s.cfg.Store.ExportPromises(sc.slots)
}
