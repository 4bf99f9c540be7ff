package sim

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"dynonode/internal/node"
	"dynonode/internal/peer"
)

// pushNumbers pushes the numbers from first on to the right of a list, a thousand at a time.
func pushNumbers(n *Node, key string, first, count int) {
	client := n.Dial("")
	defer client.Close()
	push := []string{"RPUSH", key}
	for i := range count {
		push = append(push, fmt.Sprint(first+i))
		if len(push) == 1002 || i == count-1 {
			client.Do(push...)
			push = push[:2]
		}
	}
}

func TestATrimSparesWhatAnotherDataCentreHasAddedInsideItsRun(t *testing.T) {
	for name, without := range map[string]func(*node.Config){"hints": noRepair, "repair": noHints} {
		t.Run(name, func(t *testing.T) {
			Run(t, layout(3, 1).with(without), func(t *testing.T, c *Cluster) {
				east, west := c.DC("dc1")[0], c.DC("dc2")[0]
				west.Expect("1", "%s RPUSH list seen", eachSafe)
				west.Expect("1-0", "%s XADD stream 1-0 f seen", eachSafe)
				c.Split(west)
				west.Expect("2", "RPUSH list unseen")
				west.Expect("2-0", "XADD stream 2-0 f unseen")
				time.Sleep(time.Second)
				pushNumbers(east, "list", 0, 600)
				east.Expect("OK", "LTRIM list -2 -1")
				east.Expect("3-0", "XADD stream 3-0 f trimmed")
				east.Expect("4-0", "XADD stream MAXLEN 1 4-0 f kept")
				c.Heal()
				c.AwaitQuiet()
				c.expectEverywhere("unseen 598 599", "LRANGE list 0 -1")
				c.expectEverywhere("2-0 f unseen 4-0 f kept", "XRANGE stream - +")
			})
		})
	}
}

func TestATrimSparesAWeakPushThatItHasNotSeen(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		a, _, apart := c.abc()
		c.Split(apart)
		c.awaitDown(apart, a)
		apart.Expect("1", "DC_ONE RPUSH list unseen")
		time.Sleep(time.Second)
		a.Expect("3", "RPUSH list 1 2 3")
		a.Expect("OK", "LTRIM list -1 -1")
		c.Heal()
		c.AwaitQuiet()
		c.expectEverywhere("unseen 3", "LRANGE list 0 -1")
	})
}

// expectBeforeAndAfterPurge checks a read on every node once the replicas have healed, and again once the purge
// has removed the tombstones and cuts.
func (c *Cluster) expectBeforeAndAfterPurge(want, read string) {
	c.AwaitQuiet()
	c.expectEverywhere(want, "%s", read)
	c.awaitPurge()
	c.AwaitQuiet()
	c.expectEverywhere(want, "%s", read)
}

func TestTrimmedItemsDoNotComeBackFromAReplicaThatWasAway(t *testing.T) {
	Run(t, layout(3).with(noHints).with(shortLife), func(t *testing.T, c *Cluster) {
		a, _, away := c.abc()
		pushNumbers(a, "list", 0, 600)
		a.Expect("OK", "LSET list 5 changed")
		time.Sleep(time.Second)
		away.Stop()
		a.Expect("OK", "LTRIM list -2 -1")
		a.Expect("3", "LPUSH list later")
		away.Start()
		c.expectBeforeAndAfterPurge("later 598 599", "LRANGE list 0 -1")
	})
}

// addScores adds the members from 0 to count-1 to a sorted set, with their numbers as scores.
func addScores(n *Node, key string, count int) {
	client := n.Dial("")
	defer client.Close()
	add := []string{"ZADD", key}
	for i := range count {
		add = append(add, fmt.Sprint(i), fmt.Sprint(i))
	}
	client.Do(add...)
}

func TestARangeRemovalSparesWhatAnotherDataCentreHasAddedInsideItsRun(t *testing.T) {
	for name, without := range map[string]func(*node.Config){"hints": noRepair, "repair": noHints} {
		t.Run(name, func(t *testing.T) {
			Run(t, layout(3, 1).with(without), func(t *testing.T, c *Cluster) {
				east, west := c.DC("dc1")[0], c.DC("dc2")[0]
				west.Expect("1", "%s ZADD z 1 seen", eachSafe)
				c.Split(west)
				west.Expect("3", "ZADD z 2 unseen 3 5 4 599")
				time.Sleep(time.Second)
				addScores(east, "z", 600)
				east.Expect("599", "ZREMRANGEBYRANK z 0 -3")
				c.Heal()
				c.AwaitQuiet()
				c.expectEverywhere("unseen 2 5 3 598 598 599 599", "ZRANGE z 0 -1 WITHSCORES")
			})
		})
	}
}

// Once east has merged west's earlier score of m, its removal of m must take that score too.
func TestARangeRemovalTakesTheScoresThatAMemberHides(t *testing.T) {
	Run(t, layout(1, 1).with(noHints), func(t *testing.T, c *Cluster) {
		east, west := c.DC("dc1")[0], c.DC("dc2")[0]
		addScores(east, "z", 200)
		time.Sleep(time.Second)
		c.Split(west)
		west.Expect("1", "ZADD z 1 m")
		time.Sleep(time.Second)
		east.Expect("1", "ZADD z 2 m")
		c.Heal()
		c.AwaitQuiet()
		east.Expect("200", "ZREMRANGEBYRANK z 0 -2")
		c.AwaitQuiet()
		c.expectEverywhere("199", "ZRANGE z 0 -1")
	})
}

func TestRemovedMembersDoNotComeBackFromAReplicaThatWasAway(t *testing.T) {
	Run(t, layout(3).with(noHints).with(shortLife), func(t *testing.T, c *Cluster) {
		a, _, away := c.abc()
		addScores(a, "z", 600)
		time.Sleep(time.Second)
		away.Stop()
		a.Expect("0", "ZADD z 5 599 700 1 10 2")
		a.Expect("803", "ZINCRBY z 800 3")
		a.Expect("597", "ZREMRANGEBYSCORE z -inf 597")
		a.Expect("1", "ZADD z 0 later")
		away.Start()
		c.expectBeforeAndAfterPurge("later 598 1 3", "ZRANGE z 0 -1")
	})
}

func TestALongTrimTravelsAsAFewBytes(t *testing.T) {
	const half = 19_000
	runTrio(t, tapped(3), func(t *testing.T, g *trio) {
		pushNumbers(g.b, "list", 0, 2*half)
		var entries, bytes atomic.Int64
		g.Intercept(Refused, func(m Message) bool {
			if m.Op == peer.OpEntry && m.To == g.c {
				entries.Add(1)
				bytes.Add(int64(len(m.Payload)))
			}
			return false
		})
		g.b.Expect("OK", "LTRIM list %d -1", half)
		if entries.Load() < 10 {
			t.Errorf("half of the list went in %d entries, which kept other writes waiting", entries.Load())
		}
		g.b.Expect("OK", "LTRIM list 0 1")
		time.Sleep(time.Second)
		g.expectEverywhere(fmt.Sprint(half, half+1), "LRANGE list 0 -1")
		if bytes.Load() > 10<<10 {
			t.Errorf("the trims took %d bytes", bytes.Load())
		}
	})
}
