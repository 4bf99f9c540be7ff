package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"dynonode/gossip"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wait"
	"dynonode/repair/job"
	"dynonode/ring"
	"dynonode/storage"
)

// damageRetry is the pause after an attempt that has left some damage.
const damageRetry = time.Second

// runDamageRepair fetches the records that the store has found damaged, and the slots that it has lost.
func (s *Service) runDamageRepair(ctx context.Context) {
	var complain func(error) // nil while there is no damage
	for {
		var retry <-chan time.Time
		err := s.refillSlots(ctx)
		if !s.repairRecords(ctx) && err == nil {
			err = errors.New("too few replicas have given their copy of a damaged value")
		}
		if err == nil {
			complain = nil
		} else {
			if complain == nil {
				complain = wait.Warning(s.cfg.Logger, "damaged data waits for its replicas; if they are lost for good, run `dynonode repair --accept-loss`")
			}
			complain(err)
			retry = time.After(damageRetry)
		}
		select {
		case <-s.cfg.Store.DamageFound():
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}

// refill is what the donors have given of some lost slots.
type refill struct {
	// whole has the slots that each donor has given all of, and partial those that it has lost itself and
	// has given the rest of.
	whole, partial map[ring.NodeID]*ring.SlotSet
}

func newRefill() refill {
	return refill{whole: map[ring.NodeID]*ring.SlotSet{}, partial: map[ring.NodeID]*ring.SlotSet{}}
}

// verdict says whether a slot has been refilled. It is sure of that if enough donors were whole. If several
// replicas have lost the same slot, no wait would make it sure. The slot then counts as refilled once every
// donor has given all that it has, and one of them was whole.
func (r refill) verdict(slot ring.Slot, donors Donors) (refilled, sure bool) {
	whole := map[ring.NodeID]bool{}
	exhausted := true
	for _, id := range donors.Nodes {
		if r.whole[id] != nil && r.whole[id].Has(slot) {
			whole[id] = true
		} else if r.partial[id] == nil || !r.partial[id].Has(slot) {
			exhausted = false
		}
	}
	if len(whole) == 0 {
		return false, false
	}
	sure = donors.MetBy(whole)
	return sure || exhausted, sure
}

// refillSlots returns why some slots are still lost, or nil.
func (s *Service) refillSlots(ctx context.Context) error {
	loss := s.cfg.Store.LostSlots()
	if loss.Slots.Empty() {
		return nil
	}
	view := s.cfg.Members.View()
	shares := map[ring.NodeID][]ring.Slot{}
	for slot := range loss.Slots.All() {
		for _, id := range DonorsOf(view, slot).Nodes {
			shares[id] = append(shares[id], slot)
		}
	}
	r := newRefill()
	var failures error
	for id, slots := range shares {
		failures = errors.Join(failures, s.pullLost(ctx, view.Node(id), slots, r))
	}
	if s.cfg.Members.View().PlacementEpoch != view.PlacementEpoch { // a donor may have freed its copy
		return errors.New("the roster has changed")
	}

	var done, unsure int
	for slot := range loss.Slots.All() {
		refilled, sure := r.verdict(slot, DonorsOf(view, slot))
		if refilled && s.cfg.Store.Refilled(loss, slot) {
			done++
			if !sure {
				unsure++
			}
		}
	}
	if unsure > 0 {
		s.cfg.Logger.Error("other replicas had lost the same slots: a write that only the damaged copies had is gone", "slots", unsure)
	}
	if done > 0 {
		s.cfg.Logger.Info("damaged slots have refilled from their replicas", "slots", done)
	}
	if done == loss.Slots.Len() {
		return nil
	}
	return cmp.Or(failures, fmt.Errorf("no other replica has a whole copy of %d slots", loss.Slots.Len()-done))
}

// pullLost pulls slots from a donor, and notes them in r. A donor refuses if it has lost anything
// of them itself. Halving the slots then finds those.
func (s *Service) pullLost(ctx context.Context, from *gossip.Node, slots []ring.Slot, r refill) error {
	set := new(ring.SlotSet)
	for _, slot := range slots {
		set.Add(slot)
	}
	err := s.Stream(ctx, from, set, new(job.Meter))
	if err == nil {
		for _, slot := range slots {
			ring.AddTo(r.whole, from.ID, slot)
		}
		return nil
	}
	if !peer.IsRefusalFor(err, storage.ErrDamaged) {
		return err
	}
	if half := len(slots) / 2; half > 0 {
		return errors.Join(s.pullLost(ctx, from, slots[:half], r), s.pullLost(ctx, from, slots[half:], r))
	}
	if err := s.pullRoutinely(ctx, from, set); err != nil {
		return err
	}
	ring.AddTo(r.partial, from.ID, slots[0])
	return nil
}

// repairRecords reports whether no damaged record is left.
func (s *Service) repairRecords(ctx context.Context) (whole bool) {
	view := s.cfg.Members.View()
	whole = true
	for _, pos := range s.cfg.Store.Damage() {
		donors := DonorsOf(view, pos.Slot())
		r := newRefill()
		for _, id := range donors.Nodes {
			s.pullRecord(ctx, view.Node(id), pos, r)
		}
		refilled, sure := r.verdict(pos.Slot(), donors)
		if !refilled {
			whole = false
			continue
		}
		s.cfg.Store.Repaired(pos)
		if !sure {
			s.cfg.Logger.Error("another replica had lost the same value: a write that only the damaged copies had is gone", "slot", pos.Slot())
		}
		s.cfg.Logger.Info("a damaged value has been mended", "slot", pos.Slot(), "db", pos.DB())
	}
	return whole
}

// pullRecord is pullLost for the record at one position.
func (s *Service) pullRecord(ctx context.Context, from *gossip.Node, pos record.Position, r refill) {
	err := s.backgroundPull(from, nil).fetchAt(ctx, pos)
	if err == nil {
		ring.AddTo(r.whole, from.ID, pos.Slot())
		return
	}
	slot := new(ring.SlotSet)
	slot.Add(pos.Slot())
	if peer.IsRefusalFor(err, storage.ErrDamaged) && s.pullRoutinely(ctx, from, slot) == nil {
		ring.AddTo(r.partial, from.ID, pos.Slot())
	}
}
