package server

import (
	"bufio"
	"crypto/tls"
	"net"
	"strings"
	"testing"
	"time"

	"dynonode/internal/access"
)

// withUsers has the users of lines that lack their hashes. Every password is "pw".
func withUsers(t *testing.T, lines ...string) (cfg Config) {
	hash, err := access.Hash("pw", 1)
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range lines {
		words := strings.Fields(line)
		user, err := access.ParseUser(words[0] + " " + words[1] + " " + hash + " " + strings.Join(words[2:], " "))
		if err != nil {
			t.Fatal(err)
		}
		cfg.Users = append(cfg.Users, user)
	}
	return cfg
}

func (h *harness) dialAs(name string) *client {
	c := h.dial()
	c.ask("AUTH "+name+" pw", "+OK")
	return c
}

const (
	noCommand = "-NOPERM this user has no permissions to run the"
	noKey     = "-NOPERM this user has no permissions to access one of the keys"
	noChannel = "-NOPERM this user has no permissions to access one of the channels"
)

func TestRoles(t *testing.T) {
	withServer(t, withUsers(t, "reader read", "writer write", "root admin"), func(h *harness) {
		h.dial().ask("GET k;AUTH pw;AUTH default pw;AUTH root x;AUTH nobody pw;ACL WHOAMI",
			"-NOAUTH", "-WRONGPASS", "-WRONGPASS", "-WRONGPASS", "-WRONGPASS", "-NOAUTH")
		reader, writer, root := h.dialAs("reader"), h.dialAs("writer"), h.dialAs("root")
		for _, line := range []string{
			"SET k v", "GETEX k", "SORT l STORE k", "BLPOP l 0", "EVAL x 0", "PUBLISH c m", "XGROUP DESTROY s g",
			"GEORADIUS g 0 0 1 m STORE k", "XREADGROUP GROUP g c STREAMS s >",
		} {
			reader.ask(line, noCommand)
		}
		for _, line := range []string{
			"FLUSHDB", "FLUSHALL", "CLIENT LIST", "CLIENT KILL ID 1", "CONFIG GET *", "SLOWLOG GET", "SLOWLOG RESET",
			"SCRIPT FLUSH", "SCRIPT KILL",
		} {
			writer.ask(line, noCommand)
		}
		writer.ask("SET k v;ACL WHOAMI", "+OK", "$6", "writer")
		reader.ask("GET k;SORT l;DBSIZE;SELECT 1;CLIENT SETNAME me", "$1", "v", "*0", ":1", "+OK", "+OK")
		reader.ask("RESET;GET k", "+RESET", "-NOAUTH")
		root.ask("CLIENT KILL USER writer;FLUSHALL", ":1", "+OK")
		writer.expectClosed()
	})
}

