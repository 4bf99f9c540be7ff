package command

import (
	"bytes"
	"math"
	"slices"

	"dynonode/internal/record"
	"dynonode/internal/resp"
)

// This file has the commands that find items of a list by index or by value.

func lrange(c *Call) {
	e := c.Entries[0]
	if start, stop, ok := c.parse().startAndEnd(c.Args[2:]); ok && c.holds(e, record.List) {
		replyListItems(c.reply(), listOf(e).itemsIn(start, stop))
	}
}

// listItemAt returns the item, if any, that the second argument is the index of.
func listItemAt(c *Call, e *Entry) ([]listItem, bool) {
	if !c.holds(e, record.List) {
		return nil, false
	}
	index, ok := c.parse().integer(c.Args[2])
	if !ok {
		return nil, false
	}
	return listOf(e).itemsIn(index, index), true
}

func lindex(c *Call) {
	if e := c.Entries[0]; !e.exists() {
		c.reply().null()
	} else if items, ok := listItemAt(c, e); ok {
		replyListItem(c.reply(), items)
	}
}

func lset(c *Call) {
	e := c.Entries[0]
	if !e.exists() {
		c.fail(errNoSuchKey)
		return
	}
	switch items, ok := listItemAt(c, e); {
	case !ok:
	case len(items) == 0:
		c.fail("ERR index out of range")
	default:
		c.edit(e).put(record.List, bytes.Clone(items[0].position), c.Args[3])
		c.reply().ok()
	}
}

func lrem(c *Call) {
	e := c.Entries[0]
	count, ok := c.parse().integer(c.Args[2])
	if !ok || !c.holds(e, record.List) {
		return
	}
	var found []listItem
	listOf(e).visit(listEnd(count < 0), 0, func(item listItem) bool {
		if bytes.Equal(item.value, c.Args[3]) {
			found = append(found, item)
		}
		return count == 0 || int64(len(found)) != max(count, -count)
	})
	editList(c, e).removeItems(found)
	c.reply().integer(int64(len(found)))
}

func linsert(c *Call) {
	e := c.Entries[0]
	after := resp.Is(c.Args[2], "after")
	switch {
	case !after && !resp.Is(c.Args[2], "before"):
		c.fail(SyntaxError)
	case !e.exists():
		c.reply().integer(0)
	case c.holds(e, record.List):
		if gap, found := listOf(e).gapBy(c.Args[3], after); found {
			editList(c, e).insert(gap, c.Args[4])
			c.reply().integer(int64(e.size()))
		} else {
			c.reply().integer(-1)
		}
	}
}

// listGap is the place between two positions. One of them is nil at an end.
type listGap struct {
	low, high []byte
	// index is the number of items to the left.
	index int64
}

// gapBy returns the gap before or after the first item that is pivot.
func (l list) gapBy(pivot []byte, after bool) (gap listGap, found bool) {
	l.visit(listLeft, 0, func(item listItem) bool {
		passed := found
		found = found || bytes.Equal(item.value, pivot)
		if passed || found && !after {
			gap.high = item.position
			return false
		}
		gap.low = item.position
		gap.index++
		return true
	})
	return gap, found
}

func (l listEditor) insert(gap listGap, value []byte) {
	if gap.low != nil && gap.high != nil {
		if position := listBetween(gap.low, gap.high, *l.stamp); len(position) <= listMaxPosition {
			l.put(record.List, position, value)
			return
		}
	}
	// Push the value, and then again whatever lies between the gap and the nearer end.
	// That is nothing, unless the gap has been split too often.
	l.Elements.ForbidDrift() // the list's size must fit the gap's index
	end := listLeft
	count := gap.index
	if rest := int64(l.size()) - gap.index; rest < count {
		end = listRight
		count = rest
	}
	moved := listOf(l.Entry).items(end, 0, count)
	values := [][]byte{value}
	for _, item := range slices.Backward(moved) {
		values = append(values, bytes.Clone(item.value))
	}
	l.push(end, values)
	l.removeItems(moved)
}

// listSearch is the options of LPOS. A count or a maxLen of 0 is no limit.
type listSearch struct {
	rank, count, maxLen int64
	counted             bool
}

func lpos(c *Call) {
	e := c.Entries[0]
	search, ok := parseListSearch(c.parse())
	if !ok || !c.holds(e, record.List) {
		return
	}
	indexes := listOf(e).indexesOf(c.Args[2], search)
	if search.counted {
		c.reply().array(len(indexes))
	} else if len(indexes) == 0 {
		c.reply().null()
	}
	for _, index := range indexes {
		c.reply().integer(index)
	}
}

func parseListSearch(p parser) (s listSearch, ok bool) {
	s = listSearch{rank: 1, count: 1}
	ok = true
	for options := p.args[3:]; ok && len(options) > 0; options = options[2:] {
		switch name, valued := options[0], len(options) > 1; {
		case valued && resp.Is(name, "rank"):
			s.rank, ok = parseListRank(p, options[1])
		case valued && resp.Is(name, "count"):
			s.count, ok = p.countFrom(0, options[1], "ERR COUNT can't be negative")
			s.counted = true
		case valued && resp.Is(name, "maxlen"):
			s.maxLen, ok = p.countFrom(0, options[1], "ERR MAXLEN can't be negative")
		default:
			p.fail(SyntaxError)
			return s, false
		}
	}
	return s, ok
}

func parseListRank(p parser, arg []byte) (int64, bool) {
	rank, ok := p.integer(arg)
	if ok && rank == 0 {
		p.fail("ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... " +
			"or use negative to start from the end of the list")
		return 0, false
	}
	return max(rank, -math.MaxInt64), ok
}

func (l list) indexesOf(value []byte, search listSearch) (indexes []int64) {
	index, step := int64(0), int64(1)
	if search.rank < 0 {
		index = int64(l.size() - 1)
		step = -1
	}
	var visited, matches int64
	l.visit(listEnd(search.rank < 0), 0, func(item listItem) bool {
		if bytes.Equal(item.value, value) {
			matches++
			if matches >= search.rank*step {
				indexes = append(indexes, index)
			}
		}
		index += step
		visited++
		return visited != search.maxLen && (search.count == 0 || int64(len(indexes)) < search.count)
	})
	return indexes
}
