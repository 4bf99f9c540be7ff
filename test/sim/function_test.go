package sim

import (
	"strings"
	"testing"
	"time"
)

// load stores a library with one function, which returns the result of a Lua expression.
func (n *Node) load(t *testing.T, library, function, expression string) {
	t.Helper()
	n.expectWords(t, library, "FUNCTION", "LOAD", "REPLACE",
		"#!lua name="+library+"\nredis.register_function('"+function+"', function(keys) return "+expression+" end)")
}

func TestLibrariesOutliveAFlushAndAPowerCut(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		a, b, _ := c.abc()
		a.load(t, "gone", "old", "0")
		a.load(t, "counters", "bump", "redis.call('incr', keys[1])")
		b.Expect("OK", "FUNCTION DELETE gone")
		b.Expect("OK", "FLUSHALL")
		for _, n := range c.Nodes {
			n.PowerCut()
		}
		for _, n := range c.Nodes {
			n.Start()
		}
		c.AwaitHealthy()
		for _, n := range c.Nodes {
			n.Expect("1", "FCALL bump 1 %s", n.Name)
			n.Expect("-ERR", "FCALL old 0")
		}
		a.Expect("3", "DBSIZE")
	})
}

func TestAMonitorSeesTheNameOfAFunctionInATransaction(t *testing.T) {
	Run(t, layout(1), func(t *testing.T, c *Cluster) {
		n := c.Nodes[0]
		n.load(t, "lib", "seven", "7")
		monitor, client := n.Dial(""), n.Dial("")
		defer monitor.Close()
		defer client.Close()
		monitor.Do("MONITOR")
		client.Pipeline(lines("MULTI; FCALL seven 0; EXEC")...)
		for line := ""; !strings.HasSuffix(line, `"FCALL" "seven" "0"`); {
			var err error
			if line, err = monitor.read(); err != nil {
				t.Fatalf("no such line has come: %v", err)
			}
		}
	})
}

func TestNoCallRunsOlderCodeOnceALoadHasBeenAnswered(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		a, b, away := c.abc()
		a.load(t, "lib", "version", "1")
		b.Expect("1", "FCALL version 0")
		a.load(t, "lib", "version", "2")
		b.Expect("2", "FCALL version 0")

		// A node that cannot be told trusts its copy only until the load is answered.
		away.Expect("2", "FCALL version 0")
		c.Split(away)
		a.load(t, "lib", "version", "3")
		away.Expect("-NOQUORUM", "FCALL version 0")
		away.Expect("2", "DC_ONE FCALL version 0")
		away.Expect("-NOQUORUM", "FCALL version 0")
		c.Heal()
		c.AwaitHealthy()
		away.Expect("3", "FCALL version 0")
	})
}

func TestACallSurvivesTheLossOfItsSteward(t *testing.T) {
	Run(t, layout(5), func(t *testing.T, c *Cluster) {
		replicas := c.Nodes[0].Replicas("n")
		steward, client := replicas[0], replicas[1]
		client.load(t, "lib", "bump", "redis.call('incr', keys[1])")
		client.Expect("1", "FCALL bump 1 n")
		client.Expect("OK", "SCRIPT FLUSH")
		steward.Kill()
		client.Expect("2", "FCALL bump 1 n")
	})
}

func TestLibrariesLoadedApartMergeAlikeEverywhere(t *testing.T) {
	Run(t, layout(1, 1), func(t *testing.T, c *Cluster) {
		east, west := c.Nodes[0], c.Nodes[1]
		c.Split(east)
		east.load(t, "first", "shared", "1")
		west.load(t, "second", "shared", "2")
		west.load(t, "third", "own", "3")
		c.Heal()
		c.AwaitQuiet()
		time.Sleep(time.Second)
		for _, n := range c.Nodes {
			n.Expect("1", "FCALL shared 0")
			n.Expect("3", "FCALL own 0")
		}
		east.load(t, "fourth", "later", "4")
		east.Expect("OK", "FUNCTION DELETE first")
		east.Expect("2", "FCALL shared 0")

		west.Expect("3", "FCALL own 0")
		east.Expect("OK", "DC_EACH_SAFE_QUORUM FUNCTION DELETE third")
		west.Expect("-ERR", "FCALL own 0")
	})
}

func TestWhatRelease1CannotReadWaitsForTheUpgrade(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		const refusal = "is not available until every node of the cluster has been upgraded"
		stopUnderProtocol1(t, c)
		a, b, late := c.abc()
		a.Start()
		b.Start()
		c.Await(time.Minute, "protocol 1 serves", func() bool { return a.Do("HSET h f v") == "1" })
		a.expectWords(t, "-ERR 'function|load' "+refusal, "FUNCTION", "LOAD", "#!lua name=lib\nredis.register_function('f', function() end)")
		a.expectWords(t, "-ERR 'fcall' "+refusal, "FCALL", "f", "0")
		a.expectWords(t, "-ERR 'hexpire' "+refusal, "HEXPIRE", "h", "9", "FIELDS", "1", "f")
		a.expectWords(t, "-ERR 'hexpire' "+refusal, "EVAL", "return redis.call('hexpire', KEYS[1], 9, 'fields', 1, 'f')", "1", "h")
		a.expectWords(t, "running_script", "FUNCTION", "STATS")
		late.Start()
		c.Await(time.Minute, "the cluster has switched", func() bool { return a.Status().Protocol == 2 })
		a.load(t, "lib", "f", "1")
		a.Expect("1", "FCALL f 0")
	})
}
