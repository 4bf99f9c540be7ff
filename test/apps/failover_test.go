//go:build apps

package apps

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"dynonode/test/cluster"
)

// These tests take away the node that applications use, for each way to find another.
//
// An application writes the keys $PREFIX0, $PREFIX1 and so on, and tries each until it
// succeeds. It then prints "wrote KEY through PORT", with the port of the node.

const password = "hush"

var wroteLine = regexp.MustCompile(`(?m)^wrote (\S+) through (\d+)\n`)

// writer is a running application.
type writer struct {
	name string
	*cluster.Process
}

func startWriters(t *testing.T, nodes []string, commands map[string][]string) (writers []writer) {
	for name, command := range commands {
		writers = append(writers, writer{name, spawn(t, command, nodes, "PASSWORD="+password, "PREFIX="+keyPrefix(t, name))})
	}
	return writers
}

func keyPrefix(t *testing.T, writerName string) string { return t.Name() + writerName }

func (w writer) written() (keys, ports []string) {
	for _, match := range wroteLine.FindAllStringSubmatch(w.Output(), -1) {
		keys = append(keys, match[1])
		ports = append(ports, match[2])
	}
	return keys, ports
}

func (w writer) await(t *testing.T, what string, holds func(ports []string) bool) {
	t.Helper()
	must(t, cluster.Await(func() error {
		if !w.Running() {
			t.Fatalf("%s has exited", w.name)
		}
		if _, ports := w.written(); !holds(ports) {
			return fmt.Errorf("%s has not %s", w.name, what)
		}
		return nil
	}))
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// fault is a way to lose a node.
type fault struct {
	name   string
	strike func(*cluster.Node) error
}

var faults = []fault{
	{"kill", func(n *cluster.Node) error { n.Kill(); return nil }},
	{"pause", func(n *cluster.Node) error { return n.Pause() }},
}

// survive strikes a node that all writers use. They must go on, and lose no key. It leaves
// the node as it has struck it.
func (f fault) survive(t *testing.T, cl *cluster.Cluster, victim *cluster.Node, writers []writer) {
	for _, w := range writers {
		w.await(t, "used "+victim.Name, func(ports []string) bool { return slices.Contains(ports, portOf(victim.Addr)) })
	}
	must(t, f.strike(victim))
	struck := time.Now()
	goals := make([]int, len(writers))
	for i, w := range writers {
		keys, _ := w.written()
		goals[i] = len(keys) + 30 // so many that some would have gone to the victim
	}
	survivor := cl.Nodes[(slices.Index(cl.Nodes, victim)+1)%len(cl.Nodes)]
	direct := connect(t, survivor)
	for i, w := range writers {
		w.await(t, "gone on", func(ports []string) bool { return len(ports) >= goals[i] })
		t.Logf("%s has gone on within %v", w.name, time.Since(struck).Round(100*time.Millisecond))
		w.Kill()
		keys, _ := w.written()
		if found, err := direct.Exists(t.Context(), keys...).Result(); err != nil || found != int64(len(keys)) {
			t.Errorf("%d of the %d keys of %s are there: %v", found, len(keys), w.name, err)
		}
		// Its last SET may still be on its way, and must not add a key after the caller has counted them.
		must(t, direct.Set(t.Context(), fmt.Sprint(keyPrefix(t, w.name), len(keys)), "v", 0).Err())
	}
}

// heal undoes any fault.
func heal(t *testing.T, cl *cluster.Cluster) {
	for _, node := range cl.Nodes {
		if node.Running() {
			must(t, node.Resume())
		}
	}
	must(t, cl.Start())
}

func connect(t *testing.T, node *cluster.Node) *redis.Client {
	c := redis.NewClient(&redis.Options{Addr: node.Addr, Password: password})
	t.Cleanup(func() { c.Close() })
	return c
}

// startingWith returns the nodes' addresses with first's in front, where its loss hurts most.
func startingWith(first *cluster.Node, cl *cluster.Cluster, addressOf func(*cluster.Node) string) []string {
	addresses := []string{addressOf(first)}
	for _, node := range cl.Nodes {
		if node != first {
			addresses = append(addresses, addressOf(node))
		}
	}
	return addresses
}

func TestSentinelClientsFindALiveNode(t *testing.T) {
	need(t, pythonHas("redis"))
	need(t, []string{ruby, "-e", "require 'redis'"})
	t.Parallel()
	golang := buildGo(t)
	cl := cluster.Plan(t, 3, "--requirepass="+password)
	sentinels := map[*cluster.Node]*redis.SentinelClient{}
	for _, node := range cl.Nodes {
		node.Flags = append(node.Flags, "--sentinel-listen", node.SentinelAddr)
		sentinels[node] = redis.NewSentinelClient(&redis.Options{Addr: node.SentinelAddr, Password: password})
		t.Cleanup(func() { sentinels[node].Close() })
	}
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			heal(t, cl)
			master := awaitStewardAsMaster(t, cl, sentinels)
			witness := cl.Nodes[(slices.Index(cl.Nodes, master)+1)%3]
			events := sentinels[witness].Subscribe(t.Context(), "+switch-master")
			defer events.Close()
			_, err := events.ReceiveTimeout(t.Context(), cluster.Patience)
			must(t, err)

			addresses := startingWith(master, cl, func(n *cluster.Node) string { return n.SentinelAddr })
			f.survive(t, cl, master, startWriters(t, addresses, map[string][]string{
				"redis-py": {python, "scripts/failover_app.py", "sentinel"},
				"go-redis": {golang, "through-sentinel"},
				"ruby":     {ruby, "scripts/failover_app.rb"},
			}))
			event, err := events.ReceiveTimeout(t.Context(), cluster.Patience)
			must(t, err)
			if said := event.(*redis.Message).Payload; !strings.HasPrefix(said, "mymaster 127.0.0.1 "+portOf(master.Addr)+" 127.0.0.1 ") {
				t.Errorf("+switch-master says %q", said)
			}
		})
	}
}

