package paxos

import "dynonode/internal/wire"

// Acceptor is one replica's state in one group. The zero Acceptor has heard of nothing.
// Its owner must log each change, and answer only once the change is synced.
type Acceptor struct {
	// Promised is the lowest ballot that the replica listens to.
	Promised Ballot
	// Position is where it last accepted an entry. Its ballot is never above Promised.
	Position Position
	// Previous is committed and merged. Pending follows it, and was accepted at Position.
	Previous, Pending *Entry
	// Merged means that Pending is known to be committed, and has been merged too.
	Merged bool
	Table  Table
}

// Prepare promises to refuse ballots below b, unless a higher one has that promise already.
func (a *Acceptor) Prepare(b Ballot) (promised bool) {
	if b.Compare(a.Promised) < 0 {
		return false
	}
	a.Promised = b
	return true
}

// Verdict is what a replica makes of an Accept.
type Verdict uint8

const (
	// Fresh is accepted, and acknowledged once that is synced.
	Fresh Verdict = iota + 1
	// Duplicate has been accepted before. Its acknowledgement waits for the sync too.
	Duplicate
	// Refused comes from a steward that has been replaced.
	Refused
	// Overtaken arrives after a later entry of the same steward.
	Overtaken
	// Incomplete leaves out a previous entry that the replica does not hold.
	Incomplete
)

// Judge returns the verdict on m, and changes nothing.
func (a *Acceptor) Judge(m Accept) Verdict {
	switch order := m.Position.Compare(a.Position); {
	case m.Position.Ballot.Compare(a.Promised) < 0:
		return Refused
	case order < 0:
		return Overtaken
	case order == 0:
		return Duplicate
	case m.Previous == nil && !a.Holds(m.PreviousID):
		return Incomplete
	}
	return Fresh
}

// Holds reports whether the replica has the entry with an id. All have the zero id, which
// stands for no entry.
func (a *Acceptor) Holds(id Position) bool {
	return id == Position{} || id == a.Previous.id() || id == a.Pending.id()
}

// Accept takes a Fresh message. It returns the entry, if any, whose deltas the caller must
// merge, and whether the replica may have missed entries.
//
// The pending entry is replaced. Unless m names it as its previous one it is not merged, since
// it may have lost to another.
func (a *Acceptor) Accept(m Accept) (merge *Entry, gap bool) {
	assert(a.Judge(m) == Fresh, "only a fresh message is accepted")
	gap = m.Position != a.Position.Next()

	switch m.PreviousID {
	case a.Previous.id():
	case a.Pending.id():
		a.Previous = a.Pending
		if !a.Merged {
			merge = a.Pending
		}
	default:
		a.Previous = m.Previous
		merge = m.Previous
	}
	if merge != nil {
		a.Table.merge(merge)
	}
	a.Promised = m.Position.Ballot
	a.Position = m.Position
	a.Pending = m.Entry
	a.Merged = false
	return merge, gap
}

// Awaits reports whether the news that p is committed would let the replica merge its pending
// entry. The ballot must match too: another steward's entry of the same number is another entry.
func (a *Acceptor) Awaits(p Position) bool { return a.Position == p && a.Unmerged() != nil }

// Commit takes the news that an Awaited position is committed. It returns the entry whose deltas
// the caller must merge.
func (a *Acceptor) Commit(p Position) (merge *Entry) {
	assert(a.Awaits(p), "only the entry at a committed position is merged")
	a.Merged = true
	a.Table.merge(a.Pending)
	return a.Pending
}

// Unmerged returns the pending entry if its fate is not known, or else nil.
func (a *Acceptor) Unmerged() *Entry {
	if a.Merged {
		return nil
	}
	return a.Pending
}

// Latest returns the last entry that the replica has merged, or nil.
func (a *Acceptor) Latest() *Entry {
	if a.Merged {
		return a.Pending
	}
	return a.Previous
}

// Sealed reports whether the replica knows that the group has ended.
func (a *Acceptor) Sealed() bool { return a.Latest() != nil && a.Latest().Seal }

// Size returns about the length of what Append appends.
func (a *Acceptor) Size() int {
	return a.Previous.Size() + a.Pending.Size() + a.Table.TxnBytes() + a.Table.ReplyBytes()
}

// Append appends all of the state. It is both a replica's answer to a new steward and what
// it logs.
func (a *Acceptor) Append(b []byte) []byte {
	b = a.Position.Append(a.Promised.Append(b))
	b = appendEntry(appendEntry(b, a.Previous), a.Pending)
	return a.Table.append(wire.AppendBool(b, a.Merged))
}

// ReadAcceptor reads what Acceptor.Append wrote. The result aliases the input.
func ReadAcceptor(r *wire.Reader) *Acceptor {
	return &Acceptor{ReadBallot(r), ReadPosition(r), readEntry(r), readEntry(r), r.Bool(), readTable(r)}
}
