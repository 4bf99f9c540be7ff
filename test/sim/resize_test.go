package sim

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"dynonode/gossip/roster"
	"dynonode/internal/node"
	"dynonode/internal/peer"
	"dynonode/test/linear"
	"dynonode/test/simnet"
)

// underLoad runs change while clients of the given nodes write, count and take a lock.
// None may be refused, and all that they did must be there afterwards.
func underLoad(t *testing.T, c *Cluster, through []*Node, change func()) {
	t.Helper()
	var stop atomic.Bool
	var clients sync.WaitGroup
	var rounds, holders atomic.Int64
	tag := fmt.Sprint(time.Now().UnixNano())
	for id := range 4 {
		clients.Go(func() {
			client, careful := through[id%len(through)].Dial(""), through[id%len(through)].Dial(safe)
			defer client.Close()
			defer careful.Close()
			for ; !stop.Load() && !t.Failed(); time.Sleep(5 * time.Millisecond) {
				i := rounds.Add(1)
				replies := client.Pipeline(lines(fmt.Sprintf("SET %[1]s:%[2]d v; INCR %[1]s:n%[3]d; GET %[1]s:%[2]d; MULTI; INCR a; INCR b; EXEC", tag, i, i%16))...)
				lock := careful.Do("SET", "lock", "mine", "NX")
				if lock == "OK" {
					if holders.Add(1) > 1 {
						t.Error("the lock has a second holder")
					}
					time.Sleep(time.Millisecond)
					holders.Add(-1)
					lock = careful.Do("DEL", "lock")
				}
				if all := strings.Join(append(replies, lock), " "); replies[2] != "v" || strings.Contains(all, "-") || strings.Contains(all, linear.Lost) {
					t.Errorf("round %d: %s", i, all)
				}
			}
		})
	}
	func() {
		defer clients.Wait()
		defer stop.Store(true)
		time.Sleep(200 * time.Millisecond)
		change()
		time.Sleep(200 * time.Millisecond)
	}()
	if t.Failed() {
		t.FailNow()
	}
	exists, counted := []string{"EXISTS"}, int64(0)
	for i := range rounds.Load() {
		exists = append(exists, fmt.Sprint(tag, ":", i+1))
	}
	for i := range 16 {
		counted += number(through[0].Do("GET %s:n%d", tag, i))
	}
	if found := number(through[0].Do("%s", strings.Join(exists, " "))); found != rounds.Load() || counted != found {
		t.Fatalf("after %d rounds there are %d keys and %d increments", rounds.Load(), found, counted)
	}
}

// awaitCopies waits until the running nodes hold exactly so many copies of each key.
func (c *Cluster) awaitCopies(copies int64) {
	c.t.Helper()
	c.Await(time.Minute, fmt.Sprint("each key has ", copies, " copies"), func() bool {
		var held int64
		for _, n := range c.Running() {
			held += n.Status().Keys
		}
		return held == copies*number(c.Running()[0].Do("DBSIZE"))
	})
}

// settled reports whether the newest roster has no move under way, and no group left to seal.
func (c *Cluster) settled() bool {
	newest := c.Roster()
	for _, plans := range newest.Plans {
		if plans.Next != nil {
			return false
		}
	}
	return len(newest.Retired) == 0 && !slices.ContainsFunc(newest.Members, func(m roster.Member) bool { return m.Lifecycle != roster.Settled })
}

func (c *Cluster) isMember(n *Node) bool {
	return slices.ContainsFunc(c.Roster().Members, func(m roster.Member) bool { return m.Name == n.Name })
}

func (c *Cluster) awaitSettled() {
	c.t.Helper()
	c.Await(time.Minute, "the slots have moved, and the former groups are gone", c.settled)
}

// seedWith makes a member the only one that a new node applies to.
func (n *Node) seedWith(seed *Node) { n.Config.Seeds = []string{seed.Name + ":7946"} }

func inBackground(operation func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- operation() }()
	return result
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, reason string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), reason) {
		t.Fatalf("got %v, want a refusal with %q", err, reason)
	}
}

func (c *Cluster) awaitExit(n *Node) error {
	c.t.Helper()
	c.Await(time.Minute, n.Name+" exits", n.Exited)
	err := n.Failure()
	n.Kill()
	return err
}

func TestSeveralNodesJoinUnderLoadAndFormerOwnersFreeTheirSlots(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		fill(t, c.Nodes[0], "k", 3000, "v")
		underLoad(t, c, c.Running(), func() {
			d, e := c.Add("dc1"), c.Add("dc1")
			e.Config.Weight = 3
			d.Start()
			e.Start()
			c.AwaitHealthy()
		})
		c.awaitCopies(3)
		if light, heavy := c.Node("b").Status().Keys, c.Node("e").Status().Keys; heavy < 2*light {
			t.Errorf("a node of weight 3 has %d keys, and its rack mate %d", heavy, light)
		}
	})
}

