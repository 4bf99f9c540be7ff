package server

import (
	"fmt"
	"slices"
	"strings"

	"dynonode/internal/command"
	"dynonode/internal/resp"
)

// maxLabelBytes bounds a connection's name, which CLIENT LIST repeats.
const maxLabelBytes = 4 << 10

func (c *conn) clientID([][]byte) { c.replyInt(c.id) }

func (c *conn) clientGetName([][]byte) {
	if c.name == "" {
		c.replyNull()
		return
	}
	c.replyString(c.name)
}

func (c *conn) clientSetName(args [][]byte) {
	if c.checkLabel("Client names", args[2]) {
		c.name = string(args[2])
		c.replyOK()
	}
}

func (c *conn) clientSetInfo(args [][]byte) {
	var field *string
	switch {
	case resp.Is(args[2], "lib-name"):
		field = &c.libName
	case resp.Is(args[2], "lib-ver"):
		field = &c.libVersion
	default:
		c.fail("ERR Unrecognized option '" + resp.Excerpt(args[2], quoted) + "'")
		return
	}
	if c.checkLabel(string(args[2]), args[3]) {
		*field = string(args[3])
		c.replyOK()
	}
}

// checkLabel reports whether label fits in a line of CLIENT LIST, and answers
// if it does not.
func (c *conn) checkLabel(what string, label []byte) bool {
	switch {
	case slices.ContainsFunc(label, func(b byte) bool { return b < '!' || b > '~' }):
		c.fail("ERR " + what + " cannot contain spaces, newlines or special characters.")
	case len(label) > maxLabelBytes:
		c.failAs(overLimit, fmt.Sprintf("ERR %s cannot be longer than %d bytes.", what, maxLabelBytes))
	default:
		return true
	}
	return false
}

func (c *conn) clientNoEvict(args [][]byte) {
	if !resp.Is(args[2], "on") && !resp.Is(args[2], "off") {
		c.fail(command.SyntaxError)
		return
	}
	c.replyOK()
}

func (c *conn) clientInfo([][]byte) {
	c.publish()
	c.replyText(c.describe())
}

// describe has all of Redis's fields, because some clients parse them strictly.
func (c *conn) describe() string {
	c.shown.Lock()
	s, active := c.shown.session, c.shown.active
	c.shown.Unlock()
	last := "NULL"
	if s.lastCommand != nil {
		last = s.lastCommand.Name
	}
	flags := "N"
	if s.subscribed() {
		flags = "P"
	}
	now := c.server.cfg.Now()
	return fmt.Sprintf("id=%d addr=%s laddr=%s fd=0 name=%s age=%d idle=%d flags=%s db=%d sub=%d psub=%d ssub=%d multi=-1 "+
		"qbuf=0 qbuf-free=0 argv-mem=0 multi-mem=0 rbs=0 rbp=0 obl=0 oll=0 omem=0 tot-mem=0 events=r "+
		"cmd=%s user=%s redir=-1 resp=%d lib-name=%s lib-ver=%s\n",
		c.id, c.socket.RemoteAddr(), c.socket.LocalAddr(), s.name, int(now.Sub(c.opened).Seconds()), int(now.Sub(active).Seconds()),
		flags, s.db, s.subscriptions[channels], s.subscriptions[patterns], s.subscriptions[shardChannels],
		last, s.userName(), s.protocol(), s.libName, s.libVersion)
}

// filter picks connections.
type filter func(*conn) bool

func everyClient(*conn) bool { return true }

func isSubscriber(c *conn) bool {
	c.shown.Lock()
	defer c.shown.Unlock()
	return c.shown.subscribed()
}

func (c *conn) shownUser() string {
	c.shown.Lock()
	defer c.shown.Unlock()
	return c.shown.userName()
}

func (c *conn) clientList(args [][]byte) {
	pick := filter(everyClient)
	switch options := args[2:]; {
	case len(options) == 0:
	case len(options) == 2 && resp.Is(options[0], "type"):
		pick = c.typeFilter(options[1])
	case len(options) >= 2 && resp.Is(options[0], "id"):
		pick = c.idFilter(options[1:])
	default:
		c.fail(command.SyntaxError)
		return
	}
	if pick == nil {
		return
	}
	c.publish()
	var lines strings.Builder
	for _, other := range c.server.connections() {
		if pick(other) {
			lines.WriteString(other.describe())
		}
	}
	c.replyText(lines.String())
}

// The functions that make a filter answer with an error when they return nil.

func (c *conn) typeFilter(name []byte) filter {
	switch string(resp.AppendLower(nil, name)) {
	case "normal":
		return func(other *conn) bool { return !isSubscriber(other) }
	case "pubsub":
		return isSubscriber
	case "master", "replica", "slave":
		return func(*conn) bool { return false }
	}
	c.fail("ERR Unknown client type '" + resp.Excerpt(name, quoted) + "'")
	return nil
}

func (c *conn) idFilter(args [][]byte) filter {
	ids := map[int64]bool{}
	for _, arg := range args {
		id, ok := resp.ParseInt(arg)
		if !ok {
			c.fail("ERR Invalid client ID")
			return nil
		}
		ids[id] = true
	}
	return func(other *conn) bool { return ids[other.id] }
}

func addressFilter(address []byte) filter {
	return func(other *conn) bool { return other.socket.RemoteAddr().String() == string(address) }
}

func (c *conn) killFilter(name, value []byte) filter {
	switch string(resp.AppendLower(nil, name)) {
	case "id":
		if id, ok := resp.ParseInt(value); ok && id > 0 {
			return func(other *conn) bool { return other.id == id }
		}
		c.fail("ERR client-id should be greater than 0")
	case "type":
		return c.typeFilter(value)
	case "addr":
		return addressFilter(value)
	case "laddr":
		return func(other *conn) bool { return other.socket.LocalAddr().String() == string(value) }
	case "user":
		if name := string(value); c.server.users.Has(name) {
			return func(other *conn) bool { return other.shownUser() == name }
		}
		c.fail("ERR No such user '" + resp.Excerpt(value, quoted) + "'")
	case "skipme":
		if skip := resp.Is(value, "yes"); skip || resp.Is(value, "no") {
			return func(other *conn) bool { return !skip || other != c }
		}
		c.fail(command.SyntaxError)
	default:
		c.fail(command.SyntaxError)
	}
	return nil
}

func (c *conn) clientKill(args [][]byte) {
	options := args[2:]
	if len(options) == 1 {
		if c.kill(map[string]filter{"addr": addressFilter(options[0])}) == 0 {
			c.fail("ERR No such client")
			return
		}
		c.replyOK()
		return
	}
	filters := map[string]filter{"skipme": func(other *conn) bool { return other != c }}
	for ; len(options) >= 2; options = options[2:] {
		pick := c.killFilter(options[0], options[1])
		if pick == nil {
			return
		}
		filters[string(resp.AppendLower(nil, options[0]))] = pick
	}
	if len(options) > 0 {
		c.fail(command.SyntaxError)
		return
	}
	c.replyInt(c.kill(filters))
}

// kill closes the connections that pass every filter: the caller's own only
// after its reply.
func (c *conn) kill(filters map[string]filter) (killed int64) {
	c.publish()
	conns := c.server.connections()
	for _, pick := range filters {
		conns = slices.DeleteFunc(conns, func(other *conn) bool { return !pick(other) })
	}
	for _, other := range conns {
		if other == c {
			c.closing, c.lingerFor = true, shortLinger
			continue
		}
		other.socket.Close()
		c.server.forget(other)
	}
	return int64(len(conns))
}
