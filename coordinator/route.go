package coordinator

import (
	"slices"
	"time"

	"dynonode/coordinator/group"
	"dynonode/coordinator/overlay"
	"dynonode/coordinator/request"
	"dynonode/coordinator/sender"
	"dynonode/coordinator/txn"
	"dynonode/gossip"
	"dynonode/internal/command"
	"dynonode/internal/headroom"
	"dynonode/internal/record"
	"dynonode/internal/wait"
	"dynonode/ring"
	"dynonode/storage"
)

// Do serves one connection's requests, and returns when each has a Reply or an Err. Within a group
// they take effect in order.
func (c *Coordinator) Do(requests []*Request) {
	c.metrics.Count(requests)
	for _, r := range requests {
		r.Prepare()
	}
	size := request.SizeOf(requests)
	done, ok := headroom.TakeTurn(size, c.cfg.RequestTimeout+sender.Allowance.For(size))
	if !ok {
		request.Fail(requests, request.ErrBusy)
		return
	}
	defer done()
	// Requests that take the same path go together.
	from := 0
	for i, r := range requests {
		if pathOf(r.Level) != pathOf(requests[from].Level) {
			c.serve(requests[from:i])
			from = i
		}
	}
	c.serve(requests[from:])
	c.eviction.NoteUses(requests)
}

// pathOf tells the levels that are served differently apart. DC_QUORUM and DC_SAFE_QUORUM differ only
// in what a put does when there is no majority.
func pathOf(level Level) Level {
	if level == SafeQuorum {
		return Quorum
	}
	return level
}

// serve serves prepared requests of one path, and routes again what was sent to a group that had been retired.
func (c *Coordinator) serve(requests []*Request) {
	deadline := time.Now().Add(c.cfg.RequestTimeout)
	requests = c.serveKeyless(requests)
	var backoff sender.Backoff
	for len(requests) > 0 {
		view, err := c.view()
		if err != nil {
			request.Fail(requests, err)
			return
		}
		if view.DCLeaves() && slices.ContainsFunc(requests, mustBeDurable) {
			requests = refuseWrites(requests)
			continue
		}
		left := c.route(view, requests, deadline)
		if len(left) == len(requests) && !backoff.Wait(deadline) {
			request.Fail(left, errMoving)
			return
		}
		// Those that follow have been waiting for their turn, and not for the replicas.
		if 0 < len(left) && len(left) < len(requests) && !slices.ContainsFunc(requests, hasFailed) {
			deadline = time.Now().Add(c.cfg.RequestTimeout)
		}
		requests = left
	}
}

// mustBeDurable reports whether a request is a write that must not be lost. Losing an eviction does no harm.
func mustBeDurable(r *Request) bool { return r.Writes() && r.Spec != command.Evict }

// refuseWrites is for a data centre that leaves. It fails the writes that must be durable, and returns the other requests.
func refuseWrites(requests []*Request) (others []*Request) {
	for _, r := range requests {
		if mustBeDurable(r) {
			r.Err = request.ErrDCLeaves
		} else {
			others = append(others, r)
		}
	}
	return others
}

func hasFailed(r *Request) bool { return r.Err != nil }

var errMoving = &Error{Code: TryAgain, Reason: "the slot is moving between nodes"}

// route serves the first of requests, as many as can go at once, and returns the others.
func (c *Coordinator) route(view *gossip.View, requests []*Request, deadline time.Time) (left []*Request) {
	if requests[0].Level == EachSafeQuorum {
		return c.serveInEachDC(view, requests, deadline)
	}
	layout := c.groups.Local(view)
	if c.setsHugeString(layout, requests[0]) {
		c.runTxn(requests[0], txn.Options{Level: requests[0].Level, Deadline: deadline})
		return requests[1:]
	}
	usual := 1
	for usual < len(requests) && !c.setsHugeString(layout, requests[usual]) {
		usual++
	}
	switch n := c.countWithinGroups(layout, requests[:usual]); {
	case n > 0:
		moved, _ := c.serveBatches(layout, requests[:n], txn.Options{Deadline: deadline})
		return slices.Concat(moved, requests[n:])
	case requests[0].Spec.Splits():
		c.serveInParts(layout, requests[0])
	default:
		c.runTxn(requests[0], txn.Options{Level: requests[0].Level, Deadline: deadline})
	}
	return requests[1:]
}

// setsHugeString reports whether a request brings so much that it should go to its group in pieces, between other
// clients' writes. Without a majority it takes the usual path, where a put can still be stored with hints.
func (c *Coordinator) setsHugeString(layout *group.Layout, r *Request) bool {
	isHuge := func(arg []byte) bool { return len(arg) >= txn.HugeString }
	return slices.ContainsFunc(r.Args, isHuge) && r.Spec.Group == "string" && len(r.Keys) == 1 && r.Writes() &&
		r.Level != One && len(layout.Groups) > 0 && c.groups.Members(groupOf(layout, r)).InReach()
}

