package txn

import (
	"slices"
	"sync"
	"time"

	"dynonode/coordinator/paxos"
	"dynonode/coordinator/request"
)

// finish commits an attempt that has been prepared, or gives back the leases of one that has failed.
func (a *attempt) finish() (Effects, *request.Error) {
	effects := Effects{Flushes: a.flushDeltas}
	for _, e := range a.order {
		effects.Keys = append(effects.Keys, e.key)
	}
	hasChanges := slices.ContainsFunc(a.shares, func(sh *share) bool { return len(sh.changes) > 0 })
	err := a.failure
	switch {
	case err != nil:
	case hasChanges && !a.onlyReads && a.Caller.View().DCLeaves():
		err = request.ErrDCLeaves
	case a.weak:
		err = a.writeWeakly()
	case hasChanges || len(a.events) > 0:
		err = a.commit()
	default:
		err = a.each(a.shares, a.deadline, func(sh *share) request.Task { return a.step(request.Check, sh) })
	}
	a.stopRenewing()

	// After a decision in doubt the holds must stay. Their stewards will ask for the outcome.
	if err != nil && err.Code != request.Uncertain && !a.weak {
		a.tell(request.Task{Kind: request.Release, Txn: a.id})
	}
	return effects, err
}

func (a *attempt) step(kind request.Kind, sh *share) request.Task {
	return request.Task{Kind: kind, Txn: a.id, Token: sh.Token, Epoch: a.epoch, Deltas: sh.deltas}
}

// carryOut has the group of a share carry out a task.
func (a *attempt) carryOut(sh *share, task request.Task, deadline time.Time) *request.Error {
	result, err := a.Sender.Do(sh.group, task, deadline)
	switch {
	case err != nil:
		return err
	case result.Status == request.Moved && task.Kind == request.Release: // a sealed group has no holds
	case result.Status != request.Done:
		return errLeaseLost
	}
	return nil
}

// each has the groups of some shares carry out a task each, all at once.
func (a *attempt) each(shares []*share, deadline time.Time, taskOf func(*share) request.Task) *request.Error {
	failures := make([]*request.Error, len(shares))
	do := func(i int) { failures[i] = a.carryOut(shares[i], taskOf(shares[i]), deadline) }
	var steps sync.WaitGroup
	for i := 1; i < len(shares); i++ {
		steps.Go(func() { do(i) })
	}
	if len(shares) > 0 {
		do(0)
	}
	steps.Wait()
	for _, err := range failures {
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *attempt) commit() *request.Error {
	if err := a.stage(); err != nil {
		return err
	}
	shares := slices.SortedFunc(slices.Values(a.shares), func(x, y *share) int { return byFirstSlot(x.group, y.group) })
	first, others := shares[:1], shares[1:]
	var holders []paxos.GroupID
	for _, sh := range others {
		holders = append(holders, sh.group.ID)
	}
	if slices.ContainsFunc(shares, func(sh *share) bool { return len(sh.deltas) > 1<<20 }) {
		a.progress()
	}

	err := a.each(others, a.deadline, func(sh *share) request.Task {
		hold := a.step(request.Hold, sh)
		hold.Groups = []paxos.GroupID{first[0].group.ID}
		return hold
	})
	if err != nil {
		return err
	}
	err = a.each(first, a.deadline, func(sh *share) request.Task {
		decide := a.step(request.Decide, sh)
		decide.Groups = holders
		decide.Events = a.events
		decide.Author = a.author
		return decide
	})
	if err != nil {
		return err
	}

	switch {
	case len(others) == 0:
	// Reads at DC_ONE do not wait for holds, and clients that cache hear of a key's change at its release.
	case a.Level == request.One || a.staged() || a.Listened():
		a.release(first, others, a.deadline)
	default:
		a.afterwards(func() { a.release(first, others, time.Now().Add(a.RequestTimeout)) })
	}
	if a.staged() {
		a.awaitPieces()
	}
	return nil
}

// release drops the decision only when every hold is gone. A group that still had one would ask for
// the decision, find none, and abort.
func (a *attempt) release(first, others []*share, deadline time.Time) {
	release := request.Task{Kind: request.Release, Txn: a.id, Commit: true, Author: a.author}
	err := a.each(others, deadline, func(*share) request.Task { return release })
	if err == nil {
		a.Sender.Start(first[0].group, request.Task{Kind: request.Forget, Txn: a.id}, time.Now().Add(a.RequestTimeout), false, new(sync.WaitGroup))
	}
}

// writeWeakly stores each group's deltas by themselves. Those that add come first, so a move that is
// cut short leaves its item in both places, and never in neither.
func (a *attempt) writeWeakly() *request.Error {
	shares := slices.DeleteFunc(slices.Clone(a.shares), func(sh *share) bool { return len(sh.changes) == 0 })
	rank := func(sh *share) int {
		if slices.ContainsFunc(a.order, func(e *entry) bool { return e.share == sh && e.delta().Grows() }) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(shares, func(x, y *share) int { return rank(x) - rank(y) })
	for _, sh := range shares {
		if err := a.Weak.Write(sh.group, sh.encodeChanges(), a.epoch, a.Level != request.One, a.deadline); err != nil {
			return err
		}
	}
	return nil
}
