package coordinator

import (
	"context"
	"slices"
	"time"

	"dynonode/coordinator/group"
	"dynonode/coordinator/request"
	"dynonode/coordinator/sender"
	"dynonode/internal/wait"
)

// A blocked client waits at the stewards of its keys. If they are all in one group, the steward runs its
// command in the entry that readies a key. Otherwise the first steward with a key that is ready gives it
// a turn, and it runs the command as any other.

// pollInterval is how often a client tries its command while no steward can keep a place for it.
const pollInterval = 100 * time.Millisecond

// blocked is one such client.
type blocked struct {
	*Coordinator
	request *Request
	// over ends with the client's timeout, or when it has gone.
	over context.Context
	// ticket is its place in the queues. It keeps that from one steward to the next.
	ticket uint64
}

// Await goes on with a request that Do has left with a Retry, until it is served, its
// timeout has passed or stop is closed.
func (c *Coordinator) Await(r *Request, stop <-chan struct{}) (stopped bool) {
	over, cancel := context.WithCancel(c.ctx)
	defer cancel()
	if r.Timeout > 0 {
		defer time.AfterFunc(r.Timeout, cancel).Stop()
	}
	go func() {
		select {
		case <-stop:
			cancel()
		case <-over.Done():
		}
	}()

	nothing := slices.Clone(r.Reply)
	r.Args = r.Retry
	r.Woken = true
	b := &blocked{Coordinator: c, request: r, over: over}
	for over.Err() == nil {
		if b.waitOnce() {
			return false
		}
	}
	r.Reply = nothing
	r.Err = nil
	select {
	case <-stop:
		return true
	default:
		return false
	}
}

// waitOnce waits for the client's turn, and reports whether it has been served.
func (b *blocked) waitOnce() (served bool) {
	r := b.request
	r.Prepare()
	view, err := b.view()
	if err != nil {
		r.Err = err
		return true
	}
	if view.DCLeaves() && r.Writes() {
		r.Err = request.ErrDCLeaves
		return true
	}
	layout := b.groups.Local(view)
	var groups []*group.Group
	for _, key := range r.Keys {
		if g := layout.Of(key.Slot()); !slices.Contains(groups, g) {
			groups = append(groups, g)
		}
	}

	var call *sender.Call
	if len(groups) == 1 && pathOf(r.Level) == Quorum {
		call = b.take(groups[0])
	} else {
		call = b.awaitTurn(groups)
	}
	switch {
	case call.Err != nil && call.Err.Code == Uncertain:
		r.Err = call.Err
		return true
	case call.Err != nil:
		return wait.For(b.over, pollInterval) && b.try()
	case call.Result.Status != request.Done:
		wait.For(b.over, movePause)
		return false
	case len(call.Result.Body) > 0:
		request.ReadOutcomes(call.Result.Body, []*Request{r})
		return true
	}
	return b.over.Err() == nil && b.try()
}

func (b *blocked) take(g *group.Group) *sender.Call {
	waiter := &sender.Waiter{Ticket: b.ticket, Cancel: b.over.Done()}
	call := b.sender.Wait(g, request.Task{Kind: request.Take, Requests: []*Request{b.request}}, waiter)
	b.ticket = waiter.Ticket
	return call
}

// awaitTurn waits in several groups at once, and returns the end of the first wait.
func (b *blocked) awaitTurn(groups []*group.Group) *sender.Call {
	ctx, cancel := context.WithCancel(b.over)
	defer cancel()
	// The other waits are cancelled behind the client's back, so they must not use its request.
	own := &Request{Spec: b.request.Spec, DB: b.request.DB, Woken: true, Kind: b.request.Kind}
	for _, arg := range b.request.Args {
		own.Args = append(own.Args, slices.Clone(arg))
	}

	type ended struct {
		call   *sender.Call
		ticket uint64
	}
	ends := make(chan ended, len(groups))
	for _, g := range groups {
		waiter := &sender.Waiter{Ticket: b.ticket, Cancel: ctx.Done()}
		go func() {
			call := b.sender.Wait(g, request.Task{Kind: request.Await, Requests: []*Request{own}}, waiter)
			ends <- ended{call, waiter.Ticket}
		}()
	}
	select {
	case first := <-ends:
		b.ticket = max(b.ticket, first.ticket)
		return first.call
	case <-ctx.Done():
		return &sender.Call{Result: request.Result{Status: request.Again}}
	}
}

// try runs the command, and reports whether that has ended the wait.
func (b *blocked) try() (served bool) {
	r := b.request
	b.Do([]*Request{r})
	if r.Err == nil {
		return len(r.Retry) == 0
	}
	if r.Err.Code != NoQuorum && r.Err.Code != TryAgain {
		return true
	}
	// It steps aside for a while. Those behind it may not need what it lacks.
	wait.For(b.over, 2*pollInterval)
	return false
}