// countWithinGroups returns how many of requests, from the first on, can go to their groups side by side.
// Each must name keys of one group only. One that may use any key goes only with others of its own group,
// since it must come after all that precede it, and before all that follow. With ordered pipelines, all do.
func (c *Coordinator) countWithinGroups(layout *group.Layout, requests []*Request) int {
	if len(layout.Groups) == 1 {
		return len(requests)
	}
	first := groupOf(layout, requests[0])
	severalGroups, ordered := false, c.cfg.OrderedPipelines
	for i, r := range requests {
		g := groupOf(layout, r)
		severalGroups = severalGroups || g != first
		ordered = ordered || r.Indirect()
		if severalGroups && ordered || slices.ContainsFunc(r.Keys, func(key record.Key) bool { return layout.Of(key.Slot()) != g }) {
			return i
		}
	}
	return len(requests)
}

// groupOf returns the group of a request's first key. One that names none goes to the first group.
func groupOf(layout *group.Layout, r *Request) *group.Group {
	if len(r.Keys) == 0 {
		return layout.Groups[0]
	}
	return layout.Of(r.Keys[0].Slot())
}

// serveInParts serves MGET, MSET, DEL and their kin as one command for each group.
func (c *Coordinator) serveInParts(layout *group.Layout, whole *Request) {
	parts := whole.Spec.SplitBy(whole.Args, func(key []byte) int { return int(layout.Of(ring.SlotOf(key)).ID.First) })
	requests := make([]*Request, len(parts))
	for i, part := range parts {
		requests[i] = &Request{Spec: whole.Spec, Args: part.Args, DB: whole.DB, RESP3: whole.RESP3, Level: whole.Level, Author: whole.Author}
		requests[i].Prepare()
	}
	c.serve(requests)

	replies := make([][]byte, len(parts))
	whole.Sequel = command.Sequel{}
	stored := false
	for i, r := range requests {
		replies[i] = r.Reply
		stored = stored || r.Writes() && (r.Err == nil || r.Err.Code == Uncertain)
		whole.Weak = whole.Weak || r.Weak
		whole.Lookups.Add(r.Lookups)
		whole.Published = append(whole.Published, r.Published...)
		if whole.Err == nil {
			whole.Err = r.Err
		}
	}
	switch {
	case whole.Err == nil:
		whole.Reply = whole.Spec.Join(whole.Reply[:0], parts, replies)
	case stored && whole.Err.Code != Uncertain:
		whole.Err = &Error{Code: Uncertain, Reason: "some keys may have been written, and others not: " + whole.Err.Reason}
	}
}

// serveKeyless answers the requests that turn out to use no key, and so need no replica. It returns the others.
func (c *Coordinator) serveKeyless(requests []*Request) []*Request {
	isKeyless := func(r *Request) bool { return len(r.Keys) == 0 }
	if !slices.ContainsFunc(requests, isKeyless) {
		return requests
	}
	return slices.DeleteFunc(slices.Clone(requests), func(r *Request) bool {
		return isKeyless(r) && overlay.RunWithoutKeys(r, c.setup(nil))
	})
}

// Local runs a read on this node's own copy, and asks nobody else.
func (c *Coordinator) Local(r *Request) {
	r.Prepare()
	view := c.groups.View()
	if view == nil || c.holdsBack() {
		r.Err = request.ErrNotReady
		return
	}
	setup := c.setup(view)
	setup.KeepExpired = true
	setup.Unbudgeted = true
	if r.Indirect() && r.Spec.Group == "scripting" {
		setup.Scripts = nil // the command then says that it cannot run here
	}
	setup.Usable = func(record.Key) bool { return true }
	_, err := c.cfg.Store.Read(func(reader *storage.Reader) {
		o := overlay.Open(reader, setup)
		defer o.Close()
		if outcome := o.RunHere(r); outcome != overlay.Ran {
			r.Err = outcome.Error()
		}
	})
	if err != nil {
		r.Err = &Error{Code: TryAgain, Reason: err.Error()}
	}
}

// Copies returns how many replicas are sure to have a write that Do has just
// acknowledged. A request with no keys stands for any update at its level.
func (c *Coordinator) Copies(r *Request) (copies int) {
	view := c.groups.View()
	if view == nil || r.Level == One || r.Weak {
		return 1
	}
	for _, dc := range view.Ring.DCs() {
		if dc == view.Self.DC || r.Level == EachSafeQuorum {
			copies += groupOf(c.groups.In(view, dc), r).Under(view).Quorum[0].Need
		}
	}
	return max(copies, 1)
}

func isPut(r *Request) bool { return r.Kind == command.Put }

// holdsBack reports whether even the local copy must not be shown, as on a node that has gone back in time
// and has not refilled. Just after a restart it first waits, while the peers check the node.
func (c *Coordinator) holdsBack() bool {
	const pause = 10 * time.Millisecond
	for !c.serving.Load() && c.cfg.Members.JustRestarted() && !c.cfg.Members.WentBack() {
		if !wait.For(c.ctx, pause) {
			return true
		}
	}
	return c.cfg.Members.WentBack()
}
