package sim

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"dynonode/coordinator/paxos"
	"dynonode/coordinator/replica"
	wirerequest "dynonode/coordinator/request"
	"dynonode/internal/peer"
	"dynonode/test/simnet"
)

// A promise to a new steward carries two entries and the group's table. These tests keep them small,
// or give them the time that they need.

// makeRivalsOfBAndC sends writes through both until stop, so that each tries to take the group over.
func (g *trio) makeRivalsOfBAndC() (stop func()) {
	increment := func(_ int, client *Client) { client.Do("INCR", "n") }
	stopB := repeat(g.b, "", increment)
	stopC := repeat(g.c, "", increment)
	return func() {
		stopC()
		stopB()
	}
}

func TestATakeoverOutlastsTheTransferOfALargeEntry(t *testing.T) {
	runTrio(t, layout(3), func(t *testing.T, g *trio) {
		writer := g.a.Dial("")
		defer writer.Close()
		items := slices.Repeat([]string{strings.Repeat("v", 1<<20)}, 24)
		expectReply(t, "RPUSH", writer.Do(slices.Concat([]string{"RPUSH", "list"}, items)...), "24")
		g.a.Kill()
		g.setAllLinks(simnet.Link{Rate: 25e6})
		stop := g.makeRivalsOfBAndC()
		defer stop()
		time.Sleep(3 * time.Second)
		g.b.Expect("24", "LLEN list")
	})
}

func TestTheRepairOfManyKeysDoesNotMakeOneHugeEntry(t *testing.T) {
	const keys, valueBytes = 24, 900 << 10
	runTrio(t, tapped(3), func(t *testing.T, g *trio) {
		g.c.Stop()
		var names []string
		for i := range keys {
			names = append(names, fmt.Sprint("k", i))
			g.a.Expect("OK", "SET %s %s", names[i], strings.Repeat("v", valueBytes))
		}
		g.advance()
		g.advance()
		g.c.Start()
		g.AwaitHealthy()
		g.b.Stop()

		largest := g.largestEntry()
		g.c.Expect(fmt.Sprint(keys), "EXISTS %s", strings.Join(names, " "))
		if size := largest.Load(); size < valueBytes || size >= keys*valueBytes {
			t.Errorf("the largest entry has %d KiB", size>>10)
		}
	})
}

func TestWritesThatHaveWaitedForALockDoNotMakeOneHugeEntry(t *testing.T) {
	const writers, valueBytes = 10, 4 << 20
	runTrio(t, tapped(3), func(t *testing.T, g *trio) {
		decisions := g.Intercept(Delayed, taskOf(wirerequest.Decide, nil))
		locker := g.b.begin("EVAL redis.call('DBSIZE')return(redis.call('INCR',KEYS[1])) 1 n")
		decisions.AwaitHit()
		var clients sync.WaitGroup
		value := strings.Repeat("v", valueBytes)
		for i := range writers {
			clients.Go(func() { g.a.Expect("OK", "SET k%d %s", i, value) })
		}
		time.Sleep(200 * time.Millisecond)
		largest := g.largestEntry()
		decisions.Lift()
		awaitReply(t, locker, "1")
		clients.Wait()
		if size := largest.Load(); size < valueBytes || size >= writers*valueBytes {
			t.Errorf("the largest entry has %d MiB", size>>20)
		}
	})
}

func TestTheRepliesOfManyBlockedClientsDoNotFillTheTable(t *testing.T) {
	const workers, jobBytes = 350, 60 << 10
	job := strings.Repeat("j", jobBytes)
	runTrio(t, layout(3), func(t *testing.T, g *trio) {
		var clients sync.WaitGroup
		for i := range workers {
			clients.Go(func() { g.a.Expect(fmt.Sprintf("queue%d %s", i, job), "BLPOP queue%d 0", i) })
		}
		time.Sleep(100 * time.Millisecond)
		for i := range workers {
			g.a.Expect("1", "RPUSH queue%d %s", i, job)
		}
		clients.Wait()

		ballot := paxos.Ballot{Counter: 1000, Node: g.idOf(g.c)}
		if promise := g.b.mustAsk(peer.OpPrepare, replica.EncodePrepare(g.group, ballot)); len(promise) >= workers*jobBytes {
			t.Errorf("a promise has %d MiB", len(promise)>>20)
		}
	})
}
