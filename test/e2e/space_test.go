package e2e

import (
	"fmt"
	"strings"
	"testing"

	"dynonode/test/cluster"
	"dynonode/test/linear"
)

func storageState(t *testing.T, node *cluster.Node) string {
	t.Helper()
	status, err := node.Status()
	must(t, err)
	return status.Storage
}

func TestMaxDiskRefusesGrowthButNotDeletes(t *testing.T) {
	cl := start(t, 3, "--max-disk=4MiB")
	a := cl.Nodes[0]
	via, stored, value := connect(t, a), data{}, strings.Repeat("v", 64<<10)

	eventually(t, func() error {
		key := fmt.Sprint("k", len(stored))
		reply := via.do("SET", key, value)
		if reply == "OK" {
			stored[key] = value
		}
		if len(stored)*len(value) > 8<<20 {
			t.Fatal("twice --max-disk was stored")
		}
		return equal("refusal of "+reply, strings.Contains(reply, "--max-disk"), true)
	})
	t.Logf("%d KiB were stored under a quota of 4096", len(stored)*len(value)>>10)
	must(t, a.WaitOutput("--max-disk"))
	must(t, via.reads(stored))

	via.expect("MULTI", "OK")
	via.expect("DEL k0", "QUEUED")
	if reply := via.do("EXEC"); strings.Contains(reply, "--max-disk") {
		t.Fatalf("a transaction that only deletes: %s", reply)
	}
	via.expect("EXISTS k0", "0")
	delete(stored, "k0")
	must(t, via.store(stored.deleted()))
	for _, node := range cl.Nodes {
		awaitMetric(t, node, "dynonode_storage_writable", 1)
		must(t, equal("storage", storageState(t, node), "ok"))
	}
	via.expect("SET again v", "OK")
	awaitCopies(t, data{"again": "v", "k0": linear.Nil}, cl.Nodes...)
}
