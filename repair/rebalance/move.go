package rebalance

import (
	"cmp"
	"context"

	"dynonode/gossip"
	"dynonode/gossip/roster"
	"dynonode/internal/wait"
	"dynonode/repair/job"
	"dynonode/ring"
)

// leadMove sees a move through, if there is one.
func (s *Service) leadMove(ctx context.Context, view *gossip.View) error {
	complain := wait.Warning(s.cfg.Logger, "the move of slots has to wait")
	for view.Moving() && job.Leads(view) && ctx.Err() == nil {
		if err := s.conclude(ctx, view, job.Ignore); err != nil && view == s.cfg.Members.View() {
			complain(err)
			wait.For(ctx, job.LeadPause/4)
		}
		view = s.cfg.Members.View()
	}
	return nil
}

// conclude has every node play its part in the move, and then takes the step that ends it.
func (s *Service) conclude(ctx context.Context, view *gossip.View, report func(job.Progress)) error {
	streams := slotsToStream(view)
	var involved []*gossip.Node
	for _, node := range view.Nodes {
		if streams[node.ID] != nil || node.Lifecycle == roster.Departing {
			involved = append(involved, node)
		}
	}
	move := job.New(job.Move, view)
	move.ID = uint64(view.PlacementEpoch) // whoever asks, it is the same job
	moving, cancel := job.DuringPlacement(ctx, s.cfg.Members, view)
	defer cancel()
	if _, err := s.cfg.Jobs.AssignAll(moving, view, involved, move, report); err != nil {
		return err
	}
	return s.cfg.Members.Steps.Conclude(ctx, view)
}

// handleMove is one node's part in a move.
func (s *Service) handleMove(ctx context.Context, view *gossip.View, _ job.Job, meter *job.Meter) (roster.SyncRecord, error) {
	if view.Self.Lifecycle == roster.Departing {
		return roster.SyncRecord{}, s.depart(ctx, view)
	}
	slots := cmp.Or(slotsToStream(view)[view.Self.ID], new(ring.SlotSet))
	return roster.SyncRecord{}, s.stream(ctx, view, slots, meter)
}

// depart returns once nothing depends on the node but the streams of others.
func (s *Service) depart(ctx context.Context, view *gossip.View) error {
	// The groups that this node is in may be unable to seal once it has gone.
	if err := s.seal(ctx, view, view.Self.DC, ownSlots(view)); err != nil {
		return err
	}
	// One handover is enough: the former groups are sealed, and the data centre refuses further writes.
	if view.DCLeaves() {
		if err := s.handOver(ctx, view, ownSlots(view)); err != nil {
			return err
		}
	}
	for s.cfg.HasHints() {
		if !wait.For(ctx, job.LeadPause/4) {
			return ctx.Err()
		}
	}
	return nil
}

// parkSilent sets aside a node that has fallen silent while it joins, so that other moves need not wait for it.
func (s *Service) parkSilent(ctx context.Context, view *gossip.View) error {
	for _, node := range view.Nodes {
		if node.Lifecycle == roster.Streaming && s.cfg.Members.Silent(node.Name) {
			s.cfg.Logger.Warn("a node has fallen silent while joining, and is set aside", "peer", node.Name)
			return s.cfg.Members.Steps.Park(ctx, view, node.Name)
		}
	}
	return nil
}
