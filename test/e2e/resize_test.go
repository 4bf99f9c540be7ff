package e2e

import (
	"fmt"
	"testing"
)

func TestTheClusterGrowsAndShrinksByCommands(t *testing.T) {
	cl := start(t, 3, noHints, noRepair)
	a, b, c := three(cl)
	all := numbered("key", 1000, 20)
	stop(t, cl, c)
	must(t, connect(t, a).store(all))
	runs(t, nil, []string{"repair", "--admin", a.AdminAddr}, 1, "c was left out")
	must(t, cl.Start())
	runs(t, nil, []string{"repair", "--admin", a.AdminAddr}, 0, "c: 1000 records mended")
	runs(t, nil, []string{"decommission", "--admin", c.AdminAddr}, 1, "would leave 2 copies")

	counting, counter := newLoad(t), connect(t, a)
	counting.repeat(func(i int) error { return counter.check("INCR n", fmt.Sprint(i+1)) })
	for _, flag := range []string{"--weight=2", "--rack=rack2"} {
		node, err := cl.Add()
		must(t, err)
		node.Flags = append(node.Flags, flag)
	}
	must(t, cl.Start())
	runs(t, nil, []string{"decommission", "--admin", c.AdminAddr}, 0, "has handed over")
	must(t, c.Wait())
	counting.advance(10)
	counting.finish()
	refusesToStart(t, c, "has been decommissioned")

	runs(t, nil, []string{"remove", "b", "--admin", a.AdminAddr}, 1, "is running")
	b.Kill()
	must(t, a.WaitSees("Down", b))
	runs(t, nil, []string{"remove", "b", "--admin", a.AdminAddr}, 0, "removed b")
	must(t, cl.Nodes[4].Restart())
	awaitCopies(t, all, a, cl.Nodes[3], cl.Nodes[4])
	refusesToStart(t, b, "has been removed")
}
