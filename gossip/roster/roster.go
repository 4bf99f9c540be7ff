package roster

import (
	"errors"
	"fmt"
	"slices"

	"dynonode/ring"
)

// Lifecycle is where a member stands with its slots.
type Lifecycle string

// The lifecycles.
//
//	Waiting ⇄ Streaming → Settled → Departing or Dropped → out of the roster
//	                         ⇅
//	                     Refilling ← Departing, if it has gone back in time
const (
	// Streaming takes writes for slots that it does not own yet.
	Streaming Lifecycle = "streaming"
	// Waiting fell silent while it was streaming. It has no part in any slot.
	Waiting Lifecycle = "waiting"
	// Refilling owns slots, but has lost what it had of them and counts in no quorum.
	Refilling Lifecycle = "refilling"
	// Settled owns slots and has their data.
	Settled Lifecycle = "settled"
	// Departing owns its slots until their pending owners have them.
	Departing Lifecycle = "departing"
	// Dropped is like Departing, but is dead, and is refused if it comes back.
	Dropped Lifecycle = "dropped"
)

var lifecycles = []Lifecycle{Streaming, Waiting, Refilling, Settled, Departing, Dropped}

// Leaves reports whether the member is on its way out.
func (l Lifecycle) Leaves() bool { return l == Departing || l == Dropped }

// Whole reports whether the member has the data of the slots that it owns.
func (l Lifecycle) Whole() bool { return l == Settled || l == Departing }

// Owns reports whether the member owns slots at present.
func (l Lifecycle) Owns() bool { return l != Streaming && l != Waiting }

// The bounds of a member's weight, and of the number of copies in a data centre.
const MaxWeight, MaxReplicas = 64, 64

// The write protocols. A cluster that release 1 founded runs the first until all its
// members have been upgraded. It never goes back.
const Protocol1, Protocol2 = 1, 2

// Member is a node's line in the roster.
type Member struct {
	ID     ring.NodeID `json:"id"`
	Name   string      `json:"name"`
	DC     string      `json:"dc"`
	Rack   string      `json:"rack"`
	Weight int         `json:"weight"`
	// Incarnation identifies the data directory.
	Incarnation string    `json:"incarnation"`
	Lifecycle   Lifecycle `json:"lifecycle"`
	// Since is the epoch from which a member has been Waiting.
	Since uint32 `json:"since,omitempty"`
}

// Roster says who is in the cluster. The zero Roster is that of a node with no cluster.
type Roster struct {
	Cluster string `json:"cluster"`
	Epoch   uint32 `json:"epoch"`
	// PlacementEpoch is the latest epoch that changed the members or their slots.
	PlacementEpoch uint32 `json:"placed"`
	// Replicas is the number of copies in a data centre that has no plans yet.
	Replicas int         `json:"replicas"`
	LastID   ring.NodeID `json:"last_id"`
	Members  []Member    `json:"members"`
	Purge    PurgeState  `json:"horizon"`

	// The fields below are all empty under protocol 1, so that release 1 can read such a roster
	// and arrives at the same checksum.

	// Protocol is zero for protocol 1. Read it through WriteProtocol.
	Protocol int `json:"protocol,omitempty"`
	// Founded is when the cluster was founded, in Unix nanoseconds. It is zero if release 1 founded it.
	Founded int64 `json:"founded,omitempty"`
	// Plans says where each data centre has its slots.
	Plans map[string]ring.Plans `json:"plans,omitempty"`
	// Retired is the earlier placements whose groups may not all be sealed, oldest first.
	Retired []Placement `json:"retired,omitempty"`
	// Settings has those that were chosen for the whole cluster while it ran, by name.
	Settings map[string]string `json:"settings,omitempty"`
}

// WriteProtocol returns the write protocol of the cluster.
func (r Roster) WriteProtocol() int { return max(r.Protocol, Protocol1) }

func (r Roster) index(name string) int {
	return slices.IndexFunc(r.Members, func(m Member) bool { return m.Name == name })
}

// Has reports whether a member has the name.
func (r Roster) Has(name string) bool { return r.index(name) >= 0 }

// Member returns the member that has the name.
func (r Roster) Member(name string) (m Member, ok bool) {
	if i := r.index(name); i >= 0 {
		return r.Members[i], true
	}
	return Member{}, false
}

// Includes reports whether the named node is a member with the given data directory, and has not been dropped.
func (r Roster) Includes(name, incarnation string) bool {
	m, ok := r.Member(name)
	return ok && m.Incarnation == incarnation && m.Lifecycle != Dropped
}

// Fits returns an error if the roster has a member of m's name with other settings.
func (r Roster) Fits(m Member) error {
	listed, ok := r.Member(m.Name)
	if ok && (listed.DC != m.DC || listed.Rack != m.Rack || listed.Weight != m.Weight) {
		return fmt.Errorf("the cluster has %q at --dc %s --rack %s --weight %d, but this node was started with --dc %s --rack %s --weight %d",
			m.Name, listed.DC, listed.Rack, listed.Weight, m.DC, m.Rack, m.Weight)
	}
	return nil
}

// Check returns an error for a roster that no series of steps can have made.
func (r Roster) Check() error {
	if r.Cluster == "" || r.Epoch == 0 || r.Replicas < 1 || len(r.Members) == 0 {
		return errors.New("the roster is incomplete")
	}
	if r.WriteProtocol() > Protocol2 {
		return fmt.Errorf("the roster has write protocol %d, which this version of dynonode does not know", r.Protocol)
	}
	for _, placement := range r.Retired {
		if r.WriteProtocol() == Protocol1 || placement.Epoch >= r.PlacementEpoch {
			return fmt.Errorf("the roster cannot have retired the placement of epoch %d", placement.Epoch)
		}
		if err := r.under(placement).checkPlacement(); err != nil {
			return err
		}
	}
	return r.checkPlacement()
}

func (r Roster) checkPlacement() error {
	taken := map[ring.NodeID]bool{0: true}
	for i, m := range r.Members {
		unique := !taken[m.ID] && m.ID <= r.LastID && r.index(m.Name) == i
		if !unique || m.Weight < 1 || m.Weight > MaxWeight || !slices.Contains(lifecycles, m.Lifecycle) {
			return fmt.Errorf("the roster's line for %q is not valid", m.Name)
		}
		taken[m.ID] = true
	}
	return r.checkPlans()
}
