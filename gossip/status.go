package gossip

import "time"

// Status is a member as this node sees it at one moment.
type Status struct {
	Member
	State     State
	Reachable bool
	Phi       float64
	// Skew is how far the member's clock is ahead of this node's. Skewed is set if that is too far.
	Skew   time.Duration
	Skewed bool
	// Summary is the latest that the member has sent. The local node has none.
	Summary *Summary
}

// Statuses returns every member, or only the local node if it has no seat yet.
func (s *Service) Statuses() []Status {
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	view := s.View()
	if view == nil {
		return []Status{{Member: s.self, State: Joining, Reachable: true}}
	}
	statuses := make([]Status, len(view.Nodes))
	for i, node := range view.Nodes {
		w := s.watches[node.Name]
		statuses[i] = Status{node.Member, node.State(), view.Reaches(node), w.phi(now), w.skew(), w.skewed, w.summary}
	}
	return statuses
}
