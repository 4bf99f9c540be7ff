// Package group says which nodes serve a slot, and asks them questions.
//
// A group is the slots that have the same replicas in one data centre, under one placement.
// Its slots and members never change. Each change to the roster's members retires all groups and
// makes new ones. A retired group does nothing but commit its seal, and a new group serves only
// once the retired ones that had its slots are sealed.
package group

import (
	"slices"
	"sync/atomic"
	"time"

	"dynonode/coordinator/paxos"
	"dynonode/coordinator/quorum"
	"dynonode/gossip"
	"dynonode/gossip/roster"
	"dynonode/ring"
)

// Group is some slots and their replicas, which do not change, and what this node has heard of it.
type Group struct {
	ID    paxos.GroupID
	DC    string
	Slots ring.SlotSet
	// Sole means that it has every slot.
	Sole bool

	// sets has the owners and, while the slots move, the owners to be.
	sets [][]ring.NodeID
	// replicas has the members as the roster had them, those that should be steward first.
	replicas []replica

	members atomic.Pointer[Members] // under the view that was last asked for
	news
}

type replica struct {
	roster.Member
	owner bool
}

// votes reports whether the member has a say in the group. One that has lost its disk has
// forgotten its promises, and has a say again only in the groups that follow its refill.
func (s replica) votes() bool {
	return s.Lifecycle != roster.Refilling && s.Lifecycle != roster.Dropped
}

// Members is a group's nodes under one view.
type Members struct {
	*Group
	View    *gossip.View
	Retired bool
	Quorum  quorum.Quorum

	// All has the nodes that should get the group's writes.
	All []*gossip.Node
	// Voters has those whose answers count.
	Voters []*gossip.Node
	// Candidates has those that may be the steward, in the order in which they should try.
	Candidates []*gossip.Node
}

// Under returns the group's nodes under view.
func (g *Group) Under(view *gossip.View) *Members {
	if m := g.members.Load(); m != nil && m.View == view {
		return m
	}
	m := &Members{Group: g, View: view, Retired: g.ID.Placement != view.PlacementEpoch}
	abandoned := false
	for _, s := range g.replicas {
		node := view.Node(s.ID)
		if node == nil || node.Incarnation != s.Incarnation {
			continue
		}
		m.All = append(m.All, node)
		abandoned = abandoned || s.Lifecycle == roster.Streaming && node.Lifecycle == roster.Waiting
		if !s.votes() || node.Lifecycle == roster.Dropped || node.Lifecycle == roster.Waiting {
			continue
		}
		m.Voters = append(m.Voters, node)
		if s.owner || m.Retired {
			m.Candidates = append(m.Candidates, node)
		}
	}
	sets := g.sets
	if g.hasMoved(view) && m.majorityVotes(g.heirs()) {
		sets = [][]ring.NodeID{g.heirs()}
	}
	for _, nodes := range sets {
		m.Quorum = append(m.Quorum, m.setOf(nodes))
		// A joiner that has been parked shows that the group's move never ended. The owners keep the slots,
		// and a majority of them is in every quorum that the group has had, so they seal it alone.
		if abandoned {
			break
		}
	}
	g.members.Store(m)
	return m
}

// heirs returns the owners to be.
func (g *Group) heirs() []ring.NodeID { return g.sets[len(g.sets)-1] }

// majorityVotes reports whether a majority of nodes still has a say in the group.
func (m *Members) majorityVotes(nodes []ring.NodeID) bool {
	return m.setOf(nodes).Need == quorum.Majority(nodes).Need
}

// hasMoved reports whether the step that retired the group gave all its slots to the owners to be. A majority of
// those is in every quorum that the group has had, so it can seal the group alone. The former owners may have left.
func (g *Group) hasMoved(view *gossip.View) bool {
	i := slices.IndexFunc(view.Retired, func(p *roster.Placement) bool { return p.Epoch == g.ID.Placement })
	if i < 0 || len(g.sets) < 2 {
		return false
	}
	next := view.Ring
	if i+1 < len(view.Retired) {
		next = view.Retired[i+1].Ring
	}
	heirs := g.heirs()
	isStranger := func(id ring.NodeID) bool { return !slices.Contains(heirs, id) }
	for slot := range g.Slots.All() {
		if owners := next.Owners(slot, g.DC); len(owners) != len(heirs) || slices.ContainsFunc(owners, isStranger) {
			return false
		}
	}
	return true
}

