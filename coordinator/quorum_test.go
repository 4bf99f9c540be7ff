package coordinator

import (
	"slices"
	"testing"

	"dynonode/ring"
)

// Node 4 is taking over from node 1 in the west.
var moving = &ring.Group{
	Sets: []ring.Set{
		{DC: "east", Nodes: []ring.NodeID{5, 6}},
		{DC: "west", Nodes: []ring.NodeID{1, 2, 3}},
		{DC: "west", Nodes: []ring.NodeID{2, 3, 4}},
		{DC: "zenith", Nodes: []ring.NodeID{7}},
	},
	Nodes: []ring.NodeID{1, 2, 3, 4, 5, 6, 7},
}

func TestQuorumsMatchTheLevelsSpeltOut(t *testing.T) {
	for mask := range 1 << len(moving.Nodes) {
		var nodes nodeSet
		has := map[ring.NodeID]int{}
		for i, id := range moving.Nodes {
			if mask&(1<<i) != 0 {
				nodes.add(id)
				has[id] = 1
			}
		}
		local := has[1]+has[2]+has[3] >= 2 && has[2]+has[3]+has[4] >= 2
		for level, want := range map[Level]bool{
			One: has[1]+has[2]+has[3] > 0 && has[2]+has[3]+has[4] > 0, Quorum: local, SafeQuorum: local,
			EachSafeQuorum: local && has[5]+has[6]+has[7] == 3,
		} {
			q := newQuorum(moving, "west", level)
			wanted := slices.ContainsFunc(moving.Nodes, func(id ring.NodeID) bool { return q.wants(id, nodes) })
			if q.metBy(nodes) != want || wanted == want {
				t.Errorf("%v by %v: met %v, wants more %v", level, nodes, q.metBy(nodes), wanted)
			}
		}
	}
}

func TestADataCentreWithNoReplicaHasNoQuorum(t *testing.T) {
	if newQuorum(moving, "north", Quorum).metBy(nodeSet{1<<8 - 1}) {
		t.Error("met by other data centres")
	}
}

func TestRetriesGetATenthOfTheTraffic(t *testing.T) {
	var b budget
	spent := 0
	for range 100_000 {
		if b.earn(); b.spend() {
			spent++
		}
	}
	if want := 100_000/retryCost + maxDebt/retryCost; spent < want-1 || spent > want+1 {
		t.Errorf("%d retries, want %d", spent, want)
	}
}
