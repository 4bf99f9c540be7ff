package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"dynonode/gossip"
	"dynonode/internal/peer"
	"dynonode/internal/wire"
	"dynonode/ring"
)

// The pause between attempts doubles from the first of these to the second.
const minRetry, maxRetry = 5 * time.Millisecond, time.Second

// donors is where a replica can get a slot that it does not have.
type donors struct {
	nodes []ring.NodeID
	// need of them are enough to meet every majority that there has been.
	need int
	// leaving gives the slot up to the new replica. It cannot be done without, since
	// it may have the only copy of a write at DC_ONE.
	leaving ring.NodeID
}

// donorsOf looks in the local data centre, and in others only if that has none.
func donorsOf(view *gossip.View, slot ring.Slot) (d donors) {
	for _, dc := range append([]string{view.Self.DC}, view.Ring.DCs()...) {
		owners := view.Ring.Owners(slot, dc)
		for _, id := range owners {
			if node := view.Node(id); node != view.Self && node.Lifecycle == gossip.Settled {
				d.nodes = append(d.nodes, id)
			}
		}
		if d.need = min(len(owners)-len(owners)/2, len(d.nodes)); d.need > 0 {
			break
		}
	}
	for _, set := range view.Ring.Group(slot).Sets {
		for _, id := range d.nodes {
			if view.Self.Lifecycle == gossip.Streaming && view.Node(id).DC == set.DC &&
				slices.Contains(set.Nodes, view.Self.ID) && !slices.Contains(set.Nodes, id) {
				d.leaving = id
			}
		}
	}
	return d
}

func (d donors) metBy(done map[ring.NodeID]bool) bool {
	count := 0
	for _, id := range d.nodes {
		if done[id] {
			count++
		}
	}
	return count >= d.need && (d.leaving == 0 || done[d.leaving])
}

// stream is the plan for filling the local node under one view.
type stream struct {
	view   *gossip.View
	wanted []donors // for each of the node's slots
	shares map[ring.NodeID]*ring.SlotSet
	done   map[ring.NodeID]bool
}

func planStream(view *gossip.View) stream {
	plan := stream{view: view, shares: map[ring.NodeID]*ring.SlotSet{}, done: map[ring.NodeID]bool{}}
	for slot := range view.Ring.Shared(view.Self.ID, view.Self.ID).All() {
		d := donorsOf(view, slot)
		plan.wanted = append(plan.wanted, d)
		for _, id := range d.nodes {
			ring.AddTo(plan.shares, id, slot)
		}
	}
	return plan
}

// Stream fills a node that is new or was wiped, and returns once it has all that
// its slots' earlier majorities had.
func (s *Service) Stream(ctx context.Context) error {
	var plan stream
	warn := time.Now().Add(3 * time.Second)
	for pause := minRetry; ; pause = min(2*pause, maxRetry) {
		if view := s.cfg.Members.View(); view != plan.view {
			plan = planStream(view)
		}
		var failures error
		for id, slots := range plan.shares {
			if !plan.done[id] {
				err := s.streamFrom(ctx, plan.view.Node(id), slots)
				plan.done[id], failures = err == nil, errors.Join(failures, err)
			}
		}
		if !slices.ContainsFunc(plan.wanted, func(d donors) bool { return !d.metBy(plan.done) }) {
			return nil
		}
		if time.Now().After(warn) && ctx.Err() == nil {
			warn = time.Now().Add(10 * time.Second)
			s.cfg.Logger.Warn("waiting to stream this node's slots", "reason", failures)
		}
		if !rest(ctx, pause) {
			return ctx.Err()
		}
	}
}

func (s *Service) streamFrom(ctx context.Context, node *gossip.Node, slots *ring.SlotSet) error {
	p := s.backgroundPull(ctx, node, slots)
	err := p.step(peer.OpPromises, p.scope.append(nil), func(in *wire.Reader) error {
		seq, err := s.cfg.Store.ImportPromises(in.Rest())
		if err != nil {
			return err
		}
		return s.cfg.Store.Await(seq, time.Now().Add(p.timeout))
	})
	if err != nil {
		return fmt.Errorf("%s: %w", node.Name, err)
	}
	if err := p.run(); err != nil {
		return err
	}
	return s.cfg.Store.Sync(time.Now().Add(p.timeout))
}

// runMending fetches the records that the store has found damaged.
func (s *Service) runMending() {
	for {
		var retry <-chan time.Time
		if !s.mend() {
			retry = time.After(maxRetry)
		}
		select {
		case <-s.cfg.Store.DamageFound():
		case <-retry:
		case <-s.ctx.Done():
			return
		}
	}
}

// mend reports whether no damage is left.
func (s *Service) mend() (whole bool) {
	view, whole := s.cfg.Members.View(), true
	for _, pos := range s.cfg.Store.Damage() {
		d, done := donorsOf(view, pos.Slot()), map[ring.NodeID]bool{}
		for _, id := range d.nodes {
			p := s.backgroundPull(s.ctx, view.Node(id), nil)
			p.whole = true
			done[id] = p.fetchAt(pos) == nil
		}
		if d.need > 0 && d.metBy(done) {
			s.cfg.Store.Mended(pos)
			s.cfg.Logger.Info("a damaged value has been mended", "slot", pos.Slot(), "db", pos.DB())
		} else {
			whole = false
		}
	}
	return whole
}
