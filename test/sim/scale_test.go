package sim

import (
	"flag"
	"strconv"
	"strings"
	"testing"
	"time"
)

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
