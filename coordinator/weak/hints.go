package weak

import (
	"context"
	"errors"
	"math"
	"slices"

	"dynonode/coordinator/replica"
	"dynonode/gossip"
	"dynonode/gossip/roster"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/ring"
	"dynonode/storage"
)

// encodeHints returns a hint for each of a run of deltas: the epoch of its issue, and the delta
// behind its length.
func encodeHints(issued uint32, deltas []byte) (hints [][]byte) {
	all := make([]byte, 0, len(deltas)+len(deltas)/8+16)
	for in := wire.NewReader(deltas); in.More(); {
		rest := in.Rest()
		record.ReadDelta(in)
		start := len(all)
		all = wire.AppendBytes(wire.AppendUvarint(all, uint64(issued)), rest[:len(rest)-len(in.Rest())])
		hints = append(hints, all[start:])
	}
	return hints
}

// Hint keeps deltas for a replica that did not store them. A hint for a node of another data centre
// is for all the replicas there. The local replica catches up by anti-entropy: its hints would be on
// the disk that has just failed it.
func (s *Service) Hint(to *gossip.Node, issued uint32, deltas []byte) {
	hints := s.hints.Load()
	if hints != nil && len(deltas) > 0 && to.Peer != nil && !to.Lifecycle.Leaves() {
		hints.Add(to.ID, encodeHints(issued, deltas))
	}
}

func takesHints(node *gossip.Node) bool {
	return node.Peer != nil && node.State() == gossip.Normal && node.Reachable()
}

// recipient returns the node that can be given the hints for another now, or nil.
func recipient(view *gossip.View, to *gossip.Node) *gossip.Node {
	if takesHints(to) {
		return to
	}
	for _, node := range view.Nodes {
		if node.DC == to.DC && node.DC != view.Self.DC && takesHints(node) {
			return node
		}
	}
	return nil
}

// CanDeliver reports whether hints for a replica should be given to Deliver now.
func (s *Service) CanDeliver(to ring.NodeID) bool {
	view := s.Caller.View()
	node := view.Node(to)
	return node == nil || node.Lifecycle.Leaves() || recipient(view, node) != nil || view.Self.Lifecycle == roster.Departing
}

// Deliver delivers a run of hints. Those for a node of this data centre that leaves are dropped: its pending owners
// stream from the other replicas. So are those behind the write barrier, which the replicas have converged on. A node
// that is leaving itself passes on those that it cannot deliver.
func (s *Service) Deliver(ctx context.Context, to ring.NodeID, hints []byte) error {
	view := s.Caller.View()
	node := view.Node(to)
	if node == nil {
		return nil
	}
	taker := recipient(view, node)
	if node.Lifecycle.Leaves() && (node.DC == view.Self.DC || taker == nil) {
		return nil
	}
	err := send(ctx, view, taker, hints)
	if err != nil && view.Self.Lifecycle == roster.Departing {
		return passOn(ctx, view, to, hints)
	}
	return err
}

// send has a node merge a run of hints. node is nil if none can.
func send(ctx context.Context, view *gossip.View, node *gossip.Node, hints []byte) error {
	if node == nil {
		return errors.New("the replica is away again")
	}

	var deltas []byte
	oldest := uint32(math.MaxUint32)
	for in := wire.NewReader(hints); in.More(); {
		issued, delta := uint32(in.Uvarint()), in.Bytes()
		if issued > view.PurgeState.Barrier {
			deltas = wire.Append(deltas, delta)
			oldest = min(oldest, issued)
		}
	}
	if len(deltas) == 0 {
		return nil
	}
	op := peer.OpMerge
	if node.DC != view.Self.DC {
		op = peer.OpShip
	}
	_, err := node.Peer.Transfer(ctx, op, view.Epoch, encodeMerge(storage.Prompt, oldest, deltas))
	return err
}

func passOn(ctx context.Context, view *gossip.View, to ring.NodeID, hints []byte) error {
	err := errors.New("no node can take over the hints")
	// Those of this data centre come first. They ship a hint for another to all of its replicas, as this node would.
	var local, remote []*gossip.Node
	for _, node := range view.Nodes {
		if node.DC == view.Self.DC {
			local = append(local, node)
		} else {
			remote = append(remote, node)
		}
	}
	for _, node := range slices.Concat(local, remote) {
		if node.ID == to || !takesHints(node) {
			continue
		}
		_, err = node.Peer.Transfer(ctx, peer.OpHints, view.Epoch, append(wire.AppendUint16(nil, uint16(to)), hints...))
		if err == nil {
			break
		}
	}
	return err
}

func (s *Service) handleHints(ctx context.Context, m peer.Message) ([]byte, error) {
	if view := s.Caller.View(); view == nil || view.Self.State() != gossip.Normal {
		return nil, replica.ErrBehind
	}
	in := wire.NewReader(m.Payload)
	to := ring.NodeID(in.Uint16())
	var passed [][]byte
	for in.More() {
		passed = append(passed, wire.AppendBytes(wire.AppendUvarint(nil, in.Uvarint()), in.Bytes()))
	}
	hints := s.hints.Load()
	if in.Err() != nil || hints == nil {
		return nil, in.Err()
	}
	hints.Add(to, passed) // if there is no room, anti-entropy makes up for them
	return nil, hints.Sync(ctx, []ring.NodeID{to})
}
