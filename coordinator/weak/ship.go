package weak

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"dynonode/coordinator/group"
	"dynonode/coordinator/replica"
	"dynonode/coordinator/request"
	"dynonode/gossip"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/storage"
)

// A write crosses the link to another data centre once. The node that gets it there has its own
// stewards commit it, which keeps their slots warm. If that fails, the replicas merge it directly.

// Ship sends deltas of a group, made under an epoch, to one node in each other data centre, or
// keeps them as hints. It does not wait.
func (s *Service) Ship(from *group.Members, issued uint32, deltas []byte) {
	view := s.Caller.View()
	if len(deltas) == 0 || len(view.Ring.DCs()) == 1 {
		return
	}
	m := peer.Message{
		Op: peer.OpShip, Epoch: view.Epoch, Deadline: time.Now().Add(max(s.PeerTimeout, s.RequestTimeout)),
		Payload: encodeMerge(storage.Prompt, issued, deltas), Elastic: true,
	}
	for _, dc := range view.Ring.DCs() {
		if dc == from.DC {
			continue
		}
		node := gateway(s.Caller.In(view, dc).Of(from.ID.First).Under(view))
		switch {
		case node == nil:
		case !node.Reachable():
			s.Hint(node, issued, deltas)
		default:
			s.Caller.Send(node, m, func(_ []byte, err error) {
				if err != nil {
					s.Hint(node, issued, deltas)
				}
			})
		}
	}
}

// gateway returns the member that takes a remote group's deltas: the first in reach or else, for the
// hints, the first. It is nil if all are leaving.
func gateway(members *group.Members) *gossip.Node {
	staying := slices.DeleteFunc(slices.Clone(members.All), func(node *gossip.Node) bool { return node.Lifecycle.Leaves() })
	if i := slices.IndexFunc(staying, (*gossip.Node).Reachable); i >= 0 {
		return staying[i]
	}
	if len(staying) == 0 {
		return nil
	}
	return staying[0]
}

// ByGroup shares a run of deltas out among the groups of a layout.
func ByGroup(layout *group.Layout, deltas []byte) (map[*group.Group][]byte, error) {
	if len(layout.Groups) == 1 {
		return map[*group.Group][]byte{layout.Groups[0]: deltas}, nil
	}
	shares := map[*group.Group][]byte{}
	in := wire.NewReader(deltas)
	for in.More() {
		rest := in.Rest()
		g := layout.Of(record.ReadDelta(in).Key.Slot())
		shares[g] = wire.Append(shares[g], rest[:len(rest)-len(in.Rest())])
	}
	return shares, in.Err()
}

func (s *Service) handleShip(_ context.Context, m peer.Message) ([]byte, error) {
	in := wire.NewReader(m.Payload)
	_, issued := in.Bool(), uint32(in.Uvarint())
	view := s.Caller.View()
	if view == nil || view.Protocol == 1 || len(s.Caller.Local(view).Groups) == 0 {
		return nil, replica.ErrBehind
	}
	if issued <= view.PurgeState.Barrier {
		return nil, storage.ErrTooOld
	}
	shares, err := ByGroup(s.Caller.Local(view), in.Rest())
	if err != nil {
		return nil, err
	}
	var stores errgroup.Group
	stores.SetLimit(64)
	for g, deltas := range shares {
		stores.Go(func() error { return s.takeShipped(g, deltas, issued, m.Deadline) })
	}
	return nil, stores.Wait()
}

func (s *Service) takeShipped(g *group.Group, deltas []byte, issued uint32, deadline time.Time) error {
	full := false
	if members := s.Caller.Members(g); len(members.Candidates) > 0 && members.InReach() {
		timeout := min(s.RequestTimeout, time.Until(deadline)/2)
		result, err := s.Sender.Do(g, request.Task{Kind: request.Merge, Epoch: issued, Deltas: deltas}, time.Now().Add(timeout))
		if err == nil && result.Status == request.Done {
			return nil
		}
		full = err == nil && result.Status == request.Full
	}
	// If all replicas are full, the sender tries again and again. Each try would leave more hints here.
	w := &write{Service: s, members: s.Caller.Members(g), deltas: deltas, issued: issued, unhinted: full}
	if err := w.spread(false, deadline); err != nil {
		return err
	}
	return nil
}
