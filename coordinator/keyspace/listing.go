package keyspace

import (
	"context"
	"fmt"
	"time"

	"dynonode/coordinator/group"
	"dynonode/coordinator/replica"
	"dynonode/coordinator/request"
	"dynonode/gossip"
	"dynonode/internal/command"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/ring"
	"dynonode/storage"
)

// Listing asks for the keys of some slots or, with no limit, for their counts.
type Listing struct {
	Slots *ring.SlotSet
	db    uint8
	from  uint64 // a cursor
	limit int
}

// Inventory is one node's answer to a Listing.
type Inventory struct {
	keys    []command.Listed
	next    uint64 // the cursor of the first key that is left out
	counts  [record.Databases]storage.Count
	highest uint64
}

func (inv Inventory) encode() []byte {
	b := wire.AppendList(nil, inv.keys, func(l command.Listed, b []byte) []byte { return wire.AppendString(l.Key.Append(b), l.Type) })
	b = wire.AppendUvarint(wire.AppendUvarint(b, inv.next), inv.highest)
	for _, count := range inv.counts {
		b = wire.AppendUvarint(wire.AppendUvarint(b, uint64(count.Keys)), uint64(count.Expiring))
	}
	return b
}

func readInventory(payload []byte) (inv Inventory, _ error) {
	in := wire.NewReader(payload)
	inv.keys = wire.ReadList(in, func(in *wire.Reader) command.Listed { return command.Listed{Key: record.ReadKey(in), Type: in.Text()} })
	inv.next = in.Uvarint()
	inv.highest = in.Uvarint()
	for db := range inv.counts {
		inv.counts[db] = storage.Count{Keys: int64(in.Uvarint()), Expiring: int64(in.Uvarint())}
	}
	return inv, in.Close()
}

// Config is what a Service needs.
type Config struct {
	Caller *group.Caller
	Store  *storage.Store
	Clock  *record.Clock
	// Pull brings the local copy of slots up to date with a peer's.
	Pull        func(ctx context.Context, from *gossip.Node, slots *ring.SlotSet) error
	PeerTimeout time.Duration
}

// Service asks nodes for listings, and answers them.
type Service struct{ Config }

// New returns a Service that answers the callers of cfg.Caller's server.
func New(cfg Config) *Service {
	s := &Service{cfg}
	cfg.Caller.Server.HandleSlow(peer.OpKeys, s.handle)
	return s
}

// Ask has each source list its share of the slots, after it has caught up with the quorums that level needs.
func (s *Service) Ask(view *gossip.View, level request.Level, sources Sources, q Listing) (inventories []Inventory, _ error) {
	for node, slots := range sources {
		b := append(slots.Append([]byte{byte(level)}), q.db)
		b = wire.AppendCount(wire.AppendUvarint(b, q.from), q.limit)
		payload, err := s.Caller.Call(node, peer.Message{Op: peer.OpKeys, Epoch: view.Epoch, Deadline: time.Now().Add(s.PeerTimeout), Payload: b})
		var inv Inventory
		if err == nil {
			inv, err = readInventory(payload)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", node.Name, err)
		}
		inventories = append(inventories, inv)
	}
	return inventories, nil
}

func (s *Service) handle(ctx context.Context, m peer.Message) ([]byte, error) {
	in := wire.NewReader(m.Payload)
	level := request.Level(in.Byte())
	q := Listing{ring.ReadSlotSet(in), record.ReadDB(in), in.Uvarint(), int(min(in.Uvarint(), maxScanCount))}
	if err := in.Close(); err != nil {
		return nil, err
	}
	view := s.Caller.View()
	if view == nil || view.Epoch < m.Epoch {
		return nil, replica.ErrBehind
	}
	if err := s.catchUp(ctx, view, level, q.Slots); err != nil {
		return nil, err
	}
	inv, err := s.list(q)
	if s.Caller.View().PlacementEpoch > m.Epoch { // the slots may be on their way out
		return nil, peer.ErrStale
	}
	return inv.encode(), err
}

// catchUp merges into the local copy of slots what a quorum of their replicas has.
func (s *Service) catchUp(ctx context.Context, view *gossip.View, level request.Level, slots *ring.SlotSet) error {
	for _, dc := range view.Ring.DCs() {
		if level == request.One || dc != view.Self.DC && level != request.EachSafeQuorum {
			continue
		}
		for _, g := range s.Caller.In(view, dc).Overlapping(slots) {
			shared := *slots
			shared.Intersect(&g.Slots)
			warm := false
			if _, err := s.Store.Read(func(r *storage.Reader) { warm = r.AllWarm(view.PlacementEpoch, &shared) }); err != nil {
				return err
			}
			if warm && dc == view.Self.DC {
				continue
			}
			if err := s.pullFromQuorum(ctx, g.Under(view), &shared); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Service) pullFromQuorum(ctx context.Context, members *group.Members, slots *ring.SlotSet) error {
	var pulled []ring.NodeID
	cause := group.ErrOutOfReach
	for _, node := range members.Nearest(members.Voters, members.Ballot().Node) {
		if !members.Quorum.Wants(node.ID, pulled) {
			continue
		}
		if node.Peer != nil {
			if err := s.Pull(ctx, node, slots); err != nil {
				cause = err
				continue
			}
		}
		pulled = append(pulled, node.ID)
	}
	if !members.Quorum.MetBy(pulled) {
		return cause
	}
	return nil
}

// Local is the Survey of this node's own copy.
func (s *Service) Local(q Listing) ([]Inventory, *request.Error) {
	inv, err := s.list(q)
	if err != nil {
		return nil, &request.Error{Code: request.TryAgain, Reason: err.Error()}
	}
	return []Inventory{inv}, nil
}

func (s *Service) list(q Listing) (inv Inventory, err error) {
	now := s.Clock.Wall().UnixMilli()
	if q.limit == 0 {
		return s.count(q.Slots, now)
	}
	inv.next = cursorEnd
	// Keys with the same cursor are listed together, or the next step would repeat some.
	visit := func(f *storage.Found) bool {
		cursor := CursorOf(f.Key.Pos)
		if len(inv.keys) >= q.limit && cursor != CursorOf(inv.keys[len(inv.keys)-1].Key.Pos) {
			inv.next = cursor
		} else if !f.Record.Expired(now) {
			inv.keys = append(inv.keys, command.Listed{Key: f.Key.Clone(), Type: f.Type().String()})
		}
		return inv.next == cursorEnd
	}
	for slot := range q.Slots.All() {
		span := storage.DBSpan(slot, q.db)
		if slot == CursorSlot(q.from) {
			span.First = record.PositionAt(slot, q.db, q.from%(1<<cursorHashBits)<<cursorShift)
		}
		if err := s.Store.ScanEveryValue(span, visit); err != nil || inv.next != cursorEnd {
			return inv, err
		}
	}
	return inv, nil
}

func (s *Service) count(slots *ring.SlotSet, now int64) (inv Inventory, err error) {
	inv.counts, err = s.Store.CountSlots(slots, now)
	if err != nil {
		return inv, err
	}
	_, err = s.Store.Read(func(r *storage.Reader) {
		for slot := range slots.All() {
			inv.highest = max(inv.highest, r.Highest(slot))
		}
	})
	return inv, err
}

// Sources has the node to ask about each of some slots.
type Sources map[*gossip.Node]*ring.SlotSet

// Add has node asked about those of slots that are in g.
func (s Sources) Add(node *gossip.Node, g *group.Group, slots *ring.SlotSet) {
	for slot := range g.Slots.All() {
		if slots.Has(slot) {
			ring.AddTo(s, node, slot)
		}
	}
}
