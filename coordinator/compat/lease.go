package compat

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"dynonode/coordinator"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/storage"
)

// A lease is a steward's round that stays open, so that another node can run a command
// on its keys. Each step names the lease, and is answered by an error or:
//
//	open   level, keys                 → a time to stamp above; the writer; each key's cells, summary and first rows
//	more   keys of the same slots      → the same
//	rows   key, from, reverse, limit   → rows
//	store  deltas
//	renew
//	check  → closes too, once a quorum has confirmed that no other steward has taken over
//	close
const (
	leaseOpen byte = iota + 1
	leaseRows
	leaseStore
	leaseRenew
	leaseClose
	leaseMore
	leaseCheck
)

const (
	// leaseTime is how long a lease outlasts the last word from its holder.
	leaseTime = 750 * time.Millisecond
	maxLeases = 512
	// firstRows come with a lease. They are all of a small collection.
	firstRows = 32
	// A page has at most pageRows, and stops at pageBytes.
	pageRows, pageBytes = 1024, 1 << 20
)

var (
	errLeaseLost = &fault{coordinator.TryAgain, "the lease on the command's keys has run out", later}
	errNotLeased = errors.New("the key is not in a slot of the lease")
)

// lease is the steward's side of one.
type lease struct {
	term  *term
	steps chan func() (open bool)
	ended chan struct{}
}

// leases is the leases that a node has granted.
type leases struct {
	owners sync.WaitGroup
	mu     sync.Mutex
	byID   map[leaseID]*lease
	closed bool
}

func (ls *leases) grant(id leaseID, t *term) *fault {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	switch {
	case ls.closed:
		return errStopping
	case len(ls.byID) >= maxLeases || ls.byID[id] != nil:
		return errBusy
	case ls.byID == nil:
		ls.byID = map[leaseID]*lease{}
	}
	l := &lease{t, make(chan func() bool), make(chan struct{})}
	ls.byID[id] = l
	ls.owners.Go(func() {
		l.serve()
		ls.mu.Lock()
		defer ls.mu.Unlock()
		delete(ls.byID, id)
	})
	return nil
}

func (ls *leases) find(id leaseID) *lease {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return ls.byID[id]
}

// close lets the commands that hold leases finish.
func (ls *leases) close() {
	ls.mu.Lock()
	ls.closed = true
	ls.mu.Unlock()
	ls.owners.Wait()
}

// serve runs the steps one at a time, until the holder closes the lease or falls silent.
func (l *lease) serve() {
	defer close(l.ended)
	defer l.term.unlock()
	for open := true; open; {
		select {
		case step := <-l.steps:
			open = step()
		case <-time.After(leaseTime):
			open = false
		}
	}
}

func (c *engine) handleLease(_ context.Context, m peer.Message) ([]byte, error) {
	in := wire.NewReader(m.Payload)
	action, id, deadline := in.Byte(), leaseID(in.Uint64()), workDeadline(m)
	var payload []byte
	var failure *fault
	if action == leaseOpen {
		payload, failure = c.openLease(id, in, deadline)
	} else {
		payload, failure = c.leases.find(id).do(action, in, deadline)
	}
	return append(appendError(nil, failure), payload...), in.Err()
}

func (c *engine) openLease(id leaseID, in *wire.Reader, deadline time.Time) ([]byte, *fault) {
	r := &request{Request: &coordinator.Request{Level: readLevel(in)}, keys: wire.ReadList(in, record.ReadKey)}
	view, err := c.view()
	if err != nil {
		return nil, err
	}
	if in.Close() != nil || len(r.keys) == 0 {
		in.Fail(errors.New("the lease names no key"))
		return nil, nil
	}
	for _, key := range r.keys {
		if !slices.Contains(owners(view.Ring, view.Self, key.Slot(), r.Level), view.Self.ID) {
			return nil, errNotOwner
		}
	}
	t, err := c.steward(r.Level).begin(c.newRound(view, newSpan(view, r.Level, slotsOf(r.keys, record.Key.Slot)), r.Level, deadline), []*request{r})
	if err != nil {
		return nil, err
	}
	payload, err := t.show()
	if err == nil {
		err = c.leases.grant(id, t)
	}
	if err != nil {
		t.unlock()
	}
	return payload, err
}

