package gossip

import (
	"slices"
	"sync/atomic"

	"dynonode/gossip/roster"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/ring"
)

// View is the cluster under one epoch of the roster. Only the states of its nodes ever change.
type View struct {
	Cluster string
	Epoch   uint32
	// PlacementEpoch is the latest epoch that changed the members or their slots. Answers to older ones do not count.
	PlacementEpoch uint32
	Ring           *ring.Ring
	// Protocol is the write protocol: 1 until every member has been upgraded, then 2.
	Protocol int
	// Retired is the earlier placements whose groups may not all be sealed, oldest first.
	Retired []*roster.Placement
	Self    *Node
	// Nodes is every member, in the roster's order.
	Nodes []*Node
	// PurgeState is how far tombstones may be purged, and Purge the rule that follows.
	PurgeState roster.PurgeState
	Purge      record.Purge
	// Converged is the furthest that the purge can go while writes of this epoch are accepted.
	Converged record.Purge
	// Settings has those that were chosen for the whole cluster, by name.
	Settings map[string]string
	// Superseded is closed when there is a newer View.
	Superseded chan struct{}

	roster roster.Roster
	byID   []*Node
}

// newView returns a view that has no nodes yet. It builds the rings that are not among those given by placement epoch.
func newView(r roster.Roster, rings map[uint32]*ring.Ring) *View {
	v := &View{
		Cluster: r.Cluster, Epoch: r.Epoch, PlacementEpoch: r.PlacementEpoch, Ring: rings[r.PlacementEpoch],
		Protocol: r.WriteProtocol(), Retired: r.RetiredPlacements(rings),
		PurgeState: r.Purge, Purge: r.Purge.Rule(r.Purge.Watermark), Converged: r.Purge.Rule(r.Purge.NextWatermark()),
		Settings: r.Settings, Superseded: make(chan struct{}), roster: r, byID: make([]*Node, int(r.LastID)+1),
	}
	if v.Ring == nil {
		v.Ring = r.Ring()
	}
	return v
}

func (v *View) add(node *Node) {
	v.Nodes = append(v.Nodes, node)
	v.byID[node.ID] = node
}

// rings returns the view's rings by their placement epochs.
func (v *View) rings() map[uint32]*ring.Ring {
	rings := map[uint32]*ring.Ring{v.PlacementEpoch: v.Ring}
	for _, placement := range v.Retired {
		rings[placement.Epoch] = placement.Ring
	}
	return rings
}

// Node returns the member with the given id, or nil.
func (v *View) Node(id ring.NodeID) *Node {
	if int(id) >= len(v.byID) {
		return nil
	}
	return v.byID[id]
}

// Replicas returns the number of copies that a data centre should have at present.
func (v *View) Replicas(dc string) int { return v.roster.PlansOf(dc).Present.Replicas }

// Moving reports whether a move is under way that the leader must conclude. Under protocol 1 a joining
// node concludes its own.
func (v *View) Moving() bool {
	if v.Protocol == roster.Protocol1 {
		return v.roster.BusyWith(roster.Departing, roster.Dropped) != nil
	}
	return v.roster.Busy() != nil
}

// DCLeaves reports whether all nodes of the local data centre are leaving. Nobody streams from them. Each hands
// its data to another data centre once, so a write that it took after that could be lost.
func (v *View) DCLeaves() bool {
	return v.Self.Lifecycle == roster.Departing && len(v.Ring.PendingOwners(0, v.Self.DC)) == 0
}

func (v *View) anyDown() bool {
	return slices.ContainsFunc(v.Nodes, func(n *Node) bool { return n.State() == Down && n.Lifecycle != roster.Dropped })
}

// Node is a member and the way to it. There are two things to ask about its health. Reachable says whether to
// send it a request now, and changes within a second. State is the failure detector's considered opinion.
type Node struct {
	roster.Member
	// Peer is nil for the local node.
	Peer *peer.Peer

	state *atomic.Uint32 // shared between views
}

// State returns the node's present state.
func (n *Node) State() State { return State(n.state.Load()) }

// Reachable reports whether a request to the node stands a chance, as one to the local node always does.
// It turns false long before the node is Down. One that is Leaving answers as an old owner.
func (n *Node) Reachable() bool { return n.Peer == nil || n.State() != Down && n.Peer.Reachable() }

// State is what this node believes of a member.
//
//	          heartbeat            roster
//	Down ───────────────▶ Joining ────────▶ Normal
//	  ▲                      │                 │
//	  └──────────────────────┴─────────────────┘
//	      phi over the threshold, or a farewell
//
// A heartbeat from a settled member leads straight to Normal. A node sees itself
// as Joining until it serves, and as Leaving once it has said farewell. A member that
// is being decommissioned is Leaving for all.
type State uint32

// The states of a member.
const (
	Down State = iota
	Joining
	Normal
	Leaving
)

func (s State) String() string { return [...]string{"Down", "Joining", "Normal", "Leaving"}[s] }

// views has the present view.
type views struct {
	current atomic.Pointer[View]
	first   chan struct{} // closed when there is one
}

func newViews() *views { return &views{first: make(chan struct{})} }

// present returns nil until the node is a member.
func (v *views) present() *View { return v.current.Load() }

func (v *views) publish(view *View) {
	old := v.current.Swap(view)
	if old == nil {
		close(v.first)
		return
	}
	if view.Epoch <= old.Epoch {
		panic("gossip: a view does not follow the one before it")
	}
	close(old.Superseded)
}
