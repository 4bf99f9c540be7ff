package server

import (
	"cmp"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"dynonode/coordinator"
	"dynonode/internal/access"
	"dynonode/internal/command"
	"dynonode/internal/resp"
)

// session is what a client has chosen for its connection.
type session struct {
	db    uint8
	resp3 bool
	// user is nil until the client has logged in.
	user *access.User
	// read and write are zero until the client sets them.
	read, write coordinator.Level

	name, libName, libVersion string
	lastCommand               *command.Spec
	subscriptions             [topicKinds]int
}

// conn is one client's connection. Its goroutine owns all but shown.
type conn struct {
	server *Server
	socket net.Conn
	id     int64
	opened time.Time

	session
	multi      transaction
	in         input
	batch      batch
	out        output
	durability durability
	caller     coordinator.Caller
	// sub is nil until the client subscribes, and serial zero until it publishes.
	sub    *subscriber
	serial serial
	// local sends reads to this node's own copy, for the span of a DYNO.LOCAL.
	local bool
	// closing ends the connection once the replies so far are written.
	closing   bool
	lingerFor time.Duration
	// eviction closes the socket of a client that does not log in, and sets evicted.
	eviction *time.Timer
	evicted  atomic.Bool
	// commands is the count that has yet to be added to the server's.
	commands int64

	// shown is the state that CLIENT LIST reads from other goroutines.
	shown struct {
		sync.Mutex
		session
		active time.Time
	}
}

func newConn(s *Server, socket net.Conn) *conn {
	c := &conn{server: s, socket: socket, opened: s.cfg.Now()}
	c.user = s.users.Anonymous()
	c.publish()
	return c
}

func (c *conn) serve() {
	c.become(c.user)
	defer c.stopEviction()
	for !c.closing && c.fill() {
		c.takeTurn()
		c.runBuffered()
		c.dispatch()
		c.publish()
		c.flush()
		c.yieldTurn()
	}
	c.endSubscriber()
	if c.server.stopping() {
		c.lingerFor = shortLinger
	}
}

func (c *conn) publish() {
	c.server.metrics.processed.Add(c.commands)
	c.commands = 0
	now := c.server.cfg.Now()
	c.shown.Lock()
	defer c.shown.Unlock()
	c.shown.session, c.shown.active = c.session, now
}

func (c *conn) limits() *resp.Limits {
	if c.loggedIn() {
		return &c.server.limits
	}
	return &c.server.guestLimits
}

// runBuffered takes in every complete request that has been read.
func (c *conn) runBuffered() {
	for !c.closing && !c.server.overdue() {
		args, ok, err := c.in.next(c.limits())
		switch {
		case err != nil:
			c.refuseInput(err)
		case !ok:
			return
		case len(args) > 0:
			c.run(args)
		}
		c.drainText()
	}
}

func (c *conn) refuseInput(err *resp.ProtocolError) {
	kind := badProtocol
	if err.OverLimit {
		kind = overLimit
	}
	c.failAs(kind, err.Error())
	c.server.cfg.Logger.Debug("closing a client connection", "client", c.socket.RemoteAddr(), "reason", err.Reason)
	c.closing, c.lingerFor = true, longLinger
}

func (c *conn) run(args [][]byte) {
	spec := c.resolve(args)
	if spec == nil {
		c.multi.spoil()
		return
	}
	c.server.metrics.commands[spec.Index].Inc()
	c.commands++
	c.lastCommand = spec
	switch {
	case !c.loggedIn() && !spec.Has(command.NoAuth):
		c.failAs(notLoggedIn, "NOAUTH Authentication required.")
	case !c.permitted(spec, args):
		c.multi.refuse(spec)
	case c.listensOnly() && !runsWhileListening(spec):
		c.fail("ERR Can't execute '" + spec.Name + "': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context")
	case c.multi.open && !runsInMulti(spec):
		c.queue(spec, args)
	case spec.CanBlock():
		c.runBlocking(spec, args)
	case spec.HasKeys():
		c.enqueue(spec, args)
	default:
		c.handle(spec, args)
	}
}

// handle runs a command that the server has a handler for.
func (c *conn) handle(spec *command.Spec, args [][]byte) {
	if spec.Kind != command.Keyspace || c.settle() {
		c.runHandler(spec, args)
	}
}

// resolve returns the command or subcommand that can run args, or else answers
// why there is none.
func (c *conn) resolve(args [][]byte) *command.Spec {
	spec := command.Lookup(args[0])
	if spec == nil {
		c.unknownCommand(args)
		return nil
	}
	if len(spec.Subcommands) > 0 && len(args) > 1 {
		parent := strings.ToUpper(spec.Name)
		if spec = spec.Subcommand(args[1]); spec == nil {
			name, _ := beforePassword(resp.Excerpt(args[1], quoted))
			advice := cmp.Or(whyOmitted(parent+"|"+name), ". Try "+parent+" HELP.")
			c.failAs(unsupported, "ERR unknown subcommand '"+name+"'"+advice)
			return nil
		}
	}
	switch {
	case spec.ArityOK(len(args)):
	case spec.Name == "exec":
		c.multi = transaction{}
		c.fail("EXECABORT Transaction discarded because of: wrong number of arguments for 'exec' command")
		return nil
	case c.multi.open && spec.Keys.Step > 1 && len(args) >= -spec.Arity: // Redis finds an odd number only at EXEC
	default:
		c.wrongArity(spec.Name)
		return nil
	}
	return spec
}

// quoted is how many of a client's bytes an error reply repeats.
const quoted = 128

func (c *conn) unknownCommand(args [][]byte) {
	// A web page can make a browser send these, with commands in the body.
	if resp.Is(args[0], "post") || resp.Is(args[0], "host:") {
		c.server.metrics.failed(badProtocol)
		c.server.cfg.Logger.Warn("closing a client connection that speaks HTTP", "client", c.socket.RemoteAddr())
		c.closing = true
		return
	}
	// A guest's line may be a mistyped AUTH.
	var rest string
	name, more := beforePassword(resp.Excerpt(args[0], quoted))
	for i := 1; more && c.loggedIn() && i < len(args) && len(rest) < quoted; i++ {
		var word string
		word, more = beforePassword(resp.Excerpt(args[i], quoted-len(rest)))
		rest += "'" + word + "' "
	}
	c.failAs(unsupported, "ERR unknown command '"+name+"'"+cmp.Or(whyOmitted(name), ", with args beginning with: "+rest))
}

var passwordFollows = regexp.MustCompile(`(?i)\b(auth2?|requirepass|masterauth)\b`)

// beforePassword cuts text after a word such as AUTH, and reports whether it has none.
func beforePassword(text string) (_ string, whole bool) {
	if at := passwordFollows.FindStringIndex(text); at != nil {
		return text[:at[1]], false
	}
	return text, true
}

// whyOmitted returns the end of an error reply, or "". The start stays as for any unknown
// command, because that is what clients look for before they fall back.
func whyOmitted(name string) string {
	for _, omission := range command.Omissions {
		if slices.Contains(omission.Commands, strings.ToLower(name)) {
			return ": " + omission.Reason
		}
	}
	return ""
}
