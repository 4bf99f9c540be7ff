package coordinator

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"dynonode/gossip"
	"dynonode/hintstore"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/ring"
	"dynonode/storage"
)

// write is deltas on their way to a group of replicas.
type write struct {
	deltas []record.Delta
	fence  fence
	// issued is the epoch under which they were made. It stays when they are sent again.
	issued uint32
	// repair marks state that other replicas have already. It goes only to those
	// that the level counts, and leaves no hints.
	repair bool
	// standIns are the Down replicas whose hints count, in the reserved space.
	standIns    []ring.NodeID
	reservation *hintstore.Reservation

	payload []byte
	cuts    []int       // where each delta starts in payload, and the last ends
	missed  atomic.Bool // the local replica did not merge it
}

func (w *write) encode() {
	if w.payload != nil {
		return
	}
	size := 16 + 12*len(w.fence.bids)
	for i := range w.deltas {
		size += w.deltas[i].Size()
	}
	w.payload = w.fence.append(wire.AppendUvarint(make([]byte, 0, size), uint64(w.issued)))
	w.cuts = append(make([]int, 0, len(w.deltas)+1), len(w.payload))
	for i := range w.deltas {
		w.payload = w.deltas[i].Append(w.payload)
		w.cuts = append(w.cuts, len(w.payload))
	}
}

// store sends w to every replica, and reports whether a quorum has it in time.
func (r *round) store(w *write) bool {
	w.encode()
	answers, open := r.scatter(w)
	if w.reservation != nil {
		ctx, cancel := context.WithDeadline(context.Background(), r.deadline)
		defer cancel()
		if err := errors.Join(w.reservation.Commit(), r.c.hints.Sync(ctx, w.standIns)); err != nil {
			r.cause = err
			return false
		}
	}
	if r.tally(answers, open, judgeStore, func(stored []ring.NodeID) bool {
		return r.quorum.metBy(append(stored, w.standIns...)) && slices.ContainsFunc(stored, r.quorum.has)
	}) {
		return true
	}
	return r.stale && r.storeAgain(w)
}

func judgeStore(_ *gossip.Node, payload []byte) error {
	in := wire.NewReader(payload)
	if len(storage.ReadBids(in)) > 0 {
		return storage.ErrFenced
	}
	return in.Close()
}

// scatter sends w off, and returns the answers that can count and their number.
// A replica that cannot be reached, or later fails to answer, gets a hint.
func (r *round) scatter(w *write) (<-chan answer, int) {
	answers, open := make(chan answer, len(r.group.Nodes)), 0
	m := r.message(peer.OpStore, w.payload)
	m.Deadline = time.Now().Add(max(r.c.cfg.PeerTimeout, r.c.cfg.RequestTimeout))
	deliver := func(node *gossip.Node) {
		counts := r.quorum.has(node.ID)
		switch {
		case w.repair && !counts || slices.Contains(w.standIns, node.ID):
		case node != r.view.Self && !node.Reachable():
			r.c.hint(node, w)
		default:
			if counts {
				open++
			}
			r.send(node, m, func(payload []byte, err error) {
				if err != nil && !errors.Is(err, peer.ErrStale) {
					r.c.hint(node, w)
				}
				if counts {
					answers <- answer{node, payload, err}
				}
			})
		}
	}
	for _, id := range r.group.Nodes {
		if id != r.view.Self.ID {
			deliver(r.view.Node(id))
		}
	}
	if r.group.Has(r.view.Self.ID) { // last, since it may block
		deliver(r.view.Self)
	}
	return answers, open
}

// storeAgain stores w under the newer roster that a replica has told of. Merging
// twice is harmless.
func (r *round) storeAgain(w *write) bool {
	return regroup(r, w.deltas, func(d record.Delta) ring.Slot { return d.Key.Slot() }, func(again *round, deltas []record.Delta) bool {
		return again.store(&write{deltas: deltas, issued: w.issued, fence: w.fence, repair: w.repair})
	})
}

// regroup waits for the next roster, and has do finish the work of r with each group of
// replicas that items have under it.
func regroup[T any](r *round, items []T, slotOf func(T) ring.Slot, do func(*round, []T) bool) bool {
	select {
	case <-r.view.Superseded:
	case <-time.After(time.Until(r.deadline)):
		return false
	}
	view := r.c.cfg.Members.View()
	byGroup := map[*ring.Group][]T{}
	for _, item := range items {
		group := view.Ring.Group(slotOf(item))
		byGroup[group] = append(byGroup[group], item)
	}
	for group, items := range byGroup {
		if again := r.c.newRound(view, group, r.level, r.deadline); !do(again, items) {
			r.cause = again.cause
			return false
		}
	}
	return true
}