func TestPatterns(t *testing.T) {
	withServer(t, withUsers(t, "app write ~a:* &news.*", "root admin"), func(h *harness) {
		root, app := h.dialAs("root"), h.dialAs("app")
		root.ask("MSET a:1 mine b:1 x b:2 x b:3 x", "+OK")
		for _, line := range []string{
			"GET b:1", "MGET a:1 b:1", "MSET a:1 v b:1 v", "RENAME a:1 b:1", "COPY b:1 a:2 DB 1", "MOVE b:1 1",
			"SORT a:l STORE b:1", "BLPOP a:l b:l 0", "XREAD BLOCK 0 STREAMS b:s $", "ZUNIONSTORE a:z 1 b:z",
			"OBJECT ENCODING b:1", "MEMORY USAGE b:1", "EVAL x 1 b:1", "DYNO.LOCAL GET b:1",
		} {
			app.ask(line, noKey)
		}
		app.ask("SORT a:l BY b:*;SORT_RO a:l GET b:*;DYNO.LOCAL SORT a:l GET b:*;SORT a:l BY nosort GET #",
			"-ERR BY option of SORT denied", "-ERR GET option of SORT denied", "-ERR GET option of SORT denied", "*0")
		app.ask("MULTI;SET a:1 v;GET b:1;EXEC", "+OK", "+QUEUED", noKey, "-EXECABORT")
		app.ask("WATCH b:1;MULTI;SET a:1 v;EXEC", noKey, "+OK", "+QUEUED", "*-1")
		app.ask("MULTI;EXISTS a:1;DYNO.LOCAL GET b:1;EXEC", "+OK", "+QUEUED", "+QUEUED", "*2", ":1", noKey)
		app.ask("GET a:1", "$4", "mine")
		for _, via := range []string{"", "DYNO.LOCAL "} {
			app.ask(via+"KEYS *", "*1", "$3", "a:1")
			app.ask(via+"SCAN 0 COUNT 100", "*2", "$1", "0", "*1", "$3", "a:1")
			for range 20 {
				app.ask(via+"RANDOMKEY", "$3", "a:1")
			}
		}
		for _, line := range []string{
			"PUBLISH b m", "SPUBLISH a:1 m", "SUBSCRIBE news.1 b", "SSUBSCRIBE b", "PSUBSCRIBE *", "PSUBSCRIBE news.?",
			"PUBSUB CHANNELS", "PUBSUB NUMSUB b",
		} {
			app.ask(line, noChannel)
		}
		app.ask("PUBLISH news.1 m;PSUBSCRIBE news.*", ":0", "*3", "$10", "psubscribe", "$6", "news.*", ":1")
	})
}

func TestGuestsHaveAShortLife(t *testing.T) {
	withServer(t, withUsers(t, "app read"), func(h *harness) {
		silent, busy, member, lapsed := h.dial(), h.dial(), h.dialAs("app"), h.dialAs("app")
		lapsed.ask("RESET", "+RESET")
		time.Sleep(guestLife - time.Second)
		busy.ask("RESET;AUTH app x", "+RESET", "-WRONGPASS")
		time.Sleep(2 * time.Second)
		for _, guest := range []*client{silent, busy, lapsed} {
			if _, err := guest.socket.Write([]byte("PING\r\n")); err == nil {
				h.Error("a guest is still connected")
			}
		}
		member.ask("PING", "+PONG")
	})
}

func TestAStalledHandshakeEnds(t *testing.T) {
	withServer(t, Config{Limits: Limits{MaxClients: 1}}, func(h *harness) {
		var stalled []*client
		for range 2 { // one is over the limit
			near, far := net.Pipe()
			h.listener.sockets <- tls.Server(far, new(tls.Config))
			c := &client{h.T, near, bufio.NewReader(near)}
			c.write("\x16\x03")
			stalled = append(stalled, c)
		}
		for _, c := range stalled {
			c.expectClosed()
		}
		time.Sleep(time.Second)
		h.dial().ask("PING", "+PONG")
	})
}

func TestErrorsEchoNoPassword(t *testing.T) {
	withServer(t, withUsers(t, "root admin"), func(h *harness) {
		guest, root := h.dial(), h.dialAs("root")
		for c, lines := range map[*client][]string{
			guest: {"AUHT hunter2", "HELLO 3 hunter2", "AUTH hunter2 x", "AUTH a b hunter2", `"AUTH hunter2"`},
			root: {
				"HELLO 3 AUTH root my hunter2", "MIGRATE h 1 k 0 1 AUTH2 u hunter2", "> auth hunter2", `"auth hunter2"`,
				"CONFIG SET requirepass hunter2", `CONFIG "SET requirepass hunter2"`, "ACL SETUSER u >hunter2", "DYNO.LOCAL AUTH hunter2",
			},
		} {
			for _, line := range lines {
				c.write(line + "\r\n")
				if reply := c.line(); reply[0] != '-' || strings.Contains(reply, "hunter2") {
					h.Errorf("%s: %s", line, reply)
				}
			}
		}
	})
}
