package steward

import (
	"time"

	"dynonode/coordinator/group"
	"dynonode/coordinator/replica"
	"dynonode/ring"
	"dynonode/storage"
)

// While any replica has cold slots, the steward adds its slots' digests to an entry now and then.
// The first such offer warms the steward, and the second the others. The pause between offers doubles
// from the first of these to the second while slots stay cold, as they do under weak writes.
const minOfferPause, maxOfferPause = time.Millisecond, time.Second

// warming is the state of the latest offer.
type warming struct {
	next  time.Time
	pause time.Duration

	matches chan match
	heard   []match
	// heldBack means that a lease has kept a slot from being judged by what has been heard.
	heldBack bool
}

// hasNews reports whether apply may find a slot to warm.
func (w *warming) hasNews(locks *locks) bool { return len(w.matches) > 0 || w.heldBack && !locks.any() }

// match is the slots in which a replica had what the steward offered.
type match struct {
	from  ring.NodeID
	slots *ring.SlotSet
}

// offerIsDue reports whether the next entry should have an offer.
func (t *term) offerIsDue(reader *storage.Reader, now time.Time) bool {
	w := &t.warming
	if now.Before(w.next) {
		return false
	}
	cold := !reader.AllWarm(t.group.ID.Placement, &t.group.Slots)
	for _, state := range t.followers {
		cold = cold || state.cold.Load()
	}
	if !cold {
		// Slots that keep cooling must not bring the offers back to full speed at once.
		w.pause /= 2
		w.next = now.Add(w.pause)
	}
	return cold
}

func (t *term) newOffer(store *storage.Writer, now time.Time) *replica.Offer {
	w := &t.warming
	w.pause = min(max(2*w.pause, minOfferPause), maxOfferPause)
	w.next = now.Add(w.pause)
	return replica.NewOffer(store, t.group)
}

// expect returns where the answers of so many replicas to a new offer go. Late answers to the one
// before are dropped.
func (w *warming) expect(replicas int) chan<- match {
	w.matches = make(chan match, replicas)
	w.heard = nil
	return w.matches
}

// apply warms the slots that a quorum has matched, and that have not cooled since they were offered.
//
// It leaves out those with a leased key. That may have taken a weak write which its transaction has not seen. While the
// slot is cold, reads of the key wait here, and so do not show that write ahead of the transaction's.
func (w *warming) apply(store *storage.Writer, members *group.Members, locks *locks) {
	if !w.hasNews(locks) {
		return
	}
	w.heldBack = false
	for len(w.matches) > 0 {
		w.heard = append(w.heard, <-w.matches)
	}
	leased := locks.leasedSlots()
	var matched []ring.NodeID
	for slot := range members.Slots.All() {
		if store.Warm(members.ID, slot) || !store.Offered(members.ID, slot) {
			continue
		}
		if leased.Has(slot) {
			w.heldBack = true
			continue
		}
		matched = matched[:0]
		for _, m := range w.heard {
			if m.slots.Has(slot) {
				matched = append(matched, m.from)
			}
		}
		if members.Quorum.MetBy(matched) {
			store.SetWarm(members.ID, slot)
		}
	}
}
