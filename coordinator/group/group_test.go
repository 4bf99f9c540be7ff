package group

import (
	"testing"
	"time"

	"dynonode/gossip"
	"dynonode/gossip/roster"
	"dynonode/ring"
)

func member(name string) roster.Member {
	return roster.Member{Name: name, DC: "dc1", Rack: "rack1", Weight: 1, Incarnation: name + "1"}
}

func TestAGroupHasMovedOnlyIfTheNextStepEndedItsMove(t *testing.T) {
	founded := roster.Found("cluster", member("a"), 3, time.Unix(1, 0))
	joining, err := founded.Admit(member("b"), member("c"))
	if err != nil {
		t.Fatal(err)
	}
	parked := joining.With("c", roster.Waiting)
	for name, row := range map[string]struct {
		present roster.Roster
		want    bool
	}{
		"the move goes on":                 {joining, false},
		"it has ended":                     {joining.Conclude(), true},
		"it has ended, and another begun":  {joining.Conclude().With("c", roster.Departing), true},
		"a joiner has been parked":         {parked, false},
		"it has ended under a later group": {parked.With("c", roster.Streaming).Conclude(), false},
		"the group has been forgotten":     {joining.Conclude().ForgetRetired(), false},
	} {
		g := newLayout(&roster.Placement{Epoch: joining.PlacementEpoch, Members: joining.Members, Ring: joining.Ring()}, "dc1").Groups[0]
		view := &gossip.View{Ring: row.present.Ring(), Retired: row.present.RetiredPlacements(nil)}
		if got := g.hasMoved(view); got != row.want {
			t.Errorf("%s: hasMoved is %v", name, got)
		}
	}
}

func TestTheFormerOwnersSealAGroupWhoseHeirsAreGone(t *testing.T) {
	g := &Group{DC: "dc1", sets: [][]ring.NodeID{{1, 2, 3}, {1}}}
	for id := range ring.NodeID(3) {
		g.replicas = append(g.replicas, replica{Member: roster.Member{ID: id + 1, Lifecycle: roster.Settled}})
	}
	founded := roster.Found("cluster", member("a"), 1, time.Unix(1, 0))
	// The view has none of the group's nodes, so the one heir has no say.
	view := &gossip.View{PlacementEpoch: 1, Ring: founded.Ring(), Retired: []*roster.Placement{{}}}
	if !g.hasMoved(view) {
		t.Fatal("the group has not moved")
	}
	if sets := g.Under(view).Quorum; len(sets) != 2 {
		t.Errorf("the quorum is %v", sets)
	}
}
