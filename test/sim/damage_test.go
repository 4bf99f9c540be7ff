package sim

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"dynonode/internal/node"
	"dynonode/internal/peer"
	"dynonode/storage"
)

// zeroPages clears the pages of a stopped node's data file that hold text.
func zeroPages(t *testing.T, n *Node, text string) {
	const pageSize = 8 << 10
	path := filepath.Join(n.Config.DataDir, "data.db")
	content, err := os.ReadFile(path)
	if err != nil || !bytes.Contains(content, []byte(text)) {
		t.Fatalf("%s does not hold %q: %v", path, text, err)
	}
	for page := range slices.Chunk(content, pageSize) {
		if bytes.Contains(page, []byte(text)) {
			clear(page)
		}
	}
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
}

// Two replicas have a write and a delete, and one of them loses both to a damaged page. Together with the
// third, which missed them, it is a majority that knows of neither.
func TestALostSlotCountsInNoQuorumUntilItHasRefilled(t *testing.T) {
	options := Options{DCs: []int{3}, Configure: func(cfg *node.Config) {
		cfg.HintedHandoff = false
		cfg.RepairInterval = 0
	}}
	Run(t, options, func(t *testing.T, c *Cluster) {
		damaged, whole, stale := c.Nodes[0], c.Nodes[1], c.Nodes[2]
		const others = 100
		for i := range others {
			damaged.Expect("OK", "SET other%d %01000d", i, i)
		}
		damaged.Expect("OK", "SET {d}deleted v")
		c.AwaitQuiet()
		stale.Stop()
		damaged.Expect("OK", "SET {w}written precious-value")
		damaged.Expect("1", "DEL {d}deleted")
		for i := range 200 { // these push the two out of the latest entries, and the tombstone into a page of its own
			damaged.Expect("OK", "SET {p}padding%d v", i)
			damaged.Expect("1", "DEL {p}padding%d", i)
		}
		whole.Stop()
		damaged.Stop()
		zeroPages(t, damaged, "precious-value")
		zeroPages(t, damaged, "{d}deleted")

		damaged.Start()
		stale.Start()
		c.Await(time.Minute, "the damage is found", func() bool {
			damaged.Do("DYNO.LOCAL GET {w}written")
			return damaged.Metric("dynonode_damaged_slots") > 0
		})
		for range 3 { // slots warm meanwhile
			time.Sleep(5 * time.Second)
			for _, via := range []*Node{damaged, stale} {
				for _, command := range []string{"GET {w}written", "GET {d}deleted", "APPEND {w}written x", "DBSIZE", "KEYS {*"} {
					if reply := via.Do("%s", command); !strings.HasPrefix(reply, "-") {
						t.Fatalf("%s through %s gives %s", command, via, reply)
					}
				}
			}
		}
		if _, err := stale.Repair(); !strings.Contains(fmt.Sprint(err), storage.ErrDamaged.Error()) {
			t.Errorf("a pull from the damaged replica passes for whole: %v", err)
		}
		served := 0
		for i := range others {
			if damaged.Do("GET other%d", i) == fmt.Sprintf("%01000d", i) {
				served++
			}
		}
		if served < others*3/4 {
			t.Errorf("only %d other keys are served", served)
		}

		whole.Start()
		c.Await(time.Minute, "the slots have refilled", func() bool { return damaged.Metric("dynonode_damaged_slots") == 0 })
		whole.Stop()
		damaged.Expect("precious-value", "DYNO.LOCAL GET {w}written")
		stale.Expect("precious-value", "GET {w}written")
		stale.Expect("0", "EXISTS {d}deleted")
		stale.Expect(fmt.Sprint(others+1), "DBSIZE")
		if events := c.Events(); !strings.Contains(events, "some slots have lost data") || !strings.Contains(events, "have refilled") {
			t.Error("the log does not say what happened")
		}
	})
}

