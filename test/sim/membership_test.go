package sim

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"dynonode/internal/node"
	"dynonode/internal/peer"
)

// synctest fails a simulation that leaves a goroutine blocked. This is for the rest.
func TestMain(m *testing.M) {
	// The clusters are short-lived and mostly small, so collecting less often saves much time. The limit is for those with huge values.
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(2 << 30)
	goleak.VerifyTestMain(m)
}

// layout returns the options of a cluster on a quick network.
func layout(dcs ...int) Options {
	return Options{DCs: dcs, Near: time.Millisecond, Far: 40 * time.Millisecond, SyncDelay: time.Millisecond}
}

func (o Options) with(configure func(*node.Config)) Options {
	o.Configure = configure
	return o
}

func (o Options) unstarted() Options {
	o.Unstarted = true
	return o
}

func (c *Cluster) abc() (_, _, _ *Node) { return c.Nodes[0], c.Nodes[1], c.Nodes[2] }

func (c *Cluster) awaitDown(watcher *Node, peers ...*Node) {
	c.t.Helper()
	for _, peer := range peers {
		c.Await(30*time.Second, peer.Name+" is Down", func() bool { return watcher.Sees(peer) == "Down" })
	}
}

func TestNodesStartedInAnyOrderFormOneCluster(t *testing.T) {
	for seed := range uint64(6) {
		Run(t, layout(4, 2).unstarted(), func(t *testing.T, c *Cluster) {
			random := rand.New(rand.NewPCG(seed, 0))
			for _, i := range random.Perm(len(c.Nodes)) {
				c.Nodes[i].Start()
				time.Sleep(pick(random, 0, 0, 30*time.Millisecond, 3*time.Second))
			}
			c.AwaitHealthy()
			for _, n := range c.Nodes {
				if got, want := n.Status(), c.Nodes[0].Status(); got.Cluster != want.Cluster || len(got.Peers) != 6 {
					t.Errorf("seed %d: %s is in %s with %d members", seed, n, got.Cluster, len(got.Peers))
				}
			}
			if founders := strings.Count(c.Events(), "founding"); founders != 1 {
				t.Errorf("seed %d: %d nodes founded a cluster", seed, founders)
			}
		})
	}
}

func TestSeedsThatWaitToJoinDoNotWaitForEachOther(t *testing.T) {
	Run(t, tapped(3).unstarted(), func(t *testing.T, c *Cluster) {
		a, b, founder := c.abc()
		founder.Config.Seeds = nil
		founder.Start()
		time.Sleep(2 * time.Second)

		refusal := c.Intercept(Refused, func(m Message) bool { return m.Op == peer.OpApply })
		a.Start()
		b.Start()
		time.Sleep(2 * time.Second) // both have the roster by now
		refusal.Lift()
		c.AwaitHealthy()
	})
}

func TestFormingSurvivesCrashesAndPartitions(t *testing.T) {
	for seed := range uint64(10) {
		Run(t, layout(5).unstarted(), func(t *testing.T, c *Cluster) {
			random := rand.New(rand.NewPCG(seed, 1))
			for _, n := range c.Nodes {
				n.Start()
			}
			for range 8 {
				time.Sleep(between(random, 0, 150*time.Millisecond))
				if n := pick(random, c.Nodes...); random.IntN(2) == 0 {
					n.PowerCut()
					n.Start()
				} else {
					c.Heal()
					c.Split(n, pick(random, c.Nodes...))
				}
			}
			c.Heal()
			c.AwaitHealthy()
			c.Nodes[4].Expect("1", "INCR k")
			c.Nodes[0].Expect("2", "INCR k")
		})
	}
}

func TestALoneSeedFoundsNothingAndServesNothing(t *testing.T) {
	Run(t, layout(3).unstarted(), func(t *testing.T, c *Cluster) {
		a := c.Node("a")
		a.Start()
		time.Sleep(time.Minute)
		if a.Status().Ready || !strings.Contains(c.Events(), "waiting to join") {
			t.Error("it must wait for a majority of the seeds, and say so")
		}
		a.Expect("-TRYAGAIN", "SET k v")
		a.Expect("PONG", "PING")
	})
}

func TestASeedThatResolvesLateAndMovesIsFound(t *testing.T) {
	Run(t, layout(2).unstarted(), func(_ *testing.T, c *Cluster) {
		a, b := c.Node("a"), c.Node("b")
		a.Config.Seeds, b.Config.Seeds = nil, []string{"seed:7946"}
		a.Start()
		b.Start()
		time.Sleep(20 * time.Second)
		c.Net.SetName("seed", netip.MustParseAddr("192.0.2.77")) // nobody is there
		time.Sleep(20 * time.Second)
		c.Net.SetName("seed", a.ip)
		c.AwaitHealthy()
	})
}

func TestNodesThatAllMoveFindEachOtherThroughTheSeeds(t *testing.T) {
	Run(t, layout(4), func(_ *testing.T, c *Cluster) {
		c.Nodes[0].Expect("OK", "SET k v")
		for i, n := range c.Nodes {
			n.PowerCut()
			n.Move(byte(100 + i))
		}
		for _, n := range c.Nodes {
			n.Start()
		}
		c.AwaitHealthy()
		c.Nodes[3].Expect("v", "GET k")
	})
}

