package server

import (
	"context"
	"slices"

	"dynonode/internal/command"
)

// runBlocking serves a command that may wait. The connection goes on reading meanwhile,
// so that a client which has gone takes no item.
func (c *conn) runBlocking(spec *command.Spec, args [][]byte) {
	if !c.settle() {
		return
	}
	r := c.runAlone(spec, slices.Clone(args))
	c.dispatch()
	if r.Err == nil && len(r.Retry) > 0 {
		c.publish()
		if c.flush(); c.out.broken {
			return
		}
		waiting, hangUp := context.WithCancel(c.server.running)
		c.server.metrics.blocked.Add(1)
		c.out.ahead.hungUp = hangUp
		c.armReadAhead(0)
		c.yieldTurn()
		if c.server.cluster.Await(r, waiting.Done()) {
			r.Err, c.closing = errShuttingDown, true
		}
		c.noteWrite(r)
		c.stopReadAhead()
		c.out.ahead.hungUp = nil
		c.server.metrics.blocked.Add(-1)
		hangUp()
		c.takeTurn()
		if c.closing && !c.server.stopping() {
			return
		}
	}
	c.deliver(r)
}
