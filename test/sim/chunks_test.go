package sim

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"dynonode/internal/peer"
)

func TestChangesToALongStringReplicateAndRepairInChunks(t *testing.T) {
	const size = 2 << 20
	runTrio(t, tapped(3).with(noHints), func(t *testing.T, g *trio) {
		expectReply(t, "SET", g.b.Dial("").Do("SET", "long", strings.Repeat("x", size)), "OK")
		time.Sleep(time.Second)
		g.c.Stop()
		var sent atomic.Int64
		g.Intercept(Refused, func(m Message) bool {
			if m.Op == peer.OpEntry && m.To == g.b {
				sent.Add(int64(len(m.Payload)))
			}
			return false
		})
		g.b.Expect(fmt.Sprint(size+3), "APPEND long end")
		g.b.Expect(fmt.Sprint(size+3), "SETRANGE long 1000000 middle")
		if sent.Load() > size/32 {
			t.Errorf("the changes took %d bytes", sent.Load())
		}

		before := g.BytesSent(g.Nodes, []*Node{g.c})
		g.c.Start()
		g.AwaitQuiet()
		g.expectEverywhere("xmiddlex", "GETRANGE long 999999 1000006")
		g.expectEverywhere("xend", "GETRANGE long -4 -1")
		if repaired := g.BytesSent(g.Nodes, []*Node{g.c}) - before; repaired > size/2 {
			t.Errorf("the repair took %d bytes", repaired)
		}

		g.b.Expect("OK", "RENAME long moved")
		want := strings.Repeat("x", 1000000) + "middle" + strings.Repeat("x", size-1000006) + "end"
		if got := g.c.Do("GET moved"); got != want {
			t.Errorf("the string has %d bytes, and is not what was written", len(got))
		}
	})
}

func TestALongStringThatIsOverwrittenUnderALeaseIsNotCopiedWithHoles(t *testing.T) {
	runTrio(t, tapped(3), func(t *testing.T, g *trio) {
		client := g.b.Dial(eachSafe) // at which a transaction runs on the client's node
		expectReply(t, "SET", client.Do("SET", "long", strings.Repeat("x", 4<<20)), "OK")
		time.Sleep(time.Second)
		var pages atomic.Int32 // the header has been read by the fourth
		rows := g.Intercept(Delayed, func(m Message) bool { return m.Op == peer.OpRows && pages.Add(1) == 4 })
		// KEYS makes the transaction take leases.
		replies := make(chan []string)
		go func() {
			replies <- client.Pipeline([]string{"MULTI"}, []string{"KEYS", "none"}, []string{"COPY", "long", "copy"}, []string{"EXEC"})
		}()
		rows.AwaitHit()
		g.a.Expect("OK", "DC_ONE SET long short")
		rows.Lift()
		<-replies
		g.b.Expect("5", "STRLEN copy")
	})
}

func TestALongStringThatHasReachedADataCentreInPartIsNotAbsentThere(t *testing.T) {
	options := layout(1, 1).with(noRepair).with(noHints)
	options.Tapped = true
	Run(t, options, func(t *testing.T, c *Cluster) {
		east, west := c.DC("dc1")[0], c.DC("dc2")[0]
		c.Split(west)
		expectReply(t, "SET", east.Dial("").Do("SET", "long", strings.Repeat("x", 2<<20)), "OK")
		time.Sleep(time.Minute)
		c.Intercept(Refused, func(m Message) bool { return m.Op == peer.OpCompare || m.Op == peer.OpFetch })
		c.Heal()
		c.AwaitHealthy()
		east.Do("%s STRLEN long", eachSafe) // this copies the key to west, but not its chunks
		if got := west.Do("SETNX long short"); got == "1" {
			t.Error("west took the key for absent")
		}
	})
}
