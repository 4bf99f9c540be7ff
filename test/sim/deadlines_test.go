package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	wirerequest "dynonode/coordinator/request"
	"dynonode/internal/peer"
	"dynonode/test/simnet"
)

// setAllLinks gives every pair of nodes the same link.
func (c *Cluster) setAllLinks(link simnet.Link) {
	for _, from := range c.Nodes {
		for _, to := range c.Nodes {
			if from != to {
				c.SetLink(from, to, link)
			}
		}
	}
}

func TestTheCommandsOfAPipelineThatRunOneByOneHaveADeadlineEach(t *testing.T) {
	for name, row := range map[string]struct {
		options        Options
		level, command string
	}{
		"across groups":       {layout(6), "", "MSETNX a:%[1]d v b:%[1]d v c:%[1]d v"},
		"under leases":        {layout(6), "", "EVAL redis.call('GET',ARGV[1]..'a')redis.call('GET',ARGV[1]..'b')return(redis.call('INCR',KEYS[1])) 1 {t}%[1]d %[1]d"},
		"across data centres": {layout(1, 1), eachSafe, "EVAL return(redis.call('INCR',KEYS[1])) 1 k:%d"},
	} {
		t.Run(name, func(t *testing.T) {
			Run(t, row.options, func(t *testing.T, c *Cluster) {
				c.setAllLinks(simnet.Link{Delay: 20 * time.Millisecond})
				client := c.Nodes[0].Dial(row.level)
				defer client.Close()
				var commands [][]string
				for i := range 40 {
					commands = append(commands, strings.Fields(fmt.Sprintf(row.command, i)))
				}
				for i, reply := range client.exchange(time.Minute, commands...) {
					expectReply(t, fmt.Sprint("command ", i), reply, "1")
				}
			})
		})
	}
}

// Each element that a command looks up is a fetch, with room for more rows than the last. That alone is not much data.
func TestManyFetchesFromASmallCollectionDoNotRenewTheDeadline(t *testing.T) {
	runTwoGroups(t, func(t *testing.T, g *twoGroups) {
		list := "{" + g.second.name + "}list"
		pushNumbers(g.via, list, 0, 400)
		fetches := g.Intercept(Delayed, to(peer.OpRows))
		g.Intercept(Refused, taskOf(wirerequest.Hold, nil))
		time.AfterFunc(500*time.Millisecond, fetches.Lift)

		client := g.via.Dial("")
		defer client.Close()
		began := time.Now()
		replies := client.Pipeline(lines(fmt.Sprintf("MULTI; SET %s new; RPUSH %s%s; EXEC", g.first.name, list, strings.Repeat(" item", 100)))...)
		if took := time.Since(began); took > g.via.Config.RequestTimeout || fetches.Hits() == 0 {
			t.Errorf("EXEC gave %s after %v", replies[3], took)
		}
	})
}

func TestALongCommandInEachDataCentreRenewsItsDeadline(t *testing.T) {
	Run(t, layout(1, 1), func(t *testing.T, c *Cluster) {
		near, far := c.DC("dc1")[0], c.DC("dc2")[0]
		near.Expect("OK", "SET source %s", strings.Repeat("v", 4<<20))
		c.AwaitQuiet()
		c.setAllLinks(simnet.Link{Rate: 2e6})
		client := near.Dial(eachSafe)
		defer client.Close()
		expectReply(t, "COPY", client.exchange(time.Minute, []string{"COPY", "source", "target"})[0], "1")
		far.Expect(fmt.Sprint(4<<20), "DYNO.LOCAL STRLEN target")
	})
}

func TestALargeListThatEachDataCentreWritesIsCopiedInFewTrips(t *testing.T) {
	Run(t, layout(1, 1).with(noHealing), func(_ *testing.T, c *Cluster) {
		home, far := c.DC("dc1")[0], c.DC("dc2")[0]
		c.Split(far)
		c.awaitDown(home, far)
		pushNumbers(home, "k", 0, 1000)
		pushNumbers(far, "k", 0, 1000)
		c.Heal()
		c.AwaitHealthy()
		c.setAllLinks(simnet.Link{Delay: 80 * time.Millisecond})
		home.Expect("2001", "%s RPUSH k last", eachSafe)
		far.Expect("2001", "DYNO.LOCAL LLEN k")
	})
}

func TestLargeValuesAreReapedAcrossASlowLink(t *testing.T) {
	Run(t, layout(1, 1), func(t *testing.T, c *Cluster) {
		home := c.DC("dc1")[0]
		expectAll(t, "OK", pipe(home, 0, 200, "SET {t}%d "+strings.Repeat(kilobyte, 60)+" EX 60"))
		c.AwaitQuiet()
		c.setAllLinks(simnet.Link{Rate: 4e6})
		c.Await(3*time.Minute, "the keys are gone", func() bool { return home.Status().Keys == 0 })
	})
}

func TestAScriptThatChangesMuchRunsThroughAnyNode(t *testing.T) {
	runTrio(t, layout(3), func(t *testing.T, g *trio) {
		g.a.Expect("OK", "SET source %s", strings.Repeat("v", 17<<20))
		g.setAllLinks(simnet.Link{Rate: 20e6})
		client := g.b.Dial("")
		defer client.Close()
		const script = "redis.call('DBSIZE') return redis.call('COPY', 'source', 'target')" // DBSIZE needs leases
		expectReply(t, "the script", client.exchange(time.Minute, []string{"EVAL", script, "0"})[0], "1")
	})
}
