package steward

import (
	"cmp"
	"slices"
	"time"

	"dynonode/coordinator/overlay"
	"dynonode/coordinator/paxos"
	"dynonode/coordinator/request"
	"dynonode/internal/command"
	"dynonode/internal/record"
)

// A blocked client is a job that stays with the steward, in a queue for each of its keys. After each
// command that writes to such a key, the steward runs the commands that have become ready, first come
// first served. They go into the same entry, so nobody else can take their item.
//
// A client that cannot be served here, because it has keys in other groups, gets a turn instead.
// Those behind it wait until the key changes again, or until the turn is over.

const (
	turnTime = 100 * time.Millisecond
	// placeTime is how long a place is kept between two deliveries of its bundle.
	placeTime = time.Second
)

// waiters is the blocked clients of a term.
type waiters struct {
	queues map[record.Position]*queue
	// dirty has the keys that may have become ready.
	dirty []record.Position
	// lastTicket keeps new places behind all that other stewards have given out.
	lastTicket uint64
	// watch has the term told of changes to a key, or no longer.
	watch func(pos record.Position, on bool)
}

type queue struct {
	jobs  []*job // by ticket
	dirty bool
	// A client that is to take something has its turn until turnEnds, or until the key no longer has turnDigest.
	turnEnds   time.Time
	turnDigest record.Digest
}

func newWaiters(watch func(record.Position, bool)) waiters {
	return waiters{queues: map[record.Position]*queue{}, watch: watch}
}

func (j *job) command() *request.Command { return &j.Tasks[0].Commands[0] }

func (ws *waiters) add(j *job, keys []record.Key) {
	j.queued = true
	for _, key := range keys {
		q := ws.queues[key.Pos]
		if q == nil {
			q = new(queue)
			ws.queues[key.Pos] = q
			ws.watch(key.Pos, true)
		}
		at, _ := slices.BinarySearchFunc(q.jobs, j.Ticket, func(other *job, ticket uint64) int { return cmp.Compare(other.Ticket, ticket) })
		if at == len(q.jobs) || q.jobs[at] != j { // a command may name a key twice
			q.jobs = slices.Insert(q.jobs, at, j)
		}
		ws.stir(key.Pos)
	}
}

func (ws *waiters) remove(j *job) {
	if !j.queued {
		return
	}
	j.queued = false
	for _, key := range j.command().Keys {
		q := ws.queues[key.Pos]
		if q == nil {
			continue
		}
		q.jobs = slices.DeleteFunc(q.jobs, func(other *job) bool { return other == j })
		if len(q.jobs) == 0 {
			delete(ws.queues, key.Pos)
			ws.watch(key.Pos, false)
		}
	}
}

// stir has the next round look at a key.
func (ws *waiters) stir(pos record.Position) {
	if q := ws.queues[pos]; q != nil && !q.dirty {
		q.dirty = true
		ws.dirty = append(ws.dirty, pos)
	}
}

func (ws *waiters) stirKeysOf(j *job) {
	for _, key := range j.command().Keys {
		ws.stir(key.Pos)
	}
}

func (ws *waiters) stirAll(set keySet) {
	for _, pos := range set.keys {
		ws.stir(pos)
	}
	if set.all {
		for pos := range ws.queues {
			ws.stir(pos)
		}
	}
}

func (ws *waiters) stirred() bool { return len(ws.dirty) > 0 }

// firstOfStirred returns the first in line at each key that the next round looks at.
func (ws *waiters) firstOfStirred() (jobs []*job) {
	for _, pos := range ws.dirty {
		if q := ws.queues[pos]; q != nil {
			jobs = append(jobs, q.jobs[0])
		}
	}
	return jobs
}

func (ws *waiters) endTurns(now time.Time) {
	for pos, q := range ws.queues {
		if !q.turnEnds.IsZero() && now.After(q.turnEnds) {
			q.turnEnds = time.Time{}
			ws.stir(pos)
		}
	}
}

// enqueueWaiter gives a blocked client its place, and returns no result unless its wait is cancelled.
func (r *round) enqueueWaiter(j *job) request.Result {
	if j.Cancel {
		return request.Result{Status: request.Again}
	}
	ws := &r.waiters
	isNew := j.Ticket == 0
	if isNew {
		j.Ticket = max(r.Clock.Next().Time, ws.lastTicket+1)
	}
	ws.lastTicket = max(ws.lastTicket, j.Ticket)
	own := slices.DeleteFunc(slices.Clone(j.command().Keys), func(key record.Key) bool { return !r.group.Slots.Has(key.Slot()) })
	ws.add(j, own)
	r.serveStirred()
	if isNew && j.queued { // its node needs the ticket, to take the same place at the next steward
		_, committed := r.proposer.Last()
		r.keepPlace(j, committed, r.now)
	}
	return request.Result{}
}

