package txn

import (
	"slices"
	"time"

	"dynonode/coordinator/group"
	"dynonode/coordinator/keyspace"
	"dynonode/coordinator/request"
	"dynonode/internal/record"
	"dynonode/ring"
)

// flushKeys is about how many keys one entry of a flush deletes. The replicas do nothing else meanwhile.
const flushKeys = 20_000

// Flush empties databases in one group. A group with many keys is flushed in several steps, each with
// a deadline of its own, and stored is called after each. It returns the slots that are left to do,
// with an error unless the group has been retired.
func (s *Service) Flush(g *group.Group, slots *ring.SlotSet, dbs record.DBSet, o Options, stored func(Effects) *request.Error) (left *ring.SlotSet, _ *request.Error) {
	left = new(*slots)
	tries := retries{firstDeadline: o.Deadline}
	for !left.Empty() {
		a := s.newAttempt(o)
		members := g.Under(a.view)
		if members.Retired {
			return left, nil
		}
		// A flush is a put, so hints may stand in for a majority that is Down.
		a.weak = o.Level == request.One && !members.InReach() || o.Level == request.Quorum && !members.InReach() && s.Weak.CanHint(members)

		var step *ring.SlotSet
		a.prepare(&plan{only: g}, func() { step = a.flushSome(left, dbs) })
		effects, err := a.finish()
		if err == nil {
			err = stored(effects)
		}
		switch {
		case err == nil:
			left.Subtract(step)
			o.Deadline = time.Now().Add(s.RequestTimeout)
			tries = retries{firstDeadline: o.Deadline}
		case !tries.allow(err, o.Deadline):
			return left, err
		}
	}
	return left, nil
}

// flushSome flushes as many of slots as one entry should take, and returns them.
func (a *attempt) flushSome(slots *ring.SlotSet, dbs record.DBSet) *ring.SlotSet {
	began := time.Now()
	totals, _ := keyspace.Survey(a.survey).Count(slots) // a failure has ended the attempt
	a.deadline = a.deadline.Add(time.Since(began))      // a steward that was behind has caught up
	var keys int64
	for _, census := range totals.Census {
		keys += census.Keys
	}
	all := slices.Collect(slots.All())
	step := new(ring.SlotSet)
	for _, slot := range all[:max(len(all)/int(1+keys/flushKeys), 1)] {
		step.Add(slot)
	}
	a.flushes = []flush{{dbs, a.Clock.Next().Above(max(totals.Highest, a.above, a.view.Purge.LatestSync)), step}}
	a.collectDeltas()
	return step
}
