package steward

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"dynonode/coordinator/group"
	"dynonode/coordinator/paxos"
	"dynonode/coordinator/replica"
	"dynonode/coordinator/request"
	"dynonode/gossip"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wait"
	"dynonode/ring"
	"dynonode/storage"
)

const (
	// stallAfter is how long one step may take before the steward says that it has stalled, and
	// another may take over.
	stallAfter = 750 * time.Millisecond
	// allowance is how much longer a step may take for the bytes that it moves.
	allowance = request.Allowance(50 * time.Millisecond)
	// noticeDelay is how long a steward is idle before it tells the replicas of its last commit.
	// The next entry would tell them for free.
	noticeDelay = 5 * time.Millisecond
	// sweepInterval is how often leases, holds and waiting jobs are looked at, while there are any.
	sweepInterval = 50 * time.Millisecond
)

var (
	errDeposed    = errors.New("another replica has become the steward")
	errSealed     = errors.New("the group has just been sealed")
	errLate       = errors.New("the bundle has waited until its deadline")
	errSuperseded = errors.New("a later delivery from the same sender has taken its place")
)

// term is the local node's time as one group's steward, under one ballot.
type term struct {
	*Service
	// ctx ends when the node hears of a higher ballot, or stops.
	ctx    context.Context
	group  *group.Group
	ballot paxos.Ballot
	inbox  inbox
	// stallsAt is when the present step will have taken too long, in Unix nanoseconds. It is zero
	// while the steward is idle.
	stallsAt atomic.Int64

	// The rest belongs to the term's goroutine.
	proposer   *paxos.Proposer
	ceiling    uint64 // a time that all stamps of the term are above
	followers  map[ring.NodeID]*follower
	lastSender ring.NodeID // of the latest bundle
	warming    warming
	// unannounced is the latest commit, until the replicas have been told of it.
	unannounced *flight
	// bulky counts the entries that must follow before the replicas let go of a large one.
	bulky int

	jobs   map[paxos.Sender]*job // each job that has been taken in and is not finished
	parked []*job                // waiting for locks or for room in an entry, oldest first
	// parkedDue has the next round take the parked jobs, as it does when a lock has ended.
	parkedDue bool
	locks     locks
	waiters   waiters
	// decisions has the time at which the steward next looks after each recorded decision.
	decisions map[paxos.TxnID]time.Time
	// reconciled has the large collections that have just been compared with other replicas.
	reconciled map[keyName]bool
	nextSweep  time.Time

	// Memory that each round uses again.
	body, encoded []byte
	positions     []record.Position
	vetted        record.Arena
}

func newTerm(ctx context.Context, s *Service, g *group.Group, ballot paxos.Ballot) *term {
	t := &term{
		Service: s, ctx: ctx, group: g, ballot: ballot, proposer: paxos.NewProposer(ballot),
		followers: map[ring.NodeID]*follower{}, jobs: map[paxos.Sender]*job{}, locks: newLocks(),
		decisions: map[paxos.TxnID]time.Time{}, reconciled: map[keyName]bool{},
	}
	t.inbox.wake = make(chan struct{}, 1)
	t.waiters = newWaiters(func(pos record.Position, on bool) { s.watch(t, pos, on) })
	t.begin(0)
	return t
}

func (t *term) members() *group.Members { return t.Caller.Members(t.group) }

// begin notes the start of a step that may take extra time.
func (t *term) begin(extra time.Duration) {
	t.stallsAt.Store(time.Now().Add(stallAfter + extra).UnixNano())
}

// activity may be called from any goroutine.
func (t *term) activity() request.Activity {
	if at := t.stallsAt.Load(); t.ctx.Err() != nil || at != 0 && time.Now().UnixNano() > at {
		return request.Stalled
	}
	return request.Serving
}

// submit may be called from any goroutine.
func (t *term) submit(m peer.Message, answer peer.Answer) {
	bundle, err := request.ReadBundle(m.Payload)
	if err == nil {
		t.Store.Fetch(bundle.Keys) // here, so that no round waits for the disk
		t.Store.FetchElements(bundle.Elements)
		err = t.inbox.add(&job{Bundle: bundle, size: len(m.Payload), answer: answer, deadline: m.Deadline, hungUp: m.HungUp})
	}
	if err != nil {
		answer(nil, err)
	}
}

