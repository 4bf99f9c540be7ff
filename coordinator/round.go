package coordinator

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"dynonode/gossip"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/ring"
)

const (
	// A question is put to one more replica after hedgeFactor times the usual
	// latency, within these bounds.
	hedgeFactor                  = 4
	minHedgeDelay, maxHedgeDelay = 5 * time.Millisecond, 50 * time.Millisecond
	// stalledAfter is the silence, beyond its usual latency, that steers questions
	// away from a peer.
	stalledAfter = 30 * time.Millisecond
)

var errTimeout = errors.New("the request's deadline passed")

// round is one batch's dealings with one group of replicas.
type round struct {
	c        *Coordinator
	view     *gossip.View
	group    *ring.Group
	level    Level
	quorum   quorum
	deadline time.Time

	stale bool  // a replica has a newer roster
	cause error // why the latest answer did not count
}

func (c *Coordinator) newRound(view *gossip.View, group *ring.Group, level Level, deadline time.Time) *round {
	return &round{c: c, view: view, group: group, level: level, quorum: newQuorum(group, view.Self.DC, level), deadline: deadline}
}

// nextStamp is above the horizon's mark whatever the clock says, since the floor will
// take all below that mark to be from earlier epochs.
func (r *round) nextStamp() record.Stamp { return r.c.cfg.Clock.Next().Above(r.view.Purge.Mark) }

// answer is what one replica said.
type answer struct {
	from    *gossip.Node
	payload []byte
	err     error
}

// judge takes an answer's payload. Its error keeps the answer from counting.
type judge func(from *gossip.Node, payload []byte) error

func (r *round) message(op peer.Op, payload []byte) peer.Message {
	return peer.Message{Op: op, Epoch: r.view.Epoch, Deadline: r.deadline, Patience: r.deadline, Payload: payload}
}

// send delivers m to a replica. The local one has acted on it when send returns.
func (r *round) send(node *gossip.Node, m peer.Message, done peer.Answer) {
	if node != r.view.Self {
		node.Peer.Send(m, done)
		return
	}
	m.Deadline = r.deadline
	r.c.replica.handle(m, done)
}

// counts reports whether a is a good answer, and remembers why if it is not.
func (r *round) counts(a answer, judge judge) bool {
	err := a.err
	if err == nil && judge != nil {
		err = judge(a.from, a.payload)
	}
	if errors.Is(err, peer.ErrStale) {
		if r.stale = true; a.from != r.view.Self {
			r.c.cfg.Members.Behind(a.from.Name)
		}
	}
	if err != nil {
		r.cause = fmt.Errorf("%s: %w", a.from.Name, err)
	}
	return err == nil
}

// shortfall describes a round that missed its quorum.
func (r *round) shortfall() error {
	if r.cause == nil {
		return fmt.Errorf("too few replicas can be reached for %s", r.level)
	}
	return fmt.Errorf("too few replicas answered for %s (%w)", r.level, r.cause)
}

// noQuorum is the error of a round that has sent nothing to be stored. Another
// replica may have better links: this one may just have come back.
func (r *round) noQuorum() *Error {
	err := &Error{NoQuorum, r.shortfall().Error(), elsewhere}
	if r.stale {
		err.retry = later
	} else if errors.Is(r.cause, errTimeout) {
		err.retry = never
	}
	return err
}

// candidates returns the replicas whose answers could count, nearest first.
func (r *round) candidates() []*gossip.Node {
	nodes := make([]*gossip.Node, 0, len(r.group.Nodes))
	for _, id := range r.group.Nodes {
		if node := r.view.Node(id); r.quorum.has(id) && usable(r.view, node) {
			nodes = append(nodes, node)
		}
	}
	slices.SortFunc(nodes, func(a, b *gossip.Node) int { return compareNearness(r.view, a, b) })
	return nodes
}

// compareNearness puts the local node first, then those that are answering, then
// those in its rack. The last rule makes each node favour a different peer.
func compareNearness(view *gossip.View, a, b *gossip.Node) int {
	distance := func(node *gossip.Node) int {
		switch {
		case node == view.Self:
			return 0
		case stalled(node):
			return 4
		case node.DC != view.Self.DC || node.Lifecycle != gossip.Settled:
			return 3
		case node.Rack != view.Self.Rack:
			return 2
		default:
			return 1
		}
	}
	return cmp.Or(cmp.Compare(distance(a), distance(b)), cmp.Compare(a.ID-view.Self.ID, b.ID-view.Self.ID))
}

func stalled(node *gossip.Node) bool {
	if node.Peer == nil {
		return false
	}
	silence := node.Peer.Silence()
	return silence > stalledAfter && silence > node.Peer.Latency()
}

func without[T comparable](items []T, item T) []T {
	return slices.DeleteFunc(items, func(other T) bool { return other == item })
}

// pollMessage polls the candidates with one message.
func (r *round) pollMessage(m peer.Message, judge judge) []ring.NodeID {
	return r.poll(r.candidates(), func(node *gossip.Node, done peer.Answer) { r.send(node, m, done) }, judge)
}

// tally takes up to open answers, until enough says that those that counted will do.
func (r *round) tally(answers <-chan answer, open int, judge judge, enough func([]ring.NodeID) bool) bool {
	counted := make([]ring.NodeID, 0, open)
	timer := time.NewTimer(time.Until(r.deadline))
	defer timer.Stop()
	for ; open > 0 && !enough(counted); open-- {
		select {
		case a := <-answers:
			if r.counts(a, judge) {
				counted = append(counted, a.from.ID)
			}
		case <-timer.C:
			r.cause = errTimeout
			return false
		}
	}
	return enough(counted)
}

// broadcast sends m to nodes, the local one last since it may block.
func (r *round) broadcast(nodes []*gossip.Node, m peer.Message) <-chan answer {
	answers := make(chan answer, len(nodes))
	for _, node := range slices.Backward(nodes) {
		r.send(node, m, func(payload []byte, err error) { answers <- answer{node, payload, err} })
	}
	return answers
}
