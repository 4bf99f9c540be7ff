package coordinator

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"dynonode/internal/command"
	"dynonode/internal/record"
	"dynonode/ring"
	"dynonode/storage"
)

const (
	// ceilingLead is how far ahead of its clock a steward sets its ceiling. Each
	// renewal costs a sync, and a successor's stamps run ahead by up to this much.
	ceilingLead = uint64(time.Second)
	// ceilingMargin is the room above a stamp that is already in the future.
	ceilingMargin = uint64(time.Millisecond)
)

var errFull = declined(storage.ErrFull)

// steward runs updates, one round at a time for each slot:
//
//  1. bid for slots that it does not hold, letting their last steward finish
//  2. claim them from a quorum, which also confirms the keys' state
//  3. run the commands
//  4. at the safe levels, have a quorum accept the deltas as intents
//  5. store the deltas, fenced by the ballots
//
// At DC_ONE there are only steps 3 and 5.
type steward struct {
	c     *Coordinator
	scope storage.Scope
	// A round has locks while it works on slots, and bidding while it bids for them, so that
	// no other outbids it. They are apart because a rival's bid waits for locks.
	locks, bidding slotLocks
	// writer owns this steward's counter totals. It changes whenever a total may
	// be out there that the local record lacks.
	writer atomic.Uint64
	step   atomic.Uint64 // of intents

	mu      sync.Mutex
	placed  uint32 // the latest epoch of members that a round has had
	ceiling uint64
	ballots [ring.Slots]storage.Ballot // the highest heard of
	held    ring.SlotSet               // where that is the steward's own, and unopposed
}

func newSteward(c *Coordinator, scope storage.Scope) *steward {
	s := &steward{c: c, scope: scope}
	s.changeWriter()
	return s
}

func (s *steward) changeWriter() { s.writer.Store(s.c.cfg.Clock.NewWriter()) }

// enter changes the writer when the members have changed: a slot may have left the node
// and come back without its totals.
func (s *steward) enter(placed uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if placed > s.placed {
		s.placed = placed
		s.changeWriter()
	}
}

// term is one round of a steward.
type term struct {
	*round
	s       *steward
	batch   *batch
	slots   ring.SlotSet
	bids    []storage.Bid
	ceiling uint64 // that a quorum has granted
	unlock  func()
	stamp   record.Stamp // the least that the round uses
	// floors and intents are what earlier stewards have left.
	floors    map[ring.Slot]uint64
	intents   map[ring.Slot]storage.Intent
	recovered []record.Delta // of those intents
	wrote     []*Request
}

func (s *steward) run(r *round, requests []*Request) {
	t, err := s.begin(r, requests)
	if err != nil {
		failAll(requests, err)
		return
	}
	defer t.batch.release()
	defer t.unlock()
	if err := t.batch.withElements(t.c.cfg.Store, t.execute); err != nil {
		failAll(requests, declined(err))
		return
	}
	if t.disowned(t.slots.All()) {
		failAll(requests, errNotOwner)
		return
	}
	if failed := t.commit(t.batch.appendChanges(t.inherited())); failed.err != nil {
		if failed.strike(t.wrote); failed.err.Code == Uncertain {
			// The others are not retried: they would run after the writes that follow them.
			failed.err = &Error{Code: NoQuorum, Reason: t.shortfall().Error()}
		}
		failed.strike(requests)
	}
}

// begin takes the slots of requests, and confirms the state of their keys. After
// success the caller must unlock.
func (s *steward) begin(r *round, requests []*Request) (*term, *Error) {
	s.enter(r.view.Placed)
	t := &term{round: r, s: s, batch: newBatch(requests)}
	for i := range t.batch.items {
		t.slots.Add(t.batch.items[i].key.Slot())
	}
	if err := t.c.cfg.Store.Err(); err != nil {
		return nil, declined(err)
	}
	if t.level != One {
		if err := t.acquire(); err != nil {
			return nil, err
		}
	}
	var err *Error
	if t.unlock, err = t.lock(&s.locks, &t.slots, overtakeAfter); err != nil {
		return nil, err
	}
	if err := t.load(); err != nil {
		t.unlock()
		return nil, err
	}
	return t, nil
}

// lock waits for slots. A round that can be divided does so only for as long as patience.
func (t *term) lock(locks *slotLocks, slots *ring.SlotSet, patience time.Duration) (func(), *Error) {
	deadline, failure := t.deadline, errBusy
	if t.divisible && patience < time.Until(deadline) {
		deadline, failure = time.Now().Add(patience), errApart
	}
	if unlock, ok := locks.lock(slots, deadline); ok {
		return unlock, nil
	}
	return nil, failure
}