func TestANewcomerFindsAMemberThatWasAwayWhenItCame(t *testing.T) {
	Run(t, layout(2), func(_ *testing.T, c *Cluster) {
		a, n := c.Node("a"), c.Add("dc1")
		a.Stop()
		time.Sleep(time.Minute)
		n.Config.Seeds = []string{"b:7946"}
		n.Start()
		time.Sleep(5 * time.Second)
		a.Config.Seeds = []string{"a:7946"}
		a.Start()
		c.AwaitHealthy()
	})
}

func TestAWholeDCJoinsUnderLoad(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		fill(t, c.Nodes[0], "k", 500, "v")
		underLoad(t, c, c.Running(), func() {
			for range 3 {
				c.Add("dc2").Start()
			}
			c.AwaitHealthy()
		})
		c.awaitCopies(6)
	})
}

func TestANodeIsDecommissionedUnderLoad(t *testing.T) {
	for leaver := range 2 { // the leader, and another
		Run(t, layout(4), func(t *testing.T, c *Cluster) {
			n := c.Nodes[leaver]
			fill(t, n, "k", 2000, "v")
			underLoad(t, c, c.Nodes[2:], func() {
				must(t, n.Decommission(false))
				must(t, c.awaitExit(n))
			})
			c.awaitCopies(3)
			refused(t, c.Nodes[2].Decommission(false), "would leave 2 copies")
			refused(t, n.TryStart(), "has been decommissioned")
			must(t, c.Nodes[2].Decommission(true))
		})
	}
}

func TestALeavingNodePassesOnItsHints(t *testing.T) {
	Run(t, layout(4, 1).with(noRepair), func(t *testing.T, c *Cluster) {
		a, far := c.Node("a"), c.Node("e")
		far.Stop()
		fill(t, a, "k", 100, "v")
		must(t, a.Decommission(false))
		must(t, c.awaitExit(a))
		far.Start()
		c.Await(time.Minute, "the hints arrive", func() bool { return far.Status().Keys == 100 })
	})
}

func TestADepartureEndsWithAllSlotsServedThoughAnotherReplicaDies(t *testing.T) {
	Run(t, tapped(6), func(t *testing.T, c *Cluster) {
		c.awaitSettled()
		leaver := c.Node("f")
		keys := keyOfEachGroup(leaver)
		shared := keys[slices.IndexFunc(keys, func(key string) bool { return slices.Contains(leaver.Replicas(key), leaver) })]
		victim := slices.DeleteFunc(leaver.Replicas(shared), func(n *Node) bool { return n == leaver })[1]
		streams := c.Intercept(Delayed, to(peer.OpPromises))
		left := make(chan error, 1)
		go func() { left <- leaver.Decommission(false) }()
		streams.AwaitHit()
		time.Sleep(200 * time.Millisecond)
		victim.PowerCut()
		streams.Lift()
		must(t, <-left)
		must(t, c.awaitExit(leaver))
		for i := range 100 {
			c.Running()[0].Expect("1", "INCR n%d", i)
		}
	})
}

// The roster cannot forget retired groups while a data centre is away.
func TestASealedGroupNeedsNoMajorityOfItsReplicas(t *testing.T) {
	Run(t, layout(4, 1), func(t *testing.T, c *Cluster) {
		a, b, leaver := c.Node("a"), c.Node("b"), c.Node("d")
		c.Node("e").Stop()
		must(t, leaver.Decommission(false))
		must(t, c.awaitExit(leaver))
		a.Expect("1", "INCR n")
		time.Sleep(time.Second)
		c.Node("c").PowerCut()          // it was in a group with the leaver
		for _, n := range c.Running() { // so that neither remembers the seals
			n.Stop()
			n.Start()
			time.Sleep(5 * time.Second)
		}
		b.Expect("2", "INCR n")
	})
}

func TestAWriteThatWaitsForASealInVainIsToldWhy(t *testing.T) {
	Run(t, layout(5), func(t *testing.T, c *Cluster) {
		c.awaitSettled()
		replicas := c.Nodes[0].Replicas("k")
		a, away, removed := replicas[0], replicas[1], replicas[2]
		away.PowerCut()
		removed.PowerCut()
		c.awaitDown(a, away)
		c.awaitDown(a, removed)
		go func() { _ = a.Remove(true, removed) }() // it may wait for the other
		time.Sleep(10 * time.Second)
		if reply := a.Do("INCR k"); !strings.Contains(reply, "former replicas have not let go") {
			t.Errorf("INCR gives %s", reply)
		}
	})
}

