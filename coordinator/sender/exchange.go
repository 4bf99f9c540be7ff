package sender

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"dynonode/coordinator/group"
	"dynonode/coordinator/paxos"
	"dynonode/coordinator/request"
	"dynonode/gossip"
	"dynonode/internal/peer"
	"dynonode/internal/wire"
	"dynonode/ring"
)

const (
	// While an answer is late, the replica that owes it is probed this often.
	probeInterval = 10 * time.Millisecond
	// A replica that has not said for suspectAfter that it is making progress is suspected, and the
	// bundle goes to the next one too. That one asks around, and may take over.
	suspectAfter = 30 * time.Millisecond
	// maxOpen bounds the deliveries that have not been answered.
	maxOpen = 8
	// waitPeriod is how long one delivery of a blocked client's bundle stays open.
	waitPeriod = 2 * time.Second
)

var errStopping = errors.New("the node is stopping")

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// exchange is one bundle, from its first delivery to its answer.
type exchange struct {
	*Sender
	group  *group.Group
	header request.Header
	calls  []*Call
	size   int
	// outlives means that a task must reach the group even if that has been retired.
	outlives bool
	waiter   *Waiter

	began, deadline time.Time
	replies         chan group.Reply
	open            int
	// lost means that a delivery has ended with no word on whether it ran.
	lost  bool
	cause error

	// target has the latest delivery, which went out when ballot was the highest.
	target  *gossip.Node
	ballot  paxos.Ballot
	tried   []ring.NodeID
	backoff Backoff
	// resendAt is when the next delivery is due. It is zero while the target is trusted.
	resendAt time.Time

	// assured is when the target last showed progress, and probeAfter how long it may then be silent.
	assured    time.Time
	probeAfter time.Duration
	probed     time.Time
	probes     chan request.Activity // nil unless a probe is open
}

func (s *Sender) newExchange(g *group.Group, lane uint32, calls []*Call) *exchange {
	x := &exchange{
		Sender: s, group: g, calls: calls, began: time.Now(), deadline: calls[0].deadline,
		replies: make(chan group.Reply, maxOpen), cause: group.ErrTimeout,
		header: request.Header{
			Group: g.ID, Number: s.numbers.Add(1), Sender: paxos.Sender{Node: s.Caller.View().Self.ID, Boot: s.Caller.Boot(), Lane: lane},
		},
	}
	for _, c := range calls {
		x.size += len(c.encoded)
		x.outlives = x.outlives || c.kind.OutlivesGroup()
		if c.deadline.Before(x.deadline) {
			x.deadline = c.deadline
		}
	}
	x.probeAfter = suspectAfter + time.Duration(x.size>>20)*20*time.Millisecond
	x.resendAt = x.began
	return x
}

// inDoubt reports whether the bundle may have run, or may yet.
func (x *exchange) inDoubt() bool { return x.lost || x.open > 0 }

// bound reports whether the bundle must stay with its group until it has an answer. If it went
// elsewhere, a write in it could run twice.
func (x *exchange) bound() bool {
	return x.inDoubt() && slices.ContainsFunc(x.calls, func(c *Call) bool { return c.writes })
}

// mayFindSealed reports whether the bundle only asks for a seal, and a replica has yet to answer it. If the group
// is sealed already that needs no quorum: one replica can say so.
func (x *exchange) mayFindSealed(members *group.Members) bool {
	if slices.ContainsFunc(x.calls, func(c *Call) bool { return c.kind != request.Seal }) {
		return false
	}
	return x.open > 0 || x.next(members) != nil
}

// waiting reports whether the bundle is a blocked client's, whose answer is not expected soon.
func (x *exchange) waiting() bool { return x.waiter != nil && !x.header.Cancel }

