package steward

import (
	"errors"
	"slices"
	"time"

	"dynonode/coordinator/feed"
	"dynonode/coordinator/group"
	"dynonode/coordinator/overlay"
	"dynonode/coordinator/paxos"
	"dynonode/coordinator/replica"
	"dynonode/coordinator/request"
	"dynonode/internal/command"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/storage"
)

// A round leaves further tasks to the next once it has run for roundTime.
const roundTime = 20 * time.Millisecond

// round is the work that goes into one entry.
type round struct {
	*term
	roll *group.Members
	now  time.Time
	jobs []*job

	// confirmed has the cold keys that have been compared with a majority.
	confirmed map[keyName]*confirmation

	// These are set while the tasks run, under the store's lock.
	reader   *storage.Reader
	overlay  *overlay.Overlay
	prefetch storage.Prefetcher
	began    time.Time

	// What the tasks have made.
	served []*job
	entry  paxos.Entry
	// rowBytes is the length of the replies in the entry's rows.
	rowBytes int
	copied   []byte // deltas that were made elsewhere
	fresh    []byte // deltas of transactions
	closed   []paxos.TxnID
	offer    *replica.Offer
	events   []command.Message
	// authors is nil unless a node listens for changes.
	authors feed.Authors
	// mustCommit asks for an entry even if it is empty. mustCheck means that a result rests on
	// this node's still being the steward, and checked that a majority has said so.
	mustCommit, mustCheck, checked bool
}

func (t *term) newRound(now time.Time) *round {
	members := t.members()
	return &round{term: t, roll: members, now: now, entry: paxos.Entry{Epoch: members.View.Epoch}}
}

// serve returns an error if the term must end.
func (r *round) serve() error {
	cold, err := r.runIfWarm()
	if err == nil && len(cold.keys) > 0 {
		if err := r.confirm(cold); err != nil {
			return r.giveBack(err)
		}
		_, err = r.Store.Update(r.runAndOffer)
	}
	if err != nil {
		return err
	}

	if r.roll.Retired && r.mustCheck { // the replicas of a retired group take nothing but entries
		r.mustCommit = true
	}
	if r.mustCommit || r.offer != nil || len(r.entry.Rows) > 0 || len(r.entry.Deltas) > 0 {
		return r.commitEntry()
	}
	// The reads come first, and the check after them. The other way round, repair could bring
	// this replica a part of a successor's entry in between.
	if r.mustCheck && !r.checked {
		if err := r.checkBallot(); err != nil {
			return err
		}
	}
	r.answer(nil)
	return nil
}

// answer gives out the results, once a majority stands behind them. They leave when the news of their entry,
// if there is any, has been delivered.
func (r *round) answer(news *feed.Delivery) {
	r.locks.settle()
	_, committed := r.proposer.Last()
	for _, j := range r.served {
		delete(r.term.jobs, j.Sender)
		j.answer = news.Delay(j.answer)
		j.reply(request.Answer{Verdict: request.Served, Committed: committed, Results: j.results})
	}
}

// runIfWarm runs the tasks, or else returns the keys that must be confirmed first.
func (r *round) runIfWarm() (cold coldKeys, err error) {
	// Running commands only reads the store. Warming slots changes it, and must do so at the same instant.
	warming := false
	cold.seq, err = r.Store.Read(func(reader *storage.Reader) {
		warming = r.warming.hasNews(&r.locks) || r.offerIsDue(reader, r.now)
		if warming {
			return
		}
		cold.keys = r.findCold(reader)
		if len(cold.keys) == 0 {
			r.run(reader)
		}
	})
	if !warming {
		return cold, err
	}
	cold.seq, err = r.Store.Update(func(store *storage.Writer) {
		r.warming.apply(store, r.roll, &r.locks)
		cold.keys = r.findCold(&store.Reader)
		if len(cold.keys) == 0 {
			r.runAndOffer(store)
		}
	})
	return cold, err
}

func (r *round) runAndOffer(store *storage.Writer) {
	r.run(&store.Reader)
	if len(r.served) > 0 && !r.roll.Retired && r.offerIsDue(&store.Reader, r.now) {
		r.offer = r.newOffer(store, r.now)
	}
}

// giveBack refuses the jobs of a round that could not confirm its keys. The term goes on if the
// cause may pass.
func (r *round) giveBack(cause error) error {
	for _, j := range r.jobs {
		r.drop(j, cause)
	}
	if errors.Is(cause, peer.ErrStale) && r.members() != r.roll {
		return nil
	}
	return cause
}

func (r *round) commitEntry() error {
	entry := r.entry
	err := r.commit(r.proposer.Propose(&entry), r.roll.View.Epoch, r.offer, r.authors, r.answer)
	if err != nil {
		for _, j := range r.served {
			j.reply(request.Answer{Verdict: request.Unknown})
		}
	}
	return err
}

