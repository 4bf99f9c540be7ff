package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"dynonode/internal/node"
	"dynonode/test/linear"
)

const smallQuota = 512 << 10

var kilobyte = strings.Repeat("v", 1000)

func withQuota(cfg *node.Config) { cfg.MaxDisk = smallQuota }

// fillUp writes until every node is full by some margin, so that small deletes do not change that.
func (c *Cluster) fillUp() {
	c.t.Helper()
	a := c.Nodes[0]
	for i := range 16 { // these reach every group
		for n := 0; a.Do("SET {%d}filler:%d %s", i, n, strings.Repeat(kilobyte, 10)) == "OK"; n++ {
			time.Sleep(100 * time.Millisecond)
		}
	}
	for _, n := range c.Nodes {
		n.Stop()
		n.Config.MaxDisk = smallQuota * 9 / 10
		n.Start()
		c.AwaitHealthy()
	}
}

func TestAFullStoreRefusesGrowthAndDrains(t *testing.T) {
	const library = "#!lua name=lib\n" +
		"redis.register_function('plain', function(keys) return redis.call('get', keys[1]) end)\n" +
		"redis.register_function{function_name='allowed', flags={'allow-oom'}, callback=function(keys) return redis.call('set', keys[1], 'v') end}"
	Run(t, layout(6).with(withQuota), func(t *testing.T, c *Cluster) {
		a := c.Node("a")
		levels := []string{"DC_QUORUM", "DC_ONE"}
		// The first tag is in one group with itself, and in another than the second.
		far := 0
		for a.Replicas(fmt.Sprint(far))[0] == a.Replicas("near")[0] {
			far++
		}
		expand := func(line string, level int) []string {
			line = strings.NewReplacer("@", fmt.Sprintf("{near}%d", level), "^", fmt.Sprintf("{%d}%d", far, level)).Replace(line)
			return strings.Fields(line)
		}
		client := a.Dial("DC_QUORUM")
		client.Do("FUNCTION", "LOAD", library)
		for level := range levels {
			for _, line := range []string{
				"RPUSH @q 1 2 3 4 5 6 7 8 9", "SADD @s a b c", "ZADD @z 1 a 2 b", "HSET @h a 1 b 2", "MSET @k v @old v",
				"XADD @x 1-1 f v", "XADD @x 2-1 f v", "XGROUP CREATE @x g 0",
			} {
				client.Do(expand(line, level)...)
			}
		}
		client.Close()
		c.fillUp()

		for level, name := range levels {
			client := a.Dial(name)
			for _, line := range []string{"SET @k w", "RPUSH @q 0", "XADD @x * f v", "COPY @k ^k", "MSETNX @new v ^new v", "FCALL plain 1 @k"} {
				if reply := client.Do(expand(line, level)...); !strings.HasPrefix(reply, "-OOM command not allowed") {
					t.Errorf("%s at %s answers %s", line, name, reply)
				}
			}
			for _, line := range []string{
				"LMOVE @q @busy LEFT RIGHT", "LMOVE @q ^busy LEFT RIGHT", "BRPOPLPUSH @q @busy 1", "LPOP @q", "LREM @busy 1 1", "LTRIM @q 1 -1",
				"SMOVE @s ^s a", "SPOP @s", "ZPOPMIN @z", "HDEL @h a", "HEXPIRE @h 100 FIELDS 1 b", "EXPIRE @k 100", "GETEX @k PERSIST",
				"XREADGROUP GROUP g me COUNT 1 STREAMS @x >", "XAUTOCLAIM @x g you 0 0", "XACK @x g 1-1", "XDEL @x 1-1", "XTRIM @x MAXLEN 0",
				"RENAME @old ^renamed", "GETDEL ^renamed", "FCALL allowed 1 @k",
			} {
				if reply := client.Do(expand(line, level)...); strings.HasPrefix(reply, "-") || reply == linear.Nil || reply == "0" && line[:4] != "XTRI" {
					t.Errorf("%s at %s answers %s", line, name, reply)
				}
			}
			keys := expand("2 @q ^taken", level)
			for script, refused := range map[string]bool{
				"return redis.call('sadd', KEYS[2], 'x')":                               true,
				"return redis.call('set', 'undeclared', 'x')":                           true,
				"#!lua\nreturn redis.call('lpop', KEYS[1])":                             true,
				"return redis.call('llen', KEYS[1])":                                    false,
				"return redis.call('sadd', KEYS[2], redis.call('lpop', KEYS[1]))":       false,
				"#!lua flags=allow-oom\nreturn redis.call('sadd', KEYS[2], 'anything')": false,
			} {
				reply := client.Do(append([]string{"EVAL", script}, keys...)...)
				if strings.HasPrefix(reply, "-OOM") != refused || strings.HasPrefix(reply, "-") != refused {
					t.Errorf("%q at %s answers %s", script, name, reply)
				}
			}
			replies := client.Pipeline([]string{"MULTI"}, expand("LPOP @q", level), expand("SET ^k v", level), []string{"EXEC"})
			if !strings.HasPrefix(replies[3], "-OOM") {
				t.Errorf("EXEC at %s answers %s", name, replies[3])
			}
			client.Close()
		}

		a.Do("DEL %s", a.Do("KEYS *filler*"))
		c.Await(time.Minute, "there is room again", func() bool { return a.Do("MSET near v %d v", far) == "OK" })
	})
}

