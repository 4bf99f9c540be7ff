package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"dynonode/coordinator/paxos"
	"dynonode/coordinator/replica"
	wirerequest "dynonode/coordinator/request"
	"dynonode/internal/node"
	"dynonode/internal/peer"
	"dynonode/test/linear"
)

// placedKey is a key, and where it lives.
type placedKey struct {
	name     string
	group    paxos.GroupID
	replicas []*Node
}

// twoGroups is a key in each of two groups, which have different stewards. Both keys are "old".
type twoGroups struct {
	*Cluster
	// via is a replica of neither, so that all steps of its transactions can be tapped.
	via *Node
	// first is in the group that decides, and second in the one that holds.
	first, second placedKey
	ballot        uint64
}

func runTwoGroups(t *testing.T, story func(*testing.T, *twoGroups)) {
	t.Helper()
	runTwoGroupsWith(t, func(*node.Config) {}, story)
}

func runTwoGroupsWith(t *testing.T, configure func(*node.Config), story func(*testing.T, *twoGroups)) {
	t.Helper()
	// Nine nodes make three groups with no node in common.
	Run(t, tapped(9).with(func(cfg *node.Config) { noHealing(cfg); configure(cfg) }), func(t *testing.T, c *Cluster) {
		c.Await(time.Minute, "the groups of the cluster's founding are gone", func() bool { return len(c.Roster().Retired) == 0 })
		g := &twoGroups{Cluster: c, via: c.Nodes[0]}
		g.first = g.findKey(nil)
		g.second = g.findKey(&g.first)
		if g.second.group.First < g.first.group.First {
			g.first, g.second = g.second, g.first
		}
		time.Sleep(10 * time.Millisecond)
		story(t, g)
	})
}

// findKey sets a key that has another group and steward than unlike, which may be nil.
func (g *twoGroups) findKey(unlike *placedKey) placedKey {
	for i := range 1000 {
		key := placedKey{name: fmt.Sprint("k", i)}
		key.replicas = g.via.Replicas(key.name)
		if slices.Contains(key.replicas, g.via) || unlike != nil && key.replicas[0] == unlike.replicas[0] {
			continue
		}
		watcher := g.Intercept(Delayed, taskOf(wirerequest.Run, func(b *wirerequest.Bundle, _ wirerequest.Task) bool {
			key.group = b.Group
			return false
		}))
		g.via.Expect("OK", "SET %s old", key.name)
		watcher.Lift()
		if unlike == nil || key.group != unlike.group {
			return key
		}
	}
	g.t.Fatal("the ring has no such key")
	return placedKey{}
}

// stepIn matches the steps of a kind that go to the group of a key.
func stepIn(key placedKey, kind wirerequest.Kind) func(Message) bool {
	return taskOf(kind, func(b *wirerequest.Bundle, _ wirerequest.Task) bool { return b.Group == key.group })
}

// depose ends the term of a key's steward, and so its leases, as a takeover that went no further would.
func (g *twoGroups) depose(key placedKey) {
	g.ballot += 100
	for _, n := range key.replicas {
		n.mustAsk(peer.OpPrepare, replica.EncodePrepare(key.group, paxos.Ballot{Counter: g.ballot, Node: g.idOf(key.replicas[0])}))
	}
}

// set writes a key through its steward.
func (key placedKey) set(value string) { key.replicas[0].Expect("OK", "SET %s %s", key.name, value) }

// copyAcrossATakeover has COPY read the second key, and then holds up one of its steps while that key's
// steward is replaced and the key is written. A client then sees that COPY has not happened yet, so
// COPY must not write the old value after that.
func copyAcrossATakeover(t *testing.T, slow func(*twoGroups) func(Message) bool) {
	runTwoGroups(t, func(t *testing.T, g *twoGroups) {
		g.first.set("untouched")
		step := g.Intercept(Delayed, slow(g))
		reply := g.via.begin("COPY %s %s REPLACE", g.second.name, g.first.name)
		step.AwaitHit()
		renewals := g.Intercept(Refused, stepIn(g.second, wirerequest.Renew))
		g.depose(g.second)
		g.second.set("new")
		g.first.replicas[0].Expect("untouched", "DYNO.LOCAL GET %s", g.first.name)
		renewals.Lift()
		step.Lift()
		awaitReply(t, reply, "1")
		g.via.Expect("new", "GET %s", g.first.name)
	})
}

