package txn

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"dynonode/coordinator/group"
	"dynonode/coordinator/replica"
	"dynonode/coordinator/request"
	"dynonode/internal/collection"
	"dynonode/internal/headroom"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wire"
)

// renewInterval is how often the stewards are told that an attempt goes on.
const renewInterval = 200 * time.Millisecond

func byFirstSlot(a, b *group.Group) int { return cmp.Compare(a.ID.First, b.ID.First) }

// leaseAll takes the leases of a plan, and waits for those that others have.
func (a *attempt) leaseAll(p plan) {
	keys := map[*group.Group][]record.Key{}
	for _, key := range p.keys {
		g := a.layout.Of(key.Slot())
		keys[g] = append(keys[g], key)
	}
	groups := slices.SortedFunc(maps.Keys(keys), byFirstSlot)
	switch {
	case p.only != nil:
		groups = []*group.Group{p.only}
	case p.whole:
		groups = a.layout.Groups
	}
	a.whole = p.whole || p.only != nil
	a.runBefore(p.keys)
	for _, g := range groups {
		if a.failure == nil {
			a.lease(g, keys[g], true)
		}
	}
}

func (a *attempt) shareOf(g *group.Group) *share {
	for _, sh := range a.shares {
		if sh.group == g {
			return sh
		}
	}
	return nil
}

// lease adds keys of one group to the workspace. Unless it may wait, it notes them as missing if they are locked.
func (a *attempt) lease(g *group.Group, keys []record.Key, mayWait bool) {
	sh := a.shareOf(g)
	isNew := sh == nil
	if isNew {
		sh = &share{group: g}
	}
	var shown *wire.Reader
	if a.weak {
		shown = a.peek(sh, keys)
	} else {
		shown = a.lock(sh, keys, mayWait)
	}
	if shown == nil {
		return
	}
	if isNew {
		a.addShare(sh)
	}
	a.above = max(a.above, sh.Above)
	for _, key := range keys {
		a.load(sh, key, request.ReadShown(shown))
	}
	if err := shown.Close(); err != nil {
		a.fail(request.Refused(err))
	}
}

// lock has the steward lease keys, and returns their state. It returns nil after a failure.
func (a *attempt) lock(sh *share, keys []record.Key, mayWait bool) *wire.Reader {
	task := request.Task{Kind: request.Lease, Txn: a.id, Token: sh.Token, Keys: keys, Whole: a.whole}
	send := a.Sender.Try
	if mayWait {
		send = a.Sender.Finish
	}
	call := send(sh.group, task, a.deadline)
	steward := a.view.Node(call.Steward)
	switch {
	case call.Err != nil:
		a.fail(call.Err)
	case call.Result.Status == request.Locked:
		a.missing = append(a.missing, keys...)
		a.fail(errReplan)
	case call.Result.Status != request.Done || steward == nil:
		a.fail(errLeaseLost)
	default:
		in := wire.NewReader(call.Result.Body)
		grant := request.ReadGrant(in)
		if sh.source == nil {
			sh.source, sh.Grant = steward, grant
		}
		a.above = max(a.above, grant.Above)
		return in
	}
	return nil
}

// peek is lock for a weak attempt: it reads the keys from the first replica in reach.
func (a *attempt) peek(sh *share, keys []record.Key) *wire.Reader {
	members := sh.group.Under(a.view)
	failure := request.ErrNoReplica
	for _, node := range members.Stewards() {
		if !node.Reachable() || sh.source != nil && sh.source != node {
			continue
		}
		payload, err := a.Caller.Call(node, a.message(peer.OpShow, replica.EncodeShow(sh.group.ID, keys)))
		if err != nil {
			failure = request.Refused(fmt.Errorf("%s: %w", node.Name, err))
			continue
		}
		if sh.source == nil {
			// The keys are not locked, so the attempt's totals must be its own.
			sh.source, sh.Writer = node, a.Clock.NewWriter()
		}
		return wire.NewReader(payload)
	}
	a.fail(failure)
	return nil
}

func (a *attempt) message(op peer.Op, payload []byte) peer.Message {
	return peer.Message{Op: op, Epoch: a.view.Epoch, Deadline: a.deadline, Payload: payload}
}

// fetch finds no rows after a failure. A lease does not keep out what merges directly, such as another data centre's SET. After
// that the command would see a part of the old value, so the key must still have the head that was leased.
// Any other change is only noted in drift, or a busy key would never be served.
func (a *attempt) fetch(sh *share, key record.Key, leased *request.Shown, drift *collection.Drift, from []byte, reverse bool, limit int) request.Page {
	if a.failure != nil {
		return request.Page{}
	}
	defer a.pause()()
	question := replica.RowsQuestion{Group: sh.group.ID, Key: key, From: from, Reverse: reverse, Limit: limit}
	payload, err := a.Caller.Call(sh.source, a.message(peer.OpRows, question.Encode()))
	in := wire.NewReader(payload)
	head := record.ReadStamp(in)
	if record.ReadDigest(in) != leased.Summary.Digest {
		drift.Happened = true
	}
	drift.Highest = max(drift.Highest, in.Uint64())
	page := request.ReadPage(in)
	replaced := head != leased.Record.Head.Stamp
	if err != nil || in.Close() != nil || replaced {
		a.fail(errLeaseLost)
		return request.Page{}
	}
	a.fetchedBytes += len(payload)
	if a.fetchedBytes >= headroom.Notable && headroom.Short() { // the attempt keeps all rows that it has fetched
		a.fail(request.ErrNoMemory)
		return request.Page{}
	}
	if len(page.Rows) == request.MaxPageRows || len(payload) >= headroom.Notable {
		a.progress()
	}
	return page
}

// fetchLandmark finds none after a failure. The command then counts rows, and meets the failure there.
func (a *attempt) fetchLandmark(sh *share, key record.Key, leased *collection.Summary, goal collection.Goal) (collection.Landmark, bool) {
	if a.failure != nil {
		return collection.Landmark{}, false
	}
	defer a.pause()()
	question := replica.LandmarkQuestion{Group: sh.group.ID, Key: key, Elements: leased.Digest, Goal: goal}
	payload, err := a.Caller.Call(sh.source, a.message(peer.OpLandmark, question.Encode()))
	if err != nil {
		return collection.Landmark{}, false
	}
	return replica.ReadLandmark(payload)
}

func (a *attempt) addShare(sh *share) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.shares = append(a.shares, sh)
	if a.renewal == nil && !a.weak {
		a.renewal = time.AfterFunc(renewInterval, a.renew)
	}
}

func (a *attempt) renew() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.renewal != nil {
		a.tell(request.Task{Kind: request.Renew, Txn: a.id})
		a.renewal.Reset(renewInterval)
	}
}

func (a *attempt) stopRenewing() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.renewal != nil {
		a.renewal.Stop()
		a.renewal = nil
	}
}

// tell sends a task to every group, and does not wait. If it gets lost, the stewards do without it.
func (a *attempt) tell(task request.Task) {
	for _, sh := range a.shares {
		a.Sender.Start(sh.group, task, time.Now().Add(a.RequestTimeout), false, new(sync.WaitGroup))
	}
}