// run returns why the term has ended.
func (t *term) run() error {
	if err := t.claim(); err != nil {
		return err
	}
	// The node may not have got the roster yet under which another has sealed the group.
	if last, _ := t.proposer.Last(); last.Seal {
		return errSealed
	}
	if members := t.members(); !members.Retired {
		t.begin(t.RequestTimeout)
		if err := t.Seal(t.ctx, members.View, t.group.DC, &t.group.Slots); err != nil {
			return err
		}
	}

	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for {
		members := t.members()
		if members.Retired {
			t.locks.removeLeases() // their transactions cannot commit here any more
			if !t.locks.anyHeld() && !t.piecesDue() {
				return t.seal()
			}
		}
		idle, err := t.await(members.View, timer)
		if err != nil {
			return err
		}
		t.begin(0)
		if err := t.step(idle); err != nil {
			return err
		}
	}
}

// claim has a majority promise the term's ballot, and commits again what they had accepted.
func (t *term) claim() error {
	members := t.members()
	ballot := t.ballot
	issued := members.View.Epoch
	// Each promise carries two entries and the table, which may be large. A claimant that lacks them stalls, and one
	// that has them takes over.
	var extra time.Duration
	if _, err := t.Store.Read(func(r *storage.Reader) { extra = allowance.For(r.Group(t.group.ID).Size()) }); err != nil {
		return err
	}
	t.begin(extra)
	err := t.Caller.Ask(t.ctx, group.Poll{
		Members: members, Everyone: true,
		Message: peer.Message{
			Op: peer.OpPrepare, Epoch: issued, Deadline: time.Now().Add(t.PeerTimeout + extra), Payload: replica.EncodePrepare(t.group.ID, ballot),
		},
		Judge: func(from *gossip.Node, payload []byte) error {
			promise, err := replica.ReadPromise(payload)
			if err != nil {
				return err
			}
			if promise.State == nil || promise.State.Promised != ballot {
				t.group.Heard(promise.Promised)
				return group.Final{Err: errDeposed}
			}
			t.proposer.Promised(from.ID, promise.State)
			t.ceiling = max(t.ceiling, promise.Ceiling)
			return nil
		},
	})
	if err != nil {
		return err
	}

	first := t.proposer.Recover(members.Quorum)
	if err := t.commitOwn(first, issued); err != nil {
		return err
	}
	if first.Previous != nil { // its steward may have died before it had shipped that
		t.Courier.Ship(members, first.Previous.Epoch, first.Previous.NewDeltas())
	}
	if !members.Retired {
		t.Takeovers.Inc()
		wait.Signal(t.claimed)
	}
	for _, txn := range t.proposer.Table().Txns() {
		t.locks.inherit(txn, time.Now().Add(inheritedHoldTime))
	}
	return nil
}

// await waits for something to do. It reports whether only time has passed.
func (t *term) await(view *gossip.View, timer *time.Timer) (idle bool, _ error) {
	if t.locks.freed || t.parkedDue || t.waiters.stirred() || t.piecesDue() {
		return false, t.ended()
	}
	var tick <-chan time.Time
	switch {
	case t.unannounced != nil || t.bulky > 0:
		timer.Reset(noticeDelay)
		tick = timer.C
	case len(t.jobs) > 0 || t.locks.any() || len(t.proposer.Table().Txns()) > 0:
		timer.Reset(sweepInterval)
		tick = timer.C
	}
	t.stallsAt.Store(0)
	select {
	case <-t.inbox.wake:
		runtime.Gosched() // bundles that are about to arrive get into this entry
	case <-view.Superseded:
	case <-tick:
		idle = true
	case <-t.ctx.Done():
	}
	return idle, t.ended()
}

// ended returns why the term must not go on, or nil.
func (t *term) ended() error {
	switch {
	case t.Service.ctx.Err() != nil:
		return errStopping
	case t.ctx.Err() != nil:
		return errDeposed
	}
	return nil
}

