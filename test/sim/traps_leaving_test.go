package sim

import (
	"slices"
	"testing"
	"time"

	"dynonode/gossip/roster"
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
