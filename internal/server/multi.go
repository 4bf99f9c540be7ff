package server

import "dynonode/internal/command"

// There are no transactions. A client sends MULTI, its commands and EXEC without
// waiting for a reply, so refusing MULTI alone would run them one by one.

func runsInMulti(spec *command.Spec) bool {
	switch spec.Name {
	case "multi", "exec", "discard", "reset", "quit", "ping":
		return true
	}
	return false
}

func (c *conn) multi([][]byte) {
	c.inMulti = true
	c.failAs(unsupported, "ERR MULTI is not supported: commands are refused until EXEC or DISCARD")
}

func (c *conn) exec([][]byte) {
	if !c.inMulti {
		c.fail("ERR EXEC without MULTI")
		return
	}
	c.inMulti = false
	c.failAs(unsupported, "EXECABORT Transaction discarded because MULTI is not supported.")
}

func (c *conn) discard([][]byte) {
	if !c.inMulti {
		c.fail("ERR DISCARD without MULTI")
		return
	}
	c.inMulti = false
	c.replyOK()
}