func TestSilenceConvictsAfterEighteenSecondsAndAFlapCountsOnce(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		a, _, silent := c.abc()
		time.Sleep(10 * time.Second)
		transitions := func(to string) float64 { return a.Metric("dynonode_peer_transitions_total", "c", to) }
		downs, ups := transitions("Down"), transitions("Normal")

		c.Split(silent)
		time.Sleep(17 * time.Second)
		if a.Sees(silent) != "Normal" {
			t.Error("convicted before 17 s")
		}
		time.Sleep(3 * time.Second)
		if a.Sees(silent) != "Down" {
			t.Error("not convicted after 20 s")
		}

		time.Sleep(2 * time.Hour)
		c.Heal()
		c.Await(2*time.Second, "c is Normal", func() bool { return a.Sees(silent) == "Normal" })
		time.Sleep(time.Minute)
		if downs, ups = transitions("Down")-downs, transitions("Normal")-ups; downs != 1 || ups != 1 {
			t.Errorf("%v transitions to Down and %v to Normal", downs, ups)
		}
		silent.Expect("1", "INCR k")
	})
}

func TestAFarewellMarksANodeDownAtOnce(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		a, b, _ := c.abc()
		b.Stop()
		if a.Sees(b) != "Down" {
			t.Errorf("a sees b as %s", a.Sees(b))
		}
	})
}

func TestSkewBetweenClocksIsMeasuredAndReported(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		a, b, _ := c.abc()
		b.Skew(-3 * time.Minute)
		time.Sleep(10 * time.Second)
		if skew := a.Metric("dynonode_peer_clock_skew_seconds", "b"); skew < -180.1 || skew > -179.9 {
			t.Errorf("skew %v", skew)
		}
		if !strings.Contains(c.Events(), `clock differs from this node's" node=a peer=b`) {
			t.Error("no warning")
		}
	})
}

// Until the second node is in, the first acknowledges writes alone.
func TestWritesDuringAndBeforeAJoinAreKept(t *testing.T) {
	Run(t, layout(6).unstarted(), func(t *testing.T, c *Cluster) {
		a := c.Node("a")
		a.Config.Seeds = nil
		a.Start()
		c.AwaitHealthy()
		written := 0
		write := func() {
			a.Expect("OK", "SET k%d %d", written, written)
			a.Expect("1", "INCR n%d", written)
			written++
		}
		for _, n := range c.Nodes[1:] {
			write()
			for n.Start(); !n.Status().Ready; {
				write()
			}
		}
		for i := range written {
			reader := c.Nodes[i%len(c.Nodes)]
			reader.Expect(fmt.Sprint(i), "GET k%d", i)
			reader.Expect("1", "GET n%d", i)
		}
		a.Expect(fmt.Sprint(2*written), "DBSIZE")
	})
}

func TestAWipedNodeGivesNoFalseMiss(t *testing.T) {
	Run(t, layout(3).with(noHealing), func(t *testing.T, c *Cluster) {
		a, b, stale := c.abc()
		stale.Stop()
		a.Expect("OK", "SET k v")
		a.Stop()
		b.Stop()
		b.Wipe()
		stale.Start()
		b.Start()
		time.Sleep(10 * time.Second)
		// Together b and c are a majority, and neither has k.
		stale.Expect("-NOQUORUM", "GET k")
		a.Start()
		c.AwaitHealthy()
		b.Expect("v", "DYNO.LOCAL GET k")
	})
}

func TestASecondNodeOfTheSameNameStaysOut(t *testing.T) {
	Run(t, layout(4).unstarted(), func(t *testing.T, c *Cluster) {
		for _, n := range c.Nodes[:3] {
			n.Start()
		}
		c.AwaitHealthy()
		twin := c.Node("d")
		twin.Config.Name, twin.Config.Rack = "b", c.Node("b").Config.Rack
		twin.Start()
		time.Sleep(30 * time.Second)
		if twin.Status().Ready || !c.Node("b").Status().Ready || !strings.Contains(c.Events(), "give this one another --name") {
			t.Error("the first b must keep its seat, and the second say why it waits")
		}
	})
}

func TestOneSlowAnswerDoesNotMakeAWipedNodeGiveUpItsName(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		a, b, wiped := c.abc()
		a.Expect("OK", "SET k v")
		wiped.Kill()
		wiped.Wipe()
		wiped.Start() // while the seeds still take its old self for alive
		time.Sleep(time.Second)
		a.Pause()
		b.Pause()
		time.Sleep(7500 * time.Millisecond) // so that the call to the second seed just succeeds
		a.Resume()
		b.Resume()

		c.Await(time.Minute, "the node has refilled", func() bool { return wiped.Failure() != nil || wiped.Do("DYNO.LOCAL GET k") == "v" })
		if err := wiped.Failure(); err != nil {
			t.Fatal(err)
		}
		b.Expect("v", "GET k")
	})
}

func TestANodeWithAnotherNumberOfReplicasJoinsAndWarns(t *testing.T) {
	Run(t, layout(3).unstarted(), func(t *testing.T, c *Cluster) {
		odd := c.Node("c")
		odd.Config.Replicas = 2
		for _, n := range c.Nodes {
			n.Start()
		}
		c.AwaitHealthy()
		odd.Stop()
		odd.Start()
		c.AwaitHealthy()
		if warnings := strings.Count(c.Events(), "--replicas differs"); warnings != 2 || len(odd.Replicas("k")) != 3 {
			t.Errorf("%d warnings, and the replicas %v", warnings, odd.Replicas("k"))
		}
	})
}
