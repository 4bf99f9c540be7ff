package coordinator

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"dynonode/gossip"
	"dynonode/internal/command"
	"dynonode/internal/peer"
	"dynonode/internal/wire"
	"dynonode/ring"
	"dynonode/storage"
)

// read answers from the local records once a quorum is known to have them. Where
// the replicas differ, their merge is stored on a quorum first, so that no later
// read can go back to an older state.
func (r *round) read(requests []*Request) {
	b := newBatch(requests)
	defer b.release()
	if err := r.load(b); err != nil {
		failAll(requests, err)
		return
	}
	if r.c.answer(b); r.disowned(b) {
		failAll(requests, errNotOwner)
		return
	}
	if repairs := b.repairs(); len(repairs) > 0 {
		r.c.metrics.readRepairs.Add(float64(len(repairs)))
		if !r.store(&write{deltas: repairs, issued: r.view.Epoch, repair: true}) {
			failAll(requests, r.noQuorum())
		}
	}
}

// disowned reports whether one of b's slots has left this node since the round began. What
// the round has read of it may then be only what the node had not yet freed.
func (r *round) disowned(b *batch) bool {
	view := r.c.cfg.Members.View()
	for i := 0; view.Placed != r.view.Placed && i < len(b.items); i++ {
		if !view.Ring.Group(b.items[i].key.Slot()).Has(view.Self.ID) {
			return true
		}
	}
	return false
}

// load gives b the state that the round's level asks for, with no ballot.
func (r *round) load(b *batch) *Error {
	if r.level != One {
		return r.confirm(b, confirmQuestion{}, nil)
	}
	if _, err := r.c.cfg.Store.Read(b.load); err != nil {
		return declined(err)
	}
	return nil
}

// answer runs a batch of reads.
func (c *Coordinator) answer(b *batch) {
	call := command.Call{Now: c.now()}
	err := b.withElements(c.cfg.Store, func() {
		b.each(func(r *Request, items []*item) {
			setEntries(&call, items)
			r.run(&call)
		})
	})
	if err != nil {
		failAll(b.requests, declined(err))
	}
}

// confirm loads b from the local store and merges into it what a quorum has. If q
// has a claim, the quorum grants it, and inspect sees each answer.
func (r *round) confirm(b *batch, q confirmQuestion, inspect func(confirmAnswer) error) *Error {
	var local confirmAnswer
	var refusal error
	seq, err := r.c.cfg.Store.Read(func(reader *storage.Reader) {
		if local, refusal = grant(reader, q); refusal == nil {
			b.load(reader)
		}
	})
	if err != nil {
		return declined(err)
	} else if refusal != nil {
		return declined(refusal)
	}
	if inspect != nil && inspect(local) != nil {
		return errContended
	}

	q.keys = b.digests()
	m := r.message(peer.OpConfirm, q.append(make([]byte, 0, 64+48*len(q.keys))))
	counted := r.poll(r.candidates(), func(node *gossip.Node, done peer.Answer) {
		if node == r.view.Self {
			r.c.replica.conclude(m.Epoch, nil, seq, nil, done)
		} else {
			node.Peer.Send(m, done)
		}
	}, func(from *gossip.Node, payload []byte) error {
		if from == r.view.Self {
			return nil
		}
		in := wire.NewReader(payload)
		a := readConfirmAnswer(in, q)
		if err := in.Close(); err != nil {
			return err
		}
		if inspect != nil {
			if err := inspect(a); err != nil {
				return err
			}
		}
		if !b.absorb(from, a.differences) {
			return errLarge
		}
		return nil
	})
	if !r.quorum.metBy(r.reconcile(b, counted)) {
		return r.noQuorum()
	}
	return nil
}

var errLarge = errors.New("a large collection differs")

// reconcile makes up a quorum with the replicas whose answers lacked only large
// collections. That costs several round trips, so it is the last resort. It takes half
// of the time at most: if this replica is far behind, another can answer.
func (r *round) reconcile(b *batch, counted []ring.NodeID) []ring.NodeID {
	if len(b.reconcile) == 0 {
		return counted
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Until(r.deadline)/2)
	defer cancel()
	for _, node := range r.candidates() {
		if len(b.reconcile[node]) == 0 || !r.quorum.wants(node.ID, counted) {
			continue
		}
		var keys errgroup.Group
		keys.SetLimit(16)
		for _, it := range b.reconcile[node] {
			it.stored, it.large = true, true
			keys.Go(func() error { return r.c.cfg.Repair.Reconcile(ctx, node, it.key) })
		}
		r.c.metrics.readRepairs.Add(float64(len(b.reconcile[node])))
		if r.counts(answer{from: node, err: keys.Wait()}, nil) {
			counted = append(counted, node.ID)
		}
	}
	return counted
}
