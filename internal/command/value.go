package command

import (
	"bytes"

	"dynonode/internal/record"
)

// To a client, a string, a counter, a bitmap and a HyperLogLog are all strings.

func (e *Entry) isString() bool {
	t := e.Type()
	return t == record.String || t == record.Bitmap || t == record.HyperLogLog
}

// holdsString reports whether e is absent or a string. If it is neither, it has replied.
func (c *Call) holdsString(e *Entry) bool {
	if e.isString() || !e.exists() {
		return true
	}
	c.fail(errWrongType)
	return false
}

// value returns the key's string, which is empty if the key has none. A counter
// is printed into scratch.
func (e *Entry) value(scratch *digits) []byte {
	switch e.Type() {
	case record.String:
		return valueOfCells(&e.Record, scratch)
	case record.Bitmap:
		b := patchedBitmap(e)
		return b.bytes(0, b.length)
	case record.HyperLogLog:
		return hllOf(e).encode()
	}
	return nil
}

// flatten turns a bitmap or a HyperLogLog into a plain string, unless it is of type
// keep. The command may go on to lay totals or elements over that.
func (c *Call) flatten(e *Entry, keep record.Type) {
	if t := e.Type(); t != keep && (t == record.Bitmap || t == record.HyperLogLog) {
		c.overwrite(e, bytes.Clone(e.value(new(digits))), e.expiresAt())
	}
}
