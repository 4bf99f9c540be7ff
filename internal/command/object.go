package command

import (
	"time"

	"dynonode/internal/record"
	"dynonode/internal/resp"
)

// ofExisting answers null for a key that is absent.
func ofExisting(describe func(*Call, *Entry)) func(*Call) {
	return func(c *Call) {
		if e := c.Entries[0]; e.exists() {
			describe(c, e)
		} else {
			c.replyNull()
		}
	}
}

func objectEncoding(c *Call, e *Entry) {
	switch t := e.Type(); {
	case e.isString():
		c.replyString("raw")
	case t == record.Hash || t == record.Set:
		c.replyString("hashtable")
	case t == record.SortedSet:
		c.replyString("skiplist")
	case t == record.List:
		c.replyString("quicklist")
	default:
		c.replyString(t.String())
	}
}

func objectRefCount(c *Call, _ *Entry) { c.replyInt(1) }

func objectIdleTime(c *Call, e *Entry) {
	written := int64(e.Record.Highest().Time / uint64(time.Millisecond))
	c.replyInt(max(c.Now-written, 0) / 1000)
}

func objectFreq(c *Call, _ *Entry) {
	c.fail("ERR An LFU maxmemory policy is not selected, access frequency not tracked.")
}

func memoryUsage(c *Call) {
	for options := c.Args[3:]; len(options) > 0; options = options[2:] {
		if len(options) < 2 || !resp.Is(options[0], "samples") {
			c.fail(SyntaxError)
			return
		}
		if samples, ok := c.integer(options[1]); !ok {
			return
		} else if samples < 0 {
			c.fail(SyntaxError)
			return
		}
	}
	e := c.Entries[0]
	if !e.exists() {
		c.replyNull()
		return
	}
	size := len(c.Args[2]) + e.Record.Size()
	if elements := e.Elements.Summarize(); elements != nil {
		size += elements.Bytes
	}
	c.replyInt(int64(size))
}
