package steward

import "dynonode/coordinator/request"

// A promise to a new steward carries two entries and the group's table. A group whose promises did not fit into a
// message could never have a steward again. These bounds keep the entries and the table's replies small, and
// request.MaxStagedBytes bounds the rest of the table. One huge key or request can still take an entry past its
// bound. peer.MaxPayload has room for that.
const (
	// entryBytes is the size of the requests that a round takes from the inbox.
	entryBytes = 4 << 20
	// repairBytes is how much an entry may carry of keys on which the replicas differ.
	repairBytes = 16 << 20
	// fullEntryBytes is the size at which an entry takes no further job. Only jobs that have waited for locks, and
	// the deltas of transactions, bring it that far.
	fullEntryBytes = 32 << 20

	// bundleResultBytes is the size of results at which the rest of a bundle's tasks must be sent again.
	bundleResultBytes = 1 << 20
	// The table has a row for each lane, and a node has many lanes of single tasks. Such a row may keep a reply of
	// laneReplyBytes. Once all rows have tableReplyBytes, it may keep only shortReplyBytes.
	laneReplyBytes, shortReplyBytes = 64 << 10, 1 << 10
	tableReplyBytes                 = 16 << 20
)

// loggedBytes bounds the replies that the table keeps for one task of a job. A write with a longer reply
// runs under leases, where its client's node has the reply before the commit. So no takeover loses a reply.
func (r *round) loggedBytes(j *job) int {
	switch {
	case j.Sender.Lane < request.FirstOwnLane:
		return bundleResultBytes
	case r.proposer.Table().ReplyBytes()+r.rowBytes < tableReplyBytes:
		return laneReplyBytes
	}
	return shortReplyBytes
}

// hasRoomFor reports whether the table can keep a transaction's deltas, beside those of the others.
func (r *round) hasRoomFor(deltas []byte) bool {
	if len(deltas) == 0 {
		return true
	}
	size := r.proposer.Table().TxnBytes() + len(deltas)
	for _, txn := range r.entry.Begun { // these reach the table only when the round commits
		size += len(txn.Deltas)
	}
	return size <= request.MaxStagedBytes
}