// run runs every task, and makes the entry of what they did.
func (r *round) run(reader *storage.Reader) {
	// A retired group's slots may be being freed, so the roster is looked at under the lock.
	if !r.Replica.Current(r.group.ID) {
		r.roll = r.members()
	}
	r.reader = reader
	r.began = time.Now()
	setup := r.Setup(r.roll.View)
	setup.Writer = r.Writer()
	setup.Above = r.ceiling
	setup.Origin = r.roll.View.Origin(r.group.DC)
	setup.Usable = func(key record.Key) bool { return r.standing(key, 0) == request.Done }
	r.overlay = overlay.Open(reader, setup)
	defer r.overlay.Close()
	if r.Feed.Listened() {
		r.authors = feed.Authors{}
	}

	r.prefetch = reader.Prefetcher(r.keysToRead())
	r.absorbConfirmed()
	r.serveStirred()
	r.runJobs()
	r.serveStirred()

	r.entry.Copied = len(r.copied)
	r.entry.Deltas = r.overlay.AppendDeltas(wire.Append(r.copied, r.fresh))
	r.entry.Events = feed.EncodeEvents(r.events, r.Clock)
	r.entry.Open = r.openTxns()
	if cap(r.body) > bundleResultBytes {
		r.body = nil
	}
}

// keysToRead returns the keys that the round's commands will look up, in order. Puts look up none.
func (r *round) keysToRead() []record.Position {
	positions := r.positions[:0]
	for _, j := range r.jobs {
		for t := range j.Tasks {
			for c := range j.Tasks[t].Commands {
				if c := &j.Tasks[t].Commands[c]; c.Kind != command.Put {
					for _, key := range c.Keys {
						positions = append(positions, key.Pos)
					}
				}
			}
		}
	}
	r.positions = positions
	return positions
}

// runJobs runs the jobs in their order. Those for which the entry has no room go first in the next round.
// Repairs do not count: a replica that takes no entries would need the same one in every round.
func (r *round) runJobs() {
	brought := 0
	for i, j := range r.jobs {
		if brought+len(r.fresh) >= fullEntryBytes {
			r.parked = append(r.parked, r.jobs[i:]...)
			r.parkedDue = true
			return
		}
		if r.runJob(j) {
			brought += j.size
		}
	}
}

// runJob reports false if the job waits instead, for a lock or for an item.
func (r *round) runJob(j *job) (ran bool) {
	logged := j.writes()
	for i := range j.Tasks {
		task := &j.Tasks[i]
		result := request.Result{Status: request.Again}
		kept := 0
		if len(j.results) < bundleResultBytes && (i == 0 || time.Since(r.began) < roundTime) {
			result, kept = r.runTask(j, task)
		}
		if result.Status == 0 { // a blocked client has taken its place
			return false
		}
		if j.Alone && result.Status == request.Locked && len(result.Body) == 0 {
			r.parked = append(r.parked, j)
			return false
		}
		j.results = result.Append(j.results)
		if logged {
			j.row = forRepeat(task, result, kept).Append(j.row)
		}
	}
	r.finish(j)
	return true
}

// forRepeat returns what the reply table keeps of a result. It leaves out what a repeat can simply run again:
// a task that only reads, and all but the first kept bytes of the body.
func forRepeat(task *request.Task, result request.Result, kept int) request.Result {
	switch {
	case !task.Writes():
		return request.Result{Status: request.Again}
	case kept < len(result.Body):
		return request.Result{Status: request.Again, Body: result.Body[:kept]}
	}
	return result
}

// finish has a job answered when the round ends. A job that could have written gets a row even if
// it changed nothing: a repeat might find the keys in another state, and change something.
func (r *round) finish(j *job) {
	if j.row != nil {
		r.entry.Rows = append(r.entry.Rows, paxos.Row{Sender: j.Sender, Number: j.Number, Replies: j.row})
		r.rowBytes += len(j.row)
	}
	r.served = append(r.served, j)
}

// runTask returns a result whose body is valid until the next call, and how many bytes of that body must be kept
// for a repeat of the task.
func (r *round) runTask(j *job, task *request.Task) (result request.Result, kept int) {
	if r.roll.Retired && !task.Kind.OutlivesGroup() {
		return request.Result{Status: request.Moved}, 0
	}
	if task.Kind == request.Run {
		return r.runCommands(j, task)
	}
	result = r.runOtherTask(j, task)
	return result, len(result.Body)
}

// runOtherTask runs a task of any kind but Run.
func (r *round) runOtherTask(j *job, task *request.Task) request.Result {
	switch task.Kind {
	case request.Take, request.Await:
		return r.enqueueWaiter(j)
	case request.Merge:
		return request.Result{Status: r.addDeltas(&r.copied, task)}
	case request.Export:
		return r.export(task)
	case request.Barrier:
		return r.barrier(j)
	case request.Advance:
		r.mustCommit = true
		return request.Result{Status: request.Done}
	case request.Seal: // the term seals the group, and ends, as soon as it can
		return request.Result{Status: request.Locked}
	case request.Lease:
		return r.lease(task)
	}
	return request.Result{Status: r.stepTxn(task)}
}

