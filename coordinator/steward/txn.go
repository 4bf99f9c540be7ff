package steward

import (
	"maps"
	"slices"
	"time"

	"dynonode/coordinator/paxos"
	"dynonode/coordinator/request"
	"dynonode/internal/record"
	"dynonode/internal/wire"
)

// This file is a steward's side of a command that runs under leases. Package txn has the
// coordinator's side, and the order of the steps.

const (
	// leaseTime is how long a lease, or a hold, outlasts the last word from its coordinator.
	leaseTime = 750 * time.Millisecond
	// inheritedHoldTime is the same for a hold that a new steward finds.
	inheritedHoldTime = 250 * time.Millisecond
	// maxLocks bounds the transactions in a group. More wait.
	maxLocks = 4096
)

func (r *round) lease(task *request.Task) request.Result {
	l := r.locks.byTxn[task.Txn]
	// A lease that has run out must not come back under its old token: others may have written since.
	if l != nil && (l.held || l.ending) || task.Token != 0 && (l == nil || l.token != task.Token) {
		return request.Result{Status: request.Lost}
	}
	if l == nil && (len(r.locks.byTxn) >= maxLocks || r.locks.whole != nil || r.queuedFor(task)) {
		return request.Result{Status: request.Locked}
	}
	if task.Whole && r.locks.othersHaveAny(task.Txn) {
		return request.Result{Status: request.Locked}
	}
	if status := r.standingOfAll(task.Keys, task.Txn); status != request.Done {
		return request.Result{Status: status}
	}

	if l == nil {
		l = &lock{txn: task.Txn, token: record.NewID[request.LeaseToken](r.Clock)}
	}
	r.body = request.Grant{Token: l.token, Writer: r.overlay.Writer, Above: r.overlay.MinTime(), Full: r.overlay.Full}.Append(r.body[:0])
	for _, key := range task.Keys {
		it := r.overlay.Get(key)
		if it.Damaged {
			return request.Result{Status: request.Again}
		}
		r.body = request.AppendShown(r.body, &it.Entry)
	}
	l.expires = r.now.Add(leaseTime)
	r.locks.extend(l, positionsOf(task.Keys), task.Whole)
	return request.Result{Status: request.Done, Body: r.body}
}

// queuedFor reports whether an earlier lease waits for one of the task's keys. If later ones could
// pass it, a lease on many keys might never find them all free.
func (r *round) queuedFor(task *request.Task) bool {
	return slices.ContainsFunc(r.parked, func(j *job) bool {
		earlier := &j.Tasks[0]
		return earlier.Kind == request.Lease && (earlier.Whole || overlap(earlier.Keys, task.Keys))
	})
}

// stepTxn runs any step of a transaction but its lease.
func (r *round) stepTxn(task *request.Task) request.Status {
	l := r.locks.byTxn[task.Txn]
	leased := l != nil && !l.held && !l.ending && l.token == task.Token
	switch task.Kind {
	case request.Renew:
		if l != nil {
			l.expires = r.now.Add(leaseTime)
		}
	case request.Stage:
		if !leased {
			return request.Lost
		}
		return r.stage(l, task)
	case request.Hold:
		if l != nil && l.held && !l.ending { // a repeat
			r.mustCheck = true
			return request.Done
		}
		if !leased {
			return request.Lost
		}
		return r.hold(l, task)
	case request.Decide:
		if !leased {
			return request.Lost
		}
		return r.decide(l, task)
	case request.Check:
		if !leased {
			return request.Lost
		}
		l.ending = true
		r.mustCheck = true
	case request.Release:
		r.release(l, task)
	case request.Outcome:
		return r.outcome(l, task)
	case request.Forget:
		if decision := r.record(task.Txn); decision != nil && decision.Kind == paxos.Decision {
			r.closeRecord(task.Txn)
		}
	}
	return request.Done
}

// hold commits the lease. It covers the keys that were only read too: a write to one before the
// decision would come both before and after the transaction.
func (r *round) hold(l *lock, task *request.Task) request.Status {
	if !r.hasRoomFor(task.Deltas) {
		return request.Lost
	}
	if status := r.vet(task); status != request.Done {
		return status
	}
	l.held = true
	l.expires = r.now.Add(leaseTime + allowance.For(len(task.Deltas)))
	r.openRecord(&paxos.Txn{ID: task.Txn, Epoch: task.Epoch, Groups: task.Groups, Keys: l.keys, Whole: l.whole, Deltas: task.Deltas})
	return request.Done
}

// decide commits the transaction: this group's deltas and the decision go into one entry.
func (r *round) decide(l *lock, task *request.Task) request.Status {
	if status := r.addDeltas(&r.fresh, task); status != request.Done {
		l.ending = true
		return status
	}
	r.noteTxn(task, task.Deltas)
	r.endOrPublish(l)
	if len(task.Groups) > 0 {
		r.openRecord(&paxos.Txn{ID: task.Txn, Epoch: task.Epoch, Kind: paxos.Decision, Groups: task.Groups})
	}
	return request.Done
}

