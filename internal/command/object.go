package command

import (
	"time"

	"dynonode/internal/record"
	"dynonode/internal/resp"
)

var (
	objectCommand = &Spec{Name: "object", Arity: -2, Kind: Connection, Summary: "Describe how a key is kept.", Subcommands: []*Spec{
		{Name: "object|encoding", Arity: 3, Keys: keyOfSubcommand, Kind: Read, run: ofExisting(objectEncoding),
			Syntax: "key", Summary: "Name a key's encoding.",
			Note: "Each type has one, whatever its size, and goes by Redis's name for the general form."},
		{Name: "object|refcount", Arity: 3, Keys: keyOfSubcommand, Kind: Read, run: ofExisting(objectRefCount),
			Syntax: "key", Summary: "Count the references to a value.", Note: "Always 1: no value is shared."},
		{Name: "object|idletime", Arity: 3, Keys: keyOfSubcommand, Kind: Read, run: ofExisting(objectIdleTime),
			Syntax: "key", Summary: "Return the seconds since a key was used.", Note: "Only writes count."},
		{Name: "object|freq", Arity: 3, Keys: keyOfSubcommand, Kind: Read, run: ofExisting(objectFreq),
			Syntax: "key", Summary: "Return how often a key is used.", Note: "An error, as in a Redis that does not evict by frequency."},
		{Name: "object|help", Arity: 2, Summary: "List the subcommands."},
	}}
	memoryCommand = &Spec{Name: "memory", Arity: -2, Kind: Connection, Summary: "Measure keys.", Subcommands: []*Spec{
		{Name: "memory|usage", Arity: -3, Keys: keyOfSubcommand, Kind: Read, run: memoryUsage,
			Syntax: "key [SAMPLES count]", Summary: "Return about how many bytes a key takes.",
			Note: "One replica's copy, with its stamps and tombstones, whether in memory or on disk. Every element counts, whatever SAMPLES says."},
		{Name: "memory|help", Arity: 2, Summary: "List the subcommands."},
	}}

	keyOfSubcommand = KeyRange{2, 2, 1}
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