// show stores what the round has inherited, so that the local copy is all there is to
// know, and returns that copy.
func (t *term) show() (payload []byte, _ *fault) {
	if err := t.batch.withElements(t.c.cfg.Store, func() {}); err != nil {
		return nil, declined(err)
	}
	writer := t.s.writer.Load()
	if t.commit(t.inherited()).err != nil || t.s.writer.Load() != writer {
		return nil, t.noQuorum()
	}
	t.recovered = nil
	above := t.stamp.Time
	for _, floor := range t.floors {
		above = max(above, floor)
	}
	payload = wire.AppendUint64(wire.AppendUint64(nil, above), writer)
	damaged := false
	_, err := t.c.cfg.Store.Read(func(r *storage.Reader) {
		for _, it := range t.batch.uses {
			found := r.Get(it.key)
			damaged = damaged || found.Damaged
			payload = wire.AppendBool(found.Record.Append(payload), found.Elements != nil)
			if found.Elements != nil {
				payload = pageOf(found.Collection().Rows(), nil, false, firstRows).append(found.Elements.Append(payload))
			}
		}
	})
	if err != nil {
		return nil, declined(err)
	} else if damaged {
		return nil, errDamaged
	} else if t.disowned(t.slots.All()) {
		return nil, errNotOwner
	}
	return payload, nil
}

// do runs a step of a lease, which may be nil.
func (l *lease) do(action byte, in *wire.Reader, deadline time.Time) (payload []byte, failure *fault) {
	if l == nil {
		return nil, errLeaseLost
	}
	done := make(chan struct{})
	step := func() bool {
		defer close(done)
		l.term.deadline = deadline
		switch action {
		case leaseRows:
			payload, failure = l.rows(in)
		case leaseMore:
			payload, failure = l.more(in)
		case leaseStore:
			failure = l.store(in)
		case leaseCheck:
			failure = l.term.claim(newBatch(nil), l.term.ceiling, func([]inheritance) {})
		}
		return action != leaseClose && action != leaseCheck && failure == nil
	}
	select {
	case l.steps <- step:
		<-done
		return payload, failure
	case <-l.ended:
	case <-time.After(time.Until(deadline)):
	}
	return nil, errLeaseLost
}

func (l *lease) more(in *wire.Reader) ([]byte, *fault) {
	t, keys := l.term, wire.ReadList(in, record.ReadKey)
	if slices.ContainsFunc(keys, func(key record.Key) bool { return !t.slots.Has(key.Slot()) }) {
		in.Fail(errNotLeased)
	}
	if in.Err() != nil {
		return nil, errLeaseLost
	}
	t.batch = newBatch([]*request{{keys: keys}})
	var err *fault
	if t.level == coordinator.One {
		err = t.round.load(t.batch)
	} else {
		err = t.claim(t.batch, t.ceiling, func([]inheritance) {})
	}
	if err != nil {
		return nil, err
	}
	return t.show()
}

func (l *lease) rows(in *wire.Reader) (payload []byte, _ *fault) {
	key, from, reverse, limit := record.ReadKey(in), in.Bytes(), in.Bool(), min(in.Uvarint(), pageRows)
	if !l.term.slots.Has(key.Slot()) {
		in.Fail(errNotLeased)
	}
	if in.Err() != nil {
		return nil, errLeaseLost
	}
	damaged := false
	_, err := l.term.c.cfg.Store.Read(func(r *storage.Reader) {
		found := r.Get(key)
		damaged = found.Damaged
		payload = pageOf(found.Collection().Rows(), from, reverse, int(limit)).append(nil)
	})
	if err != nil {
		return nil, declined(err)
	} else if damaged {
		return nil, errDamaged
	} else if l.term.disowned(l.term.slots.All()) {
		return nil, errNotOwner
	}
	return payload, nil
}

func (l *lease) store(in *wire.Reader) *fault {
	deltas := record.ReadDeltas(nil, in)
	if slices.ContainsFunc(deltas, func(d record.Delta) bool { return d.Flush != 0 || !l.term.slots.Has(d.Key.Slot()) }) {
		in.Fail(errNotLeased)
	}
	if in.Err() != nil {
		return errLeaseLost
	}
	if l.term.c.cfg.Store.Full() && slices.ContainsFunc(deltas, record.Delta.Grows) {
		return errFull
	}
	return l.term.commit(deltas).err
}

// leaseID names a lease. The node that asks for it chooses it.
type leaseID uint64
