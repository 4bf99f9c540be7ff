package differential

import (
	"slices"
	"strings"
)

// listener is a connection to Redis and one to a node, whose replies need not pair
// up with their commands.
type listener struct {
	*pair
	want, got *client
}

func (p *pair) listener() listener {
	p.turn++
	l := listener{p, dial(p.t, p.redis), dial(p.t, p.targets[p.turn%len(p.targets)])}
	protocol := p.oracle.do("HELLO").elements[5].text
	l.want.do("HELLO", protocol)
	l.got.do("HELLO", protocol)
	return l
}

// run compares all that arrives until the reply to a PING that follows the lines.
func (l listener) run(lines ...string) {
	l.t.Helper()
	const end = "the-end"
	var commands [][]string
	for _, line := range append(lines, "PING "+end) {
		commands = append(commands, strings.Fields(line))
		l.cover(strings.Fields(line)...)
	}
	l.want.send(commands...)
	l.got.send(commands...)
	for want := (reply{}); !strings.Contains(want.raw, end); {
		want = l.want.read()
		if got := l.got.read(); want.raw != got.raw {
			l.t.Fatalf("%q\nredis:    %.300q\ndynonode: %.300q", lines, want.raw, got.raw)
		}
	}
}

func checkPubSub(p *pair) {
	a, b := p.listener(), p.listener()
	a.run("UNSUBSCRIBE", "PUNSUBSCRIBE", "SUNSUBSCRIBE", "UNSUBSCRIBE x y", "SUBSCRIBE")
	a.run("SET k v", "SUBSCRIBE news sport news", "PSUBSCRIBE n*", "SSUBSCRIBE news", "GET k", "CLIENT GETNAME", "PING", "PING a b", "nonsense")
	b.run("SUBSCRIBE news", "PSUBSCRIBE n* [st]port", "SSUBSCRIBE a b")
	for range p.nodes {
		p.script(`
			PUBLISH news 1
			ECHO between
			SPUBLISH news 2
			PUBLISH news
			SET k w
			PUBLISH sport 3
			PUBLISH nobody 4
			GET k
			SPUBLISH sport 5
			MULTI
			PUBLISH news 6
			INCR n
			SPUBLISH a 7
			PUBSUB NUMPAT
			EXEC
			MULTI
			PUBLISH news never
			DISCARD
			PUBSUB NUMSUB news sport none news
			PUBSUB NUMSUB
			PUBSUB SHARDNUMSUB news a none
			PUBSUB CHANNELS s*
			PUBSUB CHANNELS a b
			PUBSUB SHARDCHANNELS n?ws
			PUBSUB nonsense`)
	}
	const announce = "redis.call('set', KEYS[1], 1) redis.call('publish', 'news', ARGV[1])"
	p.pipeline([]string{"EVAL", announce, "1", "k", "alone"}, []string{"MULTI"}, []string{"EVAL", announce, "1", "k", "queued"}, []string{"EXEC"})
	p.same("PUBLISH", "news", "")
	p.same("PUBLISH", "n\r\n\x00", strings.Repeat("\r\n", 200<<10))
	all := p.node().do("PUBSUB", "CHANNELS")
	p.expect(slices.Equal(all.texts(), []string{"news", "sport"}), all, "PUBSUB", "CHANNELS")
	help := p.node().do("PUBSUB", "HELP")
	p.expect(slices.Contains(help.texts(), "PUBSUB HELP"), help, "PUBSUB", "HELP")

	a.run("UNSUBSCRIBE news none", "UNSUBSCRIBE", "PUNSUBSCRIBE", "GET k", "SUNSUBSCRIBE", "GET k")
	b.run("RESET", "GET k")
	p.script(`
		PUBLISH news 8
		PUBSUB CHANNELS
		PUBSUB SHARDCHANNELS
		PUBSUB NUMPAT`)
	a.run()
	b.run()
}
