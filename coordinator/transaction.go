package coordinator

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"dynonode/gossip"
	"dynonode/internal/collection"
	"dynonode/internal/command"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/ring"
)

// maxPasses bounds the runs of a command that keeps finding more keys to read.
const maxPasses = 8

// transaction runs one command whose keys lie in several slots, or are not all named:
//
//  1. lease the keys from their stewards, in an order that all nodes share
//  2. run the command here, reading the rows that it needs from them
//  3. close the leases that were only read, which shows that they still held
//  4. store the deltas that add, and only then those that remove
//
// So a move that is cut short leaves its item in both places, never in neither.
type transaction struct {
	c       *Coordinator
	view    *gossip.View
	request *Request
	holds   []*hold
	entries map[string]*command.Entry // by the key's wire form
	bySlot  map[ring.Slot]*hold
	missing []record.Key // asked for by the command, and not leased
	above   uint64

	deadline time.Time
	failure  *Error // of a read in the middle of the command

	mu      sync.Mutex // guards open, which the renewals read
	open    []*hold
	renewal *time.Timer
}

// hold is the holder's side of a lease.
type hold struct {
	id      uint64
	steward *gossip.Node
	keys    []record.Key
	// adds and removes are what the command has changed.
	adds, removes []record.Delta
}

func (h *hold) writes() bool { return len(h.adds)+len(h.removes) > 0 }

func (c *Coordinator) transact(view *gossip.View, r *Request, deadline time.Time) *Error {
	c.budget.earn()
	keys := slices.Clip(r.keys)
	for range maxPasses {
		t := &transaction{c: c, view: view, request: r, deadline: deadline}
		t.entries, t.bySlot = map[string]*command.Entry{}, map[ring.Slot]*hold{}
		missing, err := t.run(keys)
		if len(missing) == 0 || err != nil {
			return err
		}
		keys, deadline = append(keys, missing...), t.deadline
	}
	return errContended
}

// run returns the keys that the command turned out to need too, having stored nothing.
func (t *transaction) run(keys []record.Key) (missing []record.Key, err *Error) {
	if err := t.plan(keys); err != nil {
		return nil, err
	}
	t.mu.Lock()
	t.renewal = time.AfterFunc(leaseTime/4, t.renew)
	t.mu.Unlock()
	defer t.abandon()
	for _, h := range t.holds {
		if err := t.take(h); err != nil {
			return nil, err
		}
	}
	if !t.execute() {
		return t.missing, t.failure
	}
	return nil, t.commit()
}

// plan shares the keys out. A steward's are taken in one step, and every node orders the
// stewards alike, so none waits in a circle.
func (t *transaction) plan(keys []record.Key) *Error {
	for _, key := range keys {
		name := string(key.Append(nil))
		if t.entries[name] != nil {
			continue
		}
		t.entries[name] = new(command.Entry)
		if h := t.bySlot[key.Slot()]; h != nil {
			h.keys = append(h.keys, key)
			continue
		}
		steward := choose(t.view, t.request, key.Slot())
		if steward == nil {
			return errNoReplica
		}
		i := slices.IndexFunc(t.holds, func(h *hold) bool { return h.steward == steward })
		if i < 0 {
			i, t.holds = len(t.holds), append(t.holds, &hold{id: t.c.cfg.Clock.NewWriter(), steward: steward})
		}
		t.holds[i].keys, t.bySlot[key.Slot()] = append(t.holds[i].keys, key), t.holds[i]
	}
	slices.SortFunc(t.holds, func(a, b *hold) int { return cmp.Compare(a.steward.ID, b.steward.ID) })
	return nil
}

func (t *transaction) entry(key record.Key) *command.Entry { return t.entries[string(key.Append(nil))] }

func (t *transaction) send(h *hold, action byte, body []byte, deadline time.Time, done peer.Answer) {
	m := peer.Message{Op: peer.OpLease, Epoch: t.view.Epoch, Deadline: deadline, Patience: time.Now().Add(t.c.cfg.RequestTimeout / 4)}
	if m.Payload = append(wire.AppendUint64([]byte{action}, h.id), body...); action == leaseStore {
		m.Patience = deadline
	}
	if h.steward == t.view.Self {
		done(t.c.handleLease(t.c.ctx, m))
	} else {
		h.steward.Peer.Send(m, done)
	}
}

