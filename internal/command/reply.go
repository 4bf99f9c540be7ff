package command

import "dynonode/internal/resp"

// The error replies that many commands share.
const (
	SyntaxError = "ERR syntax error"
	NotInteger  = "ERR value is not an integer or out of range"

	errNotFloat  = "ERR value is not a valid float"
	errNoSuchKey = "ERR no such key"
	errWrongType = "WRONGTYPE Operation against a key holding the wrong kind of value"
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
func (c *Call) replyMap(n int)       { c.Reply = resp.AppendMap(c.Reply, n, c.RESP3) }

// replyValue answers with the key's string, or null if it has none.
func (c *Call) replyValue(e *Entry) {
	if !e.isString() {
		c.replyNull()
		return
	}
	c.replyBulk(e.value(new(digits)))
}

// refuse answers with an error, and returns false.
func (c *Call) refuse(problem string) bool {
	c.fail(problem)
	return false
}

// failArityOf is for a number of arguments that Spec.Arity cannot rule out.
func (c *Call) failArityOf(command string) {
	c.fail("ERR wrong number of arguments for '" + command + "' command")
}