// awaitStewardAsMaster waits until every sentinel names the steward, and knows the other two.
func awaitStewardAsMaster(t *testing.T, cl *cluster.Cluster, sentinels map[*cluster.Node]*redis.SentinelClient) (steward *cluster.Node) {
	direct := connect(t, cl.Nodes[0])
	must(t, cluster.Await(func() error {
		if err := direct.Incr(t.Context(), "n").Err(); err != nil { // so that there is a steward
			return err
		}
		replicas, err := direct.Do(t.Context(), "DYNO.REPLICAS", "n").StringSlice()
		must(t, err)
		steward = cl.Nodes[slices.IndexFunc(cl.Nodes, func(n *cluster.Node) bool { return n.Name == replicas[0] })]
		for node, sentinel := range sentinels {
			said, err := sentinel.Master(t.Context(), "mymaster").Result()
			if err != nil || said["port"] != portOf(steward.Addr) || said["flags"] != "master" || said["num-other-sentinels"] != "2" {
				return fmt.Errorf("the steward is %s, and %s says %v, %w", steward.Addr, node.Name, said, err)
			}
		}
		return nil
	}))
	return steward
}

func TestHAProxyFindsALiveNode(t *testing.T) {
	need(t, pythonHas("redis"))
	haproxy := cluster.Need(t, "haproxy")
	t.Parallel()
	cl := cluster.Start(t, 3, "--requirepass="+password)
	ports, err := cluster.ReservePorts(1)
	must(t, err)
	t.Cleanup(ports.Release)

	// The example is run as it is, but for its addresses.
	example, err := os.ReadFile("../../deploy/haproxy.cfg")
	must(t, err)
	swaps := []string{"bind 127.0.0.1:6379", "bind " + ports.Addr(0)}
	for i, node := range cl.Nodes {
		swaps = append(swaps, fmt.Sprintf("10.0.0.%d:6379 port 9180", i+1), node.Addr+" port "+portOf(node.AdminAddr))
	}
	config := strings.NewReplacer(swaps...).Replace(string(example))
	if strings.Contains(config, ":6379") || strings.Count(config, "127.0.0.1:") != 4 {
		t.Fatalf("an address of the example was not replaced:\n%s", config)
	}
	path := filepath.Join(t.TempDir(), "haproxy.cfg")
	must(t, os.WriteFile(path, []byte(config), 0o600))
	spawn(t, []string{haproxy, "-db", "-f", path}, nil)

	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			heal(t, cl)
			writers := startWriters(t, []string{ports.Addr(0)}, map[string][]string{"redis-py": {python, "scripts/failover_app.py", "proxy"}})
			writers[0].await(t, "begun", func(ports []string) bool { return len(ports) > 0 })
			_, used := writers[0].written()
			inUse := slices.IndexFunc(cl.Nodes, func(n *cluster.Node) bool { return portOf(n.Addr) == used[len(used)-1] })
			f.survive(t, cl, cl.Nodes[inUse], writers)
		})
	}
}

