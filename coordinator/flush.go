package coordinator

import (
	"slices"
	"time"

	"dynonode/internal/record"
	"dynonode/ring"
)

// flushSlots is how many slots one round of a flush takes.
const flushSlots = 256

// Flush empties databases. It is a put on each slot, and each round of slots has a
// deadline of its own.
func (c *Coordinator) Flush(level Level, dbs record.DBSet) error {
	view, err := c.view()
	if err != nil {
		return err
	}
	byGroup := map[*ring.Group][]ring.Slot{}
	for slot := range ring.Slot(ring.Slots) {
		group := view.Ring.Group(slot)
		byGroup[group] = append(byGroup[group], slot)
	}
	begun := false
	for group, all := range byGroup {
		for slots := range slices.Chunk(all, flushSlots) {
			r := c.newRound(view, groupSpan(view, level, group), level, time.Now().Add(c.cfg.RequestTimeout))
			err := r.overwrite(stampsQuestion{slots: slots}, func(stamp record.Stamp, highest []uint64) []record.Delta {
				deltas := make([]record.Delta, len(slots))
				for i, slot := range slots {
					deltas[i] = record.NewFlush(slot, dbs, stamp.Above(highest[i]))
				}
				return deltas
			}).err
			if err != nil && begun {
				return &Error{Code: Uncertain, Reason: "only a part of the keys is known to be flushed: " + err.Reason}
			} else if err != nil {
				return err
			}
			begun = true
		}
	}
	return nil
}
