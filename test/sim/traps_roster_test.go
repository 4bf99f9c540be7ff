package sim

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"dynonode/coordinator/paxos"
	wirerequest "dynonode/coordinator/request"
	"dynonode/gossip/roster"
	"dynonode/internal/node"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/storage"
	"dynonode/test/linear"
)

func TestARosterThatIsAgreedStandsWhenItsProposerIsCutOff(t *testing.T) {
	Run(t, tapped(3), func(t *testing.T, c *Cluster) {
		time.Sleep(10 * time.Second)
		before := c.Roster().Epoch
		d, e := c.Add("dc1"), c.Add("dc1")
		d.seedWith(c.Node("a"))
		e.seedWith(c.Node("b"))
		var cut sync.Once
		c.OnNewRoster(func(holder *Node) { cut.Do(func() { c.Split(holder) }) })
		d.Start()
		c.Await(time.Minute, "a's step that admits d is agreed", func() bool { return c.Roster().Epoch > before })

		// Only a knows that. b's proposal for the same epoch, which admits e, must complete a's.
		e.Start()
		c.Await(time.Minute, "the others have passed that epoch", func() bool { return c.Roster().Epoch > before+1 })
		c.ExpectOneRosterAnEpoch()
	})
}

func TestAWipedNodeMakesNoMajorityUntilItHasRefilled(t *testing.T) {
	runTrio(t, tapped(3), func(t *testing.T, g *trio) {
		g.setWithoutC()
		g.Intercept(Refused, func(m Message) bool { return m.From == g.a && (m.Op == peer.OpCompare || m.Op == peer.OpFetch) })
		g.a.Kill()
		g.a.Wipe()
		g.a.Start()
		g.Await(time.Minute, "a is refilling, and the old group is gone", func() bool {
			held := g.Roster()
			return len(held.Retired) == 0 && slices.ContainsFunc(held.Members, func(m roster.Member) bool { return m.Lifecycle == roster.Refilling })
		})
		time.Sleep(5 * time.Second)
		g.c.Expect("1", "DYNO.LOCAL GET x")

		// Only b has the write.
		away := g.shun(g.b)
		g.c.Expect("-NOQUORUM", "GET x")
		away.Lift()
		g.c.Expect("2", "GET x")
	})
}

func TestAWriteInDoubtStaysWithItsGroupThroughAResize(t *testing.T) {
	options := tapped(3)
	options.Configure = func(cfg *node.Config) { cfg.RequestTimeout = 20 * time.Second }
	runTrio(t, options, func(t *testing.T, g *trio) {
		lost := g.Intercept(Unanswered, taskOf(wirerequest.Run, func(b *wirerequest.Bundle, _ wirerequest.Task) bool { return b.Group == g.group }))
		reply := g.c.begin("INCR x")
		lost.AwaitHit()
		expectSilence(t, reply)
		g.Add("dc1").Start()
		g.AwaitHealthy()
		lost.Lift() // a seal needs only a majority, so c may have to ask another replica
		awaitReply(t, reply, "2")
		g.c.Expect("2", "GET x")
	})
}

func TestAWaiterWhoseGroupHasBeenForgottenIsAnswered(t *testing.T) {
	Run(t, tapped(4), func(t *testing.T, c *Cluster) {
		replicas := c.Nodes[0].Replicas("q")
		outsider := c.Nodes[slices.IndexFunc(c.Nodes, func(n *Node) bool { return !slices.Contains(replicas, n) })]
		w := block(outsider, "BLPOP q 0")
		defer w.Close()
		// Its repeats reach nobody while the group is sealed, leaves the roster and is forgotten.
		placement := c.Roster().PlacementEpoch
		lost := c.Intercept(Refused, taskOf(wirerequest.Take, func(b *wirerequest.Bundle, _ wirerequest.Task) bool { return b.Group.Placement == placement }))
		c.Await(time.Minute, "a repeat is lost", func() bool { return lost.Hits() > 0 })
		c.Add("dc1").Start()
		c.AwaitHealthy()
		time.Sleep(10 * outsider.Config.RequestTimeout)
		lost.Lift()
		outsider.Expect("1", "RPUSH q x")
		select {
		case got := <-w.reply:
			if got != "q x" && !strings.HasPrefix(got, "-UNCERTAIN") {
				t.Fatalf("the waiter got %s", got)
			}
		case <-time.After(time.Minute):
			t.Fatal("the waiter was never answered")
		}
	})
}

