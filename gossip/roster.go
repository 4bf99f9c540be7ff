package gossip

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"dynonode/ring"
)

// Lifecycle is where a member stands with its slots.
type Lifecycle string

// A new member is Streaming and then Settled. One that comes back wiped is
// Refilling and then Settled.
const (
	// Streaming takes writes for slots that it does not own yet.
	Streaming Lifecycle = "streaming"
	// Refilling owns slots, but has lost them and counts in no quorum.
	Refilling Lifecycle = "refilling"
	Settled   Lifecycle = "settled"
)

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
}

// Roster says who is in the cluster. It changes one step at a time, and each
// step has the next epoch. The zero Roster is that of a node with no cluster.
type Roster struct {
	Cluster  string      `json:"cluster"`
	Epoch    uint32      `json:"epoch"`
	Replicas int         `json:"replicas"`
	LastID   ring.NodeID `json:"last_id"`
	Members  []Member    `json:"members"`
}

// errQueued makes nodes that start together join one after another, so that a
// slot only ever moves between two sets of owners.
var errQueued = errors.New("another node is joining")

func found(cluster string, founder Member, replicas int) Roster {
	founder.ID, founder.Lifecycle = 1, Settled
	return Roster{Cluster: cluster, Epoch: 1, Replicas: replicas, LastID: 1, Members: []Member{founder}}
}

func (r Roster) index(name string) int {
	return slices.IndexFunc(r.Members, func(m Member) bool { return m.Name == name })
}

func (r Roster) member(name string) (Member, bool) {
	if i := r.index(name); i >= 0 {
		return r.Members[i], true
	}
	return Member{}, false
}

// seats reports whether the roster has m, with m's present data directory.
func (r Roster) seats(m Member) bool {
	seated, ok := r.member(m.Name)
	return ok && seated.Incarnation == m.Incarnation
}

func (r Roster) step() Roster {
	r.Epoch++
	r.Members = slices.Clone(r.Members)
	return r
}

// fits returns an error if the settings of m rule out a seat in the roster.
func (r Roster) fits(m Member, replicas int) error {
	if replicas != r.Replicas {
		return fmt.Errorf("the cluster keeps %d replicas, but this node was started with --replicas %d", r.Replicas, replicas)
	}
	if seated, ok := r.member(m.Name); ok && (seated.DC != m.DC || seated.Rack != m.Rack) {
		return fmt.Errorf("the cluster has %q at --dc %s --rack %s, but this node was started with --dc %s --rack %s",
			m.Name, seated.DC, seated.Rack, m.DC, m.Rack)
	}
	return nil
}

// admit returns the step that seats m: in a new seat, or in that of its name.
func (r Roster) admit(m Member) (Roster, error) {
	next := r.step()
	if i := r.index(m.Name); i >= 0 {
		next.Members[i].Incarnation = m.Incarnation
		if r.Members[i].Lifecycle == Settled {
			next.Members[i].Lifecycle = Refilling
		}
		return next, nil
	}
	if i := slices.IndexFunc(r.Members, func(m Member) bool { return m.Lifecycle == Streaming }); i >= 0 {
		return r, fmt.Errorf("%w: %s", errQueued, r.Members[i].Name)
	}
	if r.LastID == math.MaxUint16 {
		return r, errors.New("the cluster has used up its node ids")
	}
	next.LastID++
	m.ID, m.Lifecycle = next.LastID, Streaming
	next.Members = append(next.Members, m)
	return next, nil
}

// settle returns the step that makes the named member a full owner.
func (r Roster) settle(name string) Roster {
	next := r.step()
	next.Members[r.index(name)].Lifecycle = Settled
	return next
}

// voters returns who decides the next step, and how many of them must agree.
// A proposer that was wiped has forgotten its votes and casts none. The one
// other voter of two is in every majority, and so can stand for one.
func (r Roster) voters(proposer Member) (names []string, need int) {
	seats := 0
	for _, m := range r.Members {
		if m.Lifecycle == Settled {
			if seats++; m.Name != proposer.Name || m.Incarnation == proposer.Incarnation {
				names = append(names, m.Name)
			}
		}
	}
	return names, max(min(seats/2+1, len(names)), 1)
}

func (r Roster) ring() *ring.Ring {
	nodes := make([]ring.Node, len(r.Members))
	for i, m := range r.Members {
		nodes[i] = ring.Node{
			ID: m.ID, Name: m.Name, DC: m.DC, Rack: m.Rack, Weight: m.Weight, Joining: m.Lifecycle == Streaming,
		}
	}
	return ring.New(nodes, r.Replicas)
}

// check returns an error for a roster that no series of steps can have made.
func (r Roster) check() error {
	const maxWeight = 64
	if r.Cluster == "" || r.Epoch == 0 || r.Replicas < 1 || len(r.Members) == 0 {
		return errors.New("the roster is incomplete")
	}
	ids := map[ring.NodeID]bool{0: true}
	for i, m := range r.Members {
		if ids[m.ID] || m.ID > r.LastID || r.index(m.Name) != i || m.Weight < 1 || m.Weight > maxWeight ||
			!slices.Contains([]Lifecycle{Streaming, Refilling, Settled}, m.Lifecycle) {
			return fmt.Errorf("the roster's line for %q is not valid", m.Name)
		}
		ids[m.ID] = true
	}
	return nil
}