func TestANodeThatHasLeftStillKnowsItself(t *testing.T) {
	Run(t, layout(4), func(t *testing.T, c *Cluster) {
		leaver := c.Node("d")
		id := leaver.Do("CLUSTER MYID")
		must(t, leaver.Decommission(false))
		leaver.Expect(id, "CLUSTER MYID")
	})
}

func TestAHandoverOutlastsCrashesOfBothSides(t *testing.T) {
	Run(t, layout(4), func(t *testing.T, c *Cluster) {
		a, d := c.Node("a"), c.Node("d")
		fill(t, a, "k", 4000, strings.Repeat("v", 1000))
		go func() { _ = d.Decommission(false) }() // the crash ends the command
		c.Await(time.Minute, "a streams", func() bool { s := a.Status().Streaming; return s != nil && s.Records > 0 })
		for _, n := range []*Node{a, d} {
			n.PowerCut()
			time.Sleep(time.Second)
			n.Start()
		}
		must(t, c.awaitExit(d))
		c.expectRunning("4000", "DBSIZE")
	})
}

func (c *Cluster) expectRunning(want, format string, args ...any) {
	c.t.Helper()
	for _, n := range c.Running() {
		n.Expect(want, "DYNO.LOCAL "+format, args...)
	}
}

func TestADeadNodeIsRemovedAndRefusedWhenItReturns(t *testing.T) {
	Run(t, layout(4).with(noRepair), func(t *testing.T, c *Cluster) {
		a, b, d := c.Node("a"), c.Node("b"), c.Node("d")
		fill(t, a, "k", 1000, "v")
		refused(t, b.Remove(false, a), "is running")
		a.PowerCut()
		c.awaitDown(b, a)
		refused(t, d.Decommission(false), `"a" is away`)
		underLoad(t, c, c.Running(), func() { must(t, b.Remove(false, a)) })
		c.awaitCopies(3)
		c.Await(time.Minute, "the hints for a are dropped", func() bool { return b.Metric("dynonode_hints_pending") == 0 })
		a.Start()
		refused(t, c.awaitExit(a), "has been removed")
		refused(t, a.TryStart(), "has been removed")
		a.Wipe()
		a.Start()
		c.AwaitHealthy()
		c.awaitCopies(3)
	})
}

func TestRemovalsThatCouldLoseDataNeedForce(t *testing.T) {
	Run(t, layout(5), func(t *testing.T, c *Cluster) {
		a, d, e := c.Node("a"), c.Node("d"), c.Node("e")
		fill(t, a, "k", 500, "v")
		d.Stop()
		e.Stop()
		time.Sleep(time.Second)
		refused(t, a.Remove(false, d), `"e" is away`)
		refused(t, a.Remove(false, d, e), "may exist only on")
		must(t, a.Remove(true, d))
		must(t, a.Remove(true, e))
		c.awaitCopies(3)
		a.Expect("500", "DBSIZE")
	})
}

func TestANodeThatIsRefillingIsNoSurvivingCopy(t *testing.T) {
	Run(t, layout(5), func(t *testing.T, c *Cluster) {
		a, b, third := c.abc()
		a.Stop()
		b.Stop()
		a.Wipe()
		a.Start()
		c.Await(time.Minute, "a refills", func() bool { return third.Sees(a) == "Joining" })
		refused(t, third.Remove(false, b), "may exist only on")
	})
}

func TestALeavingNodeStaysIfItsHeirDies(t *testing.T) {
	Run(t, layout(2), func(t *testing.T, c *Cluster) {
		a, b := c.Node("a"), c.Node("b")
		a.Expect("OK", "SET k v")
		go func() { _ = a.Decommission(true) }()
		for a.Sees(a) != "Leaving" {
			time.Sleep(100 * time.Microsecond)
		}
		b.PowerCut()
		c.awaitDown(a, b)
		must(t, a.Remove(true, b))
		a.Expect("2", "APPEND k w")
	})
}

func TestALongRenameOutlastsTheMoveOfItsSlot(t *testing.T) {
	options := layout(1).with(func(cfg *node.Config) { cfg.Replicas = 1 })
	Run(t, options, func(t *testing.T, c *Cluster) {
		a, b, d := c.Node("a"), c.Add("dc1"), c.Add("dc1")
		b.Start()
		c.AwaitHealthy()
		var keys []string
		for i := 0; len(keys) < 8; i++ {
			if key := fmt.Sprint("big", i); a.Replicas(key)[0] == b {
				keys = append(keys, key)
				fillHash(t, a, key, 8000)
			}
		}
		c.SetLink(b, a, simnet.Link{Delay: 150 * time.Millisecond})
		var renames sync.WaitGroup
		for _, key := range keys {
			renames.Go(func() {
				if reply := a.Do("RENAME %s new%s", key, key); reply == "OK" {
					key = "new" + key
				}
				time.Sleep(time.Minute)
				if size := a.Do("HLEN %s", key); size != "8000" {
					t.Errorf("%s has %s fields", key, size)
				}
			})
		}
		d.Start()
		renames.Wait()
	})
}

