package command

import "slices"

// MaxStringBytes is the longest that a string can grow, as in Redis.
const MaxStringBytes = 512 << 20

const tooLong = "ERR string exceeds maximum allowed size (proto-max-bulk-len)"

func get(c *Call) { c.replyValue(c.Entries[0]) }

func mget(c *Call) {
	c.replyArray(len(c.Entries))
	for _, e := range c.Entries {
		c.replyValue(e)
	}
}

func getDel(c *Call) {
	e := c.Entries[0]
	c.replyValue(e)
	if e.exists() {
		c.delete(e)
	}
}

func getEx(c *Call) {
	o, ok := parseOptions(c.Args[2:])
	if !ok || o.readsKey() {
		c.fail(SyntaxError)
		return
	}
	e := c.Entries[0]
	if !e.exists() {
		c.replyNull()
		return
	}
	at, ok := c.optionalDeadline(o)
	if !ok {
		return
	}
	c.replyValue(e)
	switch {
	case at != 0:
		c.expireAt(e, at)
	case o.persist:
		c.persist(e)
	}
}

func strlen(c *Call) { c.replyInt(int64(len(c.Entries[0].value(new(digits))))) }

func getRange(c *Call) {
	start, ok := c.integer(c.Args[2])
	if !ok {
		return
	}
	if end, ok := c.integer(c.Args[3]); ok {
		c.replyBulk(substring(c.Entries[0].value(new(digits)), start, end))
	}
}

// substring includes both ends. A negative one counts from the back, and stops
// at the first byte.
func substring(value []byte, start, end int64) []byte {
	if end < start && start < 0 {
		return nil
	}
	length := int64(len(value))
	if start < 0 {
		start = max(start+length, 0)
	}
	if end < 0 {
		end = max(end+length, 0)
	}
	if end = min(end, length-1); start > end {
		return nil
	}
	return value[start : end+1]
}

func appendValue(c *Call) {
	e := c.Entries[0]
	old, more := e.value(new(digits)), c.Args[2]
	if len(old)+len(more) > MaxStringBytes {
		c.fail(tooLong)
		return
	}
	// Rewriting an unchanged value could only undo a write made elsewhere.
	if len(more) > 0 || !e.exists() {
		c.overwrite(e, slices.Concat(old, more), e.expiresAt())
	}
	c.replyInt(int64(len(old) + len(more)))
}

func setRange(c *Call) {
	offset, ok := c.integer(c.Args[2])
	if !ok {
		return
	}
	e := c.Entries[0]
	old, patch := e.value(new(digits)), c.Args[3]
	switch {
	case offset < 0:
		c.fail("ERR offset is out of range")
	case len(patch) == 0:
		c.replyInt(int64(len(old)))
	case offset > int64(MaxStringBytes-len(patch)):
		c.fail(tooLong)
	default:
		value := make([]byte, max(len(old), int(offset)+len(patch)))
		copy(value, old)
		copy(value[offset:], patch)
		c.overwrite(e, value, e.expiresAt())
		c.replyInt(int64(len(value)))
	}
}
