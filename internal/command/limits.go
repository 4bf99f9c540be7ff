package command

import (
	"bytes"
	"cmp"
	"fmt"

	"dynonode/internal/headroom"
	"dynonode/internal/resp"
)

// This file keeps a command's reply within Call.MaxReply, and the strings that it makes within
// Call.MaxValue. A short request can ask for far more than is stored, by naming one large value
// many times. So a size is checked before its memory is taken.
//
// A reply over the limit is refused only where that can change nothing:
//
//	a read                           is refused
//	a Repeats write, a Transaction   is refused, and Aborted
//	a command in a script            stops the script, which is then Aborted
//	any other write                  is answered: it returns each stored value once at most
//
// A large reply within the limit is refused in the same way while the node is short of memory.

// MaxStringBytes is the longest that a string can grow, as in Redis.
const MaxStringBytes = 512 << 20

const errTooLong = "ERR string exceeds maximum allowed size (proto-max-bulk-len)"

// measureFirstFrom is the size from which a read's reply is measured before it is built.
const measureFirstFrom = 8 << 20

// replyMeter stops a reply from growing past a ceiling, and counts what is left out. Once
// anything is left out, the bytes that have been written are of no use.
type replyMeter struct {
	// start is where the reply begins in its buffer.
	start int
	// limit is the most bytes that the reply may have, and ceiling the length of the buffer
	// at which writing ends. Both are 0 if there is no limit.
	limit, ceiling int
	omitted        int
}

// size returns the length that the reply in buffer would have if nothing had been left out.
func (m *replyMeter) size(buffer []byte) int { return len(buffer) - m.start + m.omitted }

// Refusable reports whether the command can end Aborted for the size of its reply, after it has
// changed its entries. Whoever runs it with a MaxReply must be able to take those changes back.
func (s *Spec) Refusable() bool { return s == Transaction || s.Has(Repeats) }

// runWithinLimit runs a command, and replaces a reply that is over the limit with an error.
func (s *Spec) runWithinLimit(c *Call) {
	c.Overflowed = false
	c.shortOfMemory = false
	c.meter = replyMeter{start: len(c.Reply)}
	switch {
	case c.MaxReply == 0:
		s.run(c)
	case s != Transaction && s.findScript == nil && s.KindOf(c.Args) == Read:
		s.runRead(c)
	case s.Refusable() || c.nested:
		s.runUpTo(c, c.MaxReply)
		c.Aborted = c.Aborted || c.Overflowed
	default:
		s.run(c)
	}
}

// runRead runs a read once, unless its reply is large. The first run then only measures it, and a
// second builds it in a buffer of just that size.
func (s *Spec) runRead(c *Call) {
	unmeasured := measureFirstFrom
	if headroom.WasShort() { // a reply that is likely to be refused is not worth building
		unmeasured = headroom.Notable
	}
	s.runUpTo(c, min(c.MaxReply, unmeasured))
	if c.Overflowed || c.meter.omitted == 0 {
		return
	}
	if c.HurriedReply > 0 && c.meter.size(c.Reply) > c.HurriedReply {
		c.Postponed = true
		c.Aborted = true
		return
	}
	const slack = 64 // resp.AppendBulk wants some room to spare
	// Unlike slices.Grow, make can be preempted while it clears a huge buffer.
	room := make([]byte, 0, c.meter.start+c.meter.size(c.Reply)+slack)
	c.Reply = append(room, c.Reply[:c.meter.start]...)
	s.runMetered(c, c.MaxReply) // the first run has asked for the memory
	c.refuseIfOverflowed()
}

// runUpTo is runMetered, and refuses a reply that is over the limit or that the node has no memory for.
func (s *Spec) runUpTo(c *Call, written int) {
	s.runMetered(c, written)
	mustAsk := !c.Overflowed && c.meter.size(c.Reply) >= headroom.Notable
	if mustAsk && !headroom.Admit(c.meter.omitted) {
		c.Overflowed = true
		c.shortOfMemory = true
	}
	c.refuseIfOverflowed()
}

// runMetered runs a command, and writes at most about the given number of bytes of its reply. It sets
// Overflowed if the whole reply is over the limit.
func (s *Spec) runMetered(c *Call, written int) {
	start := len(c.Reply)
	c.meter = replyMeter{start: start, limit: c.MaxReply, ceiling: start + written}
	s.run(c)
	c.Overflowed = c.mustStop()
}

// refuseIfOverflowed puts an error in place of a reply that has Overflowed, and drops what was to follow from it.
func (c *Call) refuseIfOverflowed() {
	if c.Overflowed {
		c.Reply = c.appendRefusal(c.meter.start)
		c.Retry = nil
		c.Published = nil
	}
}

// appendRefusal returns the replies before start, and an error in place of the rest. It lets go of a large
// buffer, which would otherwise be held until the client has its error.
func (c *Call) appendRefusal(start int) []byte {
	before := c.Reply[:start]
	if len(c.Reply)-start >= headroom.Notable {
		before = bytes.Clone(before)
	}
	if c.shortOfMemory {
		return resp.AppendError(before, "OOM "+headroom.Shortage)
	}
	return appendOverLimit(before, c.MaxReply)
}

// mustStop reports whether the reply is over its limit already. The rest of it is then not worth computing.
func (c *Call) mustStop() bool { return !c.replyTakes(0) }

// replyTakes reports whether n more bytes keep the reply within its limit. It is for a command that gathers
// its results before it writes them. If it is false the command must return, and is refused.
func (c *Call) replyTakes(n int) bool {
	if c.meter.limit > 0 && n > c.meter.limit-c.meter.size(c.Reply) {
		c.Overflowed = true
	}
	return !c.Overflowed
}

// OverOutputLimit says why a reply of more than limit bytes is refused.
func OverOutputLimit(limit int) string {
	return fmt.Sprintf("reply is over the output limit of %d bytes", limit)
}

func appendOverLimit(dst []byte, limit int) []byte {
	return resp.AppendError(dst, "ERR "+OverOutputLimit(limit))
}

// maxValue returns the longest string that the command may make.
func (c *Call) maxValue() int64 { return int64(cmp.Or(c.MaxValue, MaxStringBytes)) }

// mayReach reports whether a command may write to e's string up to the given length. If not, it has
// replied. A string from before the limit was lowered can still be changed, but cannot grow.
func (c *Call) mayReach(e *Entry, length int64) bool {
	return length <= c.maxValue() || length <= e.stringLength() || c.refuse(errTooLong)
}
