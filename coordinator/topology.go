package coordinator

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"dynonode/coordinator/group"
	"dynonode/coordinator/request"
	"dynonode/gossip"
	"dynonode/gossip/roster"
	"dynonode/ring"
)

// Topology is the local data centre, as cluster-aware clients are told of it.
type Topology struct {
	Epoch  uint32
	Shards []Shard
	// Unserved counts the slots with no replica in reach. They are listed under the local
	// node, which can at least tell a client what is wrong.
	Unserved int
}

// Shard is a node and the slots that clients should send to it.
type Shard struct {
	// ID has the form of Redis Cluster's, and lasts as long as the node's name.
	ID string
	// Address is for clients.
	Address  string
	Self, Up bool
	Ranges   []SlotRange
}

// SlotRange includes both its ends.
type SlotRange struct{ First, Last ring.Slot }

// Topology lists each slot under its steward of the moment, which saves writes a hop.
func (c *Coordinator) Topology() (Topology, error) { return c.topology((*group.Members).Stewards) }

// SteadyTopology lists each slot under the first of its candidates that is in reach. That is the
// steward as a rule. It does not follow takeovers, which nodes learn of at different times. So all
// nodes that reach each other give the same answer, and a node always lists the slots that it is first for.
func (c *Coordinator) SteadyTopology() (Topology, error) { return c.topology(candidates) }

func candidates(m *group.Members) []*gossip.Node { return m.Candidates }

// Moment is a point in the history of the SteadyTopology.
type Moment struct {
	placement uint32
	at        time.Time
}

// Moment returns the present one.
func (c *Coordinator) Moment() Moment {
	now := Moment{at: time.Now()}
	if view := c.groups.View(); view != nil {
		now.placement = view.PlacementEpoch
	}
	return now
}

// LostSlotsSince reports whether a SteadyTopology since then may have listed a slot under this node that it now
// lists under another: because the placement has changed, or because a node has come back whose slots this one had.
func (c *Coordinator) LostSlotsSince(then Moment) bool {
	view := c.groups.View()
	if view == nil || len(c.groups.Local(view).Groups) == 0 {
		return false
	}
	if view.PlacementEpoch != then.placement {
		return true
	}
	preferred := c.preference(view, candidates)
	var last []ring.NodeID
	for slot := range ring.Slot(ring.Slots) {
		order := preferred(slot)
		place := slices.Index(order, view.Self.ID)
		if place > 0 && !slices.Equal(order, last) && wereAllAway(view, order[:place], time.Since(then.at)) {
			return true
		}
		last = order
	}
	return false
}

// wereAllAway reports whether each of some peers has been out of reach within a span, and one is back.
func wereAllAway(view *gossip.View, peers []ring.NodeID, span time.Duration) (oneIsBack bool) {
	for _, id := range peers {
		node := view.Node(id)
		if !node.Reachable() {
			continue
		}
		if !node.Peer.CameBack(span) {
			return false
		}
		oneIsBack = true
	}
	return oneIsBack
}

// topology leaves out a node whose client address has not been heard yet. It needs no write path, and so
// answers during an upgrade too.
func (c *Coordinator) topology(order func(*group.Members) []*gossip.Node) (Topology, error) {
	view := c.groups.View()
	if view == nil || !c.serving.Load() {
		return Topology{}, request.ErrNotReady
	}
	if len(c.groups.Local(view).Groups) == 0 {
		return Topology{}, request.ErrNoReplica
	}
	t := Topology{Epoch: view.Epoch}
	places, self := map[ring.NodeID]int{}, 0 // places in t.Shards
	nodes := view.Nodes
	if !slices.Contains(nodes, view.Self) { // it has left the cluster, and is about to stop
		nodes = append(slices.Clone(nodes), view.Self)
	}
	for _, node := range nodes {
		address := c.cfg.Members.ClientAddress(node.Member)
		if node.DC != view.Self.DC || address == "" && node != view.Self {
			continue
		}
		shard := Shard{ID: shardID(view, node), Address: address, Self: node == view.Self, Up: node.Lifecycle != roster.Refilling && node.Reachable()}
		if shard.Up {
			places[node.ID] = len(t.Shards)
		}
		if shard.Self {
			self = len(t.Shards)
		}
		t.Shards = append(t.Shards, shard)
	}
	preferred := c.preference(view, order)
	for slot := range ring.Slot(ring.Slots) {
		at, found := firstOf(preferred(slot), places)
		if !found {
			at = self
			t.Unserved++
		}
		t.Shards[at].add(slot)
	}
	return t, nil
}

