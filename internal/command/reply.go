package command

import "dynonode/internal/resp"

// The error replies that many commands share.
const (
	SyntaxError = "ERR syntax error"
	NotInteger  = "ERR value is not an integer or out of range"
)

func (c *Call) fail(text string)     { c.Reply = resp.AppendError(c.Reply, text) }
func (c *Call) replyOK()             { c.Reply = resp.AppendOK(c.Reply) }
func (c *Call) replyNull()           { c.Reply = resp.AppendNull(c.Reply, c.RESP3) }
func (c *Call) replyNullArray()      { c.Reply = resp.AppendNullArray(c.Reply, c.RESP3) }
func (c *Call) replyInt(n int64)     { c.Reply = resp.AppendInt(c.Reply, n) }
func (c *Call) replyFlag(set bool)   { c.Reply = resp.AppendFlag(c.Reply, set) }
func (c *Call) replyBulk(b []byte)   { c.Reply = resp.AppendBulk(c.Reply, b) }
func (c *Call) replyString(s string) { c.Reply = resp.AppendString(c.Reply, s) }
func (c *Call) replyArray(n int)     { c.Reply = resp.AppendArray(c.Reply, n) }

// replyValue answers with the key's string, or null if it has none.
func (c *Call) replyValue(e *Entry) {
	if !e.isString() {
		c.replyNull()
		return
	}
	c.replyBulk(e.value(new(digits)))
}

// startAndEnd parses the first two of args, or answers that it cannot.
func (c *Call) startAndEnd(args [][]byte) (start, end int64, ok bool) {
	if start, ok = c.integer(args[0]); ok {
		end, ok = c.integer(args[1])
	}
	return start, end, ok
}

// integer parses arg, or answers that it cannot.
func (c *Call) integer(arg []byte) (int64, bool) {
	n, ok := resp.ParseInt(arg)
	if !ok {
		c.fail(NotInteger)
	}
	return n, ok
}
