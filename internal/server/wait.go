package server

import (
	"dynonode/coordinator"
	"dynonode/internal/command"
	"dynonode/internal/resp"
)

// durability is what WAIT reports on. The first write after a WAIT starts it afresh, so
// that one weak write does not mark a pooled connection for good.
type durability struct {
	// copies is the fewest that any write is sure to have, or 0 before the first.
	copies   int
	reported bool
}

func (d *durability) note(copies int) {
	if d.copies == 0 || d.reported || copies < d.copies {
		*d = durability{copies: copies}
	}
}

func (c *conn) noteWrite(r *coordinator.Request) {
	switch {
	case r.Spec.KindOf(r.Args) == command.Read:
	case r.Err == nil:
		c.durability.note(c.server.cluster.Copies(r))
	case r.Err.Code == coordinator.Uncertain:
		c.durability.note(1)
	}
}

// wait never does: answers that come after a write's reply are not kept, so its number
// would not grow.
func (c *conn) wait(args [][]byte) {
	if _, ok := c.integer(args[1]); !ok {
		return
	}
	switch timeout, ok := resp.ParseInt(args[2]); {
	case !ok:
		c.fail("ERR timeout is not an integer or out of range")
	case timeout < 0:
		c.fail("ERR timeout is negative")
	case c.settle():
		copies := c.durability.copies
		if copies == 0 {
			copies = c.server.cluster.Copies(&coordinator.Request{Level: c.writeLevel()})
		}
		c.durability.reported = true
		c.replyInt(int64(copies - 1))
	}
}

func (c *conn) role([][]byte) {
	c.replyArray(3)
	c.replyString("master")
	c.replyInt(0)
	c.replyArray(0)
}
