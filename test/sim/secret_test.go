package sim

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestTheClusterSecretRotatesWithRollingRestarts(t *testing.T) {
	const old, fresh = "the secret of last year\n", "the secret of this year\r\n"
	dir := t.TempDir()
	Run(t, layout(3).unstarted(), func(t *testing.T, c *Cluster) {
		startWith := func(n *Node, lines string) {
			n.Config.ClusterSecretFile = filepath.Join(dir, n.Name)
			if err := os.WriteFile(n.Config.ClusterSecretFile, []byte(lines), 0o600); err != nil {
				t.Fatal(err)
			}
			n.Start()
		}
		for _, n := range c.Nodes {
			startWith(n, old)
		}
		c.AwaitHealthy()
		for _, lines := range []string{old + fresh, fresh + old, fresh} {
			for _, restarted := range c.Nodes {
				restarted.Stop()
				startWith(restarted, lines)
				c.AwaitHealthy()
				for _, n := range c.Nodes {
					n.Expect("OK", "SET k %s", n.Name)
					c.Await(time.Second, "every node has the write", func() bool {
						return !slices.ContainsFunc(c.Nodes, func(other *Node) bool { return other.Do("DYNO.LOCAL GET k") != n.Name })
					})
				}
			}
		}

		a, _, stale := c.abc()
		stale.Stop()
		startWith(stale, old)
		a.Expect("OK", "SET k private")
		time.Sleep(time.Minute)
		if state := a.Sees(stale); state != "Down" || stale.Do("DYNO.LOCAL GET k") == "private" {
			t.Errorf("a node with the old secret alone is %s, or has a new write", state)
		}
		stale.Stop()
		startWith(stale, fresh)
	})
}
