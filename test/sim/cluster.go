// Package sim runs whole clusters of the real node code in one process, under
// testing/synctest, with a network, disks and clocks that fail on demand.
//
// The data file is a real one. It changes only by bbolt's atomic commits, so a crash
// has nothing to tear there; the log, the hints and the state file are simulated.
package sim

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"dynonode/internal/node"
	"dynonode/test/simnet"
)

// Options describes a cluster.
type Options struct {
	Seed uint64
	// DCs has the number of nodes in each data centre. They are named a, b, c and so on.
	DCs []int
	// Near and Far are the one-way delays within and between data centres.
	Near, Far time.Duration
	// SyncDelay is how long a disk takes to sync.
	SyncDelay time.Duration
	// Configure changes a node's settings.
	Configure func(*node.Config)
	// Unstarted leaves it to the test to start the nodes.
	Unstarted bool
	// Tapped lets the test Intercept the requests between nodes. They must not be encrypted.
	Tapped bool
}

// Cluster is the nodes of one simulation.
type Cluster struct {
	Nodes []*Node
	Net   *simnet.Net

	t       *testing.T
	options Options
	dir     string
	began   time.Time
	clients *simnet.Host

	troubles troubles
	rosters  rosters
	tap      tap

	mu     sync.Mutex
	events bytes.Buffer
}

// Run runs story on a cluster that has formed, and prints what happened if it fails.
func Run(t *testing.T, options Options, story func(*testing.T, *Cluster)) {
	t.Helper()
	runInParallel(t)
	if events := play(t, options, story); t.Failed() {
		t.Logf("events:\n%s", events)
	}
}

// parallelTests has the tests that have called t.Parallel, which none may do twice.
var parallelTests sync.Map

// runInParallel lets a top-level test run beside others: clusters share nothing, not even a clock. A subtest
// stays in sequence, since its parent may use what it has found.
func runInParallel(t *testing.T) {
	if strings.Contains(t.Name(), "/") {
		return
	}
	if _, already := parallelTests.LoadOrStore(t, true); !already {
		t.Parallel()
	}
}

func play(t *testing.T, options Options, story func(*testing.T, *Cluster)) (events string) {
	c := &Cluster{options: options}
	c.rosters.conflicts = map[uint32]string{}
	finished := false
	defer func() {
		if !finished { // synctest ends a test that has failed
			t.Logf("events:\n%s", &c.events)
		}
	}()
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		c.build(t, dir)
		defer c.destroy()
		if !options.Unstarted {
			for _, n := range c.Nodes {
				n.Start()
			}
			c.AwaitHealthy()
		}
		story(t, c)
	})
	finished = true
	return c.events.String()
}

func (c *Cluster) build(t *testing.T, dir string) {
	c.t, c.dir, c.began, c.Net = t, dir, time.Now(), simnet.New(c.options.Seed)
	c.clients = c.Net.Host(netip.AddrFrom4([4]byte{192, 0, 2, 250}))
	for dc, size := range c.options.DCs {
		for i := range size {
			c.Nodes = append(c.Nodes, c.newNode(dir, fmt.Sprint("dc", dc+1), fmt.Sprint("rack", i%3+1)))
		}
	}
	for _, n := range c.Nodes {
		c.configure(n)
	}
	c.mendLinks()
}

func (c *Cluster) configure(n *Node) {
	for _, seed := range c.Nodes[:min(3, len(c.Nodes))] {
		n.Config.Seeds = append(n.Config.Seeds, seed.Name+":7946")
	}
	if c.options.Configure != nil {
		c.options.Configure(&n.Config)
	}
}

// Add makes a new machine in a data centre. It is not started.
func (c *Cluster) Add(dc string) *Node {
	n := c.newNode(c.dir, dc, fmt.Sprint("rack", len(c.DC(dc))%3+1))
	c.Nodes = append(c.Nodes, n)
	c.configure(n)
	for _, other := range c.Nodes[:len(c.Nodes)-1] {
		c.setLink(n, other, c.usualLink(n, other))
		c.setLink(other, n, c.usualLink(other, n))
	}
	return n
}

// Running returns the nodes whose processes exist.
func (c *Cluster) Running() []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return !n.Up() || n.Exited() })
}

func (c *Cluster) destroy() {
	for _, n := range c.Nodes {
		if n.Up() {
			n.Kill()
		}
	}
	c.clients.Kill()
	for _, n := range c.Nodes {
		n.awaitExit()
	}
	time.Sleep(time.Minute) // memberlist does not wait for its goroutines
}

// Write adds to the events. It is how the nodes' logs get there.
func (c *Cluster) Write(line []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fmt.Fprintf(&c.events, "%9.4fs  ", time.Since(c.began).Seconds())
	return c.events.Write(line)
}

// Note adds a line to the events.
func (c *Cluster) Note(format string, args ...any) { fmt.Fprintf(c, "** "+format+"\n", args...) }

// Events returns the faults and the nodes' logs so far.
func (c *Cluster) Events() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.events.String()
}