// stopWithAllFlushed leaves what has been written so far in the node's data file only.
func (c *Cluster) stopWithAllFlushed(n *Node) {
	for i := range 3 { // these push it out of the latest entries
		n.Expect("OK", "SET padding v%d", i)
	}
	c.AwaitQuiet()
	n.Stop()
}

// damageValue stops a node, flips a bit of a value in its data file, and starts it again.
func (c *Cluster) damageValue(t *testing.T, n *Node, value string) {
	c.stopWithAllFlushed(n)
	path := filepath.Join(n.Config.DataDir, "data.db")
	content, err := os.ReadFile(path)
	if err != nil || !bytes.Contains(content, []byte(value)) {
		t.Fatalf("%s does not hold %q: %v", path, value, err)
	}
	flipped := []byte(value)
	flipped[0] ^= 1
	if err := os.WriteFile(path, bytes.ReplaceAll(content, []byte(value), flipped), 0o600); err != nil {
		t.Fatal(err)
	}
	n.Start()
	c.AwaitHealthy()
}

func TestAListingLeavesOutNoDamagedKey(t *testing.T) {
	for victim := range 3 {
		Run(t, layout(3), func(t *testing.T, c *Cluster) {
			c.Nodes[0].Expect("OK", "SET key precious-value")
			c.damageValue(t, c.Nodes[victim], "precious-value")
			c.Nodes[victim].Expect("key", "DC_ONE KEYS k*")
			c.Nodes[victim].Expect("key", "KEYS k*")
		})
	}
}

func TestAMoveWaitsForTheOnlyCopyOfADamagedKey(t *testing.T) {
	Run(t, layout(1), func(t *testing.T, c *Cluster) {
		only := c.Nodes[0]
		only.Expect("OK", "SET key precious-value")
		c.damageValue(t, only, "precious-value")
		joiner := c.Add("dc1")
		joiner.Start()
		time.Sleep(time.Minute)
		if reply := only.Do("GET key"); !strings.HasPrefix(reply, "-") {
			t.Errorf("GET gives %s", reply)
		}
		only.Expect("OK", "SET key new")
		c.AwaitHealthy()
		joiner.Expect("new", "GET key")
	})
}

func TestTwoReplicasWithTheSameDamagedKeyTakeItFromTheThird(t *testing.T) {
	Run(t, layout(3).with(noHealing), func(t *testing.T, c *Cluster) {
		a, b, whole := c.abc()
		a.Expect("OK", "SET key precious-value")
		c.damageValue(t, a, "precious-value")
		c.damageValue(t, b, "precious-value")
		whole.Stop()
		a.Do("DYNO.LOCAL GET key")
		b.Do("DYNO.LOCAL GET key")
		whole.Start()
		c.Await(time.Minute, "both have the key again", func() bool {
			return a.Do("DYNO.LOCAL GET key") == "precious-value" && b.Do("DYNO.LOCAL GET key") == "precious-value"
		})
	})
}

// Two replicas have a large hash that the third has missed. Both lose a part of its slot, and only one loses the hash.
func TestADonorThatHasLostPartOfASlotGivesItsLargeKeys(t *testing.T) {
	Run(t, tapped(3).with(noHealing), func(t *testing.T, c *Cluster) {
		damaged, donor, stale := c.abc()
		damaged.Expect("OK", "SET {s}other precious-value")
		expectAll(t, "OK", pipe(damaged, 0, 100, "SET {s}padding%d "+kilobyte)) // these keep the two keys in different pages
		c.AwaitQuiet()
		stale.Stop()
		expectAll(t, "1", pipe(damaged, 0, 200, "HSET {s}hash field%d v"))
		for i := range 3 { // these push the hash out of the latest entries
			damaged.Expect("OK", "SET padding v%d", i)
		}
		donor.Stop()
		damaged.Stop()
		zeroPages(t, damaged, "{s}hash")
		zeroPages(t, donor, "precious-value")

		findDamage := func(n *Node, command string) {
			n.Start()
			c.Await(time.Minute, "the damage is found", func() bool {
				n.Do("DYNO.LOCAL %s", command)
				return n.Metric("dynonode_damaged_slots") > 0
			})
		}
		c.Intercept(Refused, func(m Message) bool { return m.Op == peer.OpCompare && m.From == donor }) // so that it does not refill first
		findDamage(donor, "GET {s}other")
		findDamage(damaged, "HLEN {s}hash")
		stale.Start()
		c.Await(time.Minute, "the slot has refilled", func() bool { return damaged.Metric("dynonode_damaged_slots") == 0 })
		damaged.Expect("200", "DYNO.LOCAL HLEN {s}hash")
	})
}

