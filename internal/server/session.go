package server

import (
	"bytes"
	"strconv"

	"dynonode/internal/command"
	"dynonode/internal/resp"
)

// redisVersion is the Redis that clients should take the server for.
const redisVersion = "7.0.15"

func (c *conn) ping(args [][]byte) {
	switch {
	case len(args) > 2:
		c.wrongArity("ping")
	case c.listensOnly():
		c.replyStrings("pong", string(bytes.Join(args[1:], nil)))
	case len(args) == 2:
		c.echo(args)
	default:
		c.replyStatus("PONG")
	}
}

func (c *conn) echo(args [][]byte) { c.replyBulk(args[1]) }

func (c *conn) time([][]byte) {
	now := c.server.cfg.Now()
	c.replyStrings(strconv.FormatInt(now.Unix(), 10), strconv.Itoa(now.Nanosecond()/1000))
}

func (c *conn) selectDB(args [][]byte) {
	db, problem := command.ParseDB(args[1])
	if problem != "" {
		c.fail(problem)
		return
	}
	c.db = db
	c.replyOK()
}

func (c *conn) quit([][]byte) {
	c.replyOK()
	c.closing, c.lingerFor = true, shortLinger
}

func (c *conn) reset([][]byte) {
	c.leaveAll()
	c.emitMessages()
	c.session = session{libName: c.libName, libVersion: c.libVersion, lastCommand: c.lastCommand}
	c.become(c.server.users.Anonymous())
	c.multi = transaction{}
	c.replyStatus("RESET")
}

func (c *conn) hello(args [][]byte) {
	version := c.protocol()
	if len(args) > 1 {
		var ok bool
		if version, ok = resp.ParseInt(args[1]); !ok {
			c.fail("ERR Protocol version is not an integer or out of range")
			return
		}
		if version != 2 && version != 3 {
			c.fail("NOPROTO unsupported protocol version")
			return
		}
	}
	if !c.helloOptions(args[min(2, len(args)):]) {
		return
	}
	c.resp3 = version == 3
	c.replyMap(7)
	c.replyField("server", "redis")
	c.replyField("version", redisVersion)
	c.replyIntField("proto", version)
	c.replyIntField("id", c.id)
	c.replyField("mode", "standalone")
	c.replyField("role", "master")
	c.replyString("modules")
	c.replyArray(0)
}

// helloOptions logs in and names the connection. It answers only if it fails.
func (c *conn) helloOptions(options [][]byte) bool {
	var credentials [][]byte
	name := c.name
	for len(options) > 0 {
		switch {
		case resp.Is(options[0], "auth") && len(options) >= 3:
			credentials, options = options[1:3], options[3:]
		case resp.Is(options[0], "setname") && len(options) >= 2:
			if !c.checkLabel("Client names", options[1]) {
				return false
			}
			name, options = string(options[1]), options[2:]
		case credentials != nil || !c.loggedIn(): // the word may be part of a password
			c.fail("ERR Syntax error in HELLO option")
			return false
		default:
			c.fail("ERR Syntax error in HELLO option '" + resp.Excerpt(options[0], quoted) + "'")
			return false
		}
	}
	if credentials != nil && !c.logIn(string(credentials[0]), credentials[1]) {
		return false
	}
	if !c.loggedIn() {
		c.failAs(notLoggedIn, "NOAUTH HELLO must be called with the client already authenticated, "+
			"otherwise the HELLO AUTH <user> <pass> option can be used to authenticate the client "+
			"and select the RESP protocol version at the same time")
		return false
	}
	c.name = name
	return true
}

func (s *session) protocol() int64 {
	if s.resp3 {
		return 3
	}
	return 2
}
