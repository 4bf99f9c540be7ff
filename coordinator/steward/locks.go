package steward

import (
	"slices"
	"time"

	"dynonode/coordinator/paxos"
	"dynonode/coordinator/request"
	"dynonode/internal/record"
	"dynonode/ring"
)

// lock is the keys of one transaction in one group. It begins as a lease, which is only in the
// steward's memory. It becomes a hold when that is committed, and then outlives the term.
//
// Keys are locked by position. Two that share one merely wait for each other.
type lock struct {
	txn paxos.TxnID
	// token tells this lease from an earlier one of the same transaction that has run out.
	token request.LeaseToken
	keys  []record.Position
	whole bool

	held bool
	// publication, unless it is zero, names the record that says that the transaction has committed, and
	// that the lock lasts only until its pieces are merged.
	publication paxos.TxnID
	// ending means that the present round ends the lock. The keys stay locked until it has
	// committed, since the deltas are not in the overlay.
	ending bool
	// expires is when the transaction's coordinator will have been silent for too long.
	expires time.Time
}

// locks is all the locks of a term.
type locks struct {
	byTxn map[paxos.TxnID]*lock
	byKey map[record.Position]*lock
	whole *lock
	// reserved has the large collections that are being compared with other replicas.
	reserved map[record.Position]*lock

	// freed is set when a lock has ended, and freedKeys has what it had.
	freed     bool
	freedKeys keySet
}

// keySet is some keys, or all of them.
type keySet struct {
	keys []record.Position
	all  bool
}

func newLocks() locks {
	return locks{byTxn: map[paxos.TxnID]*lock{}, byKey: map[record.Position]*lock{}, reserved: map[record.Position]*lock{}}
}

func (ls *locks) any() bool { return len(ls.byTxn) > 0 }

// taken reports whether a key is locked against a transaction, or against commands that are in none.
func (ls *locks) taken(pos record.Position, txn paxos.TxnID) bool {
	if len(ls.byTxn) == 0 && len(ls.reserved) == 0 {
		return false
	}
	if ls.whole != nil && ls.whole.txn != txn {
		return true
	}
	l := ls.byKey[pos]
	return l != nil && l.txn != txn || ls.reserved[pos] != nil
}

// leasedSlots returns the slots of the locks that are not committed.
func (ls *locks) leasedSlots() *ring.SlotSet {
	if ls.whole != nil && !ls.whole.held {
		return ring.AllSlots()
	}
	slots := new(ring.SlotSet)
	for pos, l := range ls.byKey {
		if !l.held {
			slots.Add(pos.Slot())
		}
	}
	return slots
}

// othersHaveAny reports whether any transaction but txn has a lock.
func (ls *locks) othersHaveAny(txn paxos.TxnID) bool {
	return len(ls.byTxn) > 1 || len(ls.byTxn) == 1 && ls.byTxn[txn] == nil
}

// extend adds keys, or the whole group, to a lock.
func (ls *locks) extend(l *lock, keys []record.Position, whole bool) {
	ls.byTxn[l.txn] = l
	for _, pos := range keys {
		if ls.byKey[pos] != l {
			ls.byKey[pos] = l
			l.keys = append(l.keys, pos)
		}
	}
	if whole {
		l.whole = true
		ls.whole = l
	}
}

// inherit locks the keys, if any, of a record that an earlier steward committed.
func (ls *locks) inherit(txn *paxos.Txn, expires time.Time) {
	switch txn.Kind {
	case paxos.Hold:
		ls.extend(&lock{txn: txn.ID, held: true, expires: expires}, txn.Keys, txn.Whole)
	case paxos.Publication:
		ls.extend(&lock{txn: txn.Of, held: true, publication: txn.ID}, txn.Keys, txn.Whole)
	}
}

// removeLeases ends the locks that are not committed.
func (ls *locks) removeLeases() {
	for _, l := range ls.byTxn {
		if !l.held {
			ls.remove(l)
		}
	}
}

func (ls *locks) remove(l *lock) {
	delete(ls.byTxn, l.txn)
	for _, pos := range l.keys {
		delete(ls.byKey, pos)
	}
	if l.whole {
		ls.whole = nil
	}
	ls.noteFreed(l)
}

func (ls *locks) noteFreed(l *lock) {
	ls.freed = true
	ls.freedKeys.keys = append(ls.freedKeys.keys, l.keys...)
	ls.freedKeys.all = ls.freedKeys.all || l.whole
}

// settle removes the locks that a round has ended.
func (ls *locks) settle() {
	for _, l := range ls.byTxn {
		if l.ending {
			ls.remove(l)
		}
	}
}

// takeFreed reports whether locks have ended since it was last called, and their keys.
func (ls *locks) takeFreed() (bool, keySet) {
	freed, keys := ls.freed, ls.freedKeys
	ls.freed = false
	ls.freedKeys = keySet{}
	return freed, keys
}

// reserve locks a key against everybody, until unreserve.
func (ls *locks) reserve(pos record.Position) *lock {
	l := &lock{keys: []record.Position{pos}}
	ls.reserved[pos] = l
	return l
}

func (ls *locks) unreserve(l *lock) {
	delete(ls.reserved, l.keys[0])
	ls.noteFreed(l)
}

func (ls *locks) isHeld(txn paxos.TxnID) bool { return ls.byTxn[txn] != nil && ls.byTxn[txn].held }

// holds returns the transactions that have a hold. It is never nil.
func (ls *locks) holds() []paxos.TxnID {
	held := []paxos.TxnID{}
	for txn, l := range ls.byTxn {
		if l.held {
			held = append(held, txn)
		}
	}
	return held
}

func (ls *locks) anyHeld() bool { return len(ls.holds()) > 0 }

func positionsOf(keys []record.Key) []record.Position {
	positions := make([]record.Position, len(keys))
	for i, key := range keys {
		positions[i] = key.Pos
	}
	return positions
}

func overlap(a, b []record.Key) bool {
	return slices.ContainsFunc(a, func(x record.Key) bool {
		return slices.ContainsFunc(b, func(y record.Key) bool { return x.Pos == y.Pos })
	})
}
