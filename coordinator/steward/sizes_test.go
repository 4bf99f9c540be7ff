package steward

import (
	"testing"

	"dynonode/coordinator/group"
	"dynonode/coordinator/paxos"
	"dynonode/coordinator/quorum"
	"dynonode/coordinator/request"
	"dynonode/gossip"
	"dynonode/internal/record"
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

// roundWithRoomFor returns a round whose table has only room bytes left. Its pieces share their memory.
func roundWithRoomFor(room int) *round {
	deltas := make([]byte, 1<<20)
	pieces := make([]*paxos.Txn, request.MaxStagedBytes/len(deltas))
	for i := range pieces {
		pieces[i] = &paxos.Txn{ID: paxos.TxnID(1000 + i), Kind: paxos.Piece, Deltas: deltas}
	}
	r := roundAfter(pieces...)
	excess := r.proposer.Table().TxnBytes() + room - request.MaxStagedBytes
	pieces[0].Deltas = deltas[excess:]
	return r
}

// leaseAndHold gives a transaction a lease, and then asks for its hold.
func (r *round) leaseAndHold(txn paxos.TxnID, deltas []byte) request.Status {
	r.locks.extend(&lock{txn: txn}, nil, false)
	return r.stepTxn(&request.Task{Kind: request.Hold, Txn: txn, Epoch: 1, Deltas: deltas})
}

func deltaOfAPut() []byte {
	head := record.Head{Stamp: record.Stamp{Time: 1}, Value: []byte("v")}
	delta := record.Delta{Key: record.NewKey(0, []byte("k")), Record: record.Record{Head: head}}
	return delta.Append(nil)
}

func TestAHoldIsRefusedIfTheTableHasNoRoomForItsDeltas(t *testing.T) {
	const txn = 1
	put := deltaOfAPut()
	for _, c := range []struct {
		name   string
		room   int
		deltas []byte
		want   request.Status
	}{
		{"deltas that just fit", len(put), put, request.Done},
		{"one byte too many", len(put) - 1, put, request.Lost},
		// A transaction whose own pieces have filled the table must still be able to commit.
		{"no deltas, and a table past its bound", -1, nil, request.Done},
	} {
		r := roundWithRoomFor(c.room)
		if got := r.leaseAndHold(txn, c.deltas); got != c.want {
			t.Errorf("%s: the status is %v, want %v", c.name, got, c.want)
		}
		held, recorded := r.locks.isHeld(txn), r.record(txn) != nil
		if want := c.want == request.Done; held != want || recorded != want {
			t.Errorf("%s: held is %t and recorded is %t, want both %t", c.name, held, recorded, want)
		}
	}
}

func TestTheHoldsOfOneRoundShareTheRoomInTheTable(t *testing.T) {
	put := deltaOfAPut()
	r := roundWithRoomFor(len(put))
	first := r.leaseAndHold(1, put)
	second := r.leaseAndHold(2, put)
	if first != request.Done || second != request.Lost {
		t.Errorf("the statuses are %v and %v, want %v and %v", first, second, request.Done, request.Lost)
	}
}
