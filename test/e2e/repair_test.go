package e2e

import (
	"fmt"
	"testing"

	"dynonode/test/linear"
)

const (
	fetchedRecords = "dynonode_repair_fetched_records_total"
	repairBytes    = "dynonode_repair_sent_bytes_total"
)

func TestAntiEntropyAloneCatchesAReplicaUp(t *testing.T) {
	missWrites(t, start(t, 3, noHints))
}

func TestAReadRepairsAStaleReplica(t *testing.T) {
	cl := start(t, 3, noHints, noRepair)
	a, _, c := three(cl)
	before, after := data{"changed": "old", "deleted": "old"}, data{"changed": "new", "deleted": linear.Nil, "added": "new"}
	must(t, connect(t, a).store(before))
	awaitCopies(t, before, c)
	stop(t, cl, c)
	must(t, connect(t, a).store(after))
	// A new steward would send c the last two entries again. These two make sure that c stays stale even then.
	connect(t, a).expect("INCR other", "1")
	connect(t, a).expect("INCR other", "2")
	must(t, cl.Start())

	stale := connect(t, c)
	must(t, stale.holds(before))
	must(t, stale.reads(after))
	awaitCopies(t, after, c)
	must(t, equal("read repairs", total(t, cl, "dynonode_read_repairs_total"), len(after)))
}

func TestADeleteOutlivesRestarts(t *testing.T) {
	cl := start(t, 3, noHints)
	a, b, c := three(cl)
	connect(t, a).expect("SET k v", "OK")
	awaitCopies(t, data{"k": "v"}, c)

	stop(t, cl, c)
	connect(t, a).expect("DEL k", "1")
	must(t, a.Restart())
	must(t, b.Restart())
	must(t, cl.Start())

	awaitRepair(t, cl)
	awaitCopies(t, data{"k": linear.Nil}, cl.Nodes...)
}

func TestExpiredKeysAreReclaimedUnread(t *testing.T) {
	cl := start(t, 3, noRepair)
	via := connect(t, cl.Nodes[0])
	must(t, via.store(numbered("brief", 1000, 0), "PX", "500"))
	must(t, via.store(numbered("lasting", 10, 0), "EX", "3600"))
	eventually(t, func() error {
		return equal("reclaimed", min(total(t, cl, "dynonode_expired_keys_total"), 1000), 1000)
	})
	for _, node := range cl.Nodes {
		awaitMetric(t, node, "dynonode_keys", 10)
	}
}

func TestASecondRepairMovesNoKey(t *testing.T) {
	cl := start(t, 3, noHints)
	a, _, c := three(cl)
	via, doomed := connect(t, a), numbered("doomed", 200, 0)
	must(t, via.store(doomed))
	stop(t, cl, c)
	must(t, via.store(doomed.deleted()))
	must(t, via.store(numbered("brief", 200, 0), "PX", "100"))
	must(t, via.store(numbered("lasting", 200, 0)))
	// When c returns, the steward sends it the latest entry. One more write leaves the keys above to repair.
	via.expect("SET last v PX 1", "OK")
	must(t, cl.Start())
	awaitRepair(t, cl)
	for _, node := range cl.Nodes {
		awaitMetric(t, node, "dynonode_keys", 200)
	}
	awaitRepair(t, cl)

	moved := total(t, cl, fetchedRecords)
	if moved < 400 { // the tombstones of the expired keys may have come as writes
		t.Fatalf("the first repair moved only %d records", moved)
	}
	awaitRepair(t, cl)
	must(t, equal("records moved by the second repair", total(t, cl, fetchedRecords)-moved, 0))
}

func TestRepairSendsOnlyWhatDiffers(t *testing.T) {
	const keys, size, perStep = 50_000, 1000, 50
	cl := start(t, 3, noHints, noRepair)
	a, _, c := three(cl)
	via := connect(t, a)
	must(t, via.store(numbered("k", keys, size)))
	awaitMetric(t, c, "dynonode_keys", keys)
	stop(t, cl, c)
	changed := numbered("k", 200, size+1)
	must(t, via.store(changed))

	// Repair starts now, and the counters from zero.
	stop(t, cl, cl.Nodes[:2]...)
	for _, node := range cl.Nodes {
		node.Flags = append(node.Flags, "--repair-interval=500ms")
	}
	must(t, cl.Start())
	awaitCopies(t, changed, c)
	awaitRepair(t, cl)
	mending := total(t, cl, repairBytes)
	t.Logf("200 keys of %d bytes in 50 MB were mended with %d bytes sent", size, mending)
	if mending < 200*size || mending >= 1e6 {
		t.Fatal("want at least the keys themselves, and under 1 MB")
	}

	writers := newLoad(t)
	for n, node := range cl.Nodes {
		writer := connect(t, node)
		writers.repeat(func(i int) error {
			batch := data{}
			for j := range perStep {
				batch[fmt.Sprint("k", (3*(i*perStep+j)+n)%keys)] = fmt.Sprintf("%*d", size, i)
			}
			return writer.store(batch)
		})
	}
	rounds := total(t, cl, "dynonode_repair_rounds_total")
	writers.advance(100)
	awaitRepair(t, cl)
	writes := writers.finish() * perStep
	sent, rounds := total(t, cl, repairBytes)-mending, total(t, cl, "dynonode_repair_rounds_total")-rounds
	t.Logf("%d rounds during %d writes sent %d bytes", rounds, writes, sent)
	// A write that is still on its way may be fetched too, but nothing else.
	if sent > writes*size || sent/rounds > keys*size/50 {
		t.Fatal("want less than was written, and under a fiftieth of the data set a round")
	}
}
