package repair

import (
	"context"
	"slices"
	"time"

	"dynonode/gossip"
)

// leadPause is how often the leader looks for something to do.
const leadPause = 500 * time.Millisecond

// runLeading makes the roster's steps that are nobody's own business. The first member
// that is alive does it. Two that both take themselves for that only repeat some work.
func (s *Service) runLeading() {
	for {
		view := s.cfg.Members.View()
		if leads(view) {
			if err := s.lead(s.ctx, view); err != nil {
				s.cfg.Logger.Debug("a step of the roster has to wait", "err", err)
			}
		}
		select {
		case <-time.After(leadPause):
		case <-view.Superseded:
		case <-s.ctx.Done():
			return
		}
	}
}

func leads(view *gossip.View) bool {
	for _, node := range view.Nodes {
		if node.Lifecycle == gossip.Settled && view.Reaches(node) {
			return node == view.Self
		}
	}
	return false
}

func (s *Service) lead(ctx context.Context, view *gossip.View) error {
	for _, node := range view.Nodes {
		if node.Lifecycle == gossip.Streaming && s.cfg.Members.Silent(node.Name) {
			s.cfg.Logger.Warn("a node has fallen silent while joining, and is set aside", "peer", node.Name)
			return s.cfg.Members.Park(ctx, view, node.Name)
		}
	}
	if slices.ContainsFunc(view.Nodes, leaves) {
		return s.conclude(ctx, view, ignore)
	}
	if s.purgeDue(view) {
		return s.advance(ctx, view)
	}
	return nil
}
