package sim

import (
	"slices"
	"testing"
	"time"

	"dynonode/coordinator/evict"
	wirerequest "dynonode/coordinator/request"
	"dynonode/gossip/roster"
	"dynonode/internal/node"
	"dynonode/internal/peer"
	"dynonode/internal/wire"
	"dynonode/test/linear"
)

// These stories are about a node that gives slots up: nothing that it had may be lost, or come back later.

// restartAfterKill starts a node again that has had no chance to make a checkpoint.
func (n *Node) restartAfterKill() {
	n.Kill()
	n.Start()
}

func TestAFormerOwnersLogBringsNothingBack(t *testing.T) {
	Run(t, layout(2).with(shortLife), func(t *testing.T, c *Cluster) {
		c.awaitSettled()
		c.Nodes[0].Expect("OK", "SET k v") // the last entry of its group
		must(t, c.Nodes[0].SetReplicas("", 1))
		owner := c.Nodes[0].Replicas("k")[0]
		former := c.Nodes[1-slices.Index(c.Nodes, owner)]
		c.awaitCopies(1)
		owner.Expect("1", "DEL k")
		c.awaitPurge()

		former.restartAfterKill()
		c.awaitConnected()
		owner.Expect(linear.Nil, "GET k")
	})
}

func TestAParkedJoinersLogBringsNothingBack(t *testing.T) {
	Run(t, tapped(2).with(shortLife), func(t *testing.T, c *Cluster) {
		c.awaitSettled()
		a, joiner := c.Node("a"), c.Add("dc1")
		streams := c.Intercept(Refused, func(m Message) bool { return m.From == joiner && isPull(m) })
		joiner.Start()
		streams.AwaitHit()
		a.Expect("OK", "SET k v")
		a.Expect("OK", "SET other v") // the last entry that the joiner gets, which has it merge k
		time.Sleep(20 * time.Millisecond)
		joiner.Kill()
		a.Expect("1", "DEL k")
		c.awaitPurge()

		joiner.Start()
		c.Await(time.Minute, "the joiner has dropped its data, and resumes", func() bool { return c.lifecycleOf(joiner) == roster.Streaming })
		joiner.restartAfterKill()
		streams.Lift()
		c.AwaitHealthy()
		c.expectEverywhere(linear.Nil, "GET k")
	})
}

func (c *Cluster) lifecycleOf(n *Node) roster.Lifecycle {
	member, _ := c.Roster().Member(n.Name)
	return member.Lifecycle
}

func TestTheLastNodeOfADataCentreTakesNoWriteAfterItsHandover(t *testing.T) {
	Run(t, tapped(2, 1).healing(), func(t *testing.T, c *Cluster) {
		c.awaitSettled()
		stayer, leaver := c.Node("a"), c.Node("c")
		c.Intercept(Refused, to(peer.OpShip)) // only the handover gets data to the other data centre
		leaver.Expect("OK", "SET k before")
		leaver.Expect("OK", "SET brief v EX 3600")
		waiter := block(leaver, "BLPOP q 0")
		defer waiter.Close()

		// The step that takes the leaver out is proposed once it has handed over.
		lastStep := c.Intercept(Refused, func(m Message) bool { return m.Op == peer.OpConsent && c.lifecycleOf(leaver) == roster.Departing })
		left := inBackground(func() error { return leaver.Decommission(true) })
		lastStep.AwaitHit()
		for _, line := range []string{"SET k after", "DC_ONE SET k after", "EVAL return(redis.call('SET','k','after')) 0", "FLUSHALL"} {
			leaver.Expect("-TRYAGAIN", "%s", line)
		}
		waiter.expect(t, time.Second, "-"+wirerequest.ErrDCLeaves.Error())
		lateMerge := wire.AppendUvarint(wire.AppendBool(nil, false), uint64(c.Roster().Epoch))
		if _, err := leaver.Ask(peer.OpMerge, lateMerge, time.Second); err == nil {
			t.Error("the leaver has taken a weak write that was under way")
		}
		leaver.Expect("before", "GET k")
		leaver.Skew(2 * time.Hour) // so a read under a lease has a key to delete
		leaver.Expect("0", "EVAL_RO redis.call('DBSIZE')return(redis.call('EXISTS',KEYS[1])) 1 brief")
		leaver.Skew(0)

		lastStep.Lift()
		must(t, <-left)
		must(t, c.awaitExit(leaver))
		stayer.Expect("before", "GET k")
	})
}

