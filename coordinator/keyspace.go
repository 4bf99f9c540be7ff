package coordinator

import (
	"cmp"
	"slices"

	"dynonode/gossip"
	"dynonode/internal/record"
	"dynonode/ring"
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

// Listed is a key that a scan found.
type Listed struct {
	Key record.Key
	// Type is as the TYPE command names it.
	Type string
}

// Census is the size of one database.
type Census struct {
	Keys, Expiring int64
}

func cursorOf(pos record.Position) uint64 {
	return uint64(pos.Slot())<<cursorHashBits | pos.Hash()>>cursorShift
}

func cursorSlot(cursor uint64) ring.Slot { return ring.Slot(cursor >> cursorHashBits) }

// Scan returns about count keys of db from cursor on, and the cursor to go on
// from, which is zero at the end.
func (c *Coordinator) Scan(level Level, db uint8, cursor uint64, count int) ([]Listed, uint64, error) {
	return scan(listing{level: level, db: db, from: cursor}, count, c.survey)
}

// LocalScan is Scan over this node's own copy.
func (c *Coordinator) LocalScan(db uint8, cursor uint64, count int) ([]Listed, uint64, error) {
	return scan(listing{db: db, from: cursor}, count, func(q listing) ([]inventory, *Error) {
		found, err := c.listLocal(q)
		if err != nil {
			return nil, declined(err)
		}
		return []inventory{found}, nil
	})
}

// scan looks at ever wider windows of slots, so that it crosses an almost empty
// database in a few steps and a full one without comparing much of it.
func scan(q listing, count int, survey func(listing) ([]inventory, *Error)) (keys []Listed, next uint64, _ error) {
	count = min(max(count, 1), maxScanCount)
	for width := max(count/8, 2); q.from < cursorEnd && len(keys) < count; width *= 8 {
		end := min(int(cursorSlot(q.from))+width, ring.Slots)
		q.slots, q.limit = new(ring.SlotSet), count-len(keys)
		for slot := cursorSlot(q.from); int(slot) < end; slot++ {
			q.slots.Add(slot)
		}
		inventories, err := survey(q)
		if err != nil {
			return nil, 0, err
		}
		// Only what lies before every replica's stopping point is complete.
		var found []Listed
		q.from = uint64(end) << cursorHashBits
		for _, inv := range inventories {
			found, q.from = append(found, inv.keys...), min(q.from, inv.next)
		}
		found = slices.DeleteFunc(found, func(l Listed) bool { return cursorOf(l.Key.Pos) >= q.from })
		slices.SortFunc(found, func(a, b Listed) int { return a.Key.Compare(b.Key) })
		keys = append(keys, found...)
	}
	if q.from >= cursorEnd {
		return keys, 0, nil
	}
	return keys, q.from, nil
}

// Census counts the keys of the whole cluster.
func (c *Coordinator) Census(level Level) (census [record.Databases]Census, _ error) {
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

// LocalCensus counts the keys of this node's copy, expired ones included.
func (c *Coordinator) LocalCensus() (census [record.Databases]Census) {
	for db, count := range c.cfg.Store.Census() {
		census[db] = Census(count)
	}
	return census
}

// survey has each slot of q listed by one of its replicas, at q's level.
func (c *Coordinator) survey(q listing) (inventories []inventory, _ *Error) {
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
			err, failed = &Error{Code: NoQuorum, Reason: cause.Error()}, append(failed, node)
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
