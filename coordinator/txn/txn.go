// Package txn runs the commands that do not fit into one steward's batch: those with keys in several
// groups, those over the whole keyspace, and slow ones.
//
//  1. Lease the keys from their stewards, group by group in the order of their slots.
//  2. Run the command once, fetching rows and further keys as it asks for them.
//  3. Have every group but the first commit a hold, with its deltas.
//  4. Have the first group commit its deltas and the decision in one entry. Reply.
//  5. Have the others commit their deltas and release. Then drop the decision.
//
// A command that only read checks its leases in place of steps 3 to 5. Nothing takes effect before
// step 4, so an attempt that fails earlier is simply made again. If this node dies, the stewards
// finish steps 4 and 5 among themselves: see package steward.
//
// Very many elements are staged in pieces before step 3, and merged after step 4 or 5: see pieces.go.
//
// Only step 1 waits for locks, and all nodes take them in the same order, so none waits in a circle.
package txn

import (
	"errors"
	"slices"
	"sync"
	"time"

	"dynonode/coordinator/group"
	"dynonode/coordinator/keyspace"
	"dynonode/coordinator/overlay"
	"dynonode/coordinator/paxos"
	"dynonode/coordinator/request"
	"dynonode/coordinator/sender"
	"dynonode/coordinator/weak"
	"dynonode/gossip"
	"dynonode/internal/command"
	"dynonode/internal/peer"
	"dynonode/internal/record"
)

// Config is what a Service needs.
type Config struct {
	Caller   *group.Caller
	Sender   *sender.Sender
	Weak     *weak.Service
	Keyspace *keyspace.Service
	Clock    *record.Clock
	// Setup returns what commands run with, under a view.
	Setup func(*gossip.View) overlay.Setup
	// Listened reports whether any client of the data centre is to be told of changes.
	Listened func() bool
	// ScriptTime is the longest that a script may run.
	RequestTimeout, ScriptTime time.Duration
}

// Service coordinates the transactions of one node.
type Service struct {
	Config

	mu       sync.Mutex
	closed   bool
	releases sync.WaitGroup
}

// New returns a Service that answers the callers of cfg.Caller's server.
func New(cfg Config) *Service {
	s := &Service{Config: cfg}
	cfg.Caller.Server.HandleSlow(peer.OpLong, s.handleLong)
	return s
}

// Close waits for the releases of transactions that have been answered.
func (s *Service) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.releases.Wait()
}

// afterwards runs work that the client does not wait for. If the node is stopping, the stewards do it.
func (s *Service) afterwards(work func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.releases.Go(work)
	}
}

// Options says where and how a transaction runs.
type Options struct {
	Level    request.Level
	Deadline time.Time
	// DC is the data centre whose stewards are used, or "" for the node's own.
	DC string
	// Before, if it is set, is called for keys before they are leased. It returns the deadline, which it may move on.
	Before func([]record.Key, time.Time) (time.Time, *request.Error)
}

// Effects is what a transaction has done.
type Effects struct {
	Keys []record.Key // all that it has read or written
	// Deadline is that of Options, moved on by the time that the command has worked.
	Deadline time.Time
	// Flushes is a run of the deltas that have emptied slots.
	Flushes []byte
}

// plan is what an attempt leases before the command runs. It grows with what earlier attempts found.
type plan struct {
	keys []record.Key
	// whole leases every group whole. only, if it is set, is the one group that is leased whole.
	whole bool
	only  *group.Group
}

// Failures of an attempt, after which the next one may succeed.
var (
	errLeaseLost = &request.Error{Code: request.TryAgain, Reason: "the command's keys kept changing stewards, or were locked for too long"}
	errReplan    = &request.Error{Code: request.TryAgain, Reason: "the command kept finding more keys that were locked"}
	errDrifted   = &request.Error{Code: request.TryAgain, Reason: "weak writes or another data centre kept changing the collection while the command went through it"}
)

// retries decides whether a transaction is attempted again.
type retries struct {
	firstDeadline time.Time
	// late counts the attempts that have failed since then. One that works through much data renews the deadline, so the
	// deadline alone would never end the retries.
	late    int
	backoff sender.Backoff
}

// allow reports, after a pause, whether another attempt follows one that has ended with err.
func (r *retries) allow(err *request.Error, deadline time.Time) bool {
	const lateAttempts = 3
	switch {
	case errors.Is(err, errReplan):
	case !errors.Is(err, errLeaseLost) && !errors.Is(err, errDrifted):
		return false
	case time.Now().After(r.firstDeadline):
		r.late++
	}
	return r.late < lateAttempts && r.backoff.Wait(deadline)
}

// Run gives a prepared request its reply or its error.
func (s *Service) Run(r *request.Request, o Options) Effects {
	p := plan{keys: slices.Clip(r.Keys)}
	tries := retries{firstDeadline: o.Deadline}
	for {
		a := s.newAttempt(o)
		a.onlyReads = !r.Writes()
		handedOver := a.tryBesideSteward(r, p)
		if !handedOver {
			a.prepare(&p, a.running(r))
		}
		effects, err := a.finish()
		o.Deadline = a.deadline
		effects.Deadline = a.deadline
		r.Weak = a.weak
		if !tries.allow(err, o.Deadline) {
			r.Err = nil
			if err != nil {
				request.Fail([]*request.Request{r}, err)
			}
			return effects
		}
	}
}

