package coordinator

import (
	"math/rand/v2"
	"slices"
	"time"

	"dynonode/gossip"
	"dynonode/internal/command"
	"dynonode/internal/record"
	"dynonode/ring"
)

// The pause before a request is routed afresh doubles from the first to the second.
const minRetryPause, maxRetryPause = 2 * time.Millisecond, 100 * time.Millisecond

// Do serves requests and returns when each has a Reply or an Err. Those on the
// same key take effect in order.
func (c *Coordinator) Do(requests []*Request) {
	from := 0
	for i, r := range requests {
		// A command under leases goes alone: it may read keys that it does not name.
		// One with no keys needs no replica.
		if r.prepare(); r.path == pathLease || len(r.keys) == 0 {
			c.dispatchWaves(requests[from:i])
			if from = i + 1; len(r.keys) == 0 {
				r.run(&command.Call{Now: c.now()})
			} else {
				c.dispatch(requests[i:from])
			}
		}
	}
	c.dispatchWaves(requests[from:])
	c.metrics.count(requests)
}

func (c *Coordinator) dispatchWaves(requests []*Request) {
	for _, wave := range waves(requests) {
		c.dispatch(wave)
	}
}

// sameLane reports whether two requests on one slot go the same way, so that a
// round can keep their order.
func sameLane(a, b *Request) bool {
	return a.path == b.path && a.Level == b.Level
}

// waves splits requests into sets that can each be served at once. A request
// goes in the wave after the last that has its slot in another lane.
func waves(requests []*Request) [][]*Request {
	if !slices.ContainsFunc(requests, func(r *Request) bool { return !sameLane(r, requests[0]) }) {
		return [][]*Request{requests}
	}
	type placed struct {
		request *Request
		wave    int
	}
	var waves [][]*Request
	latest := make(map[ring.Slot]placed, len(requests))
	for _, r := range requests {
		before, ok := latest[r.slot()]
		wave := before.wave
		if ok && !sameLane(r, before.request) {
			wave++
		}
		latest[r.slot()] = placed{r, wave}
		if wave == len(waves) {
			waves = append(waves, nil)
		}
		waves[wave] = append(waves[wave], r)
	}
	return waves
}

// dispatch serves one wave, routing again what a replica did not run.
func (c *Coordinator) dispatch(requests []*Request) {
	deadline := time.Now().Add(c.cfg.RequestTimeout)
	for pause := minRetryPause; len(requests) > 0; {
		view, err := c.view()
		if err != nil {
			failAll(requests, err)
			return
		}
		if requests[0].path == pathLease {
			requests[0].Err = c.transact(view, requests[0], deadline)
		} else if parts := sortOut(view, requests, deadline, route); len(parts) > 0 {
			c.gate.pass(requests[0].Caller, parts)
		}

		var wait bool
		if requests, wait = retries(view, requests); len(requests) == 0 {
			return
		}
		if wait {
			if time.Until(deadline) < 2*pause || pause > minRetryPause && !c.budget.spend() {
				return
			}
			time.Sleep(pause/2 + rand.N(pause))
			pause = min(2*pause, maxRetryPause)
		}
		c.metrics.retries.Add(float64(len(requests)))
		for _, r := range requests {
			r.Err = nil
		}
	}
}

// retries returns the requests that are worth routing again, and whether to
// pause first.
func retries(view *gossip.View, requests []*Request) (again []*Request, wait bool) {
	for _, r := range requests {
		switch {
		case r.Err == nil:
		case r.Err.retry == later:
			again, wait = append(again, r), true
		case r.Err.retry == elsewhere && r.path != pathPut:
			r.refused = append(r.refused, r.target)
			if !slices.ContainsFunc(r.keys, func(key record.Key) bool { return choose(view, r, key.Slot()) == nil }) {
				again = append(again, r)
			}
		}
	}
	return again, wait
}

// owners returns the nodes that may run a request of self on slot, in order of stewardship.
func owners(table *ring.Ring, self *gossip.Node, slot ring.Slot, level Level) []ring.NodeID {
	if level == EachSafeQuorum {
		return table.AllOwners(slot)
	}
	return table.Owners(slot, self.DC)
}

// choose returns the node that should run r on slot, or nil: the first replica in reach
// for an update, the nearest for a read. One that is departing comes last for updates, so
// that it yields its slots while its successors can still ask it to.
func choose(view *gossip.View, r *Request, slot ring.Slot) (best *gossip.Node) {
	if r.path == pathPut {
		return view.Self
	}
	for _, id := range owners(view.Ring, view.Self, slot, r.Level) {
		node := view.Node(id)
		switch {
		case slices.Contains(r.refused, id) || !usable(view, node):
		case r.path != pathRead && node.Lifecycle == gossip.Departing:
			best = node
		case r.path != pathRead || node == view.Self:
			return node
		case best == nil || compareNearness(view, node, best) < 0:
			best = node
		}
	}
	return best
}

// usable reports whether a node's answers can be had, and would count.
func usable(view *gossip.View, node *gossip.Node) bool {
	return node.Lifecycle != gossip.Refilling && view.Reaches(node)
}

// router returns the node that is to run a request, or why there is none.
type router func(*gossip.View, *Request) (*gossip.Node, *Error)

func route(view *gossip.View, r *Request) (*gossip.Node, *Error) {
	if node := choose(view, r, r.slot()); node != nil {
		return node, nil
	}
	return nil, errNoReplica
}

// sortOut returns the requests by lane. Those that have none get their error.
func sortOut(view *gossip.View, requests []*Request, deadline time.Time, route router) (parts []part) {
	groups := view.Ring.Groups()
	var inReach nodeSet
	healthy := true
	if len(groups) > 1 {
		inReach, healthy = reachable(view)
	}
	for i, r := range requests {
		var target *gossip.Node
		if target, r.Err = route(view, r); r.Err != nil {
			continue
		}
		r.target = target.ID
		key := laneKey{view, nil, target, r.path, r.Level}
		if len(groups) == 1 {
			key.group = groups[0]
		} else if group := view.Ring.Group(r.slot()); !healthy && !newQuorum(group, view.Self.DC, r.Level).metBy(inReach) {
			key.group = group
		}
		parts = addTo(parts, key, r, deadline, min(len(requests)-i, 16))
	}
	return parts
}

// serveRound serves all that had gathered in a lane.
func (c *Coordinator) serveRound(key laneKey, parts []part) {
	count, deadline := 0, parts[0].deadline
	for i := range parts {
		if count += len(parts[i].requests); parts[i].deadline.Before(deadline) {
			deadline = parts[i].deadline
		}
	}
	requests := make([]*Request, 0, count)
	for i := range parts {
		requests = append(requests, parts[i].requests...)
	}
	r := c.newRound(key.view, newSpan(key.view, key.level, slotsOf(requests, (*Request).slot)), key.level, deadline)
	r.divisible = key.group == nil
	c.budget.earn()
	switch {
	case key.target != key.view.Self:
		r.forward(key, requests, parts)
	case key.path == pathRead:
		r.read(requests)
	case key.path == pathPut:
		r.put(requests)
	default:
		c.steward(key.level).run(r, requests)
	}
}

func (c *Coordinator) steward(level Level) *steward {
	switch level {
	case One:
		return c.alone
	case EachSafeQuorum:
		return c.global
	default:
		return c.local
	}
}