func TestATransactionWhoseLeaseHasEndedHoldsNothing(t *testing.T) {
	copyAcrossATakeover(t, func(g *twoGroups) func(Message) bool { return stepIn(g.second, wirerequest.Hold) })
}

func TestATransactionWhoseHoldWasAbortedIsNotDecided(t *testing.T) {
	copyAcrossATakeover(t, func(g *twoGroups) func(Message) bool { return stepIn(g.first, wirerequest.Decide) })
}

func TestAReadAcrossGroupsChecksItsLeases(t *testing.T) {
	runTwoGroups(t, func(t *testing.T, g *twoGroups) {
		lease := g.Intercept(Delayed, stepIn(g.second, wirerequest.Lease))
		reply := make(chan string, 1)
		go func() {
			client := g.via.Dial("")
			defer client.Close()
			reply <- client.Pipeline([]string{"MULTI"}, []string{"GET", g.first.name}, []string{"GET", g.second.name}, []string{"EXEC"})[3]
		}()
		lease.AwaitHit()
		g.depose(g.first)
		g.first.set("new")
		g.second.set("new")
		lease.Lift()
		awaitReply(t, reply, "new new") // "old new" was never the state
	})
}

func TestAHoldOutlastsAnySilenceAndThenCommits(t *testing.T) {
	runTwoGroups(t, func(t *testing.T, g *twoGroups) {
		g.first.set("moved")
		releases := g.Intercept(Refused, taskOf(wirerequest.Release, func(_ *wirerequest.Bundle, task wirerequest.Task) bool { return task.Commit }))
		outcomes := g.Intercept(Refused, taskOf(wirerequest.Outcome, nil))
		g.via.Expect("OK", "RENAME %s %s", g.first.name, g.second.name)
		for _, n := range g.second.replicas {
			if got := n.Do("GET %s", g.second.name); got != "moved" && !strings.HasPrefix(got, "-") {
				t.Fatalf("RENAME has been answered, and %s reads %s", n, got)
			}
		}

		// By now the coordinator and both stewards have given up at least once.
		time.Sleep(3 * g.via.Config.RequestTimeout)
		if releases.Hits() == 0 || outcomes.Hits() == 0 {
			t.Fatalf("%d releases and %d questions were refused", releases.Hits(), outcomes.Hits())
		}
		outcomes.Lift()
		time.Sleep(g.via.Config.RequestTimeout)
		g.via.Expect(linear.Nil+" moved", "MGET %s %s", g.first.name, g.second.name)
	})
}

func TestAScriptIsNotChargedForItsWaitsForOtherNodes(t *testing.T) {
	shortLimit := func(cfg *node.Config) { cfg.Limits.ScriptTime = 50 * time.Millisecond }
	runTwoGroupsWith(t, shortLimit, func(t *testing.T, g *twoGroups) {
		slow := g.Intercept(Delayed, taskOf(wirerequest.Lease, func(b *wirerequest.Bundle, _ wirerequest.Task) bool { return b.Group == g.second.group }))
		const script = "redis.call('get',KEYS[1])redis.call('set',ARGV[1],'new')return(1)"
		reply := g.via.begin("EVAL %s 1 %s %s", script, g.first.name, g.second.name)
		slow.AwaitHit()
		expectSilence(t, reply)
		slow.Lift()
		awaitReply(t, reply, "1")
		g.via.Expect("new", "GET %s", g.second.name)
	})
}

// A read that is routed late, as after a move or a command that has failed slowly, has no time left to ask the replicas by itself.
func TestAReadThatIsRoutedLateEndsByItsDeadline(t *testing.T) {
	Run(t, tapped(6), func(t *testing.T, c *Cluster) {
		keys := keyOfEachGroup(c.Nodes[0])
		via := c.Nodes[0].Replicas(keys[0])[1]
		via.Expect("OK", "SET %s 1", keys[0])
		time.Sleep(time.Second)
		via.Expect("1", "GET %s", keys[0])
		c.Intercept(Delayed, to(peer.OpDigests))
		c.Intercept(Refused, taskOf(wirerequest.Lease, func(*wirerequest.Bundle, wirerequest.Task) bool { return true }))
		client := via.Dial("")
		defer client.Close()
		began := time.Now()
		client.Pipeline([]string{"SUNION", keys[1], "{" + keys[0] + "}absent"}, []string{"GET", keys[0]})
		if took := time.Since(began); took > via.Config.RequestTimeout+50*time.Millisecond {
			t.Errorf("the read took %v", took)
		}
	})
}
