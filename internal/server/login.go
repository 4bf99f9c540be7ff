package server

import (
	"context"
	"errors"
	"time"

	"dynonode/internal/access"
	"dynonode/internal/command"
)

// guestLife is how long a client has for its TLS handshake, and then to log in.
const guestLife = 10 * time.Second

// handshake completes TLS, if the socket has it. Left to the first read, it would have
// no deadline.
func (c *conn) handshake(limit time.Duration) bool {
	socket, secured := c.socket.(interface{ HandshakeContext(context.Context) error })
	if !secured {
		return true
	}
	ctx, cancel := context.WithTimeout(c.server.running, limit)
	defer cancel()
	err := socket.HandshakeContext(ctx)
	if err != nil {
		c.server.metrics.failed(badProtocol)
		c.server.cfg.Logger.Debug("a client's TLS handshake failed", "client", c.socket.RemoteAddr(), "err", err)
	}
	return err == nil
}

// become changes the connection's user. With none, its time runs, whatever it sends.
func (c *conn) become(user *access.User) {
	if c.user = user; user != nil {
		c.stopEviction()
	} else if c.eviction == nil {
		c.eviction = time.AfterFunc(guestLife, func() {
			c.evicted.Store(true)
			c.socket.Close()
		})
	}
}

func (c *conn) stopEviction() {
	if c.eviction != nil {
		c.eviction.Stop()
		c.eviction = nil
	}
}

func (s *session) loggedIn() bool { return s.user != nil }

func (s *session) userName() string {
	if !s.loggedIn() {
		return access.DefaultName
	}
	return s.user.Name
}

// permitted reports whether the user may run a command, and answers if not.
func (c *conn) permitted(spec *command.Spec, args [][]byte) bool {
	problem := spec.Permit(c.user, args)
	if problem != "" {
		c.failAs(notLoggedIn, problem)
	}
	return problem == ""
}

func (c *conn) auth(args [][]byte) {
	name := access.DefaultName
	switch {
	case len(args) > 3:
		c.fail(command.SyntaxError)
		return
	case len(args) == 3:
		name = string(args[1])
	case c.server.users.Anonymous() != nil:
		c.fail("ERR AUTH <password> called without any password configured for the default user. " +
			"Are you sure your configuration is correct?")
		return
	}
	if c.logIn(name, args[len(args)-1]) {
		c.replyOK()
	}
}

// logIn answers only if it fails.
func (c *conn) logIn(name string, password []byte) bool {
	ctx, cancel := context.WithTimeout(c.server.running, guestLife/2)
	defer cancel()
	user, err := c.server.users.LogIn(ctx, name, password)
	switch {
	case err == nil:
		c.become(user)
	case errors.Is(err, access.ErrWrongPassword):
		c.failAs(notLoggedIn, "WRONGPASS invalid username-password pair or user is disabled.")
	default:
		c.failAs(tryAgain, "TRYAGAIN too many logins are waiting")
	}
	// Or a guest's pipeline of guesses would be hashed long after its socket was closed.
	c.closing = c.closing || !c.loggedIn() && c.evicted.Load()
	return err == nil
}

func (c *conn) whoAmI([][]byte) { c.replyString(c.userName()) }
