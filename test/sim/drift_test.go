package sim

import (
	"strings"
	"testing"
	"time"

	wirerequest "dynonode/coordinator/request"
	"dynonode/internal/peer"
)

// A lease keeps out neither weak writes nor those of another data centre. In these stories a weak write lands
// between the lease and the fetch of the collection's rows.

// underLease runs a command in a transaction that takes leases, and returns the reply to EXEC.
// meanwhile runs once the command has asked for its first rows.
func (g *trio) underLease(line string, meanwhile func()) string {
	time.Sleep(time.Second)
	client := g.b.Dial(eachSafe) // at which a transaction runs on the client's node
	defer client.Close()
	rows := g.Intercept(Delayed, to(peer.OpRows))
	replies := make(chan []string)
	go func() { replies <- client.Pipeline(lines("MULTI; DBSIZE; " + line + "; EXEC")...) }() // DBSIZE needs leases
	rows.AwaitHit()
	time.Sleep(time.Millisecond)
	meanwhile()
	rows.Lift()
	_, reply, _ := strings.Cut((<-replies)[3], " ")
	return reply
}

func TestATrimUnderALeaseKeepsWhatAnotherTrimHasKept(t *testing.T) {
	for _, c := range []struct {
		trim, reply, count string
		fill               func(*Node)
	}{
		{"LTRIM k 0 99", "OK", "LLEN k", func(n *Node) { pushNumbers(n, "k", 0, 150) }},
		{"ZREMRANGEBYRANK k 0 -101", "50", "ZCARD k", func(n *Node) { addScores(n, "k", 150) }},
	} {
		t.Run(c.count, func(t *testing.T) {
			runTrio(t, tapped(3), func(_ *testing.T, g *trio) {
				c.fill(g.a)
				g.underLease(c.trim, func() { g.a.Expect(c.reply, "DC_ONE %s", c.trim) })
				g.b.Expect("100", "%s", c.count)
			})
		})
	}
}

func TestAScriptThatDriftHasMisledIsStopped(t *testing.T) {
	runTrio(t, tapped(3), func(_ *testing.T, g *trio) {
		addScores(g.a, "k", 150)
		const drain = "EVAL while(redis.call('ZCARD','k')>0)do(redis.call)('ZPOPMIN','k')end 0"
		g.underLease(drain, func() { g.a.Expect("1", "DC_ONE ZADD k 1000 late") })
		g.b.Expect("0", "ZCARD k")
	})
}

func TestARenameUnderALeaseTakesAnItemThatMovesMeanwhile(t *testing.T) {
	runTrio(t, tapped(3), func(_ *testing.T, g *trio) {
		pushNumbers(g.a, "k", 0, 150)
		g.underLease("RENAME k moved", func() {
			for range 150 {
				g.a.Do("DC_ONE RPOPLPUSH k k")
			}
		})
		g.b.Expect("150", "LLEN moved")
		g.b.Expect("0", "EXISTS k")
	})
}

func TestAReadUnderALeaseShowsNoPartOfAKeyThatIsReplaced(t *testing.T) {
	runTrio(t, tapped(3), func(t *testing.T, g *trio) {
		addScores(g.a, "k", 150)
		reply := g.underLease("ZUNIONSTORE copy 1 k", func() { g.a.Expect("1", "DC_ONE DEL k") })
		expectReply(t, "ZUNIONSTORE", reply, "0")
	})
}

func TestAnInsertUnderALeaseStaysNextToItsPivot(t *testing.T) {
	runTrio(t, tapped(3), func(_ *testing.T, g *trio) {
		pushNumbers(g.a, "k", 0, 150)
		g.underLease("LINSERT k AFTER 149 last", func() { g.a.Expect("OK", "DC_ONE LTRIM k 10 -1") })
		g.b.Expect("149 last", "LRANGE k -2 -1")
	})
}