func (x *exchange) run() (request.Answer, error) {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	var cancel <-chan struct{}
	if x.waiter != nil {
		cancel = x.waiter.Cancel
	}

	for {
		now := time.Now()
		members := x.Caller.Members(x.group)
		ballot, replaced := x.group.Watch()
		forgotten := !group.Has(members.View, x.group.ID.Placement)
		if forgotten && x.waiting() && x.bound() { // the replicas forget the group soon, and then never answer
			x.cancelWait()
		}
		switch {
		case !x.bound() && (forgotten || members.Retired && !x.outlives):
			return x.answerAll(request.Moved), nil
		case x.header.Cancel && !x.inDoubt():
			return x.answerAll(request.Again), nil
		case !now.Before(x.deadline) && (!x.waiting() || !x.inDoubt()):
			return request.Answer{}, x.cause
		}

		if x.target != nil && ballot != x.ballot && ballot.Node != x.target.ID {
			x.resendAt = now // there is a new steward
			x.tried = nil
		}
		x.ballot = ballot
		x.watchTarget(members, now)
		if !x.resendAt.IsZero() && !now.Before(x.resendAt) {
			if err := x.resend(members, now); err != nil {
				return request.Answer{}, err
			}
		}

		timer.Reset(x.nextLook(now))
		select {
		case reply := <-x.replies:
			if answer, ok := x.hear(reply); ok {
				return answer, nil
			}
		case activity := <-x.probes:
			x.probes = nil
			if activity == request.Serving {
				x.assured = time.Now()
			}
		case <-cancel:
			cancel = nil
			x.cancelWait()
		case <-timer.C:
		case <-replaced:
		case <-members.View.Superseded:
		case <-x.ctx.Done():
			return request.Answer{}, errStopping
		}
	}
}

// cancelWait asks what has become of a blocked client's bundle, and gives that a deadline.
func (x *exchange) cancelWait() {
	x.header.Cancel = true
	x.deadline = time.Now().Add(x.RequestTimeout)
	x.resendAt = time.Now()
	x.tried = nil
}

func (x *exchange) answerAll(status request.Status) request.Answer {
	var results []byte
	for range x.calls {
		results = request.Result{Status: status}.Append(results)
	}
	return request.Answer{Verdict: request.Served, Results: results}
}

func (x *exchange) nextLook(now time.Time) time.Duration {
	look := probeInterval
	if x.waiting() {
		look = waitPeriod
	} else {
		look = min(look, x.deadline.Sub(now))
	}
	if !x.resendAt.IsZero() {
		look = min(look, x.resendAt.Sub(now))
	}
	return look
}

// watchTarget probes a replica whose answer is late, and gives up on one that shows no progress. The
// time is counted from its last sign of progress, so a large entry or a slow disk raises no suspicion.
func (x *exchange) watchTarget(members *group.Members, now time.Time) {
	if !x.resendAt.IsZero() || x.waiting() {
		return
	}
	silence := now.Sub(x.assured)
	if silence < probeInterval {
		return
	}
	roundTrip := group.RoundTrip(x.target)
	if silence >= x.probeAfter+4*roundTrip {
		x.cause = fmt.Errorf("%s: %w", x.target.Name, group.ErrTimeout)
		x.probeAfter *= 2
		x.resendAt = now
		return
	}
	if x.probes != nil || silence < probeInterval+roundTrip || now.Sub(x.probed) < probeInterval {
		return
	}
	x.probed = now
	probes := make(chan request.Activity, 1)
	x.probes = probes
	x.Caller.Send(x.target, peer.Message{
		Op: peer.OpProbe, Lane: peer.Control, Epoch: members.View.Epoch, Deadline: now.Add(x.RequestTimeout),
		Payload: request.Probe{Group: x.group.ID, Asker: members.Self()}.Encode(),
	}, func(payload []byte, _ error) {
		activity, _, _ := request.ReadActivity(payload) // a failure shows no progress
		probes <- activity
	})
}