func TestOneOfTwoDCsIsLostForGoodAndTheClusterGrowsAgain(t *testing.T) {
	Run(t, layout(3, 3), func(t *testing.T, c *Cluster) {
		lost, d := c.DC("dc1"), c.Node("d")
		fill(t, lost[0], "k", 300, "v")
		c.AwaitQuiet()
		c.Split(lost...)
		c.awaitDown(d, lost...)
		refused(t, d.Remove(false, lost...), "--force")
		must(t, d.Remove(true, lost...))
		d.Expect("OK", "DC_EACH_SAFE_QUORUM SET after v")
		lost[0].Expect("OK", "SET stray v")

		c.Heal()
		for _, n := range lost {
			refused(t, c.awaitExit(n), "has been removed")
		}
		for range 3 {
			n := c.Add("dc1")
			n.Config.Seeds = []string{"d:7946"}
			n.Start()
		}
		c.AwaitQuiet()
		c.expectRunning("301", "DBSIZE")
	})
}

func TestAJoinWhoseNodeDiesBlocksNothing(t *testing.T) {
	Run(t, layout(1), func(t *testing.T, c *Cluster) {
		a := c.Node("a")
		fill(t, a, "k", 4000, strings.Repeat("v", 1000))
		startAndKill := func() *Node {
			n := c.Add("dc1")
			c.SetLink(a, n, simnet.Link{Delay: 50 * time.Millisecond})
			n.Start()
			c.Await(time.Minute, n.Name+" streams", func() bool { s := n.Status().Streaming; return s != nil && s.Records > 0 })
			n.PowerCut()
			return n
		}
		resumed, removed := startAndKill(), startAndKill()
		c.Await(10*time.Second, "writes need no dead joiner", func() bool { return a.Do("INCR n") == "1" })
		// A member counts as running until it has missed five heartbeats since the roster's last change.
		time.Sleep(6 * a.Config.GossipInterval)
		must(t, a.Remove(false, removed))
		resumed.Start()
		c.AwaitHealthy()
		c.awaitCopies(2)
		if fetched := resumed.Metric("dynonode_repair_fetched_records_total"); fetched > 4400 {
			t.Errorf("%v records were streamed for 4000 keys", fetched)
		}
	})
}

func TestANodeIsReplacedUnderLoad(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		a, _, _ := c.abc()
		fill(t, a, "k", 1000, "v")
		underLoad(t, c, c.Nodes[1:], func() {
			a.Stop()
			a.Wipe()
			a.Start()
			c.AwaitHealthy()
		})
		c.awaitCopies(3)
	})
}

func TestARollingRestartLosesNothing(t *testing.T) {
	Run(t, layout(3).with(noHealing), func(t *testing.T, c *Cluster) {
		for i := range 6 {
			n, through := c.Nodes[i%3], c.Nodes[(i+1)%3]
			underLoad(t, c, []*Node{through}, func() {
				n.Stop()
				n.Start()
				c.Await(time.Minute, "it is ready", func() bool { return n.Status().Ready })
			})
		}
	})
}

func TestStrangersAreRefused(t *testing.T) {
	Run(t, layout(2), func(t *testing.T, c *Cluster) {
		for reason, setUp := range map[string]func(*Node){
			"give this one another --name": func(n *Node) { n.Config.Name = "b" },
			"belongs to the cluster": func(n *Node) {
				seeds := slices.Clone(n.Config.Seeds)
				n.Config.Seeds = nil
				n.Start()
				c.Await(time.Minute, "it founds its own", func() bool { return n.Status().Ready })
				n.Stop()
				n.Config.Seeds = seeds
			},
		} {
			n := c.Add("dc1")
			setUp(n)
			n.Start()
			refused(t, c.awaitExit(n), reason)
		}
		if peers := c.Node("a").Status().Peers; len(peers) != 2 {
			t.Errorf("the members are %v", peers)
		}
	})
}

func TestRepairReportsWhatItMends(t *testing.T) {
	Run(t, layout(3).with(noHealing), func(t *testing.T, c *Cluster) {
		a, _, behind := c.abc()
		behind.Stop()
		fill(t, a, "k", 70, "v")
		_, err := a.Repair()
		refused(t, err, "c was left out")
		behind.Start()
		c.AwaitHealthy()
		for _, want := range []uint64{70, 0} {
			if mended, err := a.Repair(); mended != want || err != nil {
				t.Fatalf("%d records mended, want %d: %v", mended, want, err)
			}
		}
	})
}

func shortLife(cfg *node.Config) { cfg.HintTTLSeconds = 8 }
