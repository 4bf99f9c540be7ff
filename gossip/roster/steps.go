package roster

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"dynonode/ring"
)

// ErrBusy makes a move wait for the one before it.
var ErrBusy = errors.New("slots are moving already")

// Found returns the first roster of a new cluster.
func Found(cluster string, founder Member, replicas int, now time.Time) Roster {
	founder.ID = 1
	founder.Lifecycle = Settled
	r := Roster{
		Cluster: cluster, Epoch: 1, PlacementEpoch: 1, Replicas: replicas, LastID: 1, Members: []Member{founder},
		Purge: PurgeState{At: now.UnixNano()}, Protocol: Protocol2, Founded: now.UnixNano(),
	}
	tokens := ring.Allocate(nil, r.staying(founder.DC), replicas)
	r.Plans = map[string]ring.Plans{founder.DC: {Present: ring.Plan{Replicas: replicas, Tokens: tokens}}}
	return r
}

// step begins a step that replaces the placement. The caller changes its members or plans.
func (r Roster) step() Roster {
	if r.WriteProtocol() == Protocol2 {
		r.Retired = r.retiredWithPresent()
	}
	r.Epoch++
	r.PlacementEpoch = r.Epoch
	r.Members = slices.Clone(r.Members)
	r.Plans = maps.Clone(r.Plans)
	return r
}

// set changes a member of a roster that step has just returned.
func (r Roster) set(i int, lifecycle Lifecycle) {
	r.Members[i].Lifecycle = lifecycle
	r.Members[i].Since = 0
	if lifecycle == Waiting {
		r.Members[i].Since = r.Epoch
	}
}

// With returns the step that gives the named member a lifecycle.
func (r Roster) With(name string, lifecycle Lifecycle) Roster {
	next := r.step()
	next.set(r.index(name), lifecycle)
	return next.replanned(r)
}

// BusyWith returns ErrBusy if a member has one of the lifecycles.
func (r Roster) BusyWith(lifecycles ...Lifecycle) error {
	for _, m := range r.Members {
		if slices.Contains(lifecycles, m.Lifecycle) {
			return fmt.Errorf("%w: %s is %s", ErrBusy, m.Name, m.Lifecycle)
		}
	}
	return nil
}

// Busy returns ErrBusy while slots are moving.
func (r Roster) Busy() error {
	membersMove := r.BusyWith(Streaming, Departing, Dropped)
	for dc, plans := range r.Plans {
		if plans.Next != nil {
			return cmp.Or(membersMove, fmt.Errorf("%w in %s", ErrBusy, dc))
		}
	}
	return membersMove
}

// Admit returns the step that adds members, whose names the roster must not have.
func (r Roster) Admit(members ...Member) (Roster, error) {
	if err := r.Busy(); err != nil {
		return r, err
	}
	if int(r.LastID)+len(members) > math.MaxUint16 {
		return r, errors.New("the cluster has used up its node ids")
	}
	next := r.step()
	for _, m := range members {
		next.LastID++
		m.ID = next.LastID
		m.Lifecycle = Streaming
		next.Members = append(next.Members, m)
	}
	return next.replanned(r), nil
}

// Readmit returns the step that gives m, which has been wiped or has gone back in time, the membership of its name.
// The last settled member stays settled: there is nobody to refill from, and somebody must vote.
//
// A member that was departing is dropped if it has no data left to hand over. If it has kept its data, that may
// be the only copy of its slots. It then stays and refills, which cancels the departure.
func (r Roster) Readmit(m Member, hasData bool) (Roster, error) {
	i := r.index(m.Name)
	switch lifecycle := r.Members[i].Lifecycle; {
	case lifecycle == Dropped:
		return r, r.BusyWith(Dropped)
	case lifecycle == Departing && hasData:
		next := r.With(m.Name, Refilling)
		next.Members[i].Incarnation = m.Incarnation
		return next, nil
	case lifecycle == Departing:
		return r.With(m.Name, Dropped), nil
	}
	next := r.step()
	next.Members[i].Incarnation = m.Incarnation
	if r.Members[i].Lifecycle == Settled && len(r.Unanimity().Voters) > 1 {
		next.set(i, Refilling)
	}
	return next, nil
}

// Conclude returns the step that ends a move: joiners settle, leavers go, and the next plans become the present ones.
func (r Roster) Conclude() Roster {
	next := r.step()
	next.Members = slices.DeleteFunc(next.Members, func(m Member) bool { return m.Lifecycle.Leaves() })
	if r.WriteProtocol() == Protocol1 {
		return next
	}
	for i, m := range next.Members {
		if m.Lifecycle == Streaming {
			next.set(i, Settled)
		}
	}
	next.Plans = map[string]ring.Plans{}
	for _, dc := range next.dcs() {
		next.Plans[dc] = ring.Plans{Present: r.PlansOf(dc).Latest()}
	}
	return next
}

// Upgrade returns the step from protocol 1 to protocol 2.
func (r Roster) Upgrade() Roster {
	next := r.step()
	next.Protocol = Protocol2
	next.Retired = r.retiredWithPresent()
	next.Plans = map[string]ring.Plans{}
	for _, dc := range r.dcs() {
		next.Plans[dc] = r.PlansOf(dc)
	}
	return next
}

// Forced returns the step r as a minority takes it on an operator's order. Its epoch leaps past any
// that the other side of a split can have reached, so that this roster wins when the sides meet.
func (r Roster) Forced() Roster {
	const leap = 1 << 10
	r.Epoch += leap
	r.PlacementEpoch = r.Epoch
	return r
}