func TestNothingIsServedOrStreamedBeforeTheFormerGroupIsSealed(t *testing.T) {
	runTrio(t, tapped(3), func(t *testing.T, g *trio) {
		seal := g.Intercept(Refused, func(m Message) bool {
			return m.Op == peer.OpEntry && paxos.ReadGroupID(wire.NewReader(m.Payload[1:])) == g.group
		})
		d := g.Add("dc1")
		streams := g.Intercept(Delayed, func(m Message) bool { return m.From == d && (m.Op == peer.OpCompare || m.Op == peer.OpFetch) })
		d.Start()
		seal.AwaitHit()
		time.Sleep(time.Second)
		if got := g.b.Do("INCR x"); !strings.HasPrefix(got, "-") {
			t.Fatalf("INCR got %s, while the former steward could still commit", got)
		}
		time.Sleep(2 * d.Config.PeerTimeout)
		if streams.Hits() > 0 {
			t.Fatal("d has begun to stream")
		}
		seal.Lift()
		streams.Lift()
		g.AwaitHealthy()
		d.Expect("2", "INCR x")
	})
}

func TestATakeoverAfterThePurgeBringsNothingBack(t *testing.T) {
	options := tapped(3)
	options.Configure = func(cfg *node.Config) { cfg.HintTTLSeconds = 8 }
	runTrio(t, options, func(_ *testing.T, g *trio) {
		// c has never seen the group's last entry, and merges it if it finds it in a takeover.
		missed := g.Intercept(Refused, to(peer.OpEntry, g.c))
		g.a.Expect("OK", "SET x 2")
		time.Sleep(100 * time.Millisecond)
		missed.Lift()
		g.a.Expect("1", "DC_ONE DEL x")
		g.awaitPurge()
		g.a.Kill()
		g.c.Expect("OK", "SET other 1")
		g.c.Expect(linear.Nil, "GET x")
	})
}

func TestARepeatAtEachSafeQuorumWaitsForTheOtherDataCentre(t *testing.T) {
	runTrio(t, tapped(3, 1), func(t *testing.T, g *trio) {
		g.Intercept(Refused, to(peer.OpShip))
		lost := g.Intercept(Unanswered, taskOf(wirerequest.Run, nil))
		reply := g.c.begin("DC_EACH_SAFE_QUORUM INCR x")
		lost.AwaitHit()
		time.Sleep(20 * time.Millisecond)
		g.a.Kill()
		lost.Lift()
		awaitReply(t, reply, "2")
		g.DC("dc2")[0].Expect("2", "GET x")
	})
}

func TestTheSwitchFinishesTheIntentsOfProtocol1AndRefusesItsRounds(t *testing.T) {
	Run(t, tapped(3), func(t *testing.T, c *Cluster) {
		set := func(name string) record.Delta {
			head := record.Head{Stamp: record.Stamp{Time: uint64(time.Now().UnixNano()), Writer: 1}, Value: []byte("v")}
			return record.Delta{Key: record.NewKey(0, []byte(name)), Record: record.Record{Head: head}}
		}
		stopUnderProtocol1(t, c)
		a, b, late := c.Nodes[0], c.Nodes[1], c.Nodes[2]
		a.Start()
		b.Start()
		time.Sleep(3 * time.Second)

		// A steward has had a majority accept an intent, and has died before it stored the deltas.
		decided := set("decided")
		intent := storage.Intent{Ballot: 1 << 20, Step: 1, Deltas: decided.Append(nil)}
		proposal := storage.Proposal{Scope: storage.LocalDC, Intents: []storage.SlotIntent{{Slot: decided.Key.Slot(), Intent: intent}}}
		a.mustAsk(peer.OpAccept, proposal.Append(nil))
		b.mustAsk(peer.OpAccept, proposal.Append(nil))
		store := func(name string) error {
			const noFence = "\x00\x00"
			_, err := a.Ask(peer.OpStore, set(name).Append(append(wire.AppendUvarint(nil, uint64(c.Roster().Epoch)), noFence...)), time.Second)
			return err
		}
		if err := store("before"); err != nil {
			t.Fatal(err)
		}

		late.Start()
		c.Await(time.Minute, "a has switched", func() bool { return a.Status().Protocol == 2 })
		if store("after") == nil {
			t.Fatal("a has stored a write of protocol 1 after the switch")
		}
		a.Expect("v", "GET decided")
		a.Expect("v "+linear.Nil, "DYNO.LOCAL MGET before after")
	})
}
