package sim

import (
	"bytes"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"dynonode/internal/node"
	"dynonode/internal/peer"
	"dynonode/test/linear"
	"dynonode/test/simnet"
)

// noHealing leaves replicas as different as the story makes them.
func noHealing(cfg *node.Config) { cfg.HintedHandoff, cfg.RepairInterval = false, 0 }

func noRepair(cfg *node.Config) { cfg.RepairInterval = 0 }

func noHints(cfg *node.Config) { cfg.HintedHandoff = false }

// fill sets count keys through n, in pipelines, and fails the test on any error.
func fill(t *testing.T, n *Node, prefix string, count int, value string) {
	t.Helper()
	client := n.Dial("")
	defer client.Close()
	for from := 0; from < count; from += 500 {
		var commands [][]string
		for i := from; i < min(from+500, count); i++ {
			commands = append(commands, []string{"SET", fmt.Sprint(prefix, i), value})
		}
		for _, reply := range client.Pipeline(commands...) {
			if reply != "OK" {
				t.Fatalf("SET: %s", reply)
			}
		}
	}
}

func (c *Cluster) expectEverywhere(want, format string, args ...any) {
	c.t.Helper()
	for _, n := range c.Nodes {
		n.Expect(want, "DYNO.LOCAL "+format, args...)
	}
}

func TestAntiEntropyAloneMendsWhatLostHintsHeld(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		replicas := c.Node("a").Replicas("k")
		steward, behind := replicas[0], replicas[2]
		c.Split(behind)
		fill(t, steward, "k", 300, "v")
		time.Sleep(3 * time.Second)
		if steward.Status().HintsPending < 300 { // an entry may be hinted twice
			t.Fatalf("%d hints", steward.Status().HintsPending)
		}
		steward.PowerCut()
		steward.LoseHints()
		behind.Expect("0", "DYNO.LOCAL DBSIZE")
		c.Heal()
		steward.Start()
		c.AwaitQuiet()
		c.expectEverywhere("300", "DBSIZE")
	})
}

func TestAPutThatCountsOnHintsSurvivesAPowerCut(t *testing.T) {
	Run(t, layout(3).with(noRepair), func(_ *testing.T, c *Cluster) {
		a, b, third := c.abc()
		b.PowerCut()
		third.PowerCut()
		// The read finds the others silent. A write that did so would have been sent, and be UNCERTAIN.
		a.Expect("-NOQUORUM", "GET early")
		a.Expect("-NOQUORUM", "SET early v") // silent is not yet Down
		c.awaitDown(a, b, third)
		a.Expect("OK", "SET k v")
		a.Expect("-NOQUORUM", "INCR n")
		a.Expect("-NOQUORUM", "GET k")
		a.Expect("-NOQUORUM", "DC_SAFE_QUORUM SET k w")
		a.Expect("1", "DC_ONE INCR n")
		a.Expect("OK", "SET last v")
		a.PowerCut()
		for _, n := range c.Nodes {
			n.Start()
		}
		c.AwaitQuiet()
		if b.Do("DYNO.LOCAL GET last") != "v" && third.Do("DYNO.LOCAL GET last") != "v" {
			c.t.Error("the hint that counted is lost")
		}
		c.expectEverywhere(linear.Nil, "GET early")
	})
}

// c has the first entry pending, and only the second would tell it that the first is committed. The notice of the
// second fails while that entry is still on its way. An entry is hinted only once, so that hint must cover both.
func TestAFailedCommitNoticeHintsThePreviousEntryToo(t *testing.T) {
	runTrio(t, tapped(3).with(noRepair), func(t *testing.T, g *trio) {
		g.Intercept(Delayed, func(m Message) bool {
			return m.Op == peer.OpEntry && m.To == g.c && bytes.Contains(m.Payload, []byte("second"))
		})
		notices := g.Intercept(Refused, to(peer.OpCommit, g.c))
		g.a.Expect("OK", "SET first 1")
		g.a.Expect("OK", "SET second 2") // at once, so that the first gets no notice of its own
		g.Await(10*time.Second, "the hint reaches c", func() bool { return g.c.Do("DYNO.LOCAL GET second") == "2" })
		g.c.Expect("1", "DYNO.LOCAL GET first")
		if sent := notices.Hits(); sent != 1 {
			t.Errorf("c was sent %d notices, want only that of the second entry", sent)
		}
	})
}

