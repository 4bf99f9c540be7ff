package sim

import (
	"strings"
	"sync"
	"testing"
	"time"
)

func (n *Node) expectWords(t *testing.T, prefix string, args ...string) string {
	t.Helper()
	client := n.Dial("")
	defer client.Close()
	reply := client.Do(args...)
	if !strings.HasPrefix(reply, prefix) {
		t.Fatalf("%q through %s: got %q, want %q", args, n, reply, prefix)
	}
	return reply
}

func TestAScriptRunsThroughAnyNode(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		sha := c.Nodes[0].expectWords(t, "", "SCRIPT", "LOAD", "return redis.call('incr', KEYS[1])")
		c.Nodes[0].Kill()
		c.Nodes[0].Start()
		c.AwaitHealthy()
		c.Nodes[0].Expect("1", "EVALSHA %s 1 n", sha)
		c.Nodes[1].Expect("2", "EVALSHA %s 1 n", sha)
		c.Nodes[2].Expect("OK", "SCRIPT FLUSH")
		c.Nodes[0].expectWords(t, "-NOSCRIPT", "EVALSHA", sha, "1", "n")
	})
}

func TestRacingScriptsAreAtomicAndReachEveryReplica(t *testing.T) {
	const source = `
		local seen = tonumber(redis.call('get', KEYS[1]) or 0)
		redis.call('set', KEYS[1], seen + 1)
		redis.call('incr', KEYS[2])
		redis.call('hincrby', '{a}undeclared', 'n', 1)
		return redis.call('incr', KEYS[2]) - 2 * seen`
	Run(t, layout(5), func(t *testing.T, c *Cluster) {
		race(c, func(_ int, client *Client) {
			for range 20 {
				if reply := client.Do("EVAL", source, "2", "a", "b"); reply != "2" {
					t.Errorf("EVAL: %s", reply)
					return
				}
			}
		})
		c.AwaitQuiet()
		for _, n := range c.Nodes[0].Replicas("a") {
			n.Expect("120", "DYNO.LOCAL GET a")
			n.Expect("120", "DYNO.LOCAL HGET {a}undeclared n")
		}
		for _, n := range c.Nodes[0].Replicas("b") {
			n.Expect("240", "DYNO.LOCAL GET b")
		}
	})
}

func TestWhatAFailedScriptLeaves(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		const write, tooLarge = "redis.call('incr', KEYS[1]) ", "pcall(string.rep, 'x', 1e12)"
		n := c.Nodes[0]
		// A script that raises an error keeps its earlier writes. One that is stopped keeps none.
		n.expectWords(t, "-ERR", "EVAL", write+"redis.call('set', 'kept', 1) redis.call('nosuchcommand')", "1", "a")
		n.expectWords(t, "-ERR Script stopped at the memory limit", "EVAL", "redis.call('set', 'b', 1) "+tooLarge, "0")
		n.expectWords(t, "-ERR Script stopped at the memory limit", "EVAL", write+tooLarge, "1", "a")
		n.expectWords(t, "-ERR Script stopped at the memory limit", "EVAL",
			"redis.call('set', KEYS[1], ('x'):rep(2^23)) for i = 1, 1000 do redis.call('copy', KEYS[1], '{a}' .. i) end", "1", "a")
		n.expectWords(t, "-ERR", "DYNO.LOCAL", "EVAL_RO", "return redis.call('get', KEYS[1])", "1", "a")

		client := n.Dial("")
		defer client.Close()
		replies := client.Pipeline([]string{"MULTI"}, []string{"INCR", "a"}, []string{"EVAL", write + tooLarge, "1", "a"}, []string{"EXEC"})
		if !strings.HasPrefix(replies[3], "-ERR Script stopped") {
			t.Fatalf("EXEC: %s", replies[3])
		}
		n.Expect("1 1", "MGET a kept")
		n.Expect("0", "EXISTS b {a}1")
	})
}

// Redis refuses these, but release 1 did not.
func TestAReadOnlyScriptRunsAnyCommandThatOnlyReads(t *testing.T) {
	Run(t, layout(1), func(t *testing.T, c *Cluster) {
		const call = "return redis.call(unpack(ARGV))"
		n := c.Nodes[0]
		n.Expect("1", "PFADD h a")
		n.Expect("1", "RPUSH l 7")
		n.expectWords(t, "1", "EVAL_RO", call, "1", "h", "PFCOUNT", "h")
		n.expectWords(t, "7", "EVAL_RO", call, "1", "l", "SORT", "l")
		n.expectWords(t, "0", "EVAL_RO", call, "1", "b", "BITFIELD", "b", "GET", "u8", "0")
		n.expectWords(t, "-ERR Write commands are not allowed", "EVAL_RO", call, "1", "l", "SORT", "l", "STORE", "l")
	})
}

func TestOnlyAScriptThatEndsPublishes(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		subscriber := c.Nodes[1].Dial("")
		defer subscriber.Close()
		subscriber.Do("SUBSCRIBE", "news")
		c.Nodes[0].expectWords(t, "-ERR Script stopped", "EVAL", "redis.call('publish', 'news', 'lost') string.rep('x', 1e12)", "0")
		c.Nodes[0].expectWords(t, "0", "EVAL", "return redis.call('publish', 'news', 'sent')", "0")
		c.AwaitQuiet()
		if first := subscriber.Do("PING"); first != "message news sent" {
			t.Fatalf("the subscriber got %q", first)
		}
	})
}

// A script takes its undeclared keys in its own order. If it waited for one that is locked, two could wait
// for each other until their time is up.
func TestScriptsThatTakeKeysInOppositeOrdersDoNotWaitForEachOther(t *testing.T) {
	const both = `redis.call('INCR', ARGV[1]) return redis.call('INCR', ARGV[2])`
	Run(t, layout(6), func(t *testing.T, c *Cluster) {
		steward := c.Nodes[0].Replicas("{06S}")[0] // of slot 0, where a script with no keys runs
		near := keysWhere(steward, 1, func(replicas []*Node) bool { return replicas[0] == steward })[0]
		far := keysWhere(steward, 1, func(replicas []*Node) bool { return replicas[0] != steward })[0]
		var clients sync.WaitGroup
		for i, keys := range [][]string{{near, far}, {far, near}} {
			clients.Go(func() {
				client := steward.Replicas(near)[i+1].Dial("")
				defer client.Close()
				for range 10 {
					began := time.Now()
					reply := client.Do("EVAL", both, "0", keys[0], keys[1])
					if took := time.Since(began); strings.HasPrefix(reply, "-") || took > 500*time.Millisecond {
						t.Errorf("after %v: %s", took, reply)
					}
				}
			})
		}
		clients.Wait()
		steward.Expect("20 20", "MGET %s %s", near, far)
	})
}
