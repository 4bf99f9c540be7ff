package command

import (
	"dynonode/internal/collection"
	"dynonode/internal/record"
	"dynonode/internal/resp"
)

// popScored removes and returns up to count of the lowest members, or of the highest.
func (c *Call) popScored(e *Entry, highest bool, count int64) []collection.Place {
	members := zsetCollect(e, zsetRanks{0, -1}, highest, 0, count)
	c.removeScored(e, members)
	return members
}

func zpop(highest bool) func(*Call) {
	return func(c *Call) {
		if len(c.Args) > 3 {
			c.fail(SyntaxError)
			return
		}
		count, ok, counted := int64(1), true, len(c.Args) == 3
		if counted {
			count, ok = c.countFrom(0, c.Args[2], errCountNegative)
		}
		if e := c.Entries[0]; ok && c.holds(e, record.SortedSet) {
			c.replyScorePairs(c.popScored(e, highest, count), counted && c.RESP3)
		}
	}
}

func zmpop(c *Call) {
	highest, count, ok := parseZmpop(c)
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

func parseZmpop(c *Call) (highest bool, count int64, ok bool) {
	keys, ok := c.countFrom(1, c.Args[1], errNoKeysCounted)
	if !ok {
		return false, 0, false
	}
	if rest := c.Args[2:]; keys < int64(len(rest)) {
		end, options := rest[keys], rest[keys+1:]
		highest, count = resp.Is(end, "max"), 1
		known := highest || resp.Is(end, "min")
		if known && len(options) >= 2 && resp.Is(options[0], "count") {
			if count, ok = c.countFrom(1, options[1], "ERR count should be greater than 0"); !ok {
				return false, 0, false
			}
			options = options[2:]
		}
		if known && len(options) == 0 {
			return highest, count, true
		}
	}
	c.fail(SyntaxError)
	return false, 0, false
}
