package coordinator

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"dynonode/coordinator/group"
	"dynonode/coordinator/request"
	"dynonode/coordinator/txn"
	"dynonode/coordinator/weak"
	"dynonode/gossip"
	"dynonode/internal/record"
	"dynonode/internal/wire"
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
	deadline time.Time
	// adds means that a request may add data. If none does, even a full data centre takes the copies of their keys. It
	// could otherwise neither delete nor reap them.
	adds bool
}

func (c *Coordinator) inEachDC(view *gossip.View, deadline time.Time) *eachDC {
	// A data centre whose first node is still joining has no stewards yet, and streams what it misses.
	dcs := slices.DeleteFunc(slices.Clone(view.Ring.DCs()), func(dc string) bool { return len(view.Ring.Owners(0, dc)) == 0 })
	return &eachDC{Coordinator: c, view: view, home: dcs[0], others: dcs[1:], deadline: deadline}
}

func (e *eachDC) options() txn.Options {
	return txn.Options{Level: EachSafeQuorum, Deadline: e.deadline, DC: e.home, Before: e.gather}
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
	if err := e.gather(keys); errors.Is(err, errMoving) {
		return requests
	} else if err != nil {
		request.Fail(requests, err)
		return nil
	}
	moved = e.serveBatches(layout, requests, e.options())
	served := slices.DeleteFunc(slices.Clone(requests), func(r *Request) bool { return r.Err != nil || slices.Contains(moved, r) })
	if len(served) > 0 {
		e.conclude(served, txn.Effects{Keys: keys})
	}
	return moved
}

// gather is the first step.
func (e *eachDC) gather(keys []record.Key) *Error {
	return e.forOthers(func(dc string) *Error { return e.copyKeys(keys, dc, e.home) })
}

// conclude is the third step, for requests that have run.
func (e *eachDC) conclude(requests []*Request, effects txn.Effects) {
	if err := e.spread(effects); err != nil {
		request.Fail(requests, request.InDoubt(errors.New("not every data centre has it: "+err.Reason)))
	}
}

func (e *eachDC) spread(effects txn.Effects) *Error {
	for {
		err := e.forOthers(func(dc string) *Error {
			if err := e.mergeInto(dc, effects.Flushes); err != nil {
				return err
			}
			return e.copyKeys(effects.Keys, e.home, dc)
		})
		if !errors.Is(err, errMoving) || time.Until(e.deadline) < movePause {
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

// exported is a key as a data centre's steward has it.
type exported struct {
	request.Copy
	steward *gossip.Node
}

// copyKeys has the stewards of one data centre commit what those of another have of some keys.
func (e *eachDC) copyKeys(keys []record.Key, from, to string) *Error {
	source, err := e.export(from, keys)
	if err != nil {
		return err
	}
	var deltas []byte
	var large []record.Key
	var largeSource []exported
	for i, x := range source {
		if !x.Delta.Record.IsZero() {
			deltas = x.Delta.Append(deltas)
		}
		if x.Large {
			large = append(large, keys[i])
			largeSource = append(largeSource, x)
		}
	}
	if err := e.mergeInto(to, deltas); err != nil {
		return err
	}
	return e.copyElements(large, largeSource, to)
}

// copyElements has a data centre's stewards fetch the elements that they lack of large collections. That
// cools the slots, so the last export has them confirmed onto a majority.
func (e *eachDC) copyElements(keys []record.Key, source []exported, to string) *Error {
	target, err := e.export(to, keys)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithDeadline(e.ctx, e.deadline)
	defer cancel()
	var fetched []record.Key
	for i, key := range keys {
		if target[i].Digest == source[i].Digest {
			continue
		}
		if err := e.cfg.Repair.Fetch(ctx, target[i].steward, source[i].steward, key); err != nil {
			return request.Refused(err)
		}
		fetched = append(fetched, key)
	}
	_, err = e.export(to, fetched)
	return err
}

// export returns the state of keys in a data centre, in their order.
func (e *eachDC) export(dc string, keys []record.Key) ([]exported, *Error) {
	layout := e.groups.In(e.view, dc)
	if len(layout.Groups) == 0 {
		return nil, errMoving
	}
	indexes := map[*group.Group][]int{}
	var groups []*group.Group
	for i, key := range keys {
		g := layout.Of(key.Slot())
		if indexes[g] == nil {
			groups = append(groups, g)
		}
		indexes[g] = append(indexes[g], i)
	}

	found := make([]exported, len(keys))
	return found, inParallel(groups, func(g *group.Group) *Error {
		task := request.Task{Kind: request.Export}
		for _, i := range indexes[g] {
			task.Keys = append(task.Keys, keys[i])
		}
		call := e.sender.Finish(g, task, e.deadline)
		steward := e.view.Node(call.Steward)
		if call.Err != nil {
			return call.Err
		}
		if call.Result.Status != request.Done || steward == nil {
			return errMoving
		}
		in := wire.NewReader(call.Result.Body)
		for _, i := range indexes[g] {
			found[i] = exported{request.ReadCopy(in), steward}
		}
		if in.Close() != nil {
			return request.Refused(in.Err())
		}
		return nil
	})
}

// mergeInto has the stewards of a data centre commit deltas that were read under the view, or only delete.
func (e *eachDC) mergeInto(dc string, deltas []byte) *Error {
	layout := e.groups.In(e.view, dc)
	if len(deltas) == 0 || len(layout.Groups) == 0 {
		return nil
	}
	shares, err := weak.ByGroup(layout, deltas)
	if err != nil {
		return request.Refused(err)
	}
	groups := slices.DeleteFunc(slices.Clone(layout.Groups), func(g *group.Group) bool { return shares[g] == nil })
	return inParallel(groups, func(g *group.Group) *Error {
		merge := request.Task{Kind: request.Merge, Epoch: e.view.Epoch, Deltas: shares[g], PastCeiling: !e.adds}
		switch result, err := e.sender.Do(g, merge, e.deadline); {
		case err != nil:
			return err
		case result.Status == request.Full:
			return request.ErrFull
		case result.Status != request.Done:
			return errMoving
		}
		return nil
	})
}
