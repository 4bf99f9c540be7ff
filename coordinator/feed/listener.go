package feed

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"dynonode/coordinator/group"
	"dynonode/coordinator/paxos"
	"dynonode/coordinator/request"
	"dynonode/gossip"
	"dynonode/internal/peer"
	"dynonode/internal/wait"
	"dynonode/internal/wire"
	"dynonode/ring"
)

// A node whose clients cache subscribes to every node of its data centre, and renews that in rounds.
// It can count on hearing of a group's changes while it has subscriptions at
//
//   - a majority of the replicas. One of them takes part in any read at a quorum, and one has promised the
//     ballot of any new steward.
//   - the node of the highest ballot that those have heard of, which is the only one that can commit.
//
// The feed is complete while that holds for all groups. A round ends with InvalidateAll if the feed is not complete
// or was not in the round before, if a subscription has ended, or if the groups have changed. It also does if a group
// has changed its steward while one of its replicas had no subscription: that one may have been the steward meanwhile.

const (
	renewInterval = 250 * time.Millisecond
	// linger is how long the node goes on listening without a client, so that short connections need not wait for a round.
	linger = 5 * time.Second
)

// coverage is what one round has found.
type coverage struct {
	placement uint32
	tokens    map[ring.NodeID]uint64
	complete  bool
	ballots   map[paxos.GroupID]paxos.Ballot
	// partlyHeard has the groups with a replica that has not answered.
	partlyHeard []paxos.GroupID
}

// continues reports whether no change can have been missed between an earlier round and this one.
func (c coverage) continues(earlier coverage) bool {
	for id, token := range earlier.tokens {
		if c.tokens[id] != token {
			return false
		}
	}
	for _, id := range earlier.partlyHeard {
		if c.ballots[id] != earlier.ballots[id] {
			return false
		}
	}
	return c.complete && earlier.complete && c.placement == earlier.placement
}

// listener receives changes.
type listener struct {
	caller *group.Caller
	sender Sender
	sink   *sinkRef
	wake   chan struct{}

	complete atomic.Bool
	// prodding is set while groups are being asked to find a steward.
	prodding atomic.Bool
	prods    sync.WaitGroup

	mu        sync.Mutex
	clients   int
	idleSince time.Time
	// subscribed is closed after the first round. It is nil while the node does not listen.
	subscribed chan struct{}
}

func newListener(caller *group.Caller, sender Sender, sink *sinkRef) *listener {
	return &listener{caller: caller, sender: sender, sink: sink, wake: make(chan struct{}, 1)}
}

// join returns once the node has subscribed, or has tried to.
func (l *listener) join() (leave func()) {
	l.mu.Lock()
	l.clients++
	if l.subscribed == nil {
		l.subscribed = make(chan struct{})
		wait.Signal(l.wake)
	}
	subscribed := l.subscribed
	l.mu.Unlock()

	select {
	case <-subscribed:
	case <-time.After(2 * callTimeout): // the node is stopping
	}
	return sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.clients--
		l.idleSince = time.Now()
	})
}

func (l *listener) run(ctx context.Context) {
	defer l.prods.Wait()
	for {
		select {
		case <-l.wake:
			l.listen(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// listen goes on until the node has had no client for a while.
func (l *listener) listen(ctx context.Context) {
	last := l.round(ctx)
	l.complete.Store(last.complete)
	l.mu.Lock()
	close(l.subscribed)
	l.mu.Unlock()

	for wait.For(ctx, renewInterval) && !l.stopIfIdle() {
		next := l.round(ctx)
		l.complete.Store(next.complete)
		if !next.continues(last) {
			l.sink.use(Sink.InvalidateAll)
		}
		last = next
	}
}

func (l *listener) stopIfIdle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.clients > 0 || time.Since(l.idleSince) < linger {
		return false
	}
	l.subscribed = nil
	l.complete.Store(false)
	return true
}

// round subscribes to the nodes of the data centre that are in reach.
func (l *listener) round(ctx context.Context) coverage {
	view := l.caller.View()
	if view == nil {
		return coverage{}
	}
	tokens, ballots := l.subscribe(ctx, view)
	found := coverage{placement: view.PlacementEpoch, tokens: tokens, complete: true, ballots: ballots}
	sources := slices.Collect(maps.Keys(tokens))

	var unserved []*group.Group
	for _, g := range l.caller.Local(view).Groups {
		if slices.ContainsFunc(g.Under(view).Candidates, func(n *gossip.Node) bool { return !slices.Contains(sources, n.ID) }) {
			found.partlyHeard = append(found.partlyHeard, g.ID)
		}
		steward := ballots[g.ID].Node // zero before the group's first entry
		switch {
		case !g.Under(view).Quorum.MetBy(sources):
			found.complete = false
		case steward != 0 && !slices.Contains(sources, steward):
			found.complete = false
			unserved = append(unserved, g)
		}
	}
	l.prod(unserved)
	return found
}

// subscribe returns the token of each node that has answered, and the highest ballot that those know in each group.
func (l *listener) subscribe(ctx context.Context, view *gossip.View) (map[ring.NodeID]uint64, map[paxos.GroupID]paxos.Ballot) {
	m := peer.Message{
		Op: peer.OpListen, Lane: peer.Control, Epoch: view.Epoch, Deadline: time.Now().Add(callTimeout),
		Payload: wire.AppendUint16(nil, uint16(view.Self.ID)),
	}
	calls := group.NewFanout(len(view.Nodes))
	for _, node := range view.Nodes {
		if node.DC == view.Self.DC && node.Reachable() {
			l.caller.Send(node, m, calls.Expect(node))
		}
	}

	tokens, ballots := map[ring.NodeID]uint64{}, map[paxos.GroupID]paxos.Ballot{}
	for {
		reply, err := calls.Next(ctx, m.Deadline)
		if err != nil {
			return tokens, ballots
		}
		in := wire.NewReader(reply.Payload)
		token := in.Uint64()
		for in.More() {
			id, ballot := paxos.ReadGroupID(in), paxos.ReadBallot(in)
			if ballot.Compare(ballots[id]) > 0 {
				ballots[id] = ballot
			}
		}
		if reply.Err == nil && in.Close() == nil {
			tokens[reply.From.ID] = token
		}
	}
}

// prod gives work to groups whose stewards do not answer. Without any, no replica would take over from one that is dead.
func (l *listener) prod(groups []*group.Group) {
	if len(groups) == 0 || l.prodding.Swap(true) {
		return
	}
	l.prods.Go(func() {
		defer l.prodding.Store(false)
		for _, g := range groups {
			_, _ = l.sender.Do(g, request.Task{Kind: request.Advance}, time.Now().Add(callTimeout)) // a later round tries again
		}
	})
}

var errNotListening = errors.New("the node does not listen for changes")

func (l *listener) handleChanges(m peer.Message, answer peer.Answer) {
	l.mu.Lock()
	listening := l.subscribed != nil
	l.mu.Unlock()
	if !listening {
		answer(nil, errNotListening)
		return
	}
	in := wire.NewReader(m.Payload)
	changes := readChanges(in)
	if len(changes) == 0 || in.Err() != nil {
		l.sink.use(Sink.InvalidateAll)
	} else {
		l.sink.use(func(sink Sink) { sink.Invalidate(changes) })
	}
	answer(nil, nil)
}
