package storage

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"dynonode/coordinator/paxos"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/ring"
)

// This file keeps the replica's state in each of its groups: package paxos has the rules, and
// this logs each step and merges what they commit. The state shares the store's lock with the
// data, so a Reader sees both at one instant.
//
// The state is only in the log. A pending entry can be merged long after the segment that
// brought it is gone, so every checkpoint logs all groups again.

// group is one acceptor, and the latest log record that changed it.
type group struct {
	paxos.Acceptor
	seq Seq

	// busy has the keys that the acceptor's transactions and its unmerged entry touch. It is
	// worked out when a read first asks, and is nil until then.
	busy atomic.Pointer[KeySet]
}

// KeySet is some keys by position, or all of them.
type KeySet struct {
	all       bool
	positions map[record.Position]struct{}
}

// Has reports whether the key at pos is in the set.
func (k *KeySet) Has(pos record.Position) bool {
	_, named := k.positions[pos]
	return named || k.all
}

// Group returns the replica's state in a group, which must not be changed.
func (r *Reader) Group(id paxos.GroupID) *paxos.Acceptor {
	if g := r.s.groups[id]; g != nil {
		return &g.Acceptor
	}
	return new(paxos.Acceptor)
}

// Groups returns the groups that the replica has state in.
func (r *Reader) Groups() []paxos.GroupID { return slices.Collect(maps.Keys(r.s.groups)) }

// ForgetGroup drops the state of a group that has left the roster. It is not logged: after a
// crash the state is there again, and its last entries are merged again, unless SaveRemovals has followed.
func (w *Writer) ForgetGroup(id paxos.GroupID) { delete(w.s.groups, id) }

func (s *Store) group(id paxos.GroupID) *group {
	if s.groups[id] == nil {
		s.groups[id] = new(group)
	}
	return s.groups[id]
}

// Prepare promises a ballot, unless a higher one has the promise. The record is synced whatever
// the SyncInterval, since a forgotten promise would let two stewards both succeed.
func (w *Writer) Prepare(id paxos.GroupID, ballot paxos.Ballot) error {
	g := w.s.group(id)
	if ballot.Compare(g.Promised) > 0 {
		seq, err := w.s.log.Append(logPrepare, ballot.Append(id.Append(nil)), Prompt, true)
		if err != nil {
			return err
		}
		g.Prepare(ballot)
		g.seq = seq
	}
	w.seq = max(w.seq, g.seq)
	return nil
}

// AcceptEntry gives a group's acceptor a message. issued is an epoch from before its sender
// read what is in it. Neither the quota nor the age of a delta refuses or trims an entry.
// A message from behind the write barrier is treated as one that got lost.
func (w *Writer) AcceptEntry(id paxos.GroupID, slots *ring.SlotSet, m paxos.Accept, issued uint32, pace Pace) (paxos.Verdict, error) {
	s := w.s
	if s.behindBarrier(issued) {
		return 0, ErrTooOld
	}
	g := s.group(id)
	verdict := g.Judge(m)
	if verdict == paxos.Duplicate {
		w.seq = max(w.seq, g.seq)
	}
	if verdict != paxos.Fresh {
		return verdict, nil
	}

	if g.Holds(m.PreviousID) {
		m = m.Short()
	}
	seq, err := s.log.Encode(logAccept, pace, false, func(b []byte) []byte { return m.Append(id.Append(b)) })
	if err != nil {
		return 0, err
	}
	merge, gap := g.Accept(m)
	g.seq = seq
	g.busy.Store(nil)
	w.seq = seq
	if gap {
		s.warmth.reset(id.Placement, slots)
	}
	return verdict, w.mergeEntry(id, merge, seq)
}

// CommitEntry merges a group's pending entry, if it was accepted at a position that is
// committed. Nobody waits for the record: a crash only leaves the entry pending again.
func (w *Writer) CommitEntry(id paxos.GroupID, at paxos.Position) error {
	g := w.s.groups[id]
	if g == nil || !g.Awaits(at) {
		return nil
	}
	seq, err := w.s.log.Encode(logCommit, Unhurried, false, func(b []byte) []byte { return at.Append(id.Append(b)) })
	if err != nil {
		return err
	}
	g.busy.Store(nil)
	return w.mergeEntry(id, g.Commit(at), seq)
}

