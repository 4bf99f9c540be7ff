package coordinator

import (
	"iter"
	"slices"

	"dynonode/gossip"
	"dynonode/ring"
)

// span is the replicas of some slots. It may cover several groups: each node then hears
// in one message of all that it holds, and its answer counts in all of its groups.
type span struct {
	ring   *ring.Ring
	groups int
	nodes  []ring.NodeID // of every data centre
	quorum quorum
}

func groupSpan(view *gossip.View, level Level, group *ring.Group) span {
	return span{view.Ring, 1, group.Nodes, newQuorum(group, view.Self.DC, level)}
}

// newSpan needs at least one slot.
func newSpan(view *gossip.View, level Level, slots iter.Seq[ring.Slot]) span {
	if groups := view.Ring.Groups(); len(groups) == 1 {
		return groupSpan(view, level, groups[0])
	}
	s := span{ring: view.Ring, quorum: quorum{any: level == One}}
	var groups bitset[int]
	var nodes nodeSet
	for slot := range slots {
		group := view.Ring.Group(slot)
		if !groups.add(group.Index) {
			continue
		}
		s.groups, s.quorum.sets = s.groups+1, append(s.quorum.sets, newQuorum(group, view.Self.DC, level).sets...)
		for _, id := range group.Nodes {
			if nodes.add(id) {
				s.nodes = append(s.nodes, id)
			}
		}
	}
	return s
}

// holds reports whether one of the span's nodes is a replica of one of its slots.
func (s *span) holds(node *gossip.Node, slot ring.Slot) bool {
	return s.groups == 1 || s.ring.Group(slot).Has(node.ID)
}

// share returns the items that node is a replica of, which may be items itself.
func share[T any](s *span, node *gossip.Node, items []T, slotOf func(T) ring.Slot) []T {
	if s.groups == 1 {
		return items
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !s.holds(node, slotOf(item)) })
}

func slotsOf[T any](items []T, slotOf func(T) ring.Slot) iter.Seq[ring.Slot] {
	return func(yield func(ring.Slot) bool) {
		for _, item := range items {
			if !yield(slotOf(item)) {
				return
			}
		}
	}
}

// reachable returns the nodes whose answers could count at present.
func reachable(view *gossip.View) (nodes nodeSet, all bool) {
	all = true
	for _, node := range view.Nodes {
		if usable(view, node) {
			nodes.add(node.ID)
		} else {
			all = false
		}
	}
	return nodes, all
}