// setOf returns what the quorum needs of some nodes, which is a majority. A retired group must
// be sealed even if its majority has left the cluster, and then needs all that are left. They have
// all that was committed, unless an operator has forced their peers out.
func (m *Members) setOf(nodes []ring.NodeID) quorum.Set {
	set := quorum.Majority(nodes)
	if m.Retired {
		left := 0
		for _, node := range m.Voters {
			if slices.Contains(nodes, node.ID) {
				left++
			}
		}
		set.Need = min(set.Need, left)
	}
	return set
}

// Protocol1 reports whether the group stands for its slots as they were before the upgrade.
func (m *Members) Protocol1() bool {
	return slices.ContainsFunc(m.View.Retired, func(p *roster.Placement) bool { return p.Epoch == m.ID.Placement && p.Protocol1 })
}

// Steward returns the candidate that has the highest ballot that this node has heard of, or else
// the first. It is nil if there is none.
func (m *Members) Steward() *gossip.Node {
	id := m.Ballot().Node
	for _, node := range m.Candidates {
		if node.ID == id {
			return node
		}
	}
	if len(m.Candidates) == 0 {
		return nil
	}
	return m.Candidates[0]
}

// Stewards returns the candidates in the order in which they are tried: the Steward first.
func (m *Members) Stewards() []*gossip.Node {
	nodes := slices.Clone(m.Candidates)
	if i := slices.Index(nodes, m.Steward()); i > 0 {
		nodes = slices.Insert(slices.Delete(nodes, i, i+1), 0, m.Candidates[i])
	}
	return nodes
}

// Self returns the local node's id.
func (m *Members) Self() ring.NodeID { return m.View.Self.ID }

// OnlySelf returns a new list with the local node's id.
func (m *Members) OnlySelf() []ring.NodeID { return append(make([]ring.NodeID, 0, 4), m.Self()) }

// Votes reports whether the local node is one of the Voters.
func (m *Members) Votes() bool { return slices.Contains(m.Voters, m.View.Self) }

// Owns reports whether the local node is one of the Candidates.
func (m *Members) Owns() bool { return slices.Contains(m.Candidates, m.View.Self) }

// InReach reports whether a quorum of the voters can be reached.
func (m *Members) InReach() bool {
	reached := make([]ring.NodeID, 0, 8)
	for _, node := range m.Voters {
		if node.Reachable() {
			reached = append(reached, node.ID)
		}
	}
	return m.Quorum.MetBy(reached)
}

// Hopeless reports whether so many voters are Down that no quorum will be in reach soon.
func (m *Members) Hopeless() bool {
	var up []ring.NodeID
	for _, node := range m.Voters {
		if node == m.View.Self || node.State() != gossip.Down {
			up = append(up, node.ID)
		}
	}
	return !m.Quorum.MetBy(up)
}

// ReachGrace returns how long a quorum that is out of reach, but not Hopeless, is waited for. A
// connection that was reset is back by then.
func (m *Members) ReachGrace() time.Duration {
	const redial, handshakeTrips = 100 * time.Millisecond, 4
	var farthest time.Duration
	for _, node := range m.Voters {
		farthest = max(farthest, RoundTrip(node))
	}
	return redial + handshakeTrips*farthest
}

// Nearest returns those of nodes that are in reach: the local one, then favourite, and last those
// that are slow to answer at present.
func (m *Members) Nearest(nodes []*gossip.Node, favourite ring.NodeID) []*gossip.Node {
	distance := func(node *gossip.Node) int {
		switch {
		case node == m.View.Self:
			return 0
		case Lagging(node):
			return 3
		case node.ID == favourite:
			return 1
		}
		return 2
	}
	near := make([]*gossip.Node, 0, len(nodes))
	for _, node := range nodes {
		if node.Reachable() {
			near = append(near, node)
		}
	}
	slices.SortStableFunc(near, func(a, b *gossip.Node) int { return distance(a) - distance(b) })
	return near
}

// laggingAfter is the silence, beyond its usual latency, that steers questions away from a peer.
const laggingAfter = 30 * time.Millisecond

// Lagging reports whether a node owes an answer and has been silent for unusually long.
func Lagging(node *gossip.Node) bool {
	if node.Peer == nil {
		return false
	}
	silence := node.Peer.Silence()
	return silence > laggingAfter && silence > node.Peer.Latency()
}

// RoundTrip returns the least time that a node takes to answer, or zero.
func RoundTrip(node *gossip.Node) time.Duration {
	if node.Peer == nil {
		return 0
	}
	return node.Peer.RoundTrip()
}
