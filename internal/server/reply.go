package server

import (
	"errors"

	"dynonode/coordinator"
	"dynonode/internal/command"
	"dynonode/internal/resp"
)

// The server's own replies go to the batch's text, which keeps their place
// among the replies that the cluster has yet to give.

func (c *conn) replyOK()             { c.batch.text = resp.AppendOK(c.batch.text) }
func (c *conn) replyStatus(s string) { c.batch.text = resp.AppendStatus(c.batch.text, s) }
func (c *conn) replyInt(n int64)     { c.batch.text = resp.AppendInt(c.batch.text, n) }
func (c *conn) replyBulk(b []byte)   { c.batch.text = resp.AppendBulk(c.batch.text, b) }
func (c *conn) replyString(s string) { c.batch.text = resp.AppendString(c.batch.text, s) }
func (c *conn) replyText(s string)   { c.batch.text = resp.AppendText(c.batch.text, s, c.resp3) }
func (c *conn) replyNull()           { c.batch.text = resp.AppendNull(c.batch.text, c.resp3) }
func (c *conn) replyArray(n int)     { c.batch.text = resp.AppendArray(c.batch.text, n) }
func (c *conn) replyMap(n int)       { c.batch.text = resp.AppendMap(c.batch.text, n, c.resp3) }
func (c *conn) replySet(n int)       { c.batch.text = resp.AppendSet(c.batch.text, n, c.resp3) }

func (c *conn) replyStrings(elements ...string) {
	c.batch.text = resp.AppendStrings(c.batch.text, elements...)
}

// replyField and replyIntField add a pair to a map.
func (c *conn) replyField(name, value string) {
	c.replyString(name)
	c.replyString(value)
}

func (c *conn) replyIntField(name string, value int64) {
	c.replyString(name)
	c.replyInt(value)
}

func (c *conn) fail(text string) { c.failAs(badCommand, text) }

func (c *conn) failAs(kind failure, text string) {
	c.server.metrics.failed(kind)
	c.batch.text = resp.AppendError(c.batch.text, text)
}

// failWith answers with an error from the cluster.
func (c *conn) failWith(err error) {
	if failed, ok := errors.AsType[*coordinator.Error](err); ok {
		c.failAs(failureOf(failed.Code), failed.Error())
		return
	}
	c.fail("ERR " + err.Error())
}

func (c *conn) wrongArity(name string) {
	c.fail("ERR wrong number of arguments for '" + name + "' command")
}

// integer parses arg, or answers that it cannot.
func (c *conn) integer(arg []byte) (int64, bool) {
	n, ok := resp.ParseInt(arg)
	if !ok {
		c.fail(command.NotInteger)
	}
	return n, ok
}