func TestAPopUnderALeaseRemovesAMemberThatArrivesMeanwhile(t *testing.T) {
	for _, c := range []struct{ pop, popped, left string }{
		{"ZPOPMAX k", "latecomer 148.5", "149"},
		{"ZPOPMAX k 2", "latecomer 148.5 148 148", "148"},
	} {
		t.Run(c.pop, func(t *testing.T) {
			runTrio(t, tapped(3), func(t *testing.T, g *trio) {
				addScores(g.a, "k", 150)
				reply := g.underLease(c.pop, func() {
					g.a.Expect("1", "DC_ONE ZADD k 148.5 latecomer")
					g.a.Expect("1", "DC_ONE ZREM k 149")
				})
				expectReply(t, c.pop, reply, c.popped)
				g.b.Expect(c.left, "ZCARD k")
			})
		})
	}
}

func TestABlockingPopInATransactionRepliesThoughItsKeyHasVanished(t *testing.T) {
	for pop, fill := range map[string]func(*Node){
		"BRPOP k 0":    func(n *Node) { pushNumbers(n, "k", 0, 150) },
		"BZPOPMIN k 0": func(n *Node) { addScores(n, "k", 150) },
	} {
		t.Run(pop, func(t *testing.T) {
			runTrio(t, tapped(3), func(t *testing.T, g *trio) {
				fill(g.a)
				reply := g.underLease(pop, func() { g.a.Expect("1", "DC_ONE DEL k") })
				expectReply(t, pop, reply, g.b.Do("GET none"))
			})
		})
	}
}

// popAcrossGroups begins a BZPOPMAX of a sorted set of 150 members, and of an absent key in another group.
// meanwhile runs once it has asked for its first rows.
func (c *Cluster) popAcrossGroups(meanwhile func(steward *Node, set string)) (w waiter, set, absent string) {
	keys := keyOfEachGroup(c.Nodes[0])
	set, absent = keys[0], keys[1]
	steward := c.Nodes[0].Replicas(set)[0]
	addScores(steward, set, 150)
	rows := c.Intercept(Delayed, to(peer.OpRows))
	w = block(c.Nodes[0].Replicas(absent)[0], "BZPOPMAX "+set+" "+absent+" 0")
	rows.AwaitHit()
	meanwhile(steward, set)
	rows.Lift()
	return w, set, absent
}

func TestABlockingPopAcrossGroupsRemovesAMemberThatArrivesMeanwhile(t *testing.T) {
	Run(t, tapped(6), func(t *testing.T, c *Cluster) {
		w, set, _ := c.popAcrossGroups(func(steward *Node, set string) {
			steward.Expect("1", "DC_ONE ZADD %s 148.5 latecomer", set)
			steward.Expect("1", "DC_ONE ZREM %s 149", set)
		})
		w.expect(t, time.Second, set+" latecomer 148.5")
		c.Nodes[0].Expect("149", "ZCARD %s", set)
	})
}

func TestABlockingPopAcrossGroupsWaitsIfItsKeyHasVanished(t *testing.T) {
	Run(t, tapped(6), func(t *testing.T, c *Cluster) {
		w, _, absent := c.popAcrossGroups(func(steward *Node, set string) { steward.Expect("1", "DC_ONE DEL %s", set) })
		time.Sleep(time.Second)
		c.Nodes[0].Expect("1", "ZADD %s 1 m", absent)
		w.expect(t, time.Second, absent+" m 1")
	})
}

// The leased INCR has not seen the weak write. A read that sees that write must then see the INCR too.
func TestNoReadSeesAWeakWriteBeforeALeasedCommandThatMissedIt(t *testing.T) {
	runTrio(t, tapped(3), func(t *testing.T, g *trio) {
		g.warmUp()
		client := g.b.Dial(eachSafe)
		defer client.Close()
		decision := g.Intercept(Delayed, taskOf(wirerequest.Decide, func(*wirerequest.Bundle, wirerequest.Task) bool { return true }))
		go client.Pipeline(lines("MULTI; DBSIZE; INCR x; EXEC")...)
		decision.AwaitHit()
		g.a.Expect("101", "DC_ONE INCRBY x 100")
		for range 20 { // these would warm the slot
			g.advance()
			time.Sleep(10 * time.Millisecond)
		}
		read := g.c.begin("GET x")
		time.Sleep(50 * time.Millisecond)
		decision.Lift()
		awaitReply(t, read, "102")
	})
}
