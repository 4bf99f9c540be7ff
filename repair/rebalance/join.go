package rebalance

import (
	"context"
	"errors"

	"dynonode/gossip"
	"dynonode/gossip/roster"
	"dynonode/internal/wait"
	"dynonode/repair/job"
	"dynonode/ring"
)

// Join takes a member to where it owns its slots and has their data. A node that is there already returns at once.
func (s *Service) Join(ctx context.Context) error {
	if s.cfg.Members.View().Self.Lifecycle.Whole() {
		return ctx.Err()
	}
	complain := wait.Warning(s.cfg.Logger, waitingToStream)
	for ctx.Err() == nil {
		view := s.cfg.Members.View()
		var err error
		switch lifecycle := view.Self.Lifecycle; {
		case lifecycle == roster.Waiting:
			err = s.resume(ctx, view)
		case lifecycle == roster.Streaming && view.Protocol > roster.Protocol1:
			select { // the leader has it stream, as a part of a move
			case <-view.Superseded:
			case <-ctx.Done():
			}
		case lifecycle == roster.Streaming, lifecycle == roster.Refilling:
			err = s.fill(ctx, view)
		default:
			s.sealJoin(ctx)
			return nil
		}
		if err != nil && !errors.Is(err, context.Canceled) {
			complain(err)
			wait.For(ctx, maxRetry/4)
		}
	}
	return ctx.Err()
}

// fill streams all of the node's slots, and settles it.
func (s *Service) fill(ctx context.Context, view *gossip.View) error {
	if err := s.stream(ctx, view, ownSlots(view), new(job.Meter)); err != nil {
		return err
	}
	return s.cfg.Members.Steps.Settle(ctx, view)
}

// resume keeps what the node had streamed before it was parked, unless the purge has gone on without it. The
// data could then hold keys whose tombstones are gone.
func (s *Service) resume(ctx context.Context, view *gossip.View) error {
	if view.PurgeState.Latest().Epoch >= view.Self.Since {
		// The groups go first, or a checkpoint would log their last entries again, and a crash bring those keys back.
		// No promise in them counts any more: the purge takes a step only when all retired groups are sealed.
		if err := s.cfg.Store.ForgetAllGroups(); err != nil {
			return err
		}
		if err := s.drop(ctx, s.cfg.Store.Held(), func(ring.Slot) bool { return true }); err != nil {
			return err
		}
	}
	return s.cfg.Members.Steps.Resume(ctx, view)
}
