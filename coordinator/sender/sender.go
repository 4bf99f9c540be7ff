// Package sender gets tasks to a group's steward, and has each run at most once.
//
// Tasks wait in a lane, and all that have gathered there go as one numbered bundle. A lane has one
// bundle in flight. It repeats that, unchanged and to the same group, until some replica answers
// (exchange.go). The steward logs the results under the lane and the number, so a repeat gets the
// same results, whoever the steward is by then.
//
// Each group has one lane for reads and one for all else. A task that may have to wait, or is very
// large, takes a lane of its own, so that it holds up no other.
package sender

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"dynonode/coordinator/gate"
	"dynonode/coordinator/group"
	"dynonode/coordinator/paxos"
	"dynonode/coordinator/request"
	"dynonode/internal/wire"
	"dynonode/ring"
)

const maxLanes = 1 << 16

const (
	// A bundle takes tasks until it has this many commands or bytes.
	bundleCommands, bundleBytes = 1024, 1 << 20
)

var errResults = errors.New("the steward's answer does not fit the bundle")

// Config is what a Sender needs.
type Config struct {
	Caller *group.Caller
	// Commit is replica.Replica's. It tells the local replica of a commit that an answer has named.
	Commit         func(id paxos.GroupID, at paxos.Position, reply func()) error
	RequestTimeout time.Duration
	// Retries counts the bundles that were sent again.
	Retries prometheus.Counter
}

// Sender is one node's lanes.
type Sender struct {
	Config
	ctx    context.Context
	cancel context.CancelFunc
	// numbers is shared by all lanes, since a lane's numbers need only grow.
	numbers atomic.Uint64
	gate    *gate.Gate[*Call]

	mu        sync.Mutex
	shared    map[laneID]*lane
	freeLanes []uint32
	nextLane  uint32
}

type laneID struct {
	group *group.Group
	lane  uint32
}

type lane struct {
	laneID
	queue group.Queue[*Call]
	// latest is the latest deadline that a task has been queued with, in Unix nanoseconds.
	latest atomic.Int64
	// failure is the error of the last bundle, if it had one. It belongs to the queue's worker.
	failure *request.Error
}

// New returns a Sender.
func New(cfg Config) *Sender {
	s := &Sender{Config: cfg, shared: map[laneID]*lane{}, nextLane: request.FirstOwnLane}
	s.gate = gate.New(s.release)
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// Close ends all calls, and fails later ones.
func (s *Sender) Close() { s.cancel() }

// Call is one task on its way.
type Call struct {
	// Result and Steward are set unless Err is. Err is Uncertain only for a task that Writes.
	Result  request.Result
	Steward ring.NodeID
	Err     *request.Error

	kind     request.Kind
	writes   bool
	commands int
	group    *group.Group
	alone    bool
	encoded  []byte
	deadline time.Time
	done     *sync.WaitGroup
}

// NewCall returns a call that has not been sent yet, and has done wait for its end. With alone it waits at
// the steward for keys that are locked. Nothing of the task is kept.
func NewCall(g *group.Group, task request.Task, deadline time.Time, alone bool, done *sync.WaitGroup) *Call {
	c := &Call{
		kind: task.Kind, writes: task.Writes(), commands: max(len(task.Requests), 1), encoded: task.Encode(),
		group: g, alone: alone, done: done,
	}
	c.deadline = deadline.Add(Allowance.For(len(c.encoded)))
	done.Add(1)
	return c
}

// Allowance is how much longer a request may take for its size.
const Allowance = request.Allowance(100 * time.Millisecond)

// Start sends a task off, as NewCall describes.
func (s *Sender) Start(g *group.Group, task request.Task, deadline time.Time, alone bool, done *sync.WaitGroup) *Call {
	c := NewCall(g, task, deadline, alone, done)
	s.release([]*Call{c})
	return c
}

// Send sends the calls of one connection off. caller is nil unless they write. They may then first wait a
// moment for those of other connections.
func (s *Sender) Send(caller *gate.Caller, calls []*Call) {
	if caller == nil {
		s.release(calls)
		return
	}
	commands := 0
	for _, c := range calls {
		commands += c.commands
	}
	s.gate.Pass(caller, calls, commands)
}

// release puts calls into their lanes. Those for one lane go in at once, so that they share a bundle.
func (s *Sender) release(calls []*Call) {
	var few [4]*lane
	lanes := few[:0]
	for _, c := range calls {
		l := s.laneFor(c)
		if l == nil || !l.queue.Put(c) {
			go s.sendAlone(c, nil)
		} else if !slices.Contains(lanes, l) {
			lanes = append(lanes, l)
		}
	}
	for _, l := range lanes {
		l.queue.Start()
	}
}

// spread is how far the deadlines in a shared lane may be out of order, or apart within a bundle. Each
// bundle ends that much early, so that none holds up a call past its deadline.
func (s *Sender) spread() time.Duration { return s.RequestTimeout / 20 }

// laneFor returns the shared lane of a call, or nil if it needs its own. It does if those ahead of it
// might outlast it, or if it might outlast those that follow.
func (s *Sender) laneFor(c *Call) *lane {
	if c.alone || len(c.encoded) > bundleBytes {
		return nil
	}
	id := laneID{c.group, request.WriteLane}
	if c.kind == request.Run && !c.writes {
		id.lane = request.ReadLane
	}
	l := s.lane(id)
	deadline, latest := c.deadline.UnixNano(), l.latest.Load()
	left := time.Until(c.deadline)
	if deadline < latest-int64(s.spread()) || left < s.RequestTimeout/2 || left > s.RequestTimeout+s.spread() {
		return nil
	}
	if deadline > latest {
		l.latest.Store(deadline) // a lost race costs only precision
	}
	return l
}

func (s *Sender) lane(id laneID) *lane {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.shared[id]
	if l == nil {
		view := s.Caller.View()
		maps.DeleteFunc(s.shared, func(old laneID, l *lane) bool {
			return !group.Has(view, old.group.ID.Placement) && time.Now().UnixNano() > l.latest.Load()
		})
		l = &lane{laneID: id}
		l.queue.Serve = func(waiting []*Call) int { return s.serve(l, waiting) }
		s.shared[id] = l
	}
	return l
}

// serve sends one bundle of a shared lane.
func (s *Sender) serve(l *lane, waiting []*Call) (served int) {
	// Under overload, starting what is about to time out would leave nothing finished.
	first := waiting[0]
	if time.Until(first.deadline) < s.RequestTimeout/4 {
		first.Err = request.ErrBusy
		if l.failure != nil {
			first.Err = &request.Error{Code: request.NoQuorum, Reason: l.failure.Reason}
		}
		first.done.Done()
		return 1
	}

	commands, bytes := 0, 0
	for _, c := range waiting {
		commands += c.commands
		bytes += len(c.encoded)
		if served > 0 && (commands > bundleCommands || bytes > bundleBytes || c.deadline.Sub(first.deadline).Abs() > s.spread()) {
			break
		}
		served++
	}
	calls := waiting[:served]
	x := s.newExchange(l.group, l.lane, calls)
	x.deadline = x.deadline.Add(-s.spread())
	l.failure = s.send(x, calls)
	return served
}

// sendAlone sends a call on a lane of its own. waiter is nil unless it is a blocked client's.
func (s *Sender) sendAlone(c *Call, waiter *Waiter) {
	lane, ok := s.takeLane()
	if !ok {
		c.Err = request.ErrBusy
		c.done.Done()
		return
	}
	defer s.returnLane(lane)
	calls := []*Call{c}
	x := s.newExchange(c.group, lane, calls)
	x.header.Alone = c.alone // one that is here for its size or its deadline must not wait for locks
	x.waiter = waiter
	_ = s.send(x, calls) // the call has the error too
}

// takeLane uses lanes again when it can, since each has a row in the reply table.
func (s *Sender) takeLane() (uint32, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.freeLanes) - 1; last >= 0 {
		lane := s.freeLanes[last]
		s.freeLanes = s.freeLanes[:last]
		return lane, true
	}
	if s.nextLane == maxLanes {
		return 0, false
	}
	s.nextLane++
	return s.nextLane - 1, true
}