func TestALeavingNodeThatWentBackKeepsItsSlots(t *testing.T) {
	Run(t, tapped(2), func(t *testing.T, c *Cluster) {
		stayer, leaver := c.Node("a"), c.Node("b")
		must(t, stayer.SetReplicas("", 1))
		c.awaitSettled()
		fill(t, stayer, "k", 20, "v")
		time.Sleep(time.Second) // the last entry's commit reaches the disk
		snapshot := leaver.Snapshot()
		streams := c.Intercept(Refused, isPull)
		left := inBackground(func() error { return leaver.Decommission(false) })
		streams.AwaitHit()
		time.Sleep(2 * time.Second) // the other node hears how far it has come
		leaver.Kill()
		refused(t, <-left, "the handover goes on")

		leaver.Restore(snapshot)
		leaver.Start()
		c.Await(time.Minute, "the departure is cancelled", func() bool { return !c.lifecycleOf(leaver).Leaves() })
		streams.Lift()
		c.awaitSettled()
		c.AwaitHealthy()
		stayer.Expect("20", "DBSIZE")
	})
}

// A data centre that leaves refuses its clients' writes, but those of the others still arrive, and need room.
func TestTheLastNodeOfADataCentreStillEvictsWhileItLeaves(t *testing.T) {
	quotaInDC2 := func(cfg *node.Config) {
		if cfg.DC == "dc2" {
			evicting(evict.AllKeysLRU)(cfg)
		}
	}
	Run(t, tapped(2, 1).with(quotaInDC2), func(t *testing.T, c *Cluster) {
		c.awaitSettled()
		stayer, leaver := c.Node("a"), c.Node("c")
		lastStep := c.Intercept(Refused, func(m Message) bool { return m.Op == peer.OpConsent && c.lifecycleOf(leaver) == roster.Departing })
		left := inBackground(func() error { return leaver.Decommission(true) })
		lastStep.AwaitHit()
		leaver.Expect("-TRYAGAIN", "SET k v")

		fill(t, stayer, "k", smallQuota/len(kilobyte)*5/4, kilobyte)
		// Writes are not shipped to a node that leaves. They reach it with its next round of anti-entropy.
		c.Await(2*leaver.Config.RepairInterval, "the leaver has evicted keys, and is within its quota", func() bool {
			return leaver.Metric("dynonode_evicted_keys_total") > 0 && leaver.report().DataBytes <= smallQuota
		})

		lastStep.Lift()
		must(t, <-left)
	})
}

// restoreStaleWhileLeaving begins to decommission a node, and then starts it from a snapshot that is too old to be
// kept. No slots move until the rule that it returns is lifted.
func (c *Cluster) restoreStaleWhileLeaving(t *testing.T, leaver *Node) (streams *Rule) {
	t.Helper()
	leaver.Expect("OK", "SET deleted v")
	snapshot := leaver.Snapshot()
	leaver.Expect("1", "DEL deleted")
	c.awaitPurge()
	streams = c.Intercept(Refused, isPull)
	left := inBackground(func() error { return leaver.Decommission(true) })
	c.Await(time.Minute, "the departure has begun", func() bool { return c.lifecycleOf(leaver) == roster.Departing })
	time.Sleep(time.Second) // the others hear of it
	leaver.Kill()
	refused(t, <-left, "the handover goes on")

	leaver.Restore(snapshot)
	leaver.Start()
	c.Await(time.Minute, "the leaver's data is set aside", func() bool { return c.countEvents("set-aside-") > 0 })
	return streams
}

func TestALeavingNodeWhoseDataIsSetAsideDoesNotStay(t *testing.T) {
	Run(t, tapped(3).with(shortLife), func(t *testing.T, c *Cluster) {
		c.awaitSettled()
		leaver := c.Node("c")
		c.restoreStaleWhileLeaving(t, leaver)
		c.Await(time.Minute, "the leaver stops, or is taken back", func() bool { return leaver.Exited() || !c.lifecycleOf(leaver).Leaves() })
		if !leaver.Exited() {
			t.Fatalf("the departure is cancelled: the leaver is %s", c.lifecycleOf(leaver))
		}
		refused(t, c.awaitExit(leaver), "has been removed")
	})
}

// The leaver itself proposes the step that drops it. Unless the others learn of that, they wait for its slots for ever.
func TestTheMoveEndsAfterALeaversDataIsSetAside(t *testing.T) {
	for name, size := range map[string]struct{ nodes, copies int }{"one copy": {2, 1}, "three copies": {3, 3}} {
		t.Run(name, func(t *testing.T) {
			configure := func(cfg *node.Config) {
				shortLife(cfg)
				cfg.Replicas = size.copies
			}
			Run(t, tapped(size.nodes).with(configure), func(t *testing.T, c *Cluster) {
				c.awaitSettled()
				stayer, leaver := c.Nodes[0], c.Nodes[size.nodes-1]
				streams := c.restoreStaleWhileLeaving(t, leaver)
				refused(t, c.awaitExit(leaver), "has been removed")

				streams.Lift()
				c.Await(time.Minute, "the leaver is out of the roster", func() bool { return !c.isMember(leaver) })
				c.awaitSettled()
				stayer.Expect(linear.Nil, "GET deleted")
				fill(t, stayer, "k", 20, "v")
			})
		})
	}
}
