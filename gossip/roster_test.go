package gossip

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"dynonode/internal/disk"
)

func newMember(name string) Member {
	return Member{Name: name, DC: "dc1", Rack: "rack1", Weight: 1, Incarnation: name + "1"}
}

func settledRoster(t *testing.T, names ...string) Roster {
	roster := found("cluster", newMember(names[0]), 3)
	for _, name := range names[1:] {
		next, err := roster.admit(newMember(name))
		if err != nil {
			t.Fatal(err)
		}
		roster = next.with(name, Settled)
	}
	return roster
}

func TestNodesJoinOneAtATime(t *testing.T) {
	base := settledRoster(t, "a")
	joining, _ := base.admit(newMember("b"))
	if _, err := joining.admit(newMember("c")); !errors.Is(err, errQueued) {
		t.Errorf("a second join: %v", err)
	}
	if len(base.Members) != 1 || joining.Epoch != 2 || joining.with("b", Settled).check() != nil || joining.Members[1].Lifecycle != Streaming {
		t.Errorf("from %+v to %+v", base, joining)
	}
}

func TestAWipedNodeKeepsItsSeatButNotItsVote(t *testing.T) {
	wiped := newMember("b")
	wiped.Incarnation = "b2"
	for names, want := range map[string]string{"a b": "[a] 1", "a b c": "[a c] 2", "a b c d": "[a c d] 3"} {
		roster := settledRoster(t, strings.Fields(names)...)
		if got := fmt.Sprint(roster.voters(wiped)); got != want {
			t.Errorf("of %s: voters %s, want %s", names, got, want)
		}
		next, err := roster.admit(wiped)
		if seat, _ := next.member("b"); err != nil || seat.ID != 2 || seat.Lifecycle != Refilling || next.seats(newMember("b")) {
			t.Errorf("of %s: seat %+v, error %v", names, seat, err)
		}
	}
}

func TestAnAcceptorKeepsItsPromise(t *testing.T) {
	first, second := &Roster{Epoch: 1}, &Roster{Epoch: 2}
	v := vote{}.consider(motion{Ballot: ballot{1, "x"}, Next: first}).consider(motion{Ballot: ballot{2, "a"}})
	if v = v.consider(motion{Ballot: ballot{1, "y"}, Next: second}); v.Next != first || v.Promised != (ballot{2, "a"}) {
		t.Errorf("vote %+v", v)
	}
}

func TestTheStateFileIsCheckedWhenRead(t *testing.T) {
	dir := disk.NewMemory()
	if err := (saved{Name: "a", Boot: 41, Roster: settledRoster(t, "a", "b")}).write(dir); err != nil {
		t.Fatal(err)
	}
	if state, err := loadState(dir, "a"); err != nil || state.Boot != 41 || len(state.Roster.Members) != 2 {
		t.Fatalf("read %+v, error %v", state, err)
	}
	if _, err := loadState(dir, "z"); err == nil || !strings.Contains(err.Error(), `belongs to the node "a"`) {
		t.Errorf("under another name: %v", err)
	}
	good, _ := dir.ReadFile(stateFile)
	for want, data := range map[string][]byte{
		"checksum": bytes.Replace(good, []byte(`"boot": 41`), []byte(`"boot": 40`), 1),
		"damaged":  good[:len(good)/2],
		"format 2": bytes.Replace(good, []byte(`"format": 1`), []byte(`"format": 2`), 1),
	} {
		if err := dir.WriteFile(stateFile, data); err != nil {
			t.Fatal(err)
		}
		if _, err := loadState(dir, "a"); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), stateFile) {
			t.Errorf("want an error about %s, got %v", want, err)
		}
	}
}
