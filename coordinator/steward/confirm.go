package steward

import (
	"context"
	"errors"
	"slices"
	"time"

	"dynonode/coordinator/group"
	"dynonode/coordinator/replica"
	"dynonode/coordinator/request"
	"dynonode/gossip"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/ring"
	"dynonode/storage"
)

// The steward's copy of a cold slot may lack an entry that it missed, or have a weak write that
// no majority has. So before it runs anything on such a key, even a plain SET, it confirms it: a
// majority report their copies, and the commands run on the merge. If any copy lacked something,
// the merge goes into the entry.
//
// That is also the read repair. A read that has met a replica which may be stale has its keys
// confirmed even if they are warm here, and the reader's own replica is asked first.

// keyName is a key that a map can be indexed by.
type keyName struct {
	pos  record.Position
	name string
}

func nameOf(key record.Key) keyName { return keyName{key.Pos, string(key.Name)} }

// confirmation is one cold key.
type confirmation struct {
	replica.KeyDigest             // of the steward's own copy
	head              record.Head // without its value
	highest           record.Stamp
	large             bool
	// damaged means that the steward has lost its copy. If a majority of others has one, replaced is set instead.
	damaged, replaced bool
	// above is the highest time of the other copies of a key that stays damaged.
	above uint64
	// copies has those that differ.
	copies []request.Copy
}

// coldKeys is what a round must confirm. The steward's own copies are synced when seq is.
type coldKeys struct {
	keys []*confirmation
	seq  storage.Seq
}

func mayNeedRepair(task request.Task) bool { return task.Cold || task.Doubted }

// repairFor returns the node of a read that has met a replica which may be stale, or zero.
func (r *round) repairFor() ring.NodeID {
	for _, j := range r.jobs {
		if slices.ContainsFunc(j.Tasks, mayNeedRepair) {
			return j.Sender.Node
		}
	}
	return 0
}

// findCold returns the keys that the round's tasks name, and that are cold or may need repair.
func (r *round) findCold(reader *storage.Reader) (cold []*confirmation) {
	if r.roll.Retired || reader.AllWarm(r.group.ID.Placement, &r.group.Slots) && r.repairFor() == 0 {
		return nil
	}
	r.confirmed = map[keyName]*confirmation{}
	consider := func(keys []record.Key, task *request.Task) {
		for _, key := range keys {
			if !r.group.Slots.Has(key.Slot()) || reader.Warm(r.group.ID, key.Slot()) && !mayNeedRepair(*task) {
				continue
			}
			if r.confirmed[nameOf(key)] != nil || r.locks.taken(key.Pos, task.Txn) {
				continue
			}
			found := reader.Get(key)
			c := &confirmation{
				KeyDigest: replica.KeyDigest{Key: key, Digest: found.Digest()},
				head:      record.Head{Stamp: found.Record.Head.Stamp, Deleted: found.Record.Head.Deleted},
				highest:   found.Record.Highest(), large: found.Elements.Large(), damaged: found.Damaged,
			}
			r.confirmed[nameOf(key)] = c
			cold = append(cold, c)
		}
	}
	for _, j := range slices.Concat(r.jobs, r.waiters.firstOfStirred()) {
		for i := range j.Tasks {
			task := &j.Tasks[i]
			consider(task.Keys, task)
			for c := range task.Commands {
				consider(task.Commands[c].Keys, task)
			}
		}
	}
	return cold
}

// lostForGood reports whether neither the steward nor a majority of others has a key.
func (r *round) lostForGood(key record.Key) bool {
	c := r.confirmed[nameOf(key)]
	return c != nil && c.damaged
}

func (r *round) confirm(cold coldKeys) error {
	var intact, damaged []*confirmation
	for _, c := range cold.keys {
		if c.damaged {
			damaged = append(damaged, c)
		} else {
			intact = append(intact, c)
		}
	}
	deadline := time.Now().Add(r.RequestTimeout)

	// The answers double as the check of the ballot. What the tasks go on to read is what the
	// steward had before it asked, or else it has changed and goes into an entry.
	answers, err := r.compare(intact, r.repairFor(), nil, deadline)
	if err != nil {
		return err
	}
	r.checked = true
	if err := r.Store.Await(cold.seq, deadline); err != nil {
		return err
	}
	r.takeCopies(intact, r.preferSmall(intact, answers))

	if len(damaged) == 0 {
		return nil
	}
	return r.confirmDamaged(damaged, deadline)
}

// confirmDamaged takes keys that the steward has lost from a majority of the others. Without one only puts run
// on them, and those must still be stamped above all that any majority has.
func (r *round) confirmDamaged(keys []*confirmation, deadline time.Time) error {
	answers, err := r.compare(keys, 0, r.roll.OnlySelf(), deadline)
	if err == nil {
		for _, c := range keys {
			c.damaged = false
			c.replaced = true
		}
		r.takeCopies(keys, answers)
		return nil
	}
	for _, c := range keys { // one by one, since a replica that has lost one of them too refuses the whole question
		answers, err := r.compare([]*confirmation{c}, 0, nil, deadline)
		if err != nil && !peer.IsRefusalFor(err, storage.ErrDamaged) {
			return err
		}
		for _, found := range answers {
			for _, d := range found {
				c.above = max(c.above, d.Copy.Delta.Record.Highest().Time)
			}
		}
	}
	return nil
}

// differences is what the replicas of a quorum have answered.
type differences map[*gossip.Node][]replica.Difference