// keepPlace ends a delivery of a blocked client's bundle, and waits for the next.
func (t *term) keepPlace(j *job, committed paxos.Position, now time.Time) {
	j.reply(request.Answer{Verdict: request.Waiting, Committed: committed, Ticket: j.Ticket})
	j.deadline = now.Add(placeTime)
}

func (r *round) serveWaitersOf(items []*overlay.Item) {
	if len(r.waiters.queues) == 0 {
		return
	}
	for _, it := range items {
		r.waiters.stir(it.Key.Pos)
	}
	r.serveStirred()
}

// serveStirred serves the queues of the keys that may have become ready. Serving one can stir others.
func (r *round) serveStirred() {
	ws := &r.waiters
	for len(ws.dirty) > 0 {
		pos := ws.dirty[0]
		ws.dirty = ws.dirty[1:]
		if q := ws.queues[pos]; q != nil {
			q.dirty = false
			r.serveQueue(q, pos)
		}
	}
}

func (r *round) serveQueue(q *queue, pos record.Position) {
	if r.roll.Retired {
		return
	}
	for _, j := range slices.Clone(q.jobs) {
		if r.gone(j) {
			r.drop(j, errLate)
			continue
		}
		c := j.command()
		index := slices.IndexFunc(c.Keys, func(key record.Key) bool { return key.Pos == pos })
		switch r.standing(c.Keys[index], 0) {
		case request.Locked: // the end of the lock stirs it
			return
		case request.Again:
			r.inbox.keyChanged(pos)
			return
		}
		it := r.overlay.Get(c.Keys[index])
		if !c.Spec.Ready(c.Args, index, &it.Entry) {
			continue
		}
		takes := c.Kind != command.Read
		digest := it.Elements.Summarize().KeyDigest(it.Key, &it.Record)
		if takes && !q.turnEnds.IsZero() && q.turnDigest == digest {
			continue
		}
		if j.Tasks[0].Kind == request.Take && r.standingOfAll(c.Keys, 0) == request.Done {
			if ran := r.take(j, index); ran {
				continue
			}
		}
		// An Await has no row, so its turn can be given only while its node is asking.
		if j.answer != nil || j.writes() {
			r.endWait(j, nil)
		}
		if takes {
			q.turnEnds = r.now.Add(turnTime)
			q.turnDigest = digest
			if j.queued { // it gets the turn when it asks again, which stirs the key
				q.turnEnds = time.Time{}
				return
			}
		}
	}
}

// gone reports whether a blocked client's node is known not to be listening. It must take no item.
func (r *round) gone(j *job) bool {
	select {
	case <-j.hungUp:
		return true
	default:
	}
	node := r.roll.View.Node(j.Sender.Node)
	return node == nil || j.Hops == 0 && !node.Reachable()
}

// take runs the command of a blocked client whose key of the given index is ready. It reports false if the command
// is Long, or is a read whose reply is too long for a row. It has then taken nothing, and the client's node must run it.
func (r *round) take(j *job, index int) (ran bool) {
	req := j.command().Request()
	req.WokenBy = index
	call, outcome := r.overlay.Run(&req, r.loggedBytes(j))
	if outcome == overlay.Ran {
		r.noteRun(&req, call)
	}
	switch {
	case outcome == overlay.Long, outcome == overlay.Ran && !req.Writes() && len(call.Reply) > r.loggedBytes(j):
		return false
	case outcome != overlay.Ran:
		r.endWait(j, request.AppendError(nil, outcome.Error()))
	case len(call.Retry) == 0:
		r.endWait(j, request.AppendReply(nil, call.Reply, &call.Sequel))
		r.waiters.stirKeysOf(j) // it may have moved its item to a key that others wait for
	}
	return true
}

func (r *round) endWait(j *job, outcome []byte) {
	r.waiters.remove(j)
	j.results = request.Result{Status: request.Done, Body: outcome}.Append(nil)
	if j.writes() {
		j.row = j.results
	}
	r.finish(j)
}
