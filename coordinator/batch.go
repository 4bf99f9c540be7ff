package coordinator

import (
	"slices"
	"sync"
	"time"

	"dynonode/coordinator/group"
	"dynonode/coordinator/read"
	"dynonode/coordinator/request"
	"dynonode/coordinator/sender"
	"dynonode/coordinator/txn"
)

// batch is the requests of one connection in one group that have not been served yet, in order.
type batch struct {
	group    *group.Group
	requests []*Request

	// read and call are its step in progress. At most one is set.
	read *read.Batch
	call *sender.Call

	// readTried means that the replicas did not agree. cold and doubted say why, as in request.Task.
	readTried, cold, doubted bool
	// alone has the batch wait at the steward for keys that are locked.
	alone bool
	// moved means that the group has been retired, and has not run the requests.
	moved   bool
	backoff sender.Backoff
	renewed time.Time // the deadline as a long command has left it
}

// serveBatches serves requests that each lie in one group, all groups at once. It returns those whose
// groups have been retired, and the deadline as long commands have left it.
func (c *Coordinator) serveBatches(layout *group.Layout, requests []*Request, o txn.Options) (moved []*Request, deadline time.Time) {
	batches := byGroup(layout, requests)
	if requests[0].Level == One {
		c.serveWeakly(batches, o)
	} else {
		for c.startSteps(batches, o) {
			for i := range batches {
				c.endStep(&batches[i], o)
			}
		}
	}

	var left map[*Request]bool
	for i := range batches {
		o.Deadline = batches[i].deadline(o)
		for _, r := range batches[i].requests {
			if left == nil {
				left = map[*Request]bool{}
			}
			left[r] = true
		}
	}
	if left == nil {
		return nil, o.Deadline
	}
	return slices.DeleteFunc(slices.Clone(requests), func(r *Request) bool { return !left[r] }), o.Deadline
}

func byGroup(layout *group.Layout, requests []*Request) (batches []batch) {
	if len(layout.Groups) == 1 {
		return []batch{{group: layout.Groups[0], requests: requests}}
	}
	for _, r := range requests {
		g := groupOf(layout, r)
		i := slices.IndexFunc(batches, func(b batch) bool { return b.group == g })
		if i < 0 {
			i = len(batches)
			batches = append(batches, batch{group: g})
		}
		batches[i].requests = append(batches[i].requests, r)
	}
	return batches
}

// startSteps sends off each batch that has work left, and waits for them all. It reports whether there was any.
func (c *Coordinator) startSteps(batches []batch, o txn.Options) (started bool) {
	var steps sync.WaitGroup
	var few [4]*sender.Call
	calls := few[:0]
	var writer *Caller // the connection, if it writes
	for i := range batches {
		b := &batches[i]
		if len(b.requests) == 0 || b.moved {
			continue
		}
		started = true
		left := time.Until(b.deadline(o))
		if !b.readTried && o.DC == "" && left >= c.reads.LongestWait() && onlyPlainReads(b.requests) && c.groups.Members(b.group).Owns() {
			b.read = c.reads.Start(b.group, b.requests, &steps)
			continue
		}
		task := request.Task{Kind: request.Run, Requests: b.requests, Cold: b.cold, Doubted: b.doubted}
		task.Patient = left > c.cfg.RequestTimeout*3/4
		b.call = sender.NewCall(b.group, task, b.deadline(o), b.alone, &steps)
		calls = append(calls, b.call)
		if !b.alone && request.AnyWrites(b.requests) {
			writer = b.requests[0].Caller
		}
	}
	c.sender.Send(writer, calls)
	steps.Wait()
	if writer != nil {
		writer.Answered = time.Now()
	}
	return started
}

func onlyPlainReads(requests []*Request) bool {
	return !slices.ContainsFunc(requests, func(r *Request) bool { return r.Writes() || r.Indirect() })
}

// endStep takes what a step has served off its batch, and decides on the next step.
func (c *Coordinator) endStep(b *batch, o txn.Options) {
	quick, call := b.read, b.call
	b.read, b.call = nil, nil
	switch {
	case quick != nil:
		b.requests = b.requests[quick.Served:]
		b.readTried = true
		b.cold = quick.Cold
		b.doubted = quick.Doubted
		if len(b.requests) > 0 && b.requests[0] == quick.Long {
			// The steward would only find the same. The time so far has been work, so the deadline starts again.
			b.renewed = time.Now().Add(c.cfg.RequestTimeout)
			c.runLong(b, o)
		}
	case call == nil:
	case call.Err != nil:
		c.fail(b, call.Err, o)
	default:
		c.takeResult(b, call.Result, o)
	}
}

func (c *Coordinator) takeResult(b *batch, result request.Result, o txn.Options) {
	b.requests = request.ReadOutcomes(result.Body, b.requests)
	if len(result.Body) > 0 { // some have run, so the rest need not pause
		b.backoff = sender.Backoff{}
	}
	switch result.Status {
	case request.Locked:
		b.alone = true
	case request.Long:
		c.runLong(b, o)
	case request.Moved:
		b.moved = true
	case request.Again:
		if !b.backoff.Wait(b.deadline(o)) {
			c.fail(b, request.ErrBusy, o)
		}
	}
}

// deadline returns that of the batch's next step. The commands that follow a long one have not been waiting.
func (b *batch) deadline(o txn.Options) time.Time {
	if b.renewed.After(o.Deadline) {
		return b.renewed
	}
	return o.Deadline
}

// runLong runs a batch's next request under leases.
func (c *Coordinator) runLong(b *batch, o txn.Options) {
	if len(b.requests) == 0 {
		return
	}
	r := b.requests[0]
	b.requests = b.requests[1:]
	o.Level = r.Level
	o.Deadline = b.deadline(o)
	b.renewed = c.runTxn(r, o).Deadline
	if r.Err == nil && len(b.requests) > 0 {
		b.renewed = time.Now().Add(c.cfg.RequestTimeout)
	}
}

// fail ends a batch. If it has certainly not run, its puts at DC_QUORUM may yet be acknowledged with one
// real copy, and hints for the replicas that are Down. One that was sent never is: it could take effect twice.
func (c *Coordinator) fail(b *batch, err *Error, o txn.Options) {
	requests := b.requests
	b.requests = nil
	request.Fail(requests, err)
	members := c.groups.Members(b.group)
	if err.Code != NoQuorum || members.InReach() || !c.weak.CanHint(members) {
		return
	}
	puts := slices.DeleteFunc(slices.Clone(requests), func(r *Request) bool { return !isPut(r) || r.Level != Quorum })
	if len(puts) == 0 {
		return
	}
	c.metrics.StandIns.Add(float64(len(puts)))
	left, _ := c.weak.Run(b.group, puts, true, b.deadline(o))
	request.Fail(left, err)
	for _, r := range puts {
		r.Weak = true
	}
}

func (c *Coordinator) serveWeakly(batches []batch, o txn.Options) {
	serve := func(b *batch) {
		for len(b.requests) > 0 {
			var status request.Status
			b.requests, status = c.weak.Run(b.group, b.requests, false, b.deadline(o))
			if status != request.Long {
				return
			}
			c.runLong(b, o)
		}
	}
	var others sync.WaitGroup
	for i := 1; i < len(batches); i++ {
		others.Go(func() { serve(&batches[i]) })
	}
	serve(&batches[0])
	others.Wait()
}
