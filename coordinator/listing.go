package coordinator

import (
	"context"
	"errors"
	"slices"
	"time"

	"dynonode/gossip"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/ring"
	"dynonode/storage"
)

// listing asks one replica for the keys of some slots or, with no limit, for
// their counts.
type listing struct {
	level Level
	slots *ring.SlotSet
	db    uint8
	from  uint64 // a cursor
	limit int
}

func (q listing) append(b []byte) []byte {
	b = append(q.slots.Append(append(b, byte(q.level))), q.db)
	return wire.AppendUvarint(wire.AppendUvarint(b, q.from), uint64(q.limit))
}

func readListing(r *wire.Reader) listing {
	return listing{readLevel(r), ring.ReadSlotSet(r), record.ReadDB(r), r.Uvarint(), int(min(r.Uvarint(), maxScanCount))}
}

// inventory answers a listing.
type inventory struct {
	keys   []Listed
	next   uint64 // the cursor of the first key that is left out
	counts [record.Databases]storage.Count
}

func (inv inventory) append(b []byte) []byte {
	b = wire.AppendList(b, inv.keys, func(l Listed, b []byte) []byte { return wire.AppendString(l.Key.Append(b), l.Type) })
	b = wire.AppendUvarint(b, inv.next)
	for _, count := range inv.counts {
		b = wire.AppendUvarint(wire.AppendUvarint(b, uint64(count.Keys)), uint64(count.Expiring))
	}
	return b
}

func readInventory(r *wire.Reader) (inv inventory) {
	inv.keys = wire.ReadList(r, func(r *wire.Reader) Listed { return Listed{record.ReadKey(r), r.Text()} })
	inv.next = r.Uvarint()
	for db := range inv.counts {
		inv.counts[db] = storage.Count{Keys: int64(r.Uvarint()), Expiring: int64(r.Uvarint())}
	}
	return inv
}

func (c *Coordinator) listAt(view *gossip.View, node *gossip.Node, q listing) (inventory, error) {
	if node == view.Self {
		return c.list(c.ctx, view, q)
	}
	payload, err := node.Peer.Call(c.ctx, peer.OpList, view.Epoch, q.append(nil))
	if err != nil {
		return inventory{}, err
	}
	in := wire.NewReader(payload)
	return readInventory(in), in.Close()
}

func (c *Coordinator) handleList(ctx context.Context, m peer.Message) ([]byte, error) {
	in := wire.NewReader(m.Payload)
	q := readListing(in)
	if err := in.Close(); err != nil {
		return nil, err
	}
	view, notServing := c.view()
	if notServing != nil {
		return nil, errors.New(notServing.Reason)
	}
	for slot := range q.slots.All() {
		if !slices.Contains(view.Ring.Owners(slot, view.Self.DC), view.Self.ID) {
			return nil, errors.New(errNotOwner.Reason)
		}
	}
	inv, err := c.list(ctx, view, q)
	return inv.append(nil), err
}

func (c *Coordinator) list(ctx context.Context, view *gossip.View, q listing) (inventory, error) {
	if err := c.catchUp(ctx, view, q.level, q.slots); err != nil {
		return inventory{}, err
	}
	return c.listLocal(q)
}

// catchUp merges into the local copy of slots what a quorum of their replicas has.
func (c *Coordinator) catchUp(ctx context.Context, view *gossip.View, level Level, slots *ring.SlotSet) error {
	byGroup := map[*ring.Group]*ring.SlotSet{}
	for slot := range slots.All() {
		ring.AddTo(byGroup, view.Ring.Group(slot), slot)
	}
	var failed []*gossip.Node
	var cause error
	for complete := false; !complete; {
		sources := map[*gossip.Node]*ring.SlotSet{}
		for group, slots := range byGroup {
			r := c.newRound(view, groupSpan(view, level, group), level, time.Time{})
			var chosen nodeSet
			for _, node := range r.candidates() {
				if slices.Contains(failed, node) || !r.quorum.wants(node.ID, chosen) {
					continue
				}
				chosen.add(node.ID)
				for slot := range slots.All() {
					ring.AddTo(sources, node, slot)
				}
			}
			if r.cause = cause; !r.quorum.metBy(chosen) {
				return r.shortfall()
			}
		}
		delete(sources, view.Self)
		complete = true
		for node, slots := range sources {
			if err := c.cfg.Repair.Pull(ctx, node, slots); err != nil {
				cause, failed, complete = err, append(failed, node), false
			}
		}
	}
	return nil
}

func (c *Coordinator) listLocal(q listing) (inv inventory, err error) {
	now := c.now()
	if q.limit == 0 {
		inv.counts, err = c.cfg.Store.CountSlots(q.slots, now)
		return inv, err
	}
	inv.next = cursorEnd
	// Keys with the same cursor are listed together, or the next step would repeat some.
	visit := func(f *storage.Found) bool {
		cursor := cursorOf(f.Key.Pos)
		if len(inv.keys) >= q.limit && cursor != cursorOf(inv.keys[len(inv.keys)-1].Key.Pos) {
			inv.next = cursor
		} else if !f.Record.Expired(now) {
			inv.keys = append(inv.keys, Listed{f.Key.Clone(), f.Type().String()})
		}
		return inv.next == cursorEnd
	}
	for slot := range q.slots.All() {
		span := storage.DBSpan(slot, q.db)
		if slot == cursorSlot(q.from) {
			span.First = record.PositionAt(slot, q.db, q.from%(1<<cursorHashBits)<<cursorShift)
		}
		if err := c.cfg.Store.ScanValues(span, visit); err != nil || inv.next != cursorEnd {
			return inv, err
		}
	}
	return inv, nil
}