// compare asks a quorum, in which some nodes must not count, for the keys that differ. favourite,
// which may be zero, is asked first.
func (t *term) compare(keys []*confirmation, favourite ring.NodeID, except []ring.NodeID, deadline time.Time) (differences, error) {
	members := t.members()
	_, committed := t.proposer.Last()
	question := replica.Comparison{Group: t.group.ID, Committed: committed}
	for _, c := range keys {
		question.Keys = append(question.Keys, c.KeyDigest)
	}
	answers := differences{}
	poll := group.Poll{
		Members: members, Favourite: favourite, Except: except,
		Message: peer.Message{Op: peer.OpCopies, Epoch: members.View.Epoch, Deadline: deadline, Payload: question.Encode()},
		Judge: func(from *gossip.Node, payload []byte) error {
			copies, err := replica.ReadCopies(payload, len(keys))
			if err != nil {
				return err
			}
			if copies.Promised.Compare(t.ballot) > 0 {
				t.group.Heard(copies.Promised)
				return group.Final{Err: errDeposed}
			}
			answers[from] = copies.Differences
			return nil
		},
	}
	if !slices.Contains(except, members.Self()) {
		poll.Counted = members.OnlySelf()
	}
	if err := t.Caller.Ask(t.ctx, poll); err != nil {
		return nil, err
	}
	// The local replica hears of a ballot before it promises it, and that ends the term.
	return answers, t.ended()
}

// checkBallot hears from a majority that none has promised a higher ballot.
func (t *term) checkBallot() error {
	_, err := t.compare(nil, 0, nil, time.Now().Add(t.RequestTimeout))
	return err
}

// needsTree reports whether a copy differs in a collection that is too large to be sent whole.
func (c *confirmation) needsTree(other request.Copy) bool {
	theirs := other.Delta.Record
	return other.Large && !c.head.Kills(theirs.Highest()) || c.large && !theirs.Head.Kills(c.highest)
}

// preferSmall tries once to make up the quorum without the replicas that differ in a large
// collection. One that has been away may need long to catch up.
func (r *round) preferSmall(keys []*confirmation, answers differences) differences {
	const timeout = 100 * time.Millisecond
	var except []ring.NodeID
	for node, found := range answers {
		if slices.ContainsFunc(found, func(d replica.Difference) bool { return keys[d.Index].needsTree(d.Copy) }) {
			except = append(except, node.ID)
		}
	}
	if len(except) == 0 {
		return answers
	}
	if others, err := r.compare(keys, 0, except, time.Now().Add(timeout)); err == nil {
		return others
	}
	return answers
}

// takeCopies gives the keys the copies that differ. A large collection that differs is locked
// instead, while its elements are compared beside the steward's loop.
func (r *round) takeCopies(keys []*confirmation, answers differences) {
	partners := map[*confirmation][]*gossip.Node{}
	for node, found := range answers {
		for _, d := range found {
			c := keys[d.Index]
			c.copies = append(c.copies, d.Copy)
			// The digests of a key that takes weak writes may never agree, so one pass must do.
			if c.needsTree(d.Copy) && !r.reconciled[nameOf(c.Key)] {
				partners[c] = append(partners[c], node)
			}
		}
	}
	for _, c := range keys {
		delete(r.reconciled, nameOf(c.Key))
		if nodes := partners[c]; len(nodes) > 0 {
			delete(r.confirmed, nameOf(c.Key))
			r.beginReconciliation(c.Key.Clone(), nodes)
		}
	}
}

// reconciliation is the comparison of one large collection.
type reconciliation struct {
	key  record.Key
	lock *lock
	err  error
}

func (t *term) beginReconciliation(key record.Key, nodes []*gossip.Node) {
	t.ReadRepairs.Inc()
	r := reconciliation{key: key, lock: t.locks.reserve(key.Pos)}
	t.spawn(func() {
		ctx, cancel := context.WithTimeout(t.ctx, t.PeerTimeout)
		defer cancel()
		for _, node := range nodes {
			r.err = errors.Join(r.err, t.Reconcile(ctx, node, key))
		}
		t.inbox.addReconciled(r)
	})
}

func (t *term) endReconciliation(r reconciliation) {
	t.locks.unreserve(r.lock)
	if r.err == nil {
		t.reconciled[nameOf(r.key)] = true
	}
}

// absorbConfirmed merges the other replicas' copies into the overlay, and puts into the entry each
// key on which the quorum did not agree. One for which there is no room stays unconfirmed, and its tasks are sent again.
func (r *round) absorbConfirmed() {
	for name, c := range r.confirmed {
		it := r.overlay.Get(c.Key)
		agreed := len(c.copies) == 0 && it.Digest() == c.Digest
		if !agreed && len(r.copied) >= repairBytes {
			delete(r.confirmed, name)
			continue
		}
		it.Damaged = c.damaged || it.Damaged && !c.replaced // the damage may have been found since it was asked about
		it.StampAbove(c.above)
		if agreed {
			continue
		}
		// Copies that are small can merge into a large collection. The entry then carries the elements of each.
		elements := it.Elements.Accompanying(it.Record.Head)
		for _, other := range c.copies {
			it.Absorb(other.Delta.Record, other.Delta.Elements)
			elements = append(elements, other.Delta.Elements...)
		}
		merged := request.CopyOf(c.Key, &it.Entry)
		if merged.Large {
			merged.Delta.Elements = elements
		}
		if !merged.Delta.Record.IsZero() {
			r.copied = merged.Delta.Append(r.copied)
			r.ReadRepairs.Inc()
		}
	}
}
