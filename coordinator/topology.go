package coordinator

import (
	"crypto/sha256"
	"encoding/hex"

	"dynonode/gossip"
	"dynonode/ring"
)

// Topology is the local data centre, as this node would route updates at present.
type Topology struct {
	Epoch  uint32
	Shards []Shard
	// Unserved counts the slots with no replica in reach. They are listed under the local
	// node, which can at least tell a client what is wrong.
	Unserved int
}

// Shard is a node and the slots that it is the steward of.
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

// Topology leaves out a node whose client address has not been heard yet.
func (c *Coordinator) Topology() (Topology, error) {
	view, err := c.view()
	if err != nil {
		return Topology{}, err
	}
	t := Topology{Epoch: view.Epoch}
	stewards, self := map[ring.NodeID]int{}, 0 // places in t.Shards
	for _, node := range view.Nodes {
		address := c.cfg.Members.ClientAddress(node.Member)
		if node.DC != view.Self.DC || address == "" && node != view.Self {
			continue
		}
		shard := Shard{ID: shardID(view, node), Address: address, Self: node == view.Self, Up: usable(view, node)}
		if shard.Up {
			stewards[node.ID] = len(t.Shards)
		}
		if shard.Self {
			self = len(t.Shards)
		}
		t.Shards = append(t.Shards, shard)
	}
	for slot := range ring.Slot(ring.Slots) {
		at, found := firstOf(view.Ring.Owners(slot, view.Self.DC), stewards)
		if !found {
			at = self
			t.Unserved++
		}
		t.Shards[at].add(slot)
	}
	return t, nil
}

func shardID(view *gossip.View, node *gossip.Node) string {
	sum := sha256.Sum256([]byte(view.Cluster + " " + node.Name))
	return hex.EncodeToString(sum[:20])
}

func firstOf(owners []ring.NodeID, places map[ring.NodeID]int) (at int, found bool) {
	for _, id := range owners {
		if at, found = places[id]; found {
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

// Copies returns how many replicas are sure to have a write that Do has just
// acknowledged. A request with no keys stands for any update at its level.
func (c *Coordinator) Copies(r *Request) (copies int) {
	view := c.cfg.Members.View()
	if view == nil || r.Level == One {
		return 1
	}
	var slot ring.Slot
	if len(r.keys) > 0 {
		slot = r.slot()
	}
	sets := newQuorum(view.Ring.Group(slot), view.Self.DC, r.Level).sets
	for i, set := range sets {
		for _, id := range set.Nodes {
			if r.path == pathPut && view.Node(id).State() == gossip.Down {
				return 1 // a hint may have stood in
			}
		}
		if i == 0 || set.DC != sets[i-1].DC { // owners to be may be the same nodes
			copies += len(set.Nodes)/2 + 1
		}
	}
	return max(copies, 1)
}
