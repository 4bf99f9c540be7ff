package weak

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"dynonode/coordinator/group"
	"dynonode/coordinator/replica"
	"dynonode/coordinator/request"
	"dynonode/gossip"
	"dynonode/gossip/roster"
	"dynonode/hintstore"
	"dynonode/internal/peer"
	"dynonode/internal/wire"
	"dynonode/ring"
	"dynonode/storage"
)

// write is deltas of one group on their way to its replicas.
type write struct {
	*Service
	members *group.Members
	deltas  []byte
	issued  uint32 // the roster's epoch when they were made
	// merged is zero unless the local replica has merged them already.
	merged storage.Seq
	// unhinted leaves the replicas that miss the write to anti-entropy.
	unhinted bool

	// down has the replicas whose hints count in place of their answers, in the reserved space.
	down        []ring.NodeID
	reservation *hintstore.Reservation
}

// CanHint reports whether the replicas in reach, with hints for those that are Down, make a quorum.
func (s *Service) CanHint(members *group.Members) bool {
	_, ok := standIns(members)
	return ok && s.hints.Load() != nil
}

// standIns returns the Down replicas whose hints must count beside the live ones, and whether that
// makes a quorum with at least one real copy.
func standIns(members *group.Members) (down []ring.NodeID, ok bool) {
	var counted []ring.NodeID
	for _, node := range members.Nearest(members.Voters, 0) {
		counted = append(counted, node.ID)
	}
	if len(counted) == 0 {
		return nil, false
	}
	for _, node := range members.All {
		if node.Peer != nil && node.State() == gossip.Down && members.Quorum.Wants(node.ID, counted) {
			counted = append(counted, node.ID)
			down = append(down, node.ID)
		}
	}
	return down, members.Quorum.MetBy(counted)
}

// reserveHints comes before anything is stored, so that a refusal can still say that nothing was.
func (w *write) reserveHints() error {
	hints := w.hints.Load()
	down, ok := standIns(w.members)
	if !ok || hints == nil {
		return group.ErrOutOfReach
	}
	reservation, err := hints.Reserve(down, encodeHints(w.issued, w.deltas))
	if err != nil {
		return fmt.Errorf("no hint could stand in for a replica that is Down: %w", err)
	}
	w.down = down
	w.reservation = reservation
	return nil
}

// Write stores deltas, made under an epoch, on every replica of a group and in the other data centres.
// It waits for one copy or, with hinted, for a quorum in which hints count.
func (s *Service) Write(g *group.Group, deltas []byte, issued uint32, hinted bool, deadline time.Time) *request.Error {
	w := &write{Service: s, members: s.Caller.Members(g), deltas: deltas, issued: issued}
	if hinted {
		if err := w.reserveHints(); err != nil {
			return request.Refused(err)
		}
	}
	return w.spread(true, deadline)
}

// spread sends the deltas to the replicas that have not got them, and waits until enough have.
func (w *write) spread(ship bool, deadline time.Time) *request.Error {
	members := w.members
	need := members.Quorum.Any()
	if w.reservation != nil {
		need = members.Quorum
	}
	calls := group.NewFanout(len(members.All) + 1)
	hoped := slices.Clone(w.down)
	if w.merged != 0 {
		hoped = append(hoped, members.Self())
		synced := calls.Expect(members.View.Self)
		w.Store.WhenDurable(w.merged, storage.Prompt, func(err error) { synced(nil, err) })
	}
	near := members.Nearest(members.All, 0)
	for _, node := range members.All {
		if !slices.Contains(near, node) && !slices.Contains(w.down, node.ID) {
			w.missedBy(node)
		}
	}
	for _, node := range near {
		if slices.Contains(hoped, node.ID) {
			continue
		}
		pace := storage.Pace(!need.Wants(node.ID, hoped))
		hoped = append(hoped, node.ID)
		w.send(node, pace, calls.Expect(node))
	}
	if ship {
		w.Ship(members, w.issued, w.deltas)
	}

	if w.reservation != nil {
		ctx, cancel := context.WithDeadline(context.Background(), deadline)
		defer cancel()
		if err := errors.Join(w.reservation.Commit(), w.hints.Load().Sync(ctx, w.down)); err != nil {
			return request.InDoubt(err)
		}
	}
	stored := slices.Clone(w.down)
	cause := group.ErrOutOfReach
	for len(stored) == len(w.down) || !need.MetBy(stored) {
		if calls.Open() == 0 {
			return request.InDoubt(cause)
		}
		reply, err := calls.Next(context.Background(), deadline)
		switch {
		case err != nil:
			return request.InDoubt(err)
		case reply.Err != nil:
			cause = fmt.Errorf("%s: %w", reply.From.Name, reply.Err)
		default:
			stored = append(stored, reply.From.ID)
		}
	}
	return nil
}

func (w *write) missedBy(node *gossip.Node) {
	if !w.unhinted {
		w.Hint(node, w.issued, w.deltas)
	}
}

func (w *write) send(node *gossip.Node, pace storage.Pace, done peer.Answer) {
	m := peer.Message{
		Op: peer.OpMerge, Epoch: w.members.View.Epoch, Deadline: time.Now().Add(max(w.PeerTimeout, w.RequestTimeout)),
		Payload: encodeMerge(pace, w.issued, w.deltas), Elastic: true,
	}
	w.Caller.Send(node, m, func(_ []byte, err error) {
		if err != nil {
			w.missedBy(node)
		}
		done(nil, err)
	})
}

func encodeMerge(pace storage.Pace, issued uint32, deltas []byte) []byte {
	b := wire.AppendBool(make([]byte, 0, 8+len(deltas)), bool(pace))
	return wire.Append(wire.AppendUvarint(b, uint64(issued)), deltas)
}

// handleMerge also takes deltas of slots that the node no longer owns. It hands those on to the
// owners before it frees them.
func (s *Service) handleMerge(m peer.Message, answer peer.Answer) {
	in := wire.NewReader(m.Payload)
	pace, issued := storage.Pace(in.Bool()), uint32(in.Uvarint())
	view := s.Caller.View()
	switch {
	case in.Err() != nil:
		answer(nil, in.Err())
	case view == nil:
		answer(nil, replica.ErrBehind)
	case view.Self.Lifecycle == roster.Departing && m.Epoch < view.PlacementEpoch:
		answer(nil, peer.ErrStale) // its pending owners may have streamed the slot already
	case view.DCLeaves():
		answer(nil, request.ErrDCLeaves)
	default:
		seq, err := s.Store.MergeAt(pace, in.Rest(), issued, m.Deadline)
		if err != nil {
			answer(nil, err)
			return
		}
		s.Store.WhenDurable(seq, pace, func(err error) { answer(nil, err) })
	}
}
