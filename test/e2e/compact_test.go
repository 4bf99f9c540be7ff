package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestCompactGivesSpaceBack(t *testing.T) {
	node := start(t, 1).Nodes[0]
	c, compact := connect(t, node), []string{"compact", "--data-dir", node.DataDir}
	reads, ballast := storeEveryType(c), numbered("ballast", 100, 100_000)
	must(t, c.store(ballast))
	must(t, node.Restart())
	must(t, c.store(ballast.deleted()))
	must(t, node.Restart())
	runs(t, nil, compact, 1, "in use")
	runs(t, nil, []string{"compact", "--data-dir", t.TempDir()}, 1, "does not exist")

	c.expect("SET logged only", "OK")
	reads = append(reads, []string{"GET", "logged"})
	want := c.pipeline(reads)
	node.Kill()
	file := filepath.Join(node.DataDir, "data.db")
	must(t, os.WriteFile(file+".compact", []byte("left by a crash"), 0o600))
	runs(t, nil, compact, 0, "gave back")
	info, err := os.Stat(file)
	if must(t, err); info.Size() > 5<<20 {
		t.Errorf("the file still has %d bytes", info.Size())
	}
	must(t, node.Start())
	c.await("PING", "PONG")
	for i, got := range c.pipeline(reads) {
		must(t, equal(reads[i][0], got, want[i]))
	}
}
