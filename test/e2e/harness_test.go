package e2e

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"dynonode/test/cluster"
)

var seed = flag.Uint64("seed", 1, "seed of the faults and the random data")

func TestMain(m *testing.M) { cluster.Main(m) }

const (
	noHints  = "--enable-hinted-handoff=false"
	noRepair = "--repair-interval=0"
)

// brisk shortens the background work, and gives requests time for a busy machine.
var brisk = []string{"--gossip-interval=400ms", "--repair-interval=300ms", "--request-timeout=30s"}

// plan lays out a cluster. The test runs in parallel with the others.
func plan(t *testing.T, n int, flags ...string) *cluster.Cluster {
	t.Helper()
	t.Parallel()
	return cluster.Plan(t, n, slices.Concat(brisk, flags)...)
}

func start(t *testing.T, n int, flags ...string) *cluster.Cluster {
	t.Helper()
	cl := plan(t, n, flags...)
	must(t, cl.Start())
	return cl
}

func three(cl *cluster.Cluster) (a, b, c *cluster.Node) { return cl.Nodes[0], cl.Nodes[1], cl.Nodes[2] }

// stop stops nodes cleanly, and waits until the others know.
func stop(t *testing.T, cl *cluster.Cluster, nodes ...*cluster.Node) {
	t.Helper()
	for _, node := range nodes {
		must(t, node.Stop())
	}
	for _, node := range cl.Nodes {
		if node.Running() {
			must(t, node.WaitSees("Down", nodes...))
		}
	}
}

// stewardOf returns the steward of a key, as the first node knows it.
func stewardOf(t *testing.T, cl *cluster.Cluster, key string) *cluster.Node {
	t.Helper()
	names, err := connect(t, cl.Nodes[0]).Do(t.Context(), "DYNO.REPLICAS", key).StringSlice()
	must(t, err)
	return cl.Nodes[slices.IndexFunc(cl.Nodes, func(node *cluster.Node) bool { return node.Name == names[0] })]
}

// refusesToStart expects the node to exit with a message that has all the words.
func refusesToStart(t *testing.T, node *cluster.Node, words ...string) {
	t.Helper()
	must(t, node.Launch())
	var exit *exec.ExitError
	if err := node.Wait(); !errors.As(err, &exit) || exit.ExitCode() != 1 {
		t.Fatalf("want exit status 1, got %v", err)
	}
	contains(t, node.Output(), words...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	must(t, cluster.Await(check))
}

func equal[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s: got %.200s, want %.200s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
	return nil
}

func contains(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("%q is not in:\n%s", word, text)
		}
	}
}

func metric(t *testing.T, node *cluster.Node, name string, labels ...string) int {
	t.Helper()
	value, err := node.Metric(name, labels...)
	must(t, err)
	return int(value)
}

func total(t *testing.T, cl *cluster.Cluster, name string) int {
	t.Helper()
	value, err := cl.Total(name)
	must(t, err)
	return int(value)
}

func awaitMetric(t *testing.T, node *cluster.Node, name string, want int) {
	t.Helper()
	eventually(t, func() error { return equal(name+" of "+node.Name, metric(t, node, name), want) })
}

// awaitRepair waits until every node has begun and ended a round of anti-entropy.
func awaitRepair(t *testing.T, cl *cluster.Cluster) {
	t.Helper()
	const rounds = "dynonode_repair_rounds_total"
	goals := map[*cluster.Node]int{}
	for _, node := range cl.Nodes {
		goals[node] = metric(t, node, rounds) + 2 // the first may have begun already
	}
	for node, goal := range goals {
		eventually(t, func() error { return equal("rounds of "+node.Name, min(metric(t, node, rounds), goal), goal) })
	}
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// writeProgram returns the path of a new shell script.
func writeProgram(t *testing.T, script string) string {
	t.Helper()
	// A process that a parallel test forked meanwhile would keep the file open for writing, and then it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	path := writeFile(t, "#!/bin/sh\n"+script)
	must(t, os.Chmod(path, 0o700))
	return path
}

func seeded(t *testing.T, stream int) *rand.Rand {
	if stream == 0 {
		t.Log("seed", *seed)
	}
	return rand.New(rand.NewPCG(*seed, uint64(stream)))
}
