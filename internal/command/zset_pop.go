package command

import (
	"dynonode/internal/collection"
	"dynonode/internal/record"
)

// popScored removes and returns up to count of the lowest members, or of the highest.
func (c *Call) popScored(e *Entry, highest bool, count int64) []collection.Place {
	members := zsetCollect(e, zsetRanks{0, -1}, highest, 0, count)
	c.removeScored(e, members)
	return members
}

func zpop(highest bool) func(*Call) {
	return func(c *Call) {
		count, counted, ok := c.popCount()
		if e := c.Entries[0]; ok && c.holds(e, record.SortedSet) {
			c.replyScorePairs(c.popScored(e, highest, count), counted && c.RESP3)
		}
	}
}

func zmpop(c *Call) {
	highest, count, ok := c.multiPopOptions("min", "max")
	if !ok {
		return
	}
	for i, e := range c.Entries {
		if !c.holds(e, record.SortedSet) {
			return
		}
		if e.exists() {
			c.replyArray(2)
			c.replyBulk(c.Args[2+i])
			c.replyScorePairs(c.popScored(e, highest, count), true)
			return
		}
	}
	c.replyNullArray()
}
