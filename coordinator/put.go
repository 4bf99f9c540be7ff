package coordinator

import (
	"fmt"
	"slices"

	"dynonode/gossip"
	"dynonode/internal/command"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/ring"
)

// put serves writes that do not depend on the stored value. It needs no steward:
// a stamp above the highest that a quorum has beats every acknowledged write.
func (r *round) put(requests []*Request) {
	q := stampsQuestion{keys: make([]record.Key, len(requests))}
	for i, request := range requests {
		q.keys[i] = request.keys[0]
	}
	failAll(requests, r.overwrite(q, func(stamp record.Stamp, highest []uint64) []record.Delta {
		deltas := make([]record.Delta, 0, len(requests))
		var entry command.Entry
		call := command.Call{Now: r.c.now(), Entries: []*command.Entry{&entry}}
		for i, request := range requests {
			entry, call.Stamp = command.Entry{}, stamp.Above(highest[i])
			call.Stamp.Time += uint64(i) // two puts of one key keep their order
			if request.run(&call); !entry.Delta.IsZero() {
				deltas = append(deltas, record.Delta{Key: q.keys[i], Record: entry.Delta})
			}
		}
		return deltas
	}))
}

// overwrite asks a quorum for the highest stamps, and stores the deltas that
// build makes above them.
func (r *round) overwrite(q stampsQuestion, build func(record.Stamp, []uint64) []record.Delta) *Error {
	highest := make([]uint64, len(q.keys)+len(q.slots))
	m := r.message(peer.OpStamps, q.append(make([]byte, 0, 32*len(highest))))
	live := r.pollMessage(m, func(_ *gossip.Node, payload []byte) error {
		if len(payload) != 8*len(highest) {
			return errMismatch
		}
		in := wire.NewReader(payload)
		for i := range highest {
			highest[i] = max(highest[i], in.Uint64())
		}
		return nil
	})
	standIns, ok := r.standIns(live)
	if !ok {
		return r.noQuorum()
	}
	w := &write{deltas: build(r.nextStamp(), highest), issued: r.view.Epoch}
	if len(w.deltas) == 0 {
		return nil
	}
	if len(standIns) > 0 {
		w.encode()
		reservation, err := r.c.hints.Reserve(standIns, w.hints())
		if err != nil {
			r.cause = fmt.Errorf("no hint could stand in for a replica that is Down: %w", err)
			return r.noQuorum()
		}
		w.standIns, w.reservation = standIns, reservation
		r.c.metrics.standIns.Add(float64(len(w.deltas)))
	}
	if !r.store(w) {
		return uncertain(r.shortfall())
	}
	return nil
}

// standIns returns the Down replicas whose hints must count beside the live ones,
// and whether that makes a quorum. There are none while a real one answers.
func (r *round) standIns(live []ring.NodeID) (down []ring.NodeID, ok bool) {
	if r.quorum.metBy(live) {
		return nil, true
	}
	if r.level != Quorum || r.c.hints == nil || len(live) == 0 || r.stale {
		return nil, false
	}
	all := slices.Clone(live)
	for _, id := range r.group.Nodes {
		if r.view.Node(id).State() == gossip.Down && r.quorum.wants(id, all) {
			all, down = append(all, id), append(down, id)
		}
	}
	return down, r.quorum.metBy(all)
}
