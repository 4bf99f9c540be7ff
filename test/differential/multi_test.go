package differential

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"dynonode/test/cluster"
)

// The replies inside an EXEC are compared byte for byte, so none may depend on the time.
var multiGrammar = typesGrammar.with(grammar{
	"command": "make|make|string|transfer|look|look|blocking|other",
	"look":    "LRANGE key 0 -1|ZRANGE key 0 -1 WITHSCORES|HMGET key f g|SCARD key|TYPE key|EXISTS key key|SORT key ALPHA GET {t}* GET *|PERSIST key",
	"other":   "PING|ECHO value|UNWATCH|SELECT 0|NOSUCH|MULTI|WATCH key",
	"blocking": `BLPOP key key wait|BRPOP key wait|BLMOVE key key side side wait|BRPOPLPUSH key key wait|BZPOPMIN key key wait|
		BZPOPMAX key wait|BLMPOP wait 2 key key side|BLMPOP wait 1 key side COUNT 2|BZMPOP wait 2 key key MIN|BZMPOP wait 1 key MAX COUNT 0`,
	"wait": "0.001|0.001|0.001|0.0001|1e-3|-1|x|1e30|inf",
	"side": "LEFT|RIGHT|left|right|UP",
})

func checkMulti(p *pair) {
	g := p.generator()
	for range *steps / 4 {
		commands := [][]string{{"MULTI"}}
		for range g.IntN(8) {
			commands = append(commands, multiGrammar.line(g))
		}
		p.pipeline(append(commands, []string{g.mostly("EXEC", []string{"EXEC", "DISCARD"})})...)
	}
	p.script(`
		EXEC
		DISCARD
		MULTI
		SELECT 1
		SET k one
		SELECT 99
		MSET a 1 b
		SELECT 0
		SET k zero
		EXEC
		MULTI
		EXEC now
		EXEC
		MULTI
		SET k two
		FLUSHDB
		DBSIZE
		EXEC
		SELECT 1
		GET k
		SELECT 0`)
}

// checkWatch has another client do something between a WATCH and its EXEC.
func checkWatch(p *pair) {
	other := p.connect(p.t, "2")
	for _, between := range []string{
		"GET a", "SET a 1", "SET z 1", "HSET h g 1", "HSET h f 1", "HDEL h absent", "SADD absent m", "SETNX a 2", "DEL h", "INCR a",
		"EXPIRE a 10000", "RENAME h absent", "LPOP absent", "FLUSHALL", "SET absent 1\nDEL absent",
	} {
		p.script("DEL a h z absent\nSET a 1\nHSET h f 1")
		node := p.node()
		p.compare(node, [][]string{{"WATCH", "a", "h"}, {"WATCH", "absent"}})
		other.script(between)
		p.compare(node, [][]string{{"MULTI"}, {"INCR", "done"}, {"EXEC"}, {"MULTI"}, {"INCR", "done"}, {"EXEC"}})
	}
	p.script(`
		WATCH a
		INCR a
		MULTI
		EXEC
		WATCH a
		INCR a
		UNWATCH
		MULTI
		EXEC
		SET brief 1 PX 1500
		WATCH brief
		BLPOP nothing 1.6
		MULTI
		EXEC
		WATCH brief
		MULTI
		EXEC`)
}

func checkBlocking(p *pair) {
	g := p.generator()
	rules := multiGrammar.with(grammar{"command": "make|blocking|look"})
	for range *steps / 60 { // Redis looks at its timeouts only ten times a second
		p.derived(g, rules, 12)
	}
	other := p.connect(p.t, "2")
	for wait, write := range map[string]string{
		"BLPOP a b 0": "RPUSH b 1 2", "BRPOP a b 20": "RPUSH a 1 2", "BLMOVE a b LEFT RIGHT 0": "LPUSH a 1 2",
		"BRPOPLPUSH a b 0": "SET b 1; LPUSH a 1", "BLMPOP 0 2 a b RIGHT COUNT 2": "RPUSH c 1 2 3\nRENAME c b",
		"BZPOPMIN a b 0": "ZADD b 1 x 2 y", "BZPOPMAX a 0": "SET a 1\nDEL a\nZADD a 1 x 2 y", "BZMPOP 0 1 a MIN": "ZINCRBY a 0.5 x",
		"BLPOP a b 20": "SET a 1; RPUSH b 1", "BLMPOP 0 2 a b LEFT": "SET a 1; RPUSH b 1", "BZMPOP 0 2 a b MAX": "SET a 1; ZADD b 1 x",
		"XREAD BLOCK 0 STREAMS a b $ $": "SET a 1; XADD b 1-1 f v",
		"BLPOP a 0":                     "MULTI\nRPUSH a 1\nLPOP a\nEXEC\nRPUSH a 2",
		"BLPOP {t}a {t}b 0":             "MULTI\nRPUSH {t}b 1\nRPUSH {t}a 2\nEXEC",
	} {
		p.same("DEL", "a", "b")
		p.blocked(strings.Fields(wait), func() {
			// One pipeline keeps its order only within a group.
			for pipeline := range strings.SplitSeq(write, ";") {
				other.script(pipeline)
			}
		})
		p.script("TYPE a\nTYPE b")
	}
}

// blocked compares the replies to a command that waits for what meanwhile does.
func (p *pair) blocked(args []string, meanwhile func()) {
	p.t.Helper()
	keys := p.oracle.do(append([]string{"COMMAND", "GETKEYS"}, args...)...).elements
	p.awaitQueues(0)
	sides := []*client{p.oracle, p.node()}
	for _, side := range sides {
		side.send(args)
		watcher := dial(p.t, side.socket.RemoteAddr().String())
		for deadline := time.Now().Add(time.Minute); !slices.Contains(strings.Fields(watcher.do("INFO", "clients").text), "blocked_clients:1"); {
			if time.Now().After(deadline) {
				p.t.Fatalf("%q does not block", args)
			}
		}
	}
	// A node counts a client as blocked before the stewards have it in their queues. A write that came first would
	// leave the client its choice of keys.
	p.awaitQueues(len(keys))
	meanwhile()
	want, got := sides[0].read(), sides[1].read()
	p.expect(want.raw == got.raw, reply{raw: got.raw + " in place of " + want.raw}, args...)
}

// awaitQueues waits until the given number of keys, in the whole cluster, have a queue of blocked clients.
func (p *pair) awaitQueues(keys int) {
	p.t.Helper()
	if p.cluster == nil {
		return
	}
	err := cluster.Await(func() error {
		awaited, err := p.cluster.Total("dynonode_awaited_keys")
		if err == nil && int(awaited) != keys {
			return fmt.Errorf("clients wait for %v keys, not for %d", awaited, keys)
		}
		return err
	})
	if err != nil {
		p.t.Fatal(err)
	}
}
