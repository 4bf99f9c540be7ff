package sim

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var loadedSizes = flag.String("loaded-sizes", "9,18", "the sizes of cluster that TestTheCostOfARequest compares, such as 9,30,150")

var sizes = flag.String("sizes", "10", "the sizes of cluster that TestScale reports on, such as 10,50,100")

// TestScale reports, on the simulated clock, how a cluster's upkeep grows with its size.
func TestScale(t *testing.T) {
	for size := range strings.SplitSeq(*sizes, ",") {
		nodes, err := strconv.Atoi(size)
		must(t, err)
		Run(t, layout(nodes).unstarted(), func(t *testing.T, c *Cluster) {
			began := time.Now()
			for _, n := range c.Nodes {
				n.Start()
			}
			for _, n := range c.Nodes {
				c.Await(10*time.Minute, n.Name+" is ready", func() bool { return n.Status().Ready })
			}
			formed := time.Since(began)
			c.AwaitHealthy()

			const span = 20 * time.Second
			sent := func() (bytes int64) {
				for _, n := range c.Nodes {
					bytes += n.latest().host.BytesSent()
				}
				return bytes
			}
			before := sent()
			time.Sleep(span)
			traffic := float64(sent()-before) / span.Seconds() / float64(nodes)

			began = time.Now()
			c.Nodes[nodes-1].PowerCut()
			for _, n := range c.Running() {
				c.awaitDown(n, c.Nodes[nodes-1])
			}
			t.Logf("%d nodes: formed in %.1f s, convicted in %.1f s, each sends %.1f kB/s when idle",
				nodes, formed.Seconds(), time.Since(began).Seconds(), traffic/1000)
		})
	}
}

// The simulated clock does not advance while code runs, so these counts do not depend on the machine's speed. They do
// depend on how many goroutines run at once, which decides how the requests of one instant fall into batches.
// So the test runs on one thread. Each size is a subtest, since Run would let a top-level test run beside others.
func TestTheCostOfARequestDoesNotGrowWithTheCluster(t *testing.T) {
	usualThreads := runtime.GOMAXPROCS(1)
	defer runtime.GOMAXPROCS(usualThreads)
	var first [2]float64
	for i, size := range strings.Split(*loadedSizes, ",") {
		nodes, err := strconv.Atoi(size)
		must(t, err)
		t.Run(size+" nodes", func(t *testing.T) {
			Run(t, tapped(nodes), func(t *testing.T, c *Cluster) {
				messages, syncs := costOfARequest(t, c)
				t.Logf("%.1f messages and %.1f syncs for 1,000 requests", 1000*messages, 1000*syncs)
				if i == 0 {
					first = [2]float64{messages, syncs}
				}
				if messages == 0 || syncs == 0 || math.Abs(messages/first[0]-1) > 0.2 || math.Abs(syncs/first[1]-1) > 0.2 {
					t.Errorf("that is not within a fifth of the first size")
				}
			})
		})
	}
}

// costOfARequest returns the calls between nodes and the syncs of their logs for each request. There are 50
// clients for every three nodes, and each sends one steward the keys that are its.
func costOfARequest(t *testing.T, c *Cluster) (messages, syncs float64) {
	c.Await(time.Minute, "the groups of the cluster's founding are gone", func() bool { return len(c.Roster().Retired) == 0 })
	keys := map[*Node][]string{}
	for i := range 100 * len(c.Nodes) {
		key := fmt.Sprint("k", i)
		steward := c.Node(c.Nodes[0].latest().node().Locate([]byte(key)).Replicas[0])
		keys[steward] = append(keys[steward], key)
	}
	if len(keys) != len(c.Nodes)/3 {
		t.Fatalf("%d nodes have %d stewards", len(c.Nodes), len(keys))
	}

	var calls, requests atomic.Int64
	c.Intercept(Refused, func(Message) bool {
		calls.Add(1)
		return false
	})
	var stop atomic.Bool
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop.Store(true)
	for steward, own := range keys {
		for range 50 {
			clients.Go(func() {
				client := steward.Dial("")
				defer client.Close()
				for turn := rand.IntN(3); !stop.Load(); turn++ {
					key := own[rand.IntN(len(own))]
					reply := client.Do([][]string{{"SET", key, "1"}, {"INCR", key}, {"GET", key}}[turn%3]...)
					if strings.HasPrefix(reply, "-") {
						t.Errorf("%s: %s", key, reply)
						return
					}
					requests.Add(1)
				}
			})
		}
	}

	const synced = "dynonode_log_sync_seconds"
	time.Sleep(300 * time.Millisecond) // the slots warm, and the clients fall into step
	callsBefore, requestsBefore, syncsBefore := calls.Load(), requests.Load(), c.Total(synced)
	time.Sleep(300 * time.Millisecond)
	served := float64(requests.Load() - requestsBefore)
	return float64(calls.Load()-callsBefore) / served, (c.Total(synced) - syncsBefore) / served
}
