package sim

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"dynonode/test/linear"
)

func TestAGroupDeliversEachEntryOnceThroughAnyNodes(t *testing.T) {
	const entries = 200
	Run(t, layout(5), func(t *testing.T, c *Cluster) {
		c.Nodes[0].Expect("OK", "XGROUP CREATE jobs g $ MKSTREAM")
		var mu sync.Mutex
		got := map[string]int{}
		race(c, func(id int, client *Client) {
			for i := 0; id == 0 && i < entries; i++ {
				client.Do("XADD", "jobs", "*", "job", fmt.Sprint(i))
			}
			for {
				reply := strings.Fields(client.Do("XREADGROUP", "GROUP", "g", fmt.Sprint(id), "COUNT", "1", "BLOCK", "2000", "STREAMS", "jobs", ">"))
				if len(reply) != 4 {
					return
				}
				acknowledged := number(client.Do("XACK", "jobs", "g", reply[1]))
				mu.Lock()
				got[reply[3]] += 1 + int(acknowledged)
				mu.Unlock()
			}
		})
		for i := range entries {
			if times := got[fmt.Sprint(i)]; times != 2 {
				t.Errorf("job %d: %d deliveries and acknowledgements", i, times)
			}
		}
		c.Nodes[1].Expect(fmt.Sprint("0 ", linear.Nil, " ", linear.Nil, " ", linear.Nil), "XPENDING jobs g")
	})
}

func TestAnEntryWakesEveryReaderAndOneConsumerOfEachGroup(t *testing.T) {
	Run(t, layout(5), func(t *testing.T, c *Cluster) {
		a, b, d := c.abc()
		a.Expect("1-0", "XADD s 1 f old")
		b.Expect("OK", "XGROUP CREATE s g $")
		d.Expect("OK", "XGROUP CREATE s h $")
		woken := []waiter{
			block(a, "XREAD BLOCK 0 STREAMS s $"), block(b, "XREAD BLOCK 0 STREAMS other s 0 1"),
			block(d, "XREADGROUP GROUP g x BLOCK 0 STREAMS s >"), block(a, "XREADGROUP GROUP h x BLOCK 0 STREAMS s >"),
		}
		second := block(b, "XREADGROUP GROUP g y BLOCK 0 STREAMS s >")
		c.Nodes[4].Expect("2-0", "XADD s 2 f new")
		for _, w := range woken {
			w.expect(t, 100*time.Millisecond, "s 2-0 f new")
		}
		a.Expect("1", "XGROUP DESTROY s g")
		second.expect(t, 100*time.Millisecond, "-NOGROUP No such key 's' or consumer group 'g' in XREADGROUP with GROUP option")
	})
}

func TestPendingEntriesOutliveTheirSteward(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		replicas := c.Nodes[0].Replicas("s")
		replicas[0].Expect("OK", "XGROUP CREATE s g $ MKSTREAM")
		replicas[0].Expect("5-0", "XADD s 5-* f a")
		replicas[0].Expect("s 5-0 f a", "XREADGROUP GROUP g x STREAMS s >")
		w := block(replicas[1], "XREADGROUP GROUP g y BLOCK 0 STREAMS s >")
		replicas[0].Kill()
		time.Sleep(3 * time.Second)
		replicas[2].Expect("5-1", "XADD s 5-* f b")
		w.expect(t, 100*time.Millisecond, "s 5-1 f b")
		replicas[2].Expect("0-0 5-0 f a ", "XAUTOCLAIM s g y 2000 -")
		replicas[1].Expect("2 5-0 5-1 y 2", "XPENDING s g")
	})
}

func TestStreamsFromBothSidesOfASplitMerge(t *testing.T) {
	Run(t, layout(1, 1).with(noHints), func(t *testing.T, c *Cluster) {
		east, west := c.Node("a"), c.Node("b")
		east.Expect("OK", "XGROUP CREATE s g $ MKSTREAM")
		c.AwaitQuiet()
		c.Split(east)
		var ids []string
		for _, n := range c.Nodes {
			n.Expect("1-0", "XADD s 1 from %s", n)
			for range 100 { // enough for repair to compare the stream by its elements
				ids = append(ids, n.Do("XADD s 2-* from %s", n))
			}
		}
		if slices.Sort(ids); len(slices.Compact(ids)) != 200 {
			t.Fatal("both data centres have generated the same id")
		}
		east.Expect("s 1-0 from a 2-0 from a 2-2 from a", "XREADGROUP GROUP g x COUNT 3 STREAMS s >")
		west.Expect("s 1-0 from b", "XREADGROUP GROUP g y COUNT 1 STREAMS s >")
		c.Heal()
		c.AwaitQuiet()
		c.expectEverywhere("202", "XLEN s")
		c.expectEverywhere("2-0 from a 2-1 from b 2-2 from a", "XRANGE s 2 + COUNT 3")
		c.expectEverywhere("3 1-0 2-2 x 2 y 1", "XPENDING s g")
		if got := sorted(west.Do("XREADGROUP GROUP g y STREAMS s 0")); got != "1-0 1-0 a b from from s" {
			t.Errorf("the two entries with one id are %s", got)
		}
		// 2-1 has arrived behind the group's cursor.
		west.Expect("s 2-3 from b", "XREADGROUP GROUP g y COUNT 1 STREAMS s >")
		east.Expect("2-200", "XADD s 2-* from a")
	})
}
