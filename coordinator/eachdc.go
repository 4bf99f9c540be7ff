package coordinator

import (
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"dynonode/coordinator/group"
	"dynonode/coordinator/request"
	"dynonode/coordinator/txn"
	"dynonode/gossip"
	"dynonode/internal/record"
)

// DC_EACH_SAFE_QUORUM is the ordinary write path in one data centre, the home, between two more steps:
//
//  1. The stewards of the other data centres give their state of the keys, and the home's commit it.
//  2. The commands run at home. That alone puts all commands of this level in one order.
//  3. The stewards of the other data centres commit the keys' resulting state.
//
// Reads take all three steps too, and so does a write whose reply came from the reply table. What a
// client of this level has seen is therefore on a majority in every data centre.

// eachDC is the requests of that level under one view.
type eachDC struct {
	*Coordinator
	view     *gossip.View
	home     string
	others   []string
	deadline sharedDeadline
	// adds means that a request may add data.
	adds bool
}

// sharedDeadline is a deadline that steps which run side by side may move on.
type sharedDeadline struct {
	mu sync.Mutex
	at time.Time
}

func (d *sharedDeadline) get() time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.at
}

func (d *sharedDeadline) extend(to time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if to.After(d.at) {
		d.at = to
	}
}

func (c *Coordinator) inEachDC(view *gossip.View, deadline time.Time) *eachDC {
	// A data centre whose first node is still joining has no stewards yet, and streams what it misses.
	dcs := slices.DeleteFunc(slices.Clone(view.Ring.DCs()), func(dc string) bool { return len(view.Ring.Owners(0, dc)) == 0 })
	return &eachDC{Coordinator: c, view: view, home: dcs[0], others: dcs[1:], deadline: sharedDeadline{at: deadline}}
}

func (e *eachDC) options() txn.Options {
	return txn.Options{Level: EachSafeQuorum, Deadline: e.deadline.get(), DC: e.home, Before: e.gather}
}

// serveInEachDC is route for that level.
func (c *Coordinator) serveInEachDC(view *gossip.View, requests []*Request, deadline time.Time) (left []*Request) {
	e := c.inEachDC(view, deadline)
	layout := c.groups.In(view, e.home)
	n := c.countWithinGroups(layout, requests)
	// The keys that a script uses are known only under leases.
	if i := slices.IndexFunc(requests[:n], (*Request).Indirect); i >= 0 {
		n = i
	}
	n = e.countLight(requests[:n])
	e.adds = slices.ContainsFunc(requests[:max(n, 1)], func(r *Request) bool { return r.Spec.MayAdd(r.Args) })
	switch r := requests[0]; {
	case n > 0:
		return slices.Concat(e.serveAtHome(layout, requests[:n]), requests[n:])
	case r.Spec.Splits():
		c.serveInParts(layout, r)
	default:
		effects := c.runTxn(r, e.options())
		if errors.Is(r.Err, errMoving) {
			return requests
		}
		if r.Err == nil {
			e.conclude(requests[:1], effects)
		}
	}
	return requests[1:]
}

func (e *eachDC) serveAtHome(layout *group.Layout, requests []*Request) (moved []*Request) {
	var keys []record.Key
	for _, r := range requests {
		keys = append(keys, r.Keys...)
	}
	if _, err := e.gather(keys, e.deadline.get()); errors.Is(err, errMoving) {
		return requests
	} else if err != nil {
		request.Fail(requests, err)
		return nil
	}
	moved, deadline := e.serveBatches(layout, requests, e.options())
	served := slices.DeleteFunc(slices.Clone(requests), func(r *Request) bool { return r.Err != nil || slices.Contains(moved, r) })
	if len(served) > 0 {
		e.conclude(served, txn.Effects{Keys: keys, Deadline: deadline})
	}
	return moved
}

// gather is the first step. It returns the deadline as the copying has left it.
func (e *eachDC) gather(keys []record.Key, deadline time.Time) (time.Time, *Error) {
	e.deadline.extend(deadline)
	err := e.forOthers(func(dc string) *Error { return e.copyKeys(keys, dc, e.home) })
	return e.deadline.get(), err
}

// conclude is the third step, for requests that have run.
func (e *eachDC) conclude(requests []*Request, effects txn.Effects) {
	e.deadline.extend(effects.Deadline)
	if err := e.spread(effects); err != nil {
		request.Fail(requests, request.InDoubt(errors.New("not every data centre has it: "+err.Reason)))
	}
}

func (e *eachDC) spread(effects txn.Effects) *Error {
	// Each copy of a large key moves the shared deadline on, so that one would never end the retries.
	retryUntil := e.deadline.get()
	for {
		err := e.forOthers(func(dc string) *Error {
			if err := e.mergeInto(dc, effects.Flushes, e.deadline.get()); err != nil {
				return err
			}
			return e.copyKeys(effects.Keys, e.home, dc)
		})
		if !errors.Is(err, errMoving) || time.Until(retryUntil) < movePause {
			return err
		}
		time.Sleep(movePause)
		e.view = e.groups.View()
	}
}

// movePause is the time that a new roster is given to reach this node.
const movePause = 10 * time.Millisecond

func (e *eachDC) forOthers(step func(dc string) *Error) *Error {
	return inParallel(e.others, step)
}

// inParallel runs a step for each of items, and returns one of the errors.
func inParallel[T any](items []T, step func(T) *Error) *Error {
	if len(items) == 1 {
		return step(items[0])
	}
	var steps errgroup.Group
	steps.SetLimit(64)
	for _, item := range items {
		steps.Go(func() error {
			if err := step(item); err != nil {
				return err
			}
			return nil
		})
	}
	failure, _ := errors.AsType[*Error](steps.Wait())
	return failure
}