// resend delivers the bundle to the next replica, or sets a time to try again. It returns an error
// if the bundle has not run and no quorum is in reach: nothing is sent then, so that the client
// can be told that nothing was stored.
func (x *exchange) resend(members *group.Members, now time.Time) error {
	if !members.InReach() && !x.mayFindSealed(members) {
		if !x.bound() && (members.Hopeless() || now.Sub(x.began) >= members.ReachGrace()) {
			return group.ErrOutOfReach
		}
		x.resendAt = now.Add(2 * probeInterval)
		return nil
	}
	node := x.next(members)
	if node == nil || x.open == maxOpen {
		x.tried = nil
		x.resendAt = now.Add(max(x.backoff.Next(), minPause))
		return nil
	}
	x.deliver(members, node, now)
	return nil
}

// next returns a candidate that has not been tried: the steward, the local node, then any other.
func (x *exchange) next(members *group.Members) *gossip.Node {
	usable := func(node *gossip.Node) bool { return node.Reachable() && !slices.Contains(x.tried, node.ID) }
	if steward := members.Steward(); steward != nil && usable(steward) {
		return steward
	}
	if members.Owns() && usable(members.View.Self) {
		return members.View.Self
	}
	if i := slices.IndexFunc(members.Candidates, usable); i >= 0 {
		return members.Candidates[i]
	}
	return nil
}

func (x *exchange) deliver(members *group.Members, node *gossip.Node, now time.Time) {
	m := peer.Message{Op: peer.OpSubmit, Epoch: members.View.Epoch, Deadline: x.deadline}
	if x.waiter != nil {
		x.header.Ticket = x.waiter.Ticket
		m.Lane = peer.Waits
	}
	if x.waiting() {
		m.Deadline = now.Add(waitPeriod)
	}
	// A connection copies what it is sent, but a local steward keeps it.
	if node.Peer != nil && x.size <= bundleBytes {
		buffer := buffers.Get().(*[]byte)
		defer func() {
			*buffer = m.Payload
			buffers.Put(buffer)
		}()
		m.Payload = (*buffer)[:0]
	}
	m.Payload = wire.AppendCount(x.header.Append(slices.Grow(m.Payload, 48+x.size)), len(x.calls))
	for _, c := range x.calls {
		m.Payload = wire.Append(m.Payload, c.encoded)
	}

	if x.target != nil && x.waiter == nil {
		x.Retries.Inc()
	}
	x.target = node
	x.tried = append(x.tried, node.ID)
	x.resendAt = time.Time{}
	x.probes = nil
	x.open++
	replies := x.replies
	x.Caller.Send(node, m, func(payload []byte, err error) { replies <- group.Reply{From: node, Payload: payload, Err: err} })
	x.assured = time.Now()
}

// hear takes the end of a delivery, and reports whether it has the results.
func (x *exchange) hear(reply group.Reply) (request.Answer, bool) {
	x.open--
	err := reply.Err
	var answer request.Answer
	if err == nil {
		answer, err = request.ReadAnswer(reply.Payload)
	}
	switch {
	case err != nil:
		x.lost = x.lost || !group.NeverRan(err)
		x.cause = fmt.Errorf("%s: %w", reply.From.Name, err)
	case answer.Verdict == request.Served:
		return answer, true
	case answer.Verdict == request.Waiting && x.waiter != nil:
		x.lost = true // the steward may serve it before the next delivery
		x.waiter.Ticket = answer.Ticket
		x.group.Heard(answer.Committed.Ballot)
		x.tried = nil
		x.backoff = Backoff{}
	default:
		x.lost = true
		x.cause = fmt.Errorf("%s lost its quorum, or its place as the steward", reply.From.Name)
	}
	// A steward refuses a delivery when a later one of the same bundle reaches it, and that is still open.
	if x.open == 0 || reply.From.ID == x.target.ID && !group.NeverRan(err) {
		x.resendAt = time.Now()
	}
	return answer, false
}