// preference returns the order in which a slot's replicas are offered to clients. A single group is spread
// over all its nodes, since some cluster clients refuse a cluster of one master.
func (c *Coordinator) preference(view *gossip.View, order func(*group.Members) []*gossip.Node) func(ring.Slot) []ring.NodeID {
	layout := c.groups.Local(view)
	if len(layout.Groups) == 1 {
		owners := slices.Sorted(slices.Values(view.Ring.Owners(0, view.Self.DC)))
		twice := slices.Concat(owners, owners)
		return func(slot ring.Slot) []ring.NodeID { return twice[int(slot)*len(owners)/ring.Slots:][:len(owners)] }
	}
	orders := map[*group.Group][]ring.NodeID{}
	for _, g := range layout.Groups {
		for _, node := range order(g.Under(view)) {
			orders[g] = append(orders[g], node.ID)
		}
	}
	return func(slot ring.Slot) []ring.NodeID { return orders[layout.Of(slot)] }
}

// Contact is a node that clients can be sent to. Its ID and Address are as in a Shard.
type Contact struct {
	ID, Address string
	Node        *gossip.Node
}

// Contacts returns the nodes of the local data centre, for a client that uses only one. The steward of the
// most slots comes first. Among equals, the one that is next in line for the most slots does.
func (c *Coordinator) Contacts() (contacts []Contact) {
	view := c.groups.View()
	if view == nil {
		return nil
	}
	// slots[node][i] is the number of slots for which the node is i'th in line.
	slots := map[*gossip.Node][]int{}
	for _, node := range view.Nodes {
		if address := c.cfg.Members.ClientAddress(node.Member); node.DC == view.Self.DC && address != "" {
			contacts = append(contacts, Contact{shardID(view, node), address, node})
		}
		slots[node] = make([]int, len(view.Nodes))
	}
	for _, g := range c.groups.Local(view).Groups {
		for place, node := range g.Under(view).Stewards() {
			slots[node][place] += g.Slots.Len()
		}
	}
	slices.SortStableFunc(contacts, func(a, b Contact) int { return slices.Compare(slots[b.Node], slots[a.Node]) })
	return contacts
}

// OwnID returns this node's ID as in a Shard, or "" before it is a member.
func (c *Coordinator) OwnID() string {
	if view := c.groups.View(); view != nil {
		return shardID(view, view.Self)
	}
	return ""
}

func shardID(view *gossip.View, node *gossip.Node) string {
	sum := sha256.Sum256([]byte(view.Cluster + " " + node.Name))
	return hex.EncodeToString(sum[:20])
}

func firstOf(owners []ring.NodeID, places map[ring.NodeID]int) (at int, found bool) {
	for _, id := range owners {
		at, found = places[id]
		if found {
			break
		}
	}
	return at, found
}

func (s *Shard) add(slot ring.Slot) {
	if n := len(s.Ranges); n > 0 && s.Ranges[n-1].Last == slot-1 {
		s.Ranges[n-1].Last = slot
		return
	}
	s.Ranges = append(s.Ranges, SlotRange{slot, slot})
}

// Replicas returns the names of a key's replicas: its steward first, then the others of the local data
// centre, then the rest.
func (c *Coordinator) Replicas(key []byte) (names []string) {
	view := c.groups.View()
	if view == nil {
		return nil
	}
	slot := ring.SlotOf(key)
	var ids []ring.NodeID
	if layout := c.groups.Local(view); len(layout.Groups) > 0 {
		for _, node := range layout.Of(slot).Under(view).Stewards() {
			ids = append(ids, node.ID)
		}
	}
	for _, id := range slices.Concat(view.Ring.Owners(slot, view.Self.DC), view.Ring.AllOwners(slot)) {
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	for _, id := range ids {
		names = append(names, view.Node(id).Name)
	}
	return names
}
