package sim

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"dynonode/coordinator"
	"dynonode/internal/node"
	"dynonode/internal/server"
	"dynonode/test/linear"
	"dynonode/test/simnet"
)

func TestTheLaterWriteWinsWhateverTheClocksSay(t *testing.T) {
	Run(t, layout(3), func(_ *testing.T, c *Cluster) {
		a, b, third := c.abc()
		a.Skew(5 * time.Second)
		a.Expect("OK", "SET k 1")
		b.Expect("OK", "SET k 2")
		third.Expect("2", "GET k")
		for _, n := range c.Nodes {
			n.Skew(-time.Hour)
		}
		third.Expect("3", "INCR k")
		third.Expect("1", "DEL k")
		b.Expect(linear.Nil, "GET k")
	})
}

func TestBothSidesOfASplitServeAndEveryIncrementCounts(t *testing.T) {
	Run(t, layout(3, 3).with(noRepair), func(_ *testing.T, c *Cluster) {
		east, west := c.DC("dc1"), c.DC("dc2")
		c.Split(east...)
		east[0].Expect("OK", "SET k east")
		west[0].Expect("OK", "SET k west")
		for i := range 100 {
			east[i%3].Expect(fmt.Sprint(i+1), "INCR n")
			west[i%3].Expect(fmt.Sprint(i+1), "DC_SAFE_QUORUM INCR n")
		}
		for _, n := range c.Nodes {
			// The read finds the other side silent. A write that did so would have been sent, and be UNCERTAIN.
			n.Expect("-NOQUORUM", "DC_EACH_SAFE_QUORUM GET refused")
			n.Expect("-NOQUORUM", "DC_EACH_SAFE_QUORUM SET refused v")
		}
		c.Heal()
		c.AwaitQuiet()
		c.expectEverywhere("west", "GET k")
		c.expectEverywhere("200", "GET n")
		c.expectEverywhere(linear.Nil, "GET refused")
		west[2].Expect("201", "DC_EACH_SAFE_QUORUM INCR n")
	})
}

func TestTheMajorityOfOneIsOne(t *testing.T) {
	Run(t, layout(1, 1), func(t *testing.T, c *Cluster) {
		start := time.Now()
		c.Node("a").Expect("OK", "SET k v")
		c.Node("b").Expect("1", "INCR n")
		c.Node("b").Expect("1", "DC_SAFE_QUORUM GET n")
		if took := time.Since(start); took >= c.options.Far {
			t.Errorf("local levels took %v, as if they had waited for the other data centre", took)
		}
	})
}

func TestADataCentreThatRestartsAloneServes(t *testing.T) {
	Run(t, layout(3, 3), func(_ *testing.T, c *Cluster) {
		for _, n := range c.Nodes {
			n.PowerCut()
		}
		west := c.DC("dc2") // which has none of the seeds
		for _, n := range west {
			n.Start()
		}
		c.AwaitHealthy()
		west[0].Expect("OK", "SET k 1")
		west[1].Expect("2", "DC_SAFE_QUORUM INCR k")
	})
}

func TestAConnectionsLevelBeatsAPrefixsWhichBeatsTheNodes(t *testing.T) {
	Run(t, layout(3).with(func(cfg *node.Config) {
		cfg.Prefixes = []server.PrefixLevels{{Prefix: "cache:", Read: coordinator.One, Write: coordinator.One}}
	}), func(_ *testing.T, c *Cluster) {
		a, b, third := c.abc()
		b.Stop()
		third.Stop()
		a.Expect("-NOQUORUM", "INCR n")
		a.Expect("1", "INCR cache:n")
		a.Expect("-NOQUORUM", "DC_QUORUM INCR cache:n")
	})
}

func TestAPipelineKeepsItsOrderAcrossPaths(t *testing.T) {
	Run(t, layout(5), func(t *testing.T, c *Cluster) {
		for _, n := range c.Nodes {
			client := n.Dial("")
			var commands [][]string
			for line := range strings.SplitSeq("SET k 1;SET k 2;GET k;INCR k;SET j 9;INCR k;GET k;DEL k;MSETNX k 7;GET k;GET j", ";") {
				commands = append(commands, strings.Fields(line))
			}
			if got := strings.Join(client.Pipeline(commands...), " "); got != "OK OK 2 3 OK 4 4 1 1 7 9" {
				t.Errorf("through %s: %s", n, got)
			}
			client.Close()
		}
	})
}

// hammer increments key through nodes until the returned function is called.
func hammer(nodes []*Node, level, key string) (stop func() []*linear.Op) {
	history, done := linear.NewHistory(), make(chan struct{})
	var clients sync.WaitGroup
	for id, n := range nodes {
		clients.Go(func() {
			client := n.Dial(level)
			defer client.Close()
			for {
				op := history.Begin(id, n.Name, "INCR", key)
				history.End(op, client.Do(op.Args...))
				select {
				case <-done:
					return
				case <-time.After(time.Millisecond):
				}
			}
		})
	}
	return func() []*linear.Op {
		close(done)
		clients.Wait()
		return history.ByKey()[key]
	}
}

func TestUpdatesOutliveTheirStewardAndItComesBackWithoutErrors(t *testing.T) {
	type fault struct{ harm, cure func(*Node) }
	for name, f := range map[string]fault{
		"killed": {(*Node).Kill, (*Node).Start}, "powered off": {(*Node).PowerCut, (*Node).Start},
		"paused": {(*Node).Pause, (*Node).Resume}, "stopped": {(*Node).Stop, (*Node).Start},
		"cut off": {func(n *Node) { n.c.Split(n) }, func(n *Node) { n.c.Heal() }},
	} {
		// An update takes the same path at both levels. The longer absence makes the steward Down.
		for level, away := range map[string]time.Duration{safe: 3 * time.Second, quorum: 21 * time.Second} {
			t.Run(fmt.Sprint(name, " for ", away, " at ", level), func(t *testing.T) {
				Run(t, layout(3), func(t *testing.T, c *Cluster) { loseSteward(t, c, level, away, f.harm, f.cure) })
			})
		}
	}
}

