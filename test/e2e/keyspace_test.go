package e2e

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"dynonode/test/cluster"
)

// expectKeyspace checks DBSIZE, KEYS and RANDOMKEY on each node, and a SCAN that moves
// to the next node for every page.
func expectKeyspace(t *testing.T, want data, nodes ...*cluster.Node) {
	t.Helper()
	same := func(what string, got []string) {
		t.Helper()
		must(t, equal("keys from "+what, len(got), len(want)))
		must(t, equal(what, fmt.Sprint(slices.Sorted(slices.Values(got))), fmt.Sprint(want.keys())))
	}
	var clients []client
	for _, node := range nodes {
		clients = append(clients, connect(t, node))
	}
	var scanned []string
	for page, cursor := 0, uint64(0); page == 0 || cursor != 0; page++ {
		keys, next, err := clients[page%len(clients)].Scan(t.Context(), cursor, "", 40).Result()
		must(t, err)
		scanned, cursor = append(scanned, keys...), next
	}
	same("SCAN", scanned)
	for _, c := range clients {
		c.expect("DBSIZE", fmt.Sprint(len(want)))
		keys, err := c.Keys(t.Context(), "*").Result()
		must(t, err)
		same("KEYS", keys)
		if key := c.do("RANDOMKEY"); len(want) > 0 && want[key] == "" {
			t.Fatalf("RANDOMKEY gave %q", key)
		}
	}
}

func TestKeyspaceOverFiveNodes(t *testing.T) {
	cl := start(t, 5)
	all := numbered("k", 500, 0)
	must(t, connect(t, cl.Nodes[0]).store(all))
	expectKeyspace(t, all, cl.Nodes...)
	eventually(t, func() error { return equal("copies", total(t, cl, "dynonode_keys"), 3*len(all)) })

	connect(t, cl.Nodes[4]).expect("FLUSHALL", "OK")
	expectKeyspace(t, nil, cl.Nodes...)
	must(t, connect(t, cl.Nodes[2]).reads(all.deleted()))
}

func TestKeyspaceWithAStoppedThenStaleReplica(t *testing.T) {
	cl := start(t, 5, noHints, noRepair)
	via, others, e := connect(t, cl.Nodes[0]), cl.Nodes[:4], cl.Nodes[4]
	doomed, want, added := numbered("doomed", 100, 0), numbered("kept", 100, 0), numbered("added", 150, 0)
	must(t, via.store(doomed))
	must(t, via.store(want))

	stop(t, cl, e)
	must(t, via.store(doomed.deleted()))
	must(t, via.store(added))
	maps.Copy(want, added)
	expectKeyspace(t, want, others...)

	must(t, cl.Start())
	must(t, connect(t, e).holds(added.deleted()))
	expectKeyspace(t, want, slices.Concat([]*cluster.Node{e}, others)...)
}

func TestAReplicaThatMissedAFlushBringsNothingBack(t *testing.T) {
	cl := start(t, 5, noHints, noRepair)
	via, e := connect(t, cl.Nodes[0]), cl.Nodes[4]
	flushed := numbered("k", 300, 0)
	must(t, via.store(flushed))
	stop(t, cl, e)
	via.expect("FLUSHALL", "OK")
	via.expect("SET later v", "OK")

	must(t, cl.Start())
	must(t, connect(t, e).reads(flushed.deleted()))
	expectKeyspace(t, data{"later": "v"}, cl.Nodes...)
}