func TestAWeakListingGoesPastADamagedReplica(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		a, _, away := c.abc()
		a.Expect("OK", "SET key precious-value")
		c.damageValue(t, a, "precious-value")
		away.Stop() // so that the key cannot be mended
		a.Expect("key", "DC_ONE KEYS k*")
	})
}

func TestAWeakUpdateBuildsOnNothingThatIsDamaged(t *testing.T) {
	for name, harm := range map[string]func(*testing.T, *Cluster, *Node){
		"an element": func(t *testing.T, c *Cluster, n *Node) { c.damageValue(t, n, "precious-value") },
		"a page": func(t *testing.T, c *Cluster, n *Node) {
			c.stopWithAllFlushed(n)
			zeroPages(t, n, "precious-value")
			n.Start()
			c.AwaitHealthy()
		},
	} {
		t.Run(name, func(t *testing.T) {
			Run(t, layout(3), func(t *testing.T, c *Cluster) {
				c.Nodes[0].Expect("1", "HSET h field precious-value")
				expectAll(t, "1", pipe(c.Nodes[0], 0, 100, "HSET h other%d "+kilobyte))
				first := c.Nodes[0].Replicas("h")[0]
				harm(t, c, first)
				c.Split(first) // so that the update runs there
				c.awaitDown(first, c.Nodes[0].Replicas("h")[1])
				first.Do("DC_ONE HSETNX h field usurper")
				c.Heal()
				time.Sleep(time.Minute)
				c.expectEverywhere("precious-value", "HGET h field")
			})
		})
	}
}

func TestAPutOnADamagedKeyWinsOverAWriteWhoseClockWasAhead(t *testing.T) {
	Run(t, tapped(3), func(t *testing.T, c *Cluster) {
		replicas := c.Nodes[0].Replicas("key")
		ahead, damaged, other := replicas[0], replicas[1], replicas[2]
		ahead.Expect("OK", "SET key precious-value")
		c.damageValue(t, damaged, "precious-value")
		damaged.Stop()
		ahead.Skew(time.Hour)
		ahead.Expect("OK", "SET key ahead")
		ahead.Skew(0)
		for i := range 3 { // these push it out of the latest entries
			ahead.Expect("OK", "SET padding v%d", i)
		}
		ahead.Kill()
		c.Intercept(Refused, func(m Message) bool { return m.Op == peer.OpPrepare && m.From == other }) // so that the damaged one takes over
		damaged.Start()
		c.Await(time.Minute, "a put succeeds", func() bool { return damaged.Do("SET key later") == "OK" })
		ahead.Start()
		c.AwaitHealthy()
		other.Expect("later", "GET key")
	})
}

func TestALoneReplicaShowsNoWriteWhoseSyncHasFailed(t *testing.T) {
	options := layout(1)
	options.SyncDelay = 10 * time.Millisecond
	Run(t, options, func(t *testing.T, c *Cluster) {
		n := c.Nodes[0]
		n.Expect("OK", "MSET k 1 other v")
		time.Sleep(time.Second)
		write := n.begin("DC_ONE INCR k")
		time.Sleep(options.SyncDelay / 2)
		n.FailDisks(syscall.ENOSPC)
		<-write
		if reply := n.Do("GET k"); reply == "2" {
			t.Error("a quorum read shows what a power cut would take back")
		}
		n.Expect("v", "GET other")
	})
}