// The former steward hears from the third replica before it hears from its successor.
func TestAStewardThatComesBackLeavesItsSuccessorAlone(t *testing.T) {
	for _, level := range []string{quorum, safe} {
		Run(t, layout(3), func(t *testing.T, c *Cluster) {
			successor := c.Node("a").Replicas("n")[1]
			loseSteward(t, c, level, 3*time.Second, func(steward *Node) {
				// What the successor sends now arrives some time after the steward has resumed.
				c.SetLink(successor, steward, simnet.Link{Delay: 3050 * time.Millisecond})
				time.Sleep(20 * time.Millisecond)
				steward.Pause()
				c.SetLink(successor, steward, simnet.Link{Delay: time.Millisecond})
			}, (*Node).Resume)
		})
	}
}

// loseSteward takes the steward of a counter away, and brings it back, under the load of the other nodes' clients.
func loseSteward(t *testing.T, c *Cluster, level string, away time.Duration, harm, cure func(*Node)) {
	const claimsMetric = "dynonode_steward_claims_total"
	replicas := c.Node("a").Replicas("n")
	steward := replicas[0]
	stop := hammer(slices.Concat(replicas[1:], replicas[1:]), level, "n")
	time.Sleep(time.Second)
	harm(steward)
	time.Sleep(away)
	claims := c.Total(claimsMetric)
	cure(steward)
	time.Sleep(5 * time.Second)
	ops := stop()

	for _, op := range ops {
		if !op.Answered() || isError(op) || op.End-op.Start > 500*time.Millisecond {
			t.Fatalf("a client of a live node has noticed the failover:\n%s", op)
		}
	}
	if complaint := judgeTickets(ops, steward.Do("GET n")); complaint != "" {
		t.Error(complaint)
	}
	steward.Expect(fmt.Sprint(len(ops)+1), "%s INCR n", level)
	if more := c.Total(claimsMetric) - claims; more > 0 {
		t.Errorf("the return of the former steward has caused %v takeovers", more)
	}
}

// strand has a steward log a write that reaches no other replica, and leaves it cut off.
func strand(c *Cluster, steward *Node, level, line string) {
	c.t.Helper()
	// A steward whose slots are cold would ask the others first, and log nothing.
	warm(steward, "{k}other")
	c.Split(steward)
	steward.Expect("-UNCERTAIN", "%s %s", level, line)
	for _, n := range c.Nodes {
		if n != steward {
			c.ResetConns(steward, n)
			c.awaitDown(n, steward)
		}
	}
}

// warm writes to a key until its group has a steward, and every replica's slots are warm.
func warm(n *Node, key string) {
	n.c.t.Helper()
	for range 10 {
		n.Expect("OK", "SET %s 0", key)
		time.Sleep(20 * time.Millisecond)
	}
}

func TestAStrandedWriteFromTheFutureLosesToALaterUpdate(t *testing.T) {
	Run(t, layout(3), func(_ *testing.T, c *Cluster) {
		replicas := c.Node("a").Replicas("k")
		replicas[0].Skew(10 * time.Minute)
		strand(c, replicas[0], quorum, "SET k first NX")
		replicas[0].Expect(linear.Nil, "DYNO.LOCAL GET k") // or anti-entropy could spread it
		replicas[1].Expect("OK", "SET k second NX")
		c.Heal()
		c.AwaitQuiet()
		c.expectEverywhere("second", "GET k")
	})
}

// If the SET were merged late, it would come before the INCR in one sense and after it in another.
func TestAStrandedSafeWriteNeverLandsOnALaterState(t *testing.T) {
	Run(t, layout(3), func(_ *testing.T, c *Cluster) {
		replicas := c.Node("a").Replicas("k")
		strand(c, replicas[0], safe, "SET k 70 NX")
		replicas[1].Expect("1", "DC_SAFE_QUORUM INCR k")
		c.Heal()
		c.AwaitQuiet()
		replicas[0].Expect("1", "DC_SAFE_QUORUM GET k")
		c.expectEverywhere("1", "GET k")
	})
}

func TestAReadThatShowsAWriteMakesItStick(t *testing.T) {
	Run(t, layout(3).with(noHealing), func(_ *testing.T, c *Cluster) {
		a, b, third := c.abc()
		b.Stop()
		third.Stop()
		a.Expect("OK", "DC_ONE SET k v")
		b.Start()
		c.AwaitHealthy()
		b.Expect("v", "GET k")
		a.Stop()
		third.Start()
		c.AwaitHealthy()
		third.Expect("v", "GET k")
	})
}

func TestAKeyThatASafeReadSawExpiredStaysGoneOnASlowerClock(t *testing.T) {
	Run(t, layout(3), func(_ *testing.T, c *Cluster) {
		replicas := c.Node("a").Replicas("k")
		replicas[0].Expect("OK", "DC_SAFE_QUORUM SET k v EX 100")
		replicas[0].Skew(101 * time.Second)
		replicas[0].Expect(linear.Nil, "DC_SAFE_QUORUM GET k")
		replicas[0].Stop()
		replicas[1].Expect(linear.Nil, "DC_SAFE_QUORUM GET k")
	})
}