func TestAQuorumReadRepairsAStaleReplica(t *testing.T) {
	for _, through := range []string{"the stale replica", "the steward"} {
		t.Run("through "+through, func(t *testing.T) {
			Run(t, layout(3).with(noHealing), func(_ *testing.T, c *Cluster) {
				replicas := c.Node("a").Replicas("k")
				steward, third, stale := replicas[0], replicas[1], replicas[2]
				steward.Expect("OK", "MSET k old deleted old unread old")
				stale.Stop()
				steward.Expect("OK", "MSET k new unread new")
				steward.Expect("1", "DEL deleted")
				warm(steward, "other") // so that the steward has no need of its own to compare
				stale.Start()
				c.AwaitHealthy()
				c.awaitConnected()

				reader := stale
				if through == "the steward" {
					reader = steward
					third.Stop() // a read repairs only the replicas that it asks
				}
				reader.Expect("new "+linear.Nil, "MGET k deleted")
				time.Sleep(100 * time.Millisecond)
				stale.Expect("new "+linear.Nil, "DYNO.LOCAL MGET k deleted")
				if stale.Do("DYNO.LOCAL GET unread") == "new" {
					t.Error("something other than the read has repaired the replica")
				}
			})
		})
	}
}

func TestAFlushReachesAReplicaThatMissedIt(t *testing.T) {
	Run(t, layout(3).with(noHints), func(t *testing.T, c *Cluster) {
		a, b, behind := c.abc()
		a.Skew(time.Minute)
		fill(t, a, "k", 200, "v")
		behind.Stop()
		b.Expect("OK", "FLUSHDB")
		b.Expect("OK", "SET k1 new")
		a.Stop()
		behind.Start()
		c.AwaitHealthy()
		behind.Expect(linear.Nil, "GET k2")
		behind.Expect("1", "INCR k3")
		behind.Expect("2", "DBSIZE")
		a.Start()
		c.AwaitQuiet()
		c.expectEverywhere("2", "DBSIZE")
		c.expectEverywhere("new", "GET k1")
	})
}

func TestRepairMovesOnlyWhatDiffersInsideOneSlot(t *testing.T) {
	Run(t, layout(3).with(noHints), func(t *testing.T, c *Cluster) {
		a, _, behind := c.abc()
		fill(t, a, "{tag}", 20000, strings.Repeat("x", 100))
		behind.Stop()
		fill(t, a, "{tag}", 10, "new")
		before := c.Total("dynonode_repair_sent_bytes_total")
		behind.Start()
		c.AwaitQuiet()
		behind.Expect("new", "DYNO.LOCAL GET {tag}9")
		if sent := c.Total("dynonode_repair_sent_bytes_total") - before; sent > 50_000 {
			t.Errorf("%v bytes sent for 10 keys of a slot of 2 MB", sent)
		}
	})
}

func TestAReplicaThatMissedAPersistDoesNotExpireTheKey(t *testing.T) {
	for _, dcs := range [][]int{{3}, {1, 1}} {
		Run(t, layout(dcs...).with(noHealing), func(_ *testing.T, c *Cluster) {
			stale := c.Node("a").Replicas("k")[0]
			other := c.Node("a").Replicas("k")[1]
			other.Expect("OK", "SET k v EX 30")
			time.Sleep(time.Second)
			c.Split(stale)
			c.awaitDown(other, stale)
			other.Expect("1", "PERSIST k")
			time.Sleep(time.Minute)
			c.Heal()
			time.Sleep(time.Minute)
			c.expectEverywhere("v", "GET k")
		})
	}
}

func TestAWeakReadLeavesAKeyThatLooksExpired(t *testing.T) {
	Run(t, layout(3), func(_ *testing.T, c *Cluster) {
		a, _, stale := c.abc()
		a.Expect("OK", "SET k v EX 30")
		time.Sleep(time.Second)
		c.Split(stale)
		c.awaitDown(a, stale)
		a.Expect("1", "PERSIST k")
		time.Sleep(time.Minute)
		client := stale.Dial("DC_ONE")
		client.Pipeline(lines("MULTI; DBSIZE; GET k; EXEC")...) // DBSIZE is too much for a batch
		client.Close()
		c.Heal()
		time.Sleep(time.Minute)
		a.Expect("v", "GET k")
	})
}

