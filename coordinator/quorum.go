package coordinator

import (
	"slices"

	"dynonode/ring"
)

// quorum is the answers that a level needs from one group of replicas, or from several.
type quorum struct {
	sets []ring.Set
	// any makes one answer from each set enough. Otherwise each needs a majority.
	any bool
}

// noReplicas stands for those of a data centre that has none. No answers are enough for it.
var noReplicas = []ring.Set{{}}

func newQuorum(group *ring.Group, dc string, level Level) quorum {
	q := quorum{sets: group.Sets, any: level == One}
	if level != EachSafeQuorum {
		// The sets of a data centre lie together.
		for len(q.sets) > 0 && q.sets[0].DC != dc {
			q.sets = q.sets[1:]
		}
		for len(q.sets) > 0 && q.sets[len(q.sets)-1].DC != dc {
			q.sets = q.sets[:len(q.sets)-1]
		}
	}
	if len(q.sets) == 0 {
		q.sets = noReplicas
	}
	return q
}

// has reports whether node's answer can count.
func (q quorum) has(node ring.NodeID) bool {
	return slices.ContainsFunc(q.sets, func(set ring.Set) bool { return slices.Contains(set.Nodes, node) })
}

func (q quorum) metIn(set ring.Set, nodes nodeSet) bool {
	count := 0
	for _, node := range set.Nodes {
		if nodes.has(node) {
			count++
		}
	}
	return count > len(set.Nodes)/2 || q.any && count > 0
}

// metBy reports whether the answers of nodes are enough.
func (q quorum) metBy(nodes nodeSet) bool {
	return !slices.ContainsFunc(q.sets, func(set ring.Set) bool { return !q.metIn(set, nodes) })
}

// wants reports whether node's answer would bring those of nodes nearer to enough.
func (q quorum) wants(node ring.NodeID, nodes nodeSet) bool {
	return !nodes.has(node) && slices.ContainsFunc(q.sets, func(set ring.Set) bool {
		return slices.Contains(set.Nodes, node) && !q.metIn(set, nodes)
	})
}