// load gives the batch the state that its commands run against.
func (t *term) load() *Error {
	t.stamp = t.nextStamp()
	if t.level == One {
		return t.round.load(t.batch)
	}
	var held bool
	if t.bids, held = t.s.holdings(&t.slots); !held {
		return errContended
	}
	if err := t.claim(t.batch, t.s.ceilingFor(t.stamp.Time+ceilingLead/2, t.stamp.Time+ceilingLead), t.inherit); err != nil {
		return err
	}
	if err := t.recoverIntents(); err != nil {
		return declined(err)
	}
	return nil
}

// inherited returns what others have written that the round must see onto a quorum.
func (t *term) inherited() []record.Delta { return append(t.recovered, t.batch.repairs()...) }

// claim confirms b under the round's ballots, and gives a quorum the ceiling.
func (t *term) claim(b *batch, ceiling uint64, inherit func([]inheritance)) *Error {
	outbid := false
	q := confirmQuestion{
		claim: storage.Claim{Scope: t.s.scope, Bids: t.bids, Ceiling: ceiling},
		above: t.stamp.Time, withIntents: t.level.safe(),
	}
	err := t.confirm(b, q, func(a confirmAnswer) error {
		if len(a.outbid) > 0 {
			outbid = true
			t.s.concede(a.outbid)
			return storage.ErrFenced
		}
		inherit(a.inherited)
		return nil
	})
	if err != nil && outbid {
		return errContended
	} else if err == nil {
		t.ceiling = ceiling
	}
	return err
}

func (t *term) inherit(inherited []inheritance) {
	if len(inherited) > 0 && t.floors == nil {
		t.floors, t.intents = map[ring.Slot]uint64{}, map[ring.Slot]storage.Intent{}
	}
	for _, left := range inherited {
		slot := left.slot
		if t.floors[slot] = max(t.floors[slot], left.floor); left.intent.After(t.intents[slot]) {
			t.intents[slot] = left.intent
		}
	}
}

// cover raises the ceiling above deltas, if a floor or a key's stamps were so far ahead
// that it is not.
func (t *term) cover(deltas []record.Delta) *Error {
	var need uint64
	for i := range deltas {
		need = max(need, deltas[i].Record.Highest().Time)
	}
	if t.level == One || need <= t.ceiling {
		return nil
	}
	return t.claim(newBatch(nil), t.s.ceilingFor(need, need+ceilingMargin), func([]inheritance) {})
}

// ceilingFor returns the steward's ceiling, raised to renewed if it is below need.
func (s *steward) ceilingFor(need, renewed uint64) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ceiling < need {
		s.ceiling = renewed
	}
	return s.ceiling
}

// execute runs the commands in order.
func (t *term) execute() {
	call, writer := command.Call{Now: t.c.now(), Site: command.SiteOf(t.view.Ring.DCs(), t.view.Self.DC)}, t.s.writer.Load()
	full := t.c.cfg.Store.Full()
	t.batch.each(func(r *Request, items []*item) {
		if full && r.Spec.MayGrow(r.Args) {
			for _, it := range items {
				it.declined, r.Err = errFull, errFull
			}
			return
		}
		call.Stamp = t.stamp
		for _, it := range items {
			call.Stamp = call.Stamp.Above(max(it.Record.Highest().Time, t.floors[it.key.Slot()]))
			it.Writer = writer
		}
		setEntries(&call, items)
		first := call.Stamp.Time
		r.run(&call)
		if slices.ContainsFunc(items, func(it *item) bool { return it.Delta.Highest().Time >= first }) {
			t.wrote = append(t.wrote, r)
		}
	})
}

// commit puts deltas on a quorum.
func (t *term) commit(deltas []record.Delta) failure {
	if err := t.cover(deltas); err != nil {
		return failure{err: err}
	}
	var proposal storage.Proposal
	if t.level.safe() {
		if proposal = t.propose(deltas); !t.accept(proposal) {
			t.s.release(&t.slots)
			t.s.changeWriter()
			return failure{err: uncertain(t.shortfall())}
		}
	}
	if len(deltas) == 0 {
		return failure{}
	}
	w := &write{deltas: deltas, issued: t.view.Epoch, fence: fence{t.s.scope, t.bids}}
	missed := t.store(w)
	if w.missed.Load() {
		t.s.changeWriter()
	}
	if missed != nil {
		return failure{uncertain(t.shortfall()), missed}
	}
	t.settle(proposal)
	return failure{}
}
