package repair

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"dynonode/gossip"
	"dynonode/gossip/roster"
	"dynonode/internal/wait"
	"dynonode/repair/job"
	"dynonode/ring"
)

// Partners returns the slots that the local node owns together with each other one. Those that a node
// does not own yet are left to its stream.
func Partners(view *gossip.View) map[*gossip.Node]*ring.SlotSet {
	shared := map[*gossip.Node]*ring.SlotSet{}
	for slot := range ring.Slot(ring.Slots) {
		owners := view.Ring.AllOwners(slot)
		if !slices.Contains(owners, view.Self.ID) {
			continue
		}
		for _, id := range owners {
			if id != view.Self.ID {
				ring.AddTo(shared, view.Node(id), slot)
			}
		}
	}
	return shared
}

func (s *Service) runAntiEntropy(ctx context.Context) {
	var view *gossip.View
	var shared map[*gossip.Node]*ring.SlotSet
	// The jitter keeps nodes that started together from repairing in step.
	for wait.For(ctx, s.cfg.Interval-rand.N(s.cfg.Interval/10+1)) {
		if present := s.cfg.Members.View(); present != view {
			view = present
			shared = Partners(view)
		}
		whole := true
		for node, slots := range shared {
			if err := s.pullRoutinely(ctx, node, slots); err != nil {
				whole = false
				s.cfg.Logger.Debug("anti-entropy was cut short", "peer", node.Name, "err", err)
			}
		}
		s.rounds.Inc()
		if whole {
			s.NoteRepair()
		}
	}
}

func (s *Service) pullRoutinely(ctx context.Context, from *gossip.Node, slots *ring.SlotSet) error {
	if from.State() != gossip.Normal || !from.Reachable() || !s.swept() {
		return errors.New("it cannot take part now")
	}
	p := s.backgroundPull(from, slots)
	p.scope.routine = true
	p.whenFull = takeRemovals
	return p.run(ctx)
}

// NoteRepair says that the node has just compared all its slots with all their replicas.
func (s *Service) NoteRepair() { s.repaired.Store(s.cfg.Now().UnixNano()) }

// LastRepair returns when the node last compared all its slots with all their replicas, or
// the zero time if it has not since it started.
func (s *Service) LastRepair() time.Time {
	if at := s.repaired.Load(); at != 0 {
		return time.Unix(0, at)
	}
	return time.Time{}
}

// Result is what one node has fetched in a round of repair.
type Result struct {
	Node    string
	Records uint64
}

// Repair has every member pull from all its replicas now. With an error, the round has
// left some pairs out.
func (s *Service) Repair(ctx context.Context, report func(job.Progress)) ([]Result, error) {
	view := s.cfg.Members.View()
	var nodes []*gossip.Node
	var failures []error
	for _, node := range view.Nodes {
		switch {
		case node.Lifecycle == roster.Waiting: // it has no slots
		case !node.Lifecycle.Whole():
			failures = append(failures, fmt.Errorf("%s was left out: it is %s", node.Name, node.Lifecycle))
		case !node.Reachable():
			failures = append(failures, fmt.Errorf("%s was left out: it is away", node.Name))
		default:
			nodes = append(nodes, node)
		}
	}
	statuses, err := s.cfg.Jobs.AssignAll(ctx, view, nodes, job.New(job.Repair, view), report)
	var results []Result
	for i, status := range statuses {
		results = append(results, Result{Node: nodes[i].Name, Records: status.Fetched})
	}
	return results, errors.Join(append(failures, err)...)
}

// handleRepair is one member's part in Repair. It passes over the replicas that cannot be pulled
// from, since Repair reports those.
func (s *Service) handleRepair(ctx context.Context, view *gossip.View, _ job.Job, meter *job.Meter) (_ roster.SyncRecord, err error) {
	shared := Partners(view)
	meter.Plan(len(shared))
	whole := true
	for node, slots := range shared {
		if node.Lifecycle.Whole() && node.Reachable() {
			err = errors.Join(err, s.PullDurably(ctx, node, slots, meter))
		} else {
			whole = false
		}
	}
	if err == nil && whole {
		s.NoteRepair()
	}
	return roster.SyncRecord{}, err
}
