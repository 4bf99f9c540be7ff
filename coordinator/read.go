package coordinator

import (
	"dynonode/gossip"
	"dynonode/internal/command"
	"dynonode/internal/peer"
	"dynonode/internal/wire"
	"dynonode/storage"
)

// read answers from the local records once a quorum is known to have them. Where
// the replicas differ, their merge is stored on a quorum first, so that no later
// read can go back to an older state.
func (r *round) read(requests []*Request) {
	b := newBatch(requests)
	if r.level == One {
		if _, err := r.c.cfg.Store.Read(b.load); err != nil {
			failAll(requests, declined(err))
		}
	} else if err := r.confirm(b, confirmQuestion{}, nil); err != nil {
		failAll(requests, err)
	} else if deltas := b.deltas(); len(deltas) > 0 {
		r.c.metrics.readRepairs.Add(float64(len(deltas)))
		if !r.store(&write{deltas: deltas, repair: true}) {
			failAll(requests, r.noQuorum())
		}
	}
	b.answer(&command.Call{Now: r.c.now()})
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
		if b.absorb(a.differences); inspect != nil {
			return inspect(a)
		}
		return nil
	})
	if !r.quorum.metBy(counted) {
		return r.noQuorum()
	}
	return nil
}