// CommitAlone merges a group's pending entry if that is durable, for a replica that is a quorum by itself.
// It needs no record, and so works while the log takes none: a crash only leaves the entry pending again.
func (w *Writer) CommitAlone(id paxos.GroupID) error {
	g := w.s.groups[id]
	if g == nil || !g.Awaits(g.Position) || !w.s.log.FailedAfter(g.seq) {
		return nil
	}
	g.busy.Store(nil)
	return w.mergeEntry(id, g.Commit(g.Position), g.seq)
}

// mergeEntry merges the deltas of a committed entry, which may be nil.
func (w *Writer) mergeEntry(id paxos.GroupID, e *paxos.Entry, seq Seq) error {
	if e == nil || len(e.Deltas) == 0 {
		return nil
	}
	began := time.Now()
	deltas, err := w.decode(e.Deltas)
	defer clear(deltas)
	if err != nil {
		return err
	}
	w.inEntry = id.Placement == w.s.warmth.placement
	w.mergeAll(deltas, seq)
	w.inEntry = false
	w.s.entryTime.Add(int64(time.Since(began)))
	return nil
}

// EntryTime returns how long the store has spent on merging entries. Its growth shows how busy clients keep it.
func (s *Store) EntryTime() time.Duration { return time.Duration(s.entryTime.Load()) }

// Busy returns the keys of a group whose copy here may be about to change, or may have changed
// for some clients already: a pending entry touches them, or a transaction holds them.
func (r *Reader) Busy(id paxos.GroupID) *KeySet {
	g := r.s.groups[id]
	if g == nil {
		return new(KeySet)
	}
	busy := g.busy.Load()
	if busy == nil {
		busy = r.busyKeys(&g.Acceptor)
		g.busy.Store(busy)
	}
	return busy
}

func (r *Reader) busyKeys(a *paxos.Acceptor) *KeySet {
	set := &KeySet{all: a.Sealed(), positions: map[record.Position]struct{}{}}
	if latest := a.Latest(); latest != nil {
		for _, id := range latest.Open {
			set.addHold(a.Table.Txn(id))
		}
	}
	pending := a.Unmerged()
	if pending == nil {
		return set
	}
	for _, txn := range pending.Begun {
		set.addHold(txn)
	}
	deltas, err := r.decode(pending.Deltas)
	defer clear(deltas)
	set.all = set.all || pending.Seal || err != nil
	for i := range deltas {
		set.positions[deltas[i].Key.Pos] = struct{}{}
		set.all = set.all || deltas[i].Flush != 0
	}
	return set
}

// addHold adds the keys of a transaction. That is nil if the replica has missed the entry that
// began it, and any key may then be held.
func (k *KeySet) addHold(txn *paxos.Txn) {
	if txn == nil || txn.Whole {
		k.all = true
		return
	}
	for _, pos := range txn.Keys {
		k.positions[pos] = struct{}{}
	}
}

// stagedBytes returns how much the groups hold for transactions. The pieces of a large change make it large.
func (s *Store) stagedBytes() (size int64) {
	for _, g := range s.groups {
		size += int64(g.Table.TxnBytes())
	}
	return size
}

// appendGroups appends the body of a logGroups record.
func (s *Store) appendGroups(b []byte) []byte {
	b = wire.AppendCount(b, len(s.groups))
	for id, g := range s.groups {
		b = g.Append(id.Append(b))
	}
	return b
}

// Ceiling returns a time that no stamp made by a steward of protocol 1 is above.
func (r *Reader) Ceiling() (highest uint64) {
	for _, ceiling := range r.s.ceilings {
		highest = max(highest, ceiling)
	}
	return highest
}

// ForgetAllGroups drops the state of every group, for good. It is for a node that has no part in any
// of them now: its data begins a new life under another identity, or is about to be dropped.
func (s *Store) ForgetAllGroups() error {
	s.mu.Lock()
	reloads := s.reloads
	had := len(s.groups) > 0
	clear(s.groups)
	s.mu.Unlock()
	if !had {
		return nil
	}
	return s.SaveRemovals(context.Background(), reloads)
}