// attempt is one try at a transaction.
type attempt struct {
	*Service
	Options
	id       paxos.TxnID
	view     *gossip.View
	layout   *group.Layout
	epoch    uint32
	deadline time.Time
	// handBackBy is zero unless the attempt is prepared for another node, whose deadline it cannot renew.
	handBackBy time.Time
	// resumed is when the command last went on after asking another node. It is zero until the command runs.
	resumed time.Time
	// waited is how long the command has waited for other nodes.
	waited time.Duration
	// fetchedBytes is the size of the rows that it has fetched.
	fetchedBytes int
	// weak means that no stewards are used. The keys are read from any replica and are not locked.
	weak bool
	// onlyReads means that the command is a read. Its only changes are the deletes of what has expired.
	onlyReads bool
	// failure ends the attempt. The command may still be running then, and what it does is thrown away.
	failure *request.Error
	author  request.Author
	events  []command.Message

	workspace

	mu      sync.Mutex // guards shares and renewal against the renewals
	shares  []*share
	renewal *time.Timer
}

// share is the transaction's part in one group.
type share struct {
	group *group.Group
	// source is the node that rows are read from: the steward, unless the attempt is weak.
	source *gossip.Node
	request.Grant
	changes []record.Delta
	// deltas is the changes in their wire form. It is set by stage.
	deltas []byte
	// pieces counts those that the changes have been staged in instead, if they were too many for one entry.
	pieces int
}

func (s *Service) newAttempt(o Options) *attempt {
	view := s.Caller.View()
	a := &attempt{Service: s, Options: o, id: record.NewID[paxos.TxnID](s.Clock), view: view, epoch: view.Epoch, deadline: o.Deadline}
	a.layout = s.Caller.Local(view)
	if o.DC != "" {
		a.layout = s.Caller.In(view, o.DC)
	}
	if len(a.layout.Groups) == 0 {
		a.failure = request.ErrNoReplica
	}
	// DC_ONE uses the stewards while it can, since they keep the command whole and apart from others.
	a.weak = o.Level == request.One && slices.ContainsFunc(a.layout.Groups, func(g *group.Group) bool { return !g.Under(view).InReach() })
	a.entries = map[string]*entry{}
	return a
}

func (a *attempt) fail(err *request.Error) {
	if a.failure == nil {
		a.failure = err
	}
}

// runBefore calls Options.Before, if that is set.
func (a *attempt) runBefore(keys []record.Key) {
	if a.Before == nil || len(keys) == 0 {
		return
	}
	deadline, err := a.Before(keys, a.deadline)
	a.deadline = deadline
	a.fail(err)
}

// progress renews the deadline of a command that is working through much data.
func (a *attempt) progress() {
	now := time.Now()
	a.deadline = now.Add(a.RequestTimeout)
	if !a.handBackBy.IsZero() && now.After(a.handBackBy) {
		a.fail(errTooMuchToHandBack)
	}
}

// pause comes before a wait for another node, and returns the function to call after it. Waiting counts
// against the deadline, and computing against a script's time limit. Neither counts against the other.
func (a *attempt) pause() (resume func()) {
	if a.resumed.IsZero() {
		return func() {}
	}
	paused := time.Now()
	a.deadline = a.deadline.Add(paused.Sub(a.resumed))
	return func() {
		a.resumed = time.Now()
		a.waited += a.resumed.Sub(paused)
	}
}

// prepare leases the plan's keys and has work make the deltas. If the work needs more than it can get
// without waiting, that is added to the plan for the next attempt.
func (a *attempt) prepare(p *plan, work func()) {
	if a.failure == nil {
		a.leaseAll(*p)
	}
	if a.failure == nil {
		work()
	}
	p.keys = append(p.keys, a.missing...)
	p.whole = p.whole || a.needsWhole
}

// running returns the work of running a command.
func (a *attempt) running(r *request.Request) func() {
	return func() {
		setup := a.Setup(a.view)
		// A weak attempt has asked no steward, and goes by the local store.
		full := func() bool {
			return a.weak && setup.Full || slices.ContainsFunc(a.shares, func(sh *share) bool { return sh.Full })
		}
		if full() && r.Spec.MayGrow(r.Args) {
			a.fail(request.ErrFull)
			return
		}
		call := &command.Call{
			Now: a.Clock.Wall().UnixMilli(), Stamp: a.Clock.Next().Above(max(a.above, a.view.Purge.LatestSync)),
			Site:    command.SiteOf(a.view.Ring.DCs(), a.layout.Groups[0].DC),
			Scripts: setup.Scripts, MaxReply: setup.MaxReply, MaxValue: setup.MaxValue, Notify: setup.Notify,
			Other: a.entryOf, Database: a, Interrupted: func() bool { return a.failure != nil },
			Waited: func() time.Duration { return a.waited },
			Full:   full, Uses: setup.Uses, Purge: command.PurgeTimesOf(a.view.Converged),
		}
		if !a.weak {
			call.Stamp = call.Stamp.From(a.view.Origin(a.layout.Groups[0].DC))
		}
		a.now = call.Now
		for _, key := range r.Keys {
			call.Entries = append(call.Entries, a.entryOf(key))
		}
		for _, e := range call.Entries {
			e.Final = !r.Indirect() && r.Spec != command.Transaction
		}
		a.resumed = time.Now()
		r.RunHere(call)
		a.pause()
		for _, e := range a.order {
			a.stopIfMisled(e)
		}
		if call.Aborted || a.failure != nil {
			return
		}
		// One replica's word is not enough for a read to delete what has expired: it may have missed a PERSIST.
		if a.weak && !r.Writes() {
			r.Lookups.Expired = 0
			return
		}
		a.collectDeltas()
		a.author = r.Author.Of(call)
		if a.weak {
			r.PublishEvents(call.Events)
		} else {
			a.events = call.Events
		}
	}
}