// step runs a step of a lease, and has read take its answer.
func (t *transaction) step(h *hold, action byte, body []byte, read func(*wire.Reader)) *Error {
	t.request.target = h.steward.ID
	answers := make(chan answer, 1)
	t.send(h, action, body, t.deadline, func(payload []byte, err error) { answers <- answer{h.steward, payload, err} })
	a := answer{err: errTimeout}
	select {
	case a = <-answers:
	case <-time.After(time.Until(t.deadline)):
	}
	if a.err == nil {
		in := wire.NewReader(a.payload)
		if err := readError(in); err != nil {
			return err
		}
		if read(in); in.Close() == nil {
			return nil
		}
		a.err = in.Err()
	}
	cause := fmt.Errorf("the steward %s did not answer (%w)", h.steward.Name, a.err)
	switch {
	case action == leaseStore && !neverRan(a.err):
		return uncertain(cause)
	case errors.Is(a.err, errTimeout):
		return &Error{NoQuorum, cause.Error(), never}
	}
	return &Error{NoQuorum, cause.Error(), elsewhere}
}

func nothing(*wire.Reader) {}

// progress renews the deadline of a command that is working through a large collection.
func (t *transaction) progress() { t.deadline = time.Now().Add(t.c.cfg.RequestTimeout) }

func (t *transaction) take(h *hold) *Error {
	err := t.load(h, leaseOpen, []byte{byte(t.request.Level)}, h.keys)
	if err == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.open = append(t.open, h)
	}
	return err
}

// load fills the entries of keys by a step that shows them.
func (t *transaction) load(h *hold, action byte, body []byte, keys []record.Key) *Error {
	return t.step(h, action, wire.AppendList(body, keys, record.Key.Append), func(in *wire.Reader) {
		t.above = max(t.above, in.Uint64())
		writer := in.Uint64()
		for _, key := range keys {
			e := t.entry(key)
			if e.Writer, e.Record = writer, record.ReadRecord(in); in.Bool() {
				e.Elements = &collection.Collection{Summary: *collection.ReadSummary(in)}
				e.Elements.Below = newRemoteRows(readPage(in), func(from []byte, reverse bool, limit int) page {
					return t.fetch(h, key, from, reverse, limit)
				})
			}
			t.above = max(t.above, e.Record.Highest().Time)
		}
	})
}

// other returns the entry of any key. One in a slot that is leased joins that lease.
// Another is missing: leasing it now could break the order.
func (t *transaction) other(key record.Key) *command.Entry {
	if e := t.entry(key); e != nil {
		return e
	}
	key, e := key.Clone(), new(command.Entry)
	t.entries[string(key.Append(nil))] = e
	if h := t.bySlot[key.Slot()]; h == nil {
		t.missing = append(t.missing, key)
	} else if t.failure == nil {
		h.keys, t.failure = append(h.keys, key), t.load(h, leaseMore, nil, []record.Key{key})
	}
	return e
}

// fetch finds no rows after a failure, and the command's outcome is then thrown away.
func (t *transaction) fetch(h *hold, key record.Key, from []byte, reverse bool, limit int) (p page) {
	if t.failure == nil {
		body := wire.AppendCount(wire.AppendBool(wire.AppendBytes(key.Append(nil), from), reverse), limit)
		t.failure = t.step(h, leaseRows, body, func(in *wire.Reader) { p = readPage(in) })
	}
	if t.failure != nil {
		return page{}
	}
	if limit == pageRows {
		t.progress()
	}
	return p
}

// execute runs the command, and reports whether its changes are to be stored.
func (t *transaction) execute() bool {
	call := command.Call{Now: t.c.now(), Stamp: t.c.cfg.Clock.Next().Above(t.above), Other: t.other}
	call.Site = command.SiteOf(t.view.Ring.DCs(), t.view.Self.DC)
	for _, key := range t.request.keys {
		call.Entries = append(call.Entries, t.entry(key))
	}
	t.request.run(&call)
	return !call.Aborted && t.failure == nil && len(t.missing) == 0
}

func (t *transaction) forget(h *hold) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open = without(t.open, h)
}

// tell sends a step to the open leases. If it gets lost, they end by themselves.
func (t *transaction) tell(holds []*hold, action byte) {
	for _, h := range holds {
		t.send(h, action, nil, time.Now().Add(leaseTime/4), func([]byte, error) {})
	}
}

func (t *transaction) renew() {
	t.mu.Lock()
	open := slices.Clone(t.open)
	if t.renewal != nil {
		t.renewal.Reset(leaseTime / 4)
	}
	t.mu.Unlock()
	t.tell(open, leaseRenew)
}

func (t *transaction) abandon() {
	t.mu.Lock()
	open := t.open
	t.renewal.Stop()
	t.open, t.renewal = nil, nil
	t.mu.Unlock()
	t.tell(open, leaseClose)
}
