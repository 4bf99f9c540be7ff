package compat

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"dynonode/coordinator"
	"dynonode/gossip"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/ring"
	"dynonode/storage"
)

const (
	// A cursor is a slot and the top of a hash. It stays below 2^53, so that clients
	// that hold it in a float keep it exact, and any node can continue it.
	cursorHashBits = 53 - record.SlotBits
	cursorShift    = record.HashBits - cursorHashBits
	cursorEnd      = 1 << 53

	// maxScanCount bounds the keys of one step of a scan.
	maxScanCount = 10000
)

func cursorOf(pos record.Position) uint64 {
	return uint64(pos.Slot())<<cursorHashBits | pos.Hash()>>cursorShift
}

func cursorSlot(cursor uint64) ring.Slot { return ring.Slot(cursor >> cursorHashBits) }

// scan returns about count keys from q.from on, and the cursor to go on from, which is zero
// at the end. It looks at ever wider windows of slots, so that it crosses an almost empty
// database in a few steps and a full one without comparing much of it.
func (c *engine) scan(q listing, count int) (keys []coordinator.Listed, next uint64, _ *fault) {
	count = min(max(count, 1), maxScanCount)
	for width := max(count/8, 2); q.from < cursorEnd && len(keys) < count; width *= 8 {
		end := min(int(cursorSlot(q.from))+width, ring.Slots)
		q.slots, q.limit = new(ring.SlotSet), count-len(keys)
		for slot := cursorSlot(q.from); int(slot) < end; slot++ {
			q.slots.Add(slot)
		}
		inventories, err := c.survey(q)
		if err != nil {
			return nil, 0, err
		}
		// Only what lies before every replica's stopping point is complete.
		var found []coordinator.Listed
		q.from = uint64(end) << cursorHashBits
		for _, inv := range inventories {
			found, q.from = append(found, inv.keys...), min(q.from, inv.next)
		}
		found = slices.DeleteFunc(found, func(l coordinator.Listed) bool { return cursorOf(l.Key.Pos) >= q.from })
		slices.SortFunc(found, func(a, b coordinator.Listed) int { return a.Key.Compare(b.Key) })
		keys = append(keys, found...)
	}
	if q.from >= cursorEnd {
		return keys, 0, nil
	}
	return keys, q.from, nil
}

// census counts the keys of the whole cluster.
func (c *engine) census(level coordinator.Level) (census [record.Databases]coordinator.Census, _ *fault) {
	inventories, err := c.survey(listing{level: level, slots: ring.AllSlots()})
	if err != nil {
		return census, err
	}
	for _, inv := range inventories {
		for db, count := range inv.counts {
			census[db].Keys += count.Keys
			census[db].Expiring += count.Expiring
		}
	}
	return census, nil
}

// survey has each slot of q listed by one of its replicas, at q's level.
func (c *engine) survey(q listing) (inventories []inventory, _ *fault) {
	view, err := c.view()
	if err != nil {
		return nil, err
	}
	var failed []*gossip.Node
	for open := q.slots; !open.Empty(); {
		shares, ok := shareOut(view, open, failed)
		if !ok {
			return nil, cmp.Or(err, errNoReplica)
		}
		open = new(ring.SlotSet)
		for node, slots := range shares {
			q.slots = slots
			inv, cause := c.listAt(view, node, q)
			if cause == nil {
				inventories = append(inventories, inv)
				continue
			}
			err, failed = &fault{Code: coordinator.NoQuorum, Reason: cause.Error()}, append(failed, node)
			for slot := range slots.All() {
				open.Add(slot)
			}
		}
	}
	return inventories, nil
}

// shareOut gives each slot to its nearest owner in the local data centre.
func shareOut(view *gossip.View, slots *ring.SlotSet, failed []*gossip.Node) (map[*gossip.Node]*ring.SlotSet, bool) {
	nodes := slices.DeleteFunc(slices.Clone(view.Nodes), func(node *gossip.Node) bool {
		return !usable(view, node) || slices.Contains(failed, node)
	})
	slices.SortFunc(nodes, func(a, b *gossip.Node) int { return compareNearness(view, a, b) })
	shares := map[*gossip.Node]*ring.SlotSet{}
	for slot := range slots.All() {
		owners := view.Ring.Owners(slot, view.Self.DC)
		i := slices.IndexFunc(nodes, func(node *gossip.Node) bool { return slices.Contains(owners, node.ID) })
		if i < 0 {
			return nil, false
		}
		ring.AddTo(shares, nodes[i], slot)
	}
	return shares, true
}

// listing asks one replica for the keys of some slots or, with no limit, for
// their counts.
type listing struct {
	level coordinator.Level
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
	keys   []coordinator.Listed
	next   uint64 // the cursor of the first key that is left out
	counts [record.Databases]storage.Count
}

func (inv inventory) append(b []byte) []byte {
	b = wire.AppendList(b, inv.keys, func(l coordinator.Listed, b []byte) []byte { return wire.AppendString(l.Key.Append(b), l.Type) })
	b = wire.AppendUvarint(b, inv.next)
	for _, count := range inv.counts {
		b = wire.AppendUvarint(wire.AppendUvarint(b, uint64(count.Keys)), uint64(count.Expiring))
	}
	return b
}

func readInventory(r *wire.Reader) (inv inventory) {
	inv.keys = wire.ReadList(r, func(r *wire.Reader) coordinator.Listed {
		return coordinator.Listed{Key: record.ReadKey(r), Type: r.Text()}
	})
	inv.next = r.Uvarint()
	for db := range inv.counts {
		inv.counts[db] = storage.Count{Keys: int64(r.Uvarint()), Expiring: int64(r.Uvarint())}
	}
	return inv
}

func (c *engine) listAt(view *gossip.View, node *gossip.Node, q listing) (inventory, error) {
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

func (c *engine) handleList(ctx context.Context, m peer.Message) ([]byte, error) {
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

func (c *engine) list(ctx context.Context, view *gossip.View, q listing) (inventory, error) {
	if err := c.catchUp(ctx, view, q.level, q.slots); err != nil {
		return inventory{}, err
	}
	return c.listLocal(q)
}

// catchUp merges into the local copy of slots what a quorum of their replicas has.
func (c *engine) catchUp(ctx context.Context, view *gossip.View, level coordinator.Level, slots *ring.SlotSet) error {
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
			r.cause = cause
			if !r.quorum.metBy(chosen) {
				return r.shortfall()
			}
		}
		delete(sources, view.Self)
		complete = true
		for node, slots := range sources {
			if err := c.cfg.Repair.Pull(ctx, node, slots); err != nil {
				cause = err
				failed = append(failed, node)
				complete = false
			}
		}
	}
	return nil
}

func (c *engine) listLocal(q listing) (inv inventory, err error) {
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
			inv.keys = append(inv.keys, coordinator.Listed{Key: f.Key.Clone(), Type: f.Type().String()})
		}
		return inv.next == cursorEnd
	}
	for slot := range q.slots.All() {
		span := storage.DBSpan(slot, q.db)
		if slot == cursorSlot(q.from) {
			span.First = record.PositionAt(slot, q.db, q.from%(1<<cursorHashBits)<<cursorShift)
		}
		if err := c.cfg.Store.ScanEveryValue(span, visit); err != nil || inv.next != cursorEnd {
			return inv, err
		}
	}
	return inv, nil
}