// step does all that there is to do: one round at most.
func (t *term) step(idle bool) error {
	now := time.Now()
	m := t.inbox.take()
	for _, r := range m.reconciled {
		t.endReconciliation(r)
	}
	for pos := range m.changed {
		t.waiters.stir(pos)
	}
	if now.After(t.nextSweep) {
		t.sweep(now)
		t.nextSweep = now.Add(sweepInterval / 2)
	}

	r := t.newRound(now)
	if freed, keys := t.locks.takeFreed(); freed || t.parkedDue {
		r.jobs = t.parked // they go first, in their order
		t.parked = nil
		t.parkedDue = false
		t.waiters.stirAll(keys)
	}
	for _, j := range m.jobs {
		t.takeIn(r, j, now)
	}
	r.advancePieces()
	if idle && len(r.jobs) == 0 && t.bulky > 0 {
		r.mustCommit = true
	}
	if len(r.jobs) > 0 || t.waiters.stirred() || r.mustCommit || r.mustCheck {
		t.announceEarly()
		return r.serve()
	}
	if idle {
		t.announce()
	}
	return nil
}

// takeIn adds a job to the round, unless it has run before or is here already.
func (t *term) takeIn(r *round, j *job, now time.Time) {
	_, committed := t.proposer.Last()
	switch standing, replies := t.proposer.Table().Lookup(j.Sender, j.Number); {
	case standing == paxos.Repeated:
		j.reply(request.Answer{Verdict: request.Served, Committed: committed, Results: replies})
		return
	case standing == paxos.Late:
		j.reply(request.Answer{Verdict: request.Unknown, Committed: committed})
		return
	case now.After(j.deadline):
		j.refuse(errLate)
		return
	}

	switch known := t.jobs[j.Sender]; {
	case known == nil:
	case known.Number > j.Number:
		j.refuse(errSuperseded)
		return
	case known.Number == j.Number:
		t.redeliver(r, known, j)
		return
	default: // the sender has given up on it
		r.jobs = slices.DeleteFunc(r.jobs, func(other *job) bool { return other == known })
		t.drop(known, errSuperseded)
	}
	t.jobs[j.Sender] = j
	t.lastSender = j.Sender.Node
	r.jobs = append(r.jobs, j)
}

// redeliver lets a repeat answer for a job that the term has already, which keeps its place.
func (t *term) redeliver(r *round, known, repeat *job) {
	known.refuse(errSuperseded)
	known.answer = repeat.answer
	known.deadline = repeat.deadline
	known.hungUp = repeat.hungUp
	known.Cancel = known.Cancel || repeat.Cancel
	if !known.queued {
		return
	}
	if known.Cancel {
		t.waiters.remove(known)
		r.jobs = append(r.jobs, known)
		return
	}
	// A steward that has been replaced behind its back must not keep blocked clients for ever.
	r.mustCheck = true
	t.waiters.stirKeysOf(known)
}

// drop forgets a job that has not run.
func (t *term) drop(j *job, cause error) {
	j.refuse(cause)
	delete(t.jobs, j.Sender)
	t.waiters.remove(j)
	if i := slices.Index(t.parked, j); i >= 0 {
		t.parked = slices.Delete(t.parked, i, i+1)
		t.parkedDue = true // others may have been queueing behind it
	}
}

// answerMargin is the time that the steward leaves for an answer to get back.
const answerMargin = 150 * time.Millisecond

// sweep ends what has run out of time.
func (t *term) sweep(now time.Time) {
	_, committed := t.proposer.Last()
	for _, j := range slices.Collect(maps.Values(t.jobs)) {
		switch {
		case now.Before(j.deadline.Add(-answerMargin)):
		case j.queued && j.answer != nil:
			t.keepPlace(j, committed, now)
		default:
			t.drop(j, errLate)
		}
	}
	t.waiters.endTurns(now)
	t.sweepTxns(now)
}

// resign answers all that the term leaves undone. None of it has run.
func (t *term) resign(cause error) {
	cause = fmt.Errorf("the steward has resigned: %w", cause)
	for _, j := range t.inbox.close(cause) {
		j.refuse(cause)
	}
	for _, j := range t.jobs {
		j.refuse(cause)
		t.waiters.remove(j)
	}
	t.announce()
}
