package e2e

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"dynonode/test/cluster"
)

func TestKillUnderLoadLosesNoAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		nodes int
		fsync string
	}{{1, "always"}, {1, "everysec"}, {3, "always"}} {
		t.Run(fmt.Sprint(c.nodes, " nodes, fsync ", c.fsync), func(t *testing.T) {
			cl := start(t, c.nodes, "--memtable-bytes=64KiB", "--fsync", c.fsync)
			random, checkpoints := seeded(t, 0), 0
			w := &writers{acknowledged: data{}}
			for round := range 5 {
				w.begin(t, cl, round)
				w.advance(100 + random.IntN(400))
				checkpoints += total(t, cl, "dynonode_checkpoint_seconds_count")
				// All at once, so that no survivor can cover for a node's log.
				for _, node := range cl.Nodes {
					must(t, node.Signal(os.Kill))
				}
				w.finish()
				for _, node := range cl.Nodes {
					node.Kill()
				}
				must(t, cl.Start())
				must(t, connect(t, cl.Nodes[round%c.nodes]).reads(w.acknowledged))
			}
			t.Logf("%d acknowledged writes, %d checkpoints", len(w.acknowledged), checkpoints)
			if checkpoints == 0 {
				t.Fatal("the load crossed no checkpoint")
			}
		})
	}
}

// writers put and update new keys, and note those that were acknowledged.
type writers struct {
	*load
	mu           sync.Mutex
	acknowledged data
}

func (w *writers) begin(t *testing.T, cl *cluster.Cluster, round int) {
	w.load = newLoad(t)
	for n := range 6 {
		c := connect(t, cl.Nodes[n%len(cl.Nodes)])
		w.repeat(func(i int) error {
			key := fmt.Sprint(round, "/", n, "/", i)
			value := key + strings.Repeat("=", 1000)
			if reply := c.do([]string{"SET", "APPEND"}[i%2], key, value); !strings.HasPrefix(reply, "-") {
				w.mu.Lock()
				defer w.mu.Unlock()
				w.acknowledged[key] = value
			}
			return nil
		})
	}
}
