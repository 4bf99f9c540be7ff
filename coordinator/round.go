package coordinator

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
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

// round is one batch's dealings with its replicas.
type round struct {
	c    *Coordinator
	view *gossip.View
	span
	level    Level
	deadline time.Time
	// divisible means that the round gives its requests back with errApart, rather than
	// let one group of replicas fail or delay those of the others.
	divisible bool

	stale bool  // a replica has a newer roster
	cause error // why the latest answer did not count
}

func (c *Coordinator) newRound(view *gossip.View, span span, level Level, deadline time.Time) *round {
	return &round{c: c, view: view, span: span, level: level, deadline: deadline}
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
	switch {
	case r.stale:
		err.retry = later
	case errors.Is(r.cause, errTimeout):
		err.retry = never
	case r.divisible:
		return errApart
	}
	return err
}

// candidates returns the replicas whose answers could count, nearest first.
func (r *round) candidates() []*gossip.Node {
	nodes := make([]*gossip.Node, 0, len(r.nodes))
	for _, id := range r.nodes {
		if node := r.view.Node(id); r.quorum.has(id) && usable(r.view, node) {
			nodes = append(nodes, node)
		}
	}
	slices.SortFunc(nodes, func(a, b *gossip.Node) int { return compareNearness(r.view, a, b) })
	return nodes
}

// compareNearness puts the local node first, then those that are answering, then
// those in its rack, then rack by rack from the next on. So each node favours different
// peers, and a round of many groups needs few.
func compareNearness(view *gossip.View, a, b *gossip.Node) int {
	distance := func(node *gossip.Node) int {
		switch {
		case node == view.Self:
			return 0
		case stalled(node):
			return 5
		case node.DC != view.Self.DC || node.Lifecycle != gossip.Settled:
			return 4
		case node.Rack < view.Self.Rack:
			return 3
		case node.Rack > view.Self.Rack:
			return 2
		default:
			return 1
		}
	}
	return cmp.Or(cmp.Compare(distance(a), distance(b)), cmp.Compare(a.Rack, b.Rack), cmp.Compare(a.ID-view.Self.ID, b.ID-view.Self.ID))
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

// tally takes up to open answers, until enough says that those that counted will do.
func (r *round) tally(answers <-chan answer, open int, judge judge, enough func(nodeSet) bool) (counted nodeSet, ok bool) {
	timer := time.NewTimer(time.Until(r.deadline))
	defer timer.Stop()
	for ; open > 0 && !enough(counted); open-- {
		select {
		case a := <-answers:
			if r.counts(a, judge) {
				counted.add(a.from.ID)
			}
		case <-timer.C:
			r.cause = errTimeout
			return counted, false
		}
	}
	return counted, enough(counted)
}

// broadcast sends each of nodes its payload, the local one last since it may block.
func (r *round) broadcast(nodes []*gossip.Node, op peer.Op, payloadFor func(*gossip.Node) []byte) <-chan answer {
	answers := make(chan answer, len(nodes))
	for _, node := range slices.Backward(nodes) {
		r.send(node, r.message(op, payloadFor(node)), func(payload []byte, err error) { answers <- answer{node, payload, err} })
	}
	return answers
}

// successor returns a round for slots under the newer roster that a replica has told of.
// It is nil if none has, or if that roster does not arrive in time.
func (r *round) successor(slots iter.Seq[ring.Slot]) *round {
	if !r.stale {
		return nil
	}
	select {
	case <-r.view.Superseded:
	case <-time.After(time.Until(r.deadline)):
		return nil
	}
	view := r.c.cfg.Members.View()
	return r.c.newRound(view, newSpan(view, r.level, slots), r.level, r.deadline)
}