func (s *Sender) returnLane(lane uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.freeLanes = append(s.freeLanes, lane)
}

// send carries out an exchange, and ends the calls with their results. It returns the error of a read
// among them, or nil.
func (s *Sender) send(x *exchange, calls []*Call) *request.Error {
	finish := func() {
		for _, c := range calls {
			c.done.Done()
		}
	}
	answer, err := x.run()
	if err == nil {
		in := wire.NewReader(answer.Results)
		for _, c := range calls {
			c.Result = request.ReadResult(in)
			c.Steward = answer.Steward()
		}
		if in.Close() == nil {
			s.learn(x.group, answer.Committed, finish)
			return nil
		}
		x.lost = true
		err = errResults
	}

	refused := request.Refused(err)
	if s.ctx.Err() != nil {
		refused = request.ErrStopping
	}
	for _, c := range calls {
		c.Err = refused
		if c.writes && x.inDoubt() {
			c.Err = request.InDoubt(err)
		}
	}
	finish()
	return refused
}

// learn has the local replica merge what the steward has just committed, so that a read which follows
// its own write needs no steward.
func (s *Sender) learn(g *group.Group, committed paxos.Position, finish func()) {
	g.Heard(committed.Ballot)
	members := s.Caller.Members(g)
	if committed.Ballot.Node == members.Self() || !members.Votes() {
		finish()
		return
	}
	_ = s.Commit(g.ID, committed, finish) // if the log refuses, the entry stays pending
}

// Try has a task carried out, and waits for its end. It does not wait for keys that are locked.
func (s *Sender) Try(g *group.Group, task request.Task, deadline time.Time) *Call {
	return s.repeat(g, task, deadline, false)
}

// Finish is Try that waits for keys that are locked.
func (s *Sender) Finish(g *group.Group, task request.Task, deadline time.Time) *Call {
	return s.repeat(g, task, deadline, true)
}

// Do is Finish for a caller that does not care who the steward is.
func (s *Sender) Do(g *group.Group, task request.Task, deadline time.Time) (request.Result, *request.Error) {
	c := s.Finish(g, task, deadline)
	return c.Result, c.Err
}

func (s *Sender) repeat(g *group.Group, task request.Task, deadline time.Time, waitForLocks bool) *Call {
	alone := false
	var backoff Backoff
	for {
		var done sync.WaitGroup
		c := s.Start(g, task, deadline, alone, &done)
		done.Wait()
		switch {
		case c.Err != nil:
			return c
		case c.Result.Status == request.Locked && waitForLocks:
			alone = true
		case c.Result.Status != request.Again:
			return c
		case !backoff.Wait(deadline):
			c.Err = request.ErrBusy
			return c
		}
	}
}

// Waiter is a blocked client's wait at one group.
type Waiter struct {
	// Ticket is its place. It is kept from one wait to the next.
	Ticket uint64
	// Cancel ends the wait. The result is then Again, unless the client had been served.
	Cancel <-chan struct{}
}

// Wait carries out a Take or an Await. It has no deadline until it is cancelled.
func (s *Sender) Wait(g *group.Group, task request.Task, waiter *Waiter) *Call {
	c := NewCall(g, task, time.Now().Add(s.RequestTimeout), true, new(sync.WaitGroup))
	s.sendAlone(c, waiter)
	return c
}
