package server

import (
	"maps"
	"slices"

	"dynonode/internal/command"
	"dynonode/internal/resp"
)

func (s *session) subscribed() bool { return s.subscriptions != [topicKinds]int{} }

// listensOnly reports whether the client could not tell most replies from messages.
func (s *session) listensOnly() bool { return !s.resp3 && s.subscribed() }

func runsWhileListening(spec *command.Spec) bool {
	switch spec.Name {
	case "subscribe", "psubscribe", "ssubscribe", "unsubscribe", "punsubscribe", "sunsubscribe", "ping", "quit", "reset":
		return true
	}
	return false
}

func subscribeTo(kind topicKind) func(*conn, [][]byte) {
	return func(c *conn, args [][]byte) {
		if !c.settle() {
			return
		}
		if c.sub == nil {
			c.sub = newSubscriber(c)
		}
		size := c.sub.nameBytes
		for _, name := range args[1:] {
			size += len(name) + wordOverhead
		}
		if size > c.server.cfg.Limits.MaxInputBytes {
			c.failAs(overLimit, "ERR the connection's subscriptions are over the input limit")
			return
		}
		for _, name := range args[1:] {
			c.join(kind, string(name))
			c.confirm(kind, "subscribe", resp.AppendBulk(nil, name))
		}
		c.publish() // whoever has seen the reply finds a subscriber in CLIENT LIST
	}
}

func unsubscribeFrom(kind topicKind) func(*conn, [][]byte) {
	return func(c *conn, args [][]byte) {
		if !c.settle() {
			return
		}
		names := slices.Clip(args[1:])
		if len(names) == 0 && c.sub != nil {
			for _, name := range slices.Sorted(maps.Keys(c.sub.names[kind])) {
				names = append(names, []byte(name))
			}
		}
		if len(names) == 0 {
			c.confirm(kind, "unsubscribe", resp.AppendNull(nil, c.resp3))
		}
		for _, name := range names {
			c.leave(kind, string(name))
			c.emitMessages()
			c.confirm(kind, "unsubscribe", resp.AppendBulk(nil, name))
		}
	}
}

func (c *conn) join(kind topicKind, name string) {
	if _, has := c.sub.names[kind][name]; !has {
		c.sub.names[kind][name] = struct{}{}
		c.sub.nameBytes += len(name) + wordOverhead
		c.subscriptions[kind]++
		c.server.broker.join(kind, name, c.sub)
	}
}

func (c *conn) leave(kind topicKind, name string) {
	if c.sub == nil {
		return
	}
	if _, has := c.sub.names[kind][name]; has {
		delete(c.sub.names[kind], name)
		c.sub.nameBytes -= len(name) + wordOverhead
		c.subscriptions[kind]--
		c.server.broker.leave(kind, name, c.sub)
	}
}

func (c *conn) leaveAll() {
	if c.sub == nil {
		return
	}
	for kind := range topicKinds {
		for name := range c.sub.names[kind] {
			c.leave(kind, name)
		}
	}
}

// emitMessages puts the queued messages before the next reply. None may come after
// the reply that ends its subscription.
func (c *conn) emitMessages() {
	if c.sub != nil {
		c.dispatch()
		c.sub.drain(c.emit)
	}
}

// endSubscriber is for a connection that has ended, and has yielded its turn.
func (c *conn) endSubscriber() {
	if c.sub != nil {
		c.leaveAll()
		c.sub.drop()
		c.sub.tasks.Wait()
	}
}

// confirm tells of one change. name is in RESP.
func (c *conn) confirm(kind topicKind, verb string, name []byte) {
	c.batch.text = c.asPush(resp.AppendArray(c.batch.text, 3), len(c.batch.text))
	c.replyString(topicPrefixes[kind] + verb)
	c.batch.text = append(c.batch.text, name...)
	if kind == shardChannels {
		c.replyInt(int64(c.subscriptions[shardChannels]))
	} else {
		c.replyInt(int64(c.subscriptions[channels] + c.subscriptions[patterns]))
	}
}