// fillPastTheCeiling sets keys with a suffix such as "EX 1", stops a node, and gives it a quota of half of what they take.
func (c *Cluster) fillPastTheCeiling(n *Node, suffix string) {
	for i := range 100 {
		c.Nodes[0].Expect("OK", "SET old:%d %s %s", i, strings.Repeat(kilobyte, 10), suffix)
	}
	c.AwaitQuiet()
	n.Stop()
	n.Config.MaxDisk = smallQuota
}

// restartPastTheCeiling is fillPastTheCeiling for a node that is to miss nothing.
func (c *Cluster) restartPastTheCeiling(n *Node, suffix string) {
	c.fillPastTheCeiling(n, suffix)
	n.Start()
	c.AwaitHealthy()
}

func TestAHomePastItsCeilingStillReadsDeletesAndReaps(t *testing.T) {
	Run(t, layout(1, 1), func(t *testing.T, c *Cluster) {
		home := c.DC("dc1")[0]
		c.restartPastTheCeiling(home, "EX 300")
		home.Expect("10000", "%s STRLEN old:0", eachSafe)
		home.Expect("1", "%s DEL old:0", eachSafe)
		c.Await(10*time.Minute, "the reaper has made room", func() bool { return home.Do("SET new v") == "OK" })
	})
}

func TestAReplicaPastItsCeilingFetchesTheDeletesThatItHasMissed(t *testing.T) {
	Run(t, layout(3).with(noHints), func(t *testing.T, c *Cluster) {
		a, _, away := c.abc()
		c.fillPastTheCeiling(away, "")
		for i := range 100 {
			a.Expect("1", "DEL old:%d", i)
			a.Expect("OK", "SET new:%d v", i)
		}
		away.Start()
		c.AwaitQuiet()
		c.expectEverywhere("v", "GET new:0")
	})
}

func TestAHomePastItsCeilingDeletesALargeKeyThatItLacks(t *testing.T) {
	Run(t, layout(1, 1), func(t *testing.T, c *Cluster) {
		home, far := c.DC("dc1")[0], c.DC("dc2")[0]
		c.restartPastTheCeiling(home, "")
		far.Expect("OK", "SET large v")
		fillSet(far, "large", "member", 1000)
		home.Expect("1", "%s DEL large", eachSafe)
		far.Expect("0", "EXISTS large")
	})
}

func TestADataCentrePastItsCeilingTakesNoElementsFromAWrite(t *testing.T) {
	Run(t, layout(1, 1), func(t *testing.T, c *Cluster) {
		home, far := c.DC("dc1")[0], c.DC("dc2")[0]
		home.Expect("OK", "SET large v")
		fillSet(home, "large", "member", 1000)
		c.restartPastTheCeiling(far, "")
		if reply := home.Do("%s SADD large more", eachSafe); !strings.HasPrefix(reply, "-UNCERTAIN") {
			t.Errorf("SADD gives %s", reply)
		}
		far.Expect("1000", "DYNO.LOCAL SCARD large")
	})
}

func TestAReplicaPastItsCeilingFetchesTheRemovalsThatItHasMissed(t *testing.T) {
	Run(t, layout(3).with(noHints), func(_ *testing.T, c *Cluster) {
		a, _, away := c.abc()
		a.Expect("2", "SADD s gone kept")
		c.fillPastTheCeiling(away, "")
		a.Expect("1", "SREM s gone")
		for i := range 3 { // these push the removal out of the latest entries
			a.Expect("OK", "SET later:%d v", i)
		}
		away.Start()
		c.Await(5*time.Minute, "the removal has arrived", func() bool { return away.Do("DYNO.LOCAL SMEMBERS s") == "kept" })
	})
}

func TestALeavingNodePassesOnTheHintsThatAFullReplicaRefuses(t *testing.T) {
	Run(t, layout(2, 1), func(t *testing.T, c *Cluster) {
		leaver, full := c.DC("dc1")[0], c.DC("dc2")[0]
		c.restartPastTheCeiling(full, "")
		c.DC("dc1")[1].Stop()
		leaver.Expect("OK", "DC_ONE SET refused v")
		c.DC("dc1")[1].Start()
		c.AwaitHealthy()
		time.Sleep(10 * time.Second)
		if leaver.Metric("dynonode_hints_pending") == 0 {
			t.Fatal("no hint is left")
		}
		if err := leaver.Decommission(true); err != nil {
			t.Fatal(err)
		}
	})
}

func TestAFullDataCentreMakesNoHintsOfWhatItRefuses(t *testing.T) {
	Run(t, layout(1, 2), func(t *testing.T, c *Cluster) {
		near, far := c.DC("dc1")[0], c.DC("dc2")
		c.fillPastTheCeiling(far[0], "")
		far[1].Stop()
		far[1].Config.MaxDisk = smallQuota
		for _, n := range far {
			n.Start()
		}
		c.AwaitHealthy()
		near.Expect("OK", "SET refused v")
		time.Sleep(time.Minute)
		if hints := far[0].Metric("dynonode_hints_pending") + far[1].Metric("dynonode_hints_pending"); hints > 0 {
			t.Errorf("%v hints have been made", hints)
		}
	})
}
