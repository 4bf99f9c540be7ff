package command

import "dynonode/internal/record"

// pushList adds values, one after the other, at an end of an absent key or a list. A
// command may push to each end of a key once. The values must not be borrowed.
func (c *Call) pushList(e *Entry, end listEnd, values [][]byte) {
	for n, value := range values {
		c.put(e, record.List, listStep(end, c.Stamp, n), value)
	}
}

// fillList appends values, as pushList does.
func (c *Call) fillList(e *Entry, values [][]byte) { c.pushList(e, listRight, values) }