func (r *round) release(l *lock, task *request.Task) {
	// A steward that has been replaced may not know of the hold, and must not say that it is gone.
	r.mustCheck = r.mustCheck || task.Commit
	if l == nil || l.ending || l.publication != 0 {
		return
	}
	if !l.held {
		l.ending = true
		return
	}
	if hold := r.record(task.Txn); task.Commit {
		r.fresh = wire.Append(r.fresh, hold.Deltas)
		r.entry.Epoch = min(r.entry.Epoch, hold.Epoch)
		r.noteTxn(task, hold.Deltas)
		r.endOrPublish(l)
	} else {
		l.ending = true
	}
	r.closeRecord(task.Txn)
}

// outcome answers a group whose hold is old. It ends the lease first. Otherwise the coordinator
// could still commit a transaction that the asker has aborted.
func (r *round) outcome(l *lock, task *request.Task) request.Status {
	if l != nil && !l.held {
		l.ending = true
	}
	r.mustCommit = true
	if decision := r.record(task.Txn); decision != nil && decision.Kind == paxos.Decision {
		return request.Done
	}
	return request.Lost
}

// record returns the group's record of a transaction as the round has it so far, or nil.
func (r *round) record(id paxos.TxnID) *paxos.Txn {
	if slices.Contains(r.closed, id) {
		return nil
	}
	for _, txn := range r.entry.Begun {
		if txn.ID == id {
			return txn
		}
	}
	return r.proposer.Table().Txn(id)
}

func (r *round) openRecord(txn *paxos.Txn) {
	r.entry.Begun = append(r.entry.Begun, txn)
	r.entry.Epoch = min(r.entry.Epoch, txn.Epoch)
	r.mustCommit = true
}

func (r *round) closeRecord(id paxos.TxnID) {
	r.closed = append(r.closed, id)
	r.mustCommit = true
}

// openTxns names the records that the group has after the round.
func (r *round) openTxns() (open []paxos.TxnID) {
	for _, txn := range append(r.proposer.Table().Txns(), r.entry.Begun...) {
		if !slices.Contains(r.closed, txn.ID) {
			open = append(open, txn.ID)
		}
	}
	return open
}

// sweepTxns finishes the transactions whose coordinators have fallen silent.
func (t *term) sweepTxns(now time.Time) {
	table := t.proposer.Table()
	for _, l := range t.locks.byTxn {
		switch {
		case now.Before(l.expires) || l.publication != 0:
		case l.held:
			l.expires = now.Add(leaseTime)
			hold := table.Txn(l.txn)
			t.spawn(func() { t.resolve(hold) })
		default:
			t.locks.remove(l)
		}
	}

	maps.DeleteFunc(t.decisions, func(id paxos.TxnID, _ time.Time) bool { return table.Txn(id) == nil })
	for _, txn := range table.Txns() {
		due, known := t.decisions[txn.ID]
		if txn.Kind != paxos.Decision || known && now.Before(due) {
			continue
		}
		t.decisions[txn.ID] = now.Add(t.RequestTimeout)
		if known {
			t.spawn(func() { t.conclude(txn) })
		}
	}
}

// resolve asks the deciding group about an old hold, and releases it. Only that group's answer
// aborts it, never the time that has passed.
func (t *term) resolve(hold *paxos.Txn) {
	deadline := time.Now().Add(t.RequestTimeout)
	view := t.Caller.View()
	decider := t.Caller.Find(view, hold.Groups[0])
	if decider == nil {
		return
	}
	commit := false
	if len(decider.Under(view).Voters) > 0 { // or else an operator has removed all that knew
		result, err := t.Sender.Do(decider, request.Task{Kind: request.Outcome, Txn: hold.ID}, deadline)
		if err != nil || result.Status != request.Done && result.Status != request.Lost {
			return
		}
		commit = result.Status == request.Done
	}
	// If this fails, the next sweep tries again.
	_, _ = t.Sender.Do(t.group, request.Task{Kind: request.Release, Txn: hold.ID, Commit: commit}, deadline)
}

// conclude releases the holds of an old decision, and then drops it.
func (t *term) conclude(decision *paxos.Txn) {
	deadline := time.Now().Add(t.RequestTimeout)
	for _, id := range decision.Groups {
		g := t.Caller.Find(t.Caller.View(), id)
		if g == nil {
			return
		}
		if _, err := t.Sender.Do(g, request.Task{Kind: request.Release, Txn: decision.ID, Commit: true}, deadline); err != nil {
			return
		}
	}
	_, _ = t.Sender.Do(t.group, request.Task{Kind: request.Forget, Txn: decision.ID}, deadline) // as in resolve
}
