package repair

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"dynonode/gossip"
	"dynonode/internal/wait"
	"dynonode/ring"
)

// stepsPerLife is how many steps the horizon takes in the life of a tombstone, which so
// lasts at most that fraction longer than it must.
const stepsPerLife = 8

// PurgeWaitsFor names the members that keep the horizon from moving.
func PurgeWaitsFor(view *gossip.View) (names []string) {
	for _, node := range view.Nodes {
		if node.Lifecycle != gossip.Waiting && (node.State() != gossip.Normal || !view.Reaches(node)) {
			names = append(names, node.Name)
		}
	}
	return names
}

func (s *Service) purgeDue(view *gossip.View) bool {
	pause := max(s.cfg.TombstoneLife/stepsPerLife, s.cfg.RequestTimeout/2)
	return s.cfg.Interval > 0 && s.cfg.Now().Sub(time.Unix(0, view.Horizon.At)).Abs() >= pause && len(PurgeWaitsFor(view)) == 0
}

// advance has every member converge, and then moves the horizon.
func (s *Service) advance(ctx context.Context, view *gossip.View) error {
	nodes := slices.DeleteFunc(slices.Clone(view.Nodes), func(node *gossip.Node) bool { return node.Lifecycle == gossip.Waiting })
	converging, cancel := s.during(ctx, view)
	defer cancel()
	outcomes, err := s.assignAll(converging, view, nodes, newTask(taskConverge, view), ignore)
	if err != nil {
		if converging.Err() == nil {
			s.cfg.Logger.Warn("the purge of tombstones has to wait", "reason", err)
			wait.For(converging, s.cfg.Interval)
		}
		return err
	}
	mark := gossip.Mark{Epoch: view.Epoch, Time: math.MaxUint64}
	for _, o := range outcomes {
		mark.Time, mark.Writers = min(mark.Time, o.mark.Time), append(mark.Writers, o.mark.Writers...)
	}
	return s.cfg.Members.Advance(ctx, view, mark, s.cfg.TombstoneLife)
}

// converge leaves the node with no slot but its own, and with all that their other
// replicas had when they got the fence of view.
func (s *Service) converge(ctx context.Context, view *gossip.View, g *gauge) (mark gossip.Mark, _ error) {
	if err := s.tidy(ctx, view); err != nil {
		return mark, err
	}
	for node, slots := range partners(view) {
		if err := s.pullAll(ctx, node, slots, g); err != nil {
			return mark, err
		}
	}
	return gossip.Mark{Time: uint64(max(s.cfg.Now().UnixNano(), 0)), Writers: s.cfg.Writers()}, nil
}

func (s *Service) swept() bool { return s.sweptTo.Load() >= s.cfg.Members.View().Purge.Mark }

func (s *Service) runTidying() {
	for {
		view := s.cfg.Members.View()
		// Reads that were routed under the last view must still find their data.
		if !wait.For(s.ctx, s.cfg.RequestTimeout/4) {
			return
		}
		if err := s.tidy(s.ctx, view); err != nil {
			s.cfg.Logger.Debug("could not tidy up", "err", err)
		}
		select {
		case <-view.Superseded:
		case <-time.After(s.cfg.PeerTimeout): // a late hint can bring a slot back
		case <-s.ctx.Done():
			return
		}
	}
}

// tidy frees the slots that the node no longer owns, and purges the others.
func (s *Service) tidy(ctx context.Context, view *gossip.View) error {
	select {
	case s.tidying <- struct{}{}:
		defer func() { <-s.tidying }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return cmp.Or(s.sweep(ctx, view), s.release(ctx, view))
}

func (s *Service) sweep(ctx context.Context, view *gossip.View) error {
	if s.sweptTo.Load() >= view.Purge.Mark {
		return nil
	}
	changed := 0
	if view.Purge.Floor > 0 {
		err := paced(ctx, s.cfg.Store.Held(), func(slot ring.Slot) error {
			n, err := s.cfg.Store.Sweep(slot, view.Purge)
			changed, s.unsaved = changed+n, s.unsaved || n > 0
			return err
		})
		if s.purged.Add(float64(changed)); err != nil {
			return err
		}
	}
	if err := s.saveShrinking(ctx); err != nil {
		return err
	}
	s.sweptTo.Store(view.Purge.Mark)
	return nil
}

// release gives the slots that the node holds but does not own to their owners, and frees them.
func (s *Service) release(ctx context.Context, view *gossip.View) error {
	if view.Self.Lifecycle != gossip.Settled {
		return nil
	}
	slots := s.cfg.Store.Held()
	for slot := range slots.All() {
		if view.Ring.Group(slot).Has(view.Self.ID) {
			slots.Remove(slot)
		}
	}
	if err := s.handOver(ctx, view, slots); err != nil {
		return err
	}
	// A newer roster may have given a slot back meanwhile.
	foreign := func(slot ring.Slot) bool { return !s.cfg.Members.View().Ring.Group(slot).Has(view.Self.ID) }
	return s.drop(ctx, slots, foreign)
}

func (s *Service) drop(ctx context.Context, slots *ring.SlotSet, unwanted func(ring.Slot) bool) error {
	err := paced(ctx, slots, func(slot ring.Slot) error {
		s.unsaved = true
		return s.cfg.Store.Drop(slot, func() bool { return unwanted(slot) })
	})
	if err != nil {
		return err
	}
	return s.saveShrinking(ctx)
}

// saveShrinking keeps a crash from bringing back what the node has said is gone.
func (s *Service) saveShrinking(ctx context.Context) error {
	if !s.unsaved {
		return nil
	}
	err := s.cfg.Store.Checkpoint(ctx)
	s.unsaved = err != nil
	return err
}

// paced works on one slot after another, and leaves half of the time to clients.
func paced(ctx context.Context, slots *ring.SlotSet, work func(ring.Slot) error) error {
	const stint = 5 * time.Millisecond
	start := time.Now()
	for slot := range slots.All() {
		if err := cmp.Or(ctx.Err(), work(slot)); err != nil {
			return err
		}
		if took := time.Since(start); took >= stint {
			wait.For(ctx, min(took, time.Second))
			start = time.Now()
		}
	}
	return nil
}
