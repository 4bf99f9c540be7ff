package command

import "dynonode/internal/resp"

// del leaves a tombstone on a key that looks absent too: a write to it may
// still be on its way, in a hint or from another data centre.
func del(c *Call) {
	var deleted int64
	for _, e := range c.Entries {
		if e.exists() {
			deleted++
		}
		c.delete(e)
	}
	c.replyInt(deleted)
}

func exists(c *Call) { c.replyInt(c.countExisting()) }

func (c *Call) countExisting() (n int64) {
	for _, e := range c.Entries {
		if e.exists() {
			n++
		}
	}
	return n
}

func keyType(c *Call) { c.Reply = resp.AppendStatus(c.Reply, c.Entries[0].Type().String()) }