func TestExpiredKeysAreReclaimedWhileTheirStewardIsAway(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		a, b, away := c.abc()
		for i := range 50 {
			a.Expect("OK", "SET k%d v EX 5", i)
		}
		away.Kill()
		c.Await(30*time.Second, "the keys are gone", func() bool { return a.Status().Keys+b.Status().Keys == 0 })
	})
}

func TestANodeWhoseDiskFailsGoesOnCoordinating(t *testing.T) {
	for name, harm := range map[string]func(*Node){
		"full": func(n *Node) { n.Data.Fail(syscall.ENOSPC) },
		"hung": func(n *Node) { n.Data.Pause() },
	} {
		Run(t, layout(3), func(t *testing.T, c *Cluster) {
			sick := c.Node("a").Replicas("n")[0]
			harm(sick)
			sick.Expect("OK", "SET k v")
			time.Sleep(3 * time.Second)
			if sick.Status().Storage == "ok" {
				t.Errorf("%s: the status hides it", name)
			}
			sick.Expect("1", "INCR n")
			sick.Expect("OK", "SET k w")
			sick.Expect("w", "GET k")

			sick.Data.Fail(nil)
			sick.Data.Resume()
			c.AwaitQuiet()
			sick.Expect("2", "INCR n")
			sick.PowerCut()
			sick.Start()
			sick.Expect("w", "DYNO.LOCAL GET k")
		})
	}
}

// The packets of a rack without power vanish, and no connection is reset.
func TestTrafficGoesOnWhenARackLosesPower(t *testing.T) {
	Run(t, layout(6), func(t *testing.T, c *Cluster) {
		client := c.Node("a").Dial("")
		defer client.Close()
		c.Node("c").PowerCut()
		c.Node("f").PowerCut()
		for i, end := 0, time.Now().Add(25*time.Second); time.Now().Before(end); i++ {
			for _, step := range [][]string{{"OK", "SET", fmt.Sprint(i), "v"}, {"v", "GET", fmt.Sprint(i)}} {
				start := time.Now()
				if reply := client.Do(step[1:]...); reply != step[0] || time.Since(start) > 100*time.Millisecond {
					t.Fatalf("%v: %s after %v", step[1:], reply, time.Since(start))
				}
			}
		}
		if queued := c.Total("dynonode_peer_queue_bytes"); queued > 1000 {
			t.Errorf("%v bytes are queued", queued)
		}
	})
}

func TestASlowDataCentreHoldsNobodyUpAndCatchesUp(t *testing.T) {
	writes := 1_000_000
	if testing.Short() {
		writes = 20_000
	}
	Run(t, layout(1, 1), func(t *testing.T, c *Cluster) {
		near, far := c.Node("a"), c.Node("b")
		c.SetLink(near, far, simnet.Link{Delay: 300 * time.Millisecond})
		client := near.Dial("")
		defer client.Close()
		const batch, keys = 5000, 1000
		start := time.Now()
		for done := 0; done < writes; done += batch {
			var commands [][]string
			for i := done; i < done+batch; i++ {
				commands = append(commands, []string{"SET", fmt.Sprint("k", i%keys), fmt.Sprint(i)})
				if i%keys == 0 {
					commands = append(commands, []string{"GET", "k0"})
				}
			}
			for i, reply := range client.Pipeline(commands...) {
				if commands[i][0] == "SET" && reply != "OK" || commands[i][0] == "GET" && reply != commands[i-1][2] {
					t.Fatalf("%v: %s", commands[i], reply)
				}
			}
			if queued := near.Metric("dynonode_peer_queue_bytes", "b"); queued > 66<<20 {
				t.Fatalf("%v bytes are queued", queued)
			}
		}
		if took := time.Since(start); took > time.Duration(writes/batch)*100*time.Millisecond {
			t.Errorf("the writes took %v of simulated time: they waited for the other data centre", took)
		}
		c.AwaitQuiet()
		for i := writes - keys; i < writes; i += 37 {
			far.Expect(fmt.Sprint(i), "DYNO.LOCAL GET k%d", i%keys)
		}
	})
}
