package steward

import (
	"testing"

	"dynonode/coordinator/group"
	"dynonode/coordinator/paxos"
	"dynonode/coordinator/quorum"
	"dynonode/coordinator/request"
	"dynonode/gossip"
	"dynonode/ring"
)

// These bounds are too costly to reach in a simulated cluster, so the tests put a round into the state that they need.

// roundAfter returns a round of a group of one node, whose last entry has begun some records of transactions.
func roundAfter(records ...*paxos.Txn) *round {
	const self ring.NodeID = 1
	alone := quorum.Quorum{quorum.Majority([]ring.NodeID{self})}
	ballot := paxos.Ballot{Counter: 1, Node: self}
	proposer := paxos.NewProposer(ballot)
	proposer.Promised(self, &paxos.Acceptor{Promised: ballot})
	proposer.Accepted(self, proposer.Recover(alone).Position, alone)
	entry := &paxos.Entry{Begun: records}
	for _, txn := range records {
		entry.Open = append(entry.Open, txn.ID)
	}
	proposer.Accepted(self, proposer.Propose(entry).Position, alone)

	g := &group.Group{Slots: *ring.AllSlots()}
	return &round{
		term: &term{group: g, proposer: proposer, locks: newLocks()},
		roll: &group.Members{Group: g, View: new(gossip.View)},
	}
}

// A replica that takes no entries needs the same repair in every round. If that filled the entry, no job would ever run.
func TestAHugeRepairKeepsNoJobWaiting(t *testing.T) {
	huge := make([]byte, fullEntryBytes)
	for _, c := range []struct {
		name           string
		copied, fresh  []byte
		served, parked int
	}{
		{name: "a repair", copied: huge, served: 1},
		{name: "the deltas of a transaction", fresh: huge, parked: 1},
	} {
		r := roundAfter()
		r.copied = c.copied
		r.fresh = c.fresh
		r.jobs = []*job{{Bundle: &request.Bundle{Tasks: []request.Task{{Kind: request.Advance}}}}}
		r.runJobs()
		if len(r.served) != c.served || len(r.parked) != c.parked {
			t.Errorf("after %s, %d jobs are served and %d parked, want %d and %d", c.name, len(r.served), len(r.parked), c.served, c.parked)
		}
	}
}