// standing returns Done if a task of a transaction, or of none, may use a key, or else why not.
func (r *round) standing(key record.Key, txn paxos.TxnID) request.Status {
	switch {
	case !r.group.Slots.Has(key.Slot()):
		return request.Long
	case r.locks.taken(key.Pos, txn):
		return request.Locked
	case !r.reader.Warm(r.group.ID, key.Slot()) && r.confirmed[nameOf(key)] == nil:
		return request.Again // it has cooled since the round began
	}
	return request.Done
}

func (r *round) standingOfAll(keys []record.Key, txn paxos.TxnID) request.Status {
	for _, key := range keys {
		if status := r.standing(key, txn); status != request.Done {
			return status
		}
	}
	return request.Done
}

// runCommands is runTask for a Run. The body is kept up to the outcome of the last write, since the reads after
// that can run again.
func (r *round) runCommands(j *job, task *request.Task) (result request.Result, kept int) {
	r.mustCheck = true
	if task.Cold {
		r.follower(j.Sender.Node).cold.Store(true)
	}
	r.body = r.body[:0]
	crowded := task.Patient && r.Store.Crowded()
	for i := range task.Commands {
		c := &task.Commands[i]
		writes := c.Kind != command.Read
		if crowded && c.Spec.MayAdd(c.Args) || writes && len(r.body) > r.loggedBytes(j) {
			return request.Result{Status: request.Again, Body: r.body}, kept
		}
		if status := r.runCommand(j, c); status != request.Done {
			return request.Result{Status: status, Body: r.body}, kept
		}
		if writes {
			kept = len(r.body)
		}
	}
	return request.Result{Status: request.Done, Body: r.body}, kept
}

// runCommand appends the outcome of a command that is Done to the body.
func (r *round) runCommand(j *job, c *request.Command) request.Status {
	if status := r.standingOfAll(c.Keys, 0); status != request.Done {
		return status
	}
	if c.Kind != command.Put {
		r.prefetch.Advance(len(c.Keys))
	}
	req := c.Request()
	switch call, outcome := r.overlay.Run(&req, r.loggedBytes(j)); {
	case outcome == overlay.Ran:
		r.body = request.AppendReply(r.body, call.Reply, &call.Sequel)
		r.noteRun(&req, call)
		if req.Writes() {
			r.serveWaitersOf(r.overlay.Used())
		}
	case outcome == overlay.Long:
		return request.Long
	case outcome == overlay.Damaged && !slices.ContainsFunc(c.Keys, r.lostForGood):
		return request.Again // the damage has just been found, and has cooled the slot
	default:
		r.body = request.AppendError(r.body, outcome.Error())
	}
	return request.Done
}

// addDeltas appends the deltas of a task to a run, if they may be committed.
func (r *round) addDeltas(run *[]byte, task *request.Task) request.Status {
	status := r.vet(task)
	if status == request.Done {
		*run = wire.Append(*run, task.Deltas)
		r.entry.Epoch = min(r.entry.Epoch, task.Epoch)
		r.mustCommit = true
	}
	return status
}

// vet checks deltas that were made outside this round. It is the last chance: no replica can
// refuse a part of an entry.
func (r *round) vet(task *request.Task) request.Status {
	// The purge may have made sure already that no entry is as old as these.
	if task.Epoch <= r.roll.View.PurgeState.Latest().Epoch {
		return request.Lost
	}
	defer r.vetted.Reset()
	for in := wire.NewReader(task.Deltas); in.More(); {
		r.vetted.Reset()
		d := r.vetted.ReadDelta(in)
		if in.Err() != nil || !r.group.Slots.Has(d.Key.Slot()) {
			return request.Lost
		}
		// A transaction has been judged by its command, which may only move data.
		if task.Kind == request.Merge && !task.PastCeiling && r.Store.AtCeiling() && d.Grows() {
			return request.Full
		}
	}
	return request.Done
}

func (r *round) export(task *request.Task) request.Result {
	if status := r.standingOfAll(task.Keys, 0); status != request.Done {
		return request.Result{Status: status}
	}
	r.mustCheck = true
	r.body = r.body[:0]
	for _, key := range task.Keys {
		it := r.overlay.Get(key)
		if it.Damaged {
			return request.Result{Status: request.Again}
		}
		x := request.Exported{Copy: request.CopyOf(key, &it.Entry), AtCeiling: r.Store.AtCeiling()}
		if x.Large {
			x.ElementBytes = it.Elements.Bytes
		}
		r.body = x.Append(r.body)
	}
	return request.Result{Status: request.Done, Body: r.body}
}

// barrier waits for the holds that it first finds. Their transactions may have been acknowledged.
func (r *round) barrier(j *job) request.Result {
	if j.holds == nil {
		j.holds = r.locks.holds()
	}
	if slices.ContainsFunc(j.holds, r.locks.isHeld) {
		return request.Result{Status: request.Locked}
	}
	r.mustCheck = true
	return request.Result{Status: request.Done}
}