// Node returns the node of the given name.
func (c *Cluster) Node(name string) *Node {
	return c.Nodes[slices.IndexFunc(c.Nodes, func(n *Node) bool { return n.Name == name })]
}

// DC returns the nodes of a data centre.
func (c *Cluster) DC(dc string) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n.Config.DC != dc })
}

func (c *Cluster) usualLink(from, to *Node) simnet.Link {
	delay := c.options.Near
	if from.Config.DC != to.Config.DC {
		delay = c.options.Far
	}
	return simnet.Link{Delay: delay, Jitter: delay / 2}
}

func (c *Cluster) mendLinks() {
	for _, from := range c.Nodes {
		for _, to := range c.Nodes {
			if from != to {
				c.setLink(from, to, c.usualLink(from, to))
			}
		}
	}
}

func (c *Cluster) setLink(from, to *Node, link simnet.Link) {
	c.Net.SetLink(from.ip, to.ip, link)
	if link == c.usualLink(from, to) {
		c.troubles.end(linkOf(from, to), c.Net.Backlog(from.ip, to.ip))
	} else {
		c.troubles.begin(linkOf(from, to))
	}
}

// MendLink undoes SetLink.
func (c *Cluster) MendLink(from, to *Node) {
	c.Note("mend the link %s to %s", from.Name, to.Name)
	c.setLink(from, to, c.usualLink(from, to))
}

// BytesSent returns how much some nodes have sent to some others.
func (c *Cluster) BytesSent(senders, receivers []*Node) (sum int64) {
	for _, from := range senders {
		for _, to := range receivers {
			sum += c.Net.BytesSent(from.ip, to.ip)
		}
	}
	return sum
}

// SetLink changes what happens to the traffic from one node to another.
func (c *Cluster) SetLink(from, to *Node, link simnet.Link) {
	c.Note("link %s to %s: %+v", from.Name, to.Name, link)
	c.setLink(from, to, link)
}

// Split cuts side off from all other nodes, both ways.
func (c *Cluster) Split(side ...*Node) {
	c.Note("split off %v", side)
	for _, in := range side {
		for _, out := range c.Nodes {
			if !slices.Contains(side, out) {
				c.setLink(in, out, simnet.Link{Cut: true})
				c.setLink(out, in, simnet.Link{Cut: true})
			}
		}
	}
}

// ResetConns breaks the connections between two nodes, and loses what was in flight.
func (c *Cluster) ResetConns(a, b *Node) {
	c.Note("reset the connections of %s and %s", a.Name, b.Name)
	c.Net.ResetConns(a.ip, b.ip)
	if now := time.Now(); c.troubles.sound(linkOf(a, b), span{now, now}) {
		c.troubles.begin(linkOf(a, b))
		c.troubles.end(linkOf(a, b), 0)
	}
}

// Heal mends every link.
func (c *Cluster) Heal() {
	if c.troubles.anyLink() {
		c.Note("heal the network")
	}
	c.mendLinks()
}

// Await waits for a condition, and fails the test if limit passes first.
func (c *Cluster) Await(limit time.Duration, what string, holds func() bool) {
	c.t.Helper()
	deadline := time.Now().Add(limit)
	for step := 10 * time.Millisecond; !holds(); step = min(step+step/4, limit/50) {
		if time.Now().After(deadline) {
			c.t.Fatalf("waited %v in vain until %s", limit, what)
		}
		time.Sleep(step)
	}
}

// AwaitHealthy waits until the running nodes serve, and each is Normal for all.
func (c *Cluster) AwaitHealthy() {
	c.t.Helper()
	c.Await(time.Minute, "the running nodes are ready and Normal", func() bool {
		running := c.Running()
		return !slices.ContainsFunc(running, func(n *Node) bool {
			return !n.Status().Ready || slices.ContainsFunc(running, func(peer *Node) bool { return n.Sees(peer) != "Normal" })
		})
	})
}

// Total returns the sum of a counter over all runs of all nodes.
func (c *Cluster) Total(metric string) (sum float64) {
	for _, n := range c.Nodes {
		sum += n.Metric(metric)
	}
	return sum
}

// AwaitQuiet waits until the hints are delivered and anti-entropy finds nothing to do.
func (c *Cluster) AwaitQuiet() {
	c.t.Helper()
	c.awaitConnected()
	c.awaitRepaired()
}

// awaitConnected gives the nodes time to notice that the faults have ended.
func (c *Cluster) awaitConnected() {
	c.t.Helper()
	c.AwaitHealthy()
	// A connection that was cut can take a peer timeout to be dialled afresh.
	time.Sleep(c.Nodes[0].Config.PeerTimeout)
}

func (c *Cluster) awaitRepaired() {
	c.t.Helper()
	interval, fetched := c.Nodes[0].Config.RepairInterval, -1.0
	c.Await(time.Minute+10*interval, "hints and repair have nothing left to do", func() bool {
		before := fetched
		time.Sleep(2*interval + time.Second)
		fetched = c.Total("dynonode_repair_fetched_records_total")
		return fetched == before && !slices.ContainsFunc(c.Running(), func(n *Node) bool { return n.Status().HintsPending > 0 })
	})
}
