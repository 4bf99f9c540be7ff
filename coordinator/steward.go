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
	locks slotLocks
	// writer owns this steward's counter totals. It changes whenever a total may
	// be out there that the local record lacks.
	writer atomic.Uint64
	step   atomic.Uint64 // of intents

	mu      sync.Mutex
	ceiling uint64
	ballots map[ring.Slot]storage.Ballot // the highest heard of
	held    ring.SlotSet                 // where that is the steward's own, and unopposed
}

func newSteward(c *Coordinator, scope storage.Scope) *steward {
	s := &steward{c: c, scope: scope, ballots: map[ring.Slot]storage.Ballot{}}
	s.changeWriter()
	return s
}

func (s *steward) changeWriter() { s.writer.Store(s.c.cfg.Clock.NewWriter()) }

// term is one round of a steward.
type term struct {
	*round
	s     *steward
	batch *batch
	slots ring.SlotSet
	bids  []storage.Bid
	stamp record.Stamp // the least that the round uses
	// floors and intents are what earlier stewards have left.
	floors    map[ring.Slot]uint64
	intents   map[ring.Slot]storage.Intent
	recovered []record.Delta // of those intents
	wrote     []*Request
}

func (s *steward) run(r *round, requests []*Request) {
	t := &term{round: r, s: s, batch: newBatch(requests)}
	for i := range t.batch.items {
		t.slots.Add(t.batch.items[i].key.Slot())
	}
	failAll(requests, t.run())
}

func (t *term) run() *Error {
	if err := t.c.cfg.Store.Err(); err != nil {
		return declined(err)
	}
	if t.level != One {
		if err := t.acquire(); err != nil {
			return err
		}
	}
	unlock, ok := t.s.locks.lock(&t.slots, t.deadline)
	if !ok {
		return errBusy
	}
	defer unlock()
	if err := t.load(); err != nil {
		return err
	}
	t.execute()
	if !t.commit(append(t.recovered, t.batch.deltas()...)) {
		failAll(t.wrote, uncertain(t.shortfall()))
		// The others are not retried: they would run after the writes that follow them.
		return &Error{Code: NoQuorum, Reason: t.shortfall().Error()}
	}
	return nil
}

// load gives the batch the state that its commands run against.
func (t *term) load() *Error {
	t.stamp = t.c.cfg.Clock.Next()
	if t.level == One {
		if _, err := t.c.cfg.Store.Read(t.batch.load); err != nil {
			return declined(err)
		}
		return nil
	}
	var held bool
	if t.bids, held = t.s.holdings(&t.slots); !held {
		return errContended
	}
	ceiling := t.s.ceilingFor(t.stamp.Time+ceilingLead/2, t.stamp.Time+ceilingLead)
	if err := t.claim(t.batch, ceiling, t.inherit); err != nil {
		return err
	}
	if err := t.recoverIntents(); err != nil {
		return declined(err)
	}
	// A key's stamps, or a floor, may be further ahead than the ceiling.
	if need := t.highest() + uint64(len(t.batch.requests)) + 1; need > ceiling {
		return t.claim(newBatch(nil), t.s.ceilingFor(need, need+ceilingMargin), func([]inheritance) {})
	}
	return nil
}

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
	}
	return err
}

func (t *term) inherit(inherited []inheritance) {
	if len(inherited) > 0 && t.floors == nil {
		t.floors, t.intents = map[ring.Slot]uint64{}, map[ring.Slot]storage.Intent{}
	}
	for _, left := range inherited {
		slot := t.bids[left.bid].Slot
		if t.floors[slot] = max(t.floors[slot], left.floor); left.intent.After(t.intents[slot]) {
			t.intents[slot] = left.intent
		}
	}
}

// highest returns the latest time that the round must stamp above.
func (t *term) highest() uint64 {
	highest := t.stamp.Time
	for _, floor := range t.floors {
		highest = max(highest, floor)
	}
	for i := range t.batch.items {
		highest = max(highest, t.batch.items[i].Record.Highest().Time)
	}
	return highest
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
	call := command.Call{Now: t.c.now(), Writer: t.s.writer.Load()}
	full := t.c.cfg.Store.Full()
	var before []command.Entry
	t.batch.each(func(r *Request, items []*item) {
		call.Stamp, before = t.stamp, before[:0]
		for _, it := range items {
			call.Stamp = call.Stamp.Above(max(it.Record.Highest().Time, t.floors[it.key.Slot()]))
			if full {
				before = append(before, it.Entry)
			}
		}
		setEntries(&call, items)
		r.run(&call)
		if !slices.ContainsFunc(items, func(it *item) bool { return it.Delta.Highest() == call.Stamp }) {
			return
		}
		if full && slices.ContainsFunc(items, func(it *item) bool { return it.Delta.Grows() }) {
			for i, it := range items {
				it.Entry, it.declined, r.Err = before[i], errFull, errFull
			}
			return
		}
		t.wrote = append(t.wrote, r)
	})
}

// commit puts the round's outcome on a quorum.
func (t *term) commit(deltas []record.Delta) bool {
	var proposal storage.Proposal
	if t.level.safe() {
		if proposal = t.propose(deltas); !t.accept(proposal) {
			t.s.release(&t.slots)
			t.s.changeWriter()
			return false
		}
	}
	if len(deltas) == 0 {
		return true
	}
	w := &write{deltas: deltas, fence: fence{t.s.scope, t.bids}}
	stored := t.store(w)
	if w.missed.Load() {
		t.s.changeWriter()
	}
	if stored {
		t.settle(proposal)
	}
	return stored
}
