package roster

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"dynonode/ring"
)

func newMember(name string) Member {
	return Member{Name: name, DC: "dc1", Rack: "rack1", Weight: 1, Incarnation: name + "1"}
}

func settledRoster(t *testing.T, names ...string) Roster {
	roster := Found("cluster", newMember(names[0]), 3, time.Unix(1, 0))
	for _, name := range names[1:] {
		next, err := roster.Admit(newMember(name))
		if err != nil {
			t.Fatal(err)
		}
		roster = next.Conclude()
	}
	return roster
}

func TestNodesJoinTogetherAndLaterOnesWait(t *testing.T) {
	base := settledRoster(t, "a")
	joining, _ := base.Admit(newMember("b"), newMember("c"))
	if _, err := joining.Admit(newMember("d")); !errors.Is(err, ErrBusy) {
		t.Errorf("a second join: %v", err)
	}
	if got := fmt.Sprint(joining.Ring().Group(0).Sets); got != "[{dc1 [1]} {dc1 [1 2 3]}]" || joining.Check() != nil {
		t.Errorf("while they stream: %s, %v", got, joining.Check())
	}
	if got := fmt.Sprint(joining.Conclude().Ring().Group(0).Sets); got != "[{dc1 [1 2 3]}]" || joining.Conclude().Busy() != nil {
		t.Errorf("afterwards: %s", got)
	}
	if len(base.Members) != 1 || base.Plans["dc1"].Next != nil {
		t.Errorf("the step has changed its base: %+v", base)
	}
}

func TestAJoinerThatIsSetAsideLeavesTheSlotsWhereTheyWere(t *testing.T) {
	base := settledRoster(t, "a", "b", "c")
	joining, _ := base.Admit(newMember("d"))
	parked := joining.With("d", Waiting)
	if !reflect.DeepEqual(parked.Plans, base.Plans) || parked.Busy() != nil {
		t.Errorf("the plans are %+v", parked.Plans)
	}
	if resumed := parked.With("d", Streaming); !reflect.DeepEqual(resumed.Plans, joining.Plans) {
		t.Errorf("the node would stream other slots when it is back: %+v", resumed.Plans)
	}
}

func TestAForcedRemovalTakesNoSlotFromASurvivor(t *testing.T) {
	base := settledRoster(t, "a", "b", "c", "d", "e", "f", "g")
	forced := base.Drop([]string{"a", "e"}, true)
	if err := cmp.Or(forced.Check(), forced.Busy()); err != nil {
		t.Fatal(err)
	}
	before, after := base.Ring(), forced.Ring()
	for slot := range ring.Slot(ring.Slots) {
		for _, id := range before.Owners(slot, "dc1") {
			if id != 1 && id != 5 && !after.Group(slot).Has(id) || len(after.Owners(slot, "dc1")) != 3 {
				t.Fatalf("slot %d went from %v to %v", slot, before.Owners(slot, "dc1"), after.Owners(slot, "dc1"))
			}
		}
	}
}

func TestARosterWithTokensOfAStrangerIsRefused(t *testing.T) {
	roster := settledRoster(t, "a", "b")
	roster.Members = roster.Members[:1]
	if err := roster.Check(); err == nil || !strings.Contains(err.Error(), "not a member") {
		t.Errorf("got %v", err)
	}
}

func TestAWipedNodeKeepsItsMembershipButNotItsVote(t *testing.T) {
	wiped := newMember("b")
	wiped.Incarnation = "b2"
	for names, want := range map[string]string{"a b": "{[a] 1 false}", "a b c": "{[a c] 2 false}", "a b c d": "{[a c d] 3 false}"} {
		roster := settledRoster(t, strings.Fields(names)...)
		if got := fmt.Sprint(roster.Electorate(wiped)); got != want {
			t.Errorf("of %s: voters %s, want %s", names, got, want)
		}
		next, err := roster.Readmit(wiped, false)
		if member, _ := next.Member("b"); err != nil || member.ID != 2 || member.Lifecycle != Refilling || next.Includes("b", "b1") {
			t.Errorf("of %s: member %+v, error %v", names, member, err)
		}
	}
}

func TestWhatARemovalWouldCost(t *testing.T) {
	roster := settledRoster(t, "a", "b", "c", "d")
	refilling := roster.With("d", Refilling)
	for _, c := range []struct {
		roster              Roster
		names               string
		fewerCopies, losing bool
	}{
		{roster, "a", false, false},
		{roster, "a b", true, true},
		{refilling, "a", false, true},
		{refilling, "d", false, false},
	} {
		names := strings.Fields(c.names)
		copies, data := c.roster.CheckCopiesWithout(names), c.roster.CheckDataWithout(names)
		if (copies != nil) != c.fewerCopies || (data != nil) != c.losing {
			t.Errorf("without %s: %v; %v", c.names, copies, data)
		}
	}
}

// release1Roster is a roster as release 1 encodes it.
const release1Roster = `{"cluster":"c","epoch":4,"placed":3,"replicas":3,"last_id":1,` +
	`"members":[{"id":1,"name":"a","dc":"dc1","rack":"rack1","weight":1,"incarnation":"a1","lifecycle":"settled"}],` +
	`"horizon":{"fence":0,"floor":0,"at":0,"marks":null}}`

func protocol1Roster(t *testing.T) (roster Roster) {
	if err := json.Unmarshal([]byte(release1Roster), &roster); err != nil {
		t.Fatal(err)
	}
	return roster
}

func TestProtocol1WritesNothingThatRelease1DoesNotKnow(t *testing.T) {
	roster := protocol1Roster(t)
	if got, _ := json.Marshal(roster); string(got) != release1Roster {
		t.Errorf("encoded as %s", got)
	}
	joining, _ := roster.Admit(newMember("b"))
	if joining.Protocol != 0 || joining.Retired != nil || joining.Plans != nil {
		t.Errorf("a join made %+v", joining)
	}
}

func TestProtocol2RetiresEachPlacementThatItReplaces(t *testing.T) {
	joining, _ := protocol1Roster(t).Upgrade().Admit(newMember("b"))
	roster := joining.Conclude()
	if err := roster.Check(); err != nil {
		t.Fatal(err)
	}
	known := joining.Ring()
	retired := roster.RetiredPlacements(map[uint32]*ring.Ring{joining.PlacementEpoch: known})
	var got []string
	for _, placement := range retired {
		last := placement.Members[len(placement.Members)-1]
		got = append(got, fmt.Sprintf("%d %v %s %s", placement.Epoch, placement.Protocol1, last.Name, last.Lifecycle))
	}
	if want := "3 true a settled, 5 false a settled, 6 false b streaming"; strings.Join(got, ", ") != want {
		t.Fatalf("retired %q, want %s", got, want)
	}
	if retired[2].Ring != known || retired[0].Ring.Group(0).Has(2) {
		t.Error("a retired placement has the wrong ring")
	}
	forgetful := roster.ForgetRetired()
	if forgetful.Retired != nil || forgetful.PlacementEpoch != roster.PlacementEpoch || forgetful.Epoch != roster.Epoch+1 {
		t.Errorf("forgetting made %+v", forgetful)
	}
}