func TestClusterClientsFindALiveNode(t *testing.T) {
	need(t, pythonHas("redis"))
	cli := cluster.Need(t, "redis-cli")
	t.Parallel()
	golang := buildGo(t)
	for _, size := range []int{3, 6} {
		t.Run(fmt.Sprint(size, " nodes"), func(t *testing.T) {
			t.Parallel()
			cl := cluster.Start(t, size, "--requirepass="+password, "--client-mode=cluster")
			direct := connect(t, cl.Nodes[0])
			for i := range 500 {
				must(t, direct.Set(t.Context(), fmt.Sprint("page:", i), "v", 0).Err())
			}
			checkWithCLI(t, cli, cl.Nodes[size-1], 500)
			expectScan(t, startScan(t, cl.Nodes[size-1]), allKeys(t, cl.Nodes[0]))
			for _, f := range faults {
				t.Run(f.name, func(t *testing.T) {
					victim := firstMaster(t, cl)
					addresses := startingWith(victim, cl, func(n *cluster.Node) string { return n.Addr })
					f.survive(t, cl, victim, startWriters(t, addresses, map[string][]string{
						"redis-py": {python, "scripts/failover_app.py", "cluster"},
						"go-redis": {golang, "through-cluster"},
					}))
					survivor := cl.Nodes[(slices.Index(cl.Nodes, victim)+1)%size]
					keys := allKeys(t, survivor)
					if !victim.Running() { // redis-cli asks even a failed node, and would wait for a paused one for ever
						checkWithCLI(t, cli, survivor, len(keys))
					}
					expectScan(t, startScan(t, survivor), keys)

					// A client whose map is from the outage must not miss the keys of the node that is back.
					hold := filepath.Join(t.TempDir(), "hold")
					must(t, os.WriteFile(hold, nil, 0o600))
					stale := startScan(t, survivor, "HOLD="+hold)
					must(t, stale.WaitOutput("holding"))
					heal(t, cl)
					checkWithCLI(t, cli, victim, len(keys))
					expectScan(t, startScan(t, victim), keys)
					must(t, os.Remove(hold))
					expectScan(t, stale, keys)
				})
			}
		})
	}
}

// firstMaster returns the node that is listed for slot 0.
func firstMaster(t *testing.T, cl *cluster.Cluster) *cluster.Node {
	slots, err := connect(t, cl.Nodes[0]).Do(t.Context(), "CLUSTER", "SLOTS").Slice()
	must(t, err)
	port := fmt.Sprint(slots[0].([]any)[2].([]any)[1])
	return cl.Nodes[slices.IndexFunc(cl.Nodes, func(n *cluster.Node) bool { return portOf(n.Addr) == port })]
}

// allKeys uses a transaction, which lists all slots in any mode.
func allKeys(t *testing.T, node *cluster.Node) []string {
	t.Helper()
	tx := connect(t, node).TxPipeline()
	listed := tx.Keys(t.Context(), "*")
	_, err := tx.Exec(t.Context())
	must(t, err)
	if len(listed.Val()) < 500 {
		t.Fatalf("the cluster has %d keys", len(listed.Val()))
	}
	return slices.Sorted(slices.Values(listed.Val()))
}

// checkWithCLI waits until redis-cli finds the cluster sound. The nodes notice a change at different moments.
func checkWithCLI(t *testing.T, cli string, node *cluster.Node, keys int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), cluster.Patience)
	defer cancel()
	must(t, cluster.Await(func() error {
		said, err := exec.CommandContext(ctx, cli, "--no-auth-warning", "-a", password, "--cluster", "check", node.Addr).CombinedOutput()
		for _, line := range []string{fmt.Sprintf("[OK] %d keys in", keys), "[OK] All nodes agree", "[OK] All 16384 slots covered"} {
			if err != nil || !strings.Contains(string(said), line) {
				return fmt.Errorf("redis-cli --cluster check does not say %q: %w\n%s", line, err, said)
			}
		}
		return nil
	}))
}

func startScan(t *testing.T, node *cluster.Node, env ...string) *cluster.Process {
	return spawn(t, []string{python, "scripts/failover_app.py", "scan"}, []string{node.Addr}, append(env, "PASSWORD="+password)...)
}

func expectScan(t *testing.T, scan *cluster.Process, want []string) {
	t.Helper()
	must(t, scan.Wait())
	var got []string
	for line := range strings.Lines(scan.Output()) {
		if key, found := strings.CutPrefix(line, "found "); found {
			got = append(got, strings.TrimSpace(key))
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("a scan of every master gives %d keys, %d of them different, and there are %d", len(got), len(slices.Compact(got)), len(want))
	}
}
