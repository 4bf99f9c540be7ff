package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestAHugeValueStopsNobody(t *testing.T) {
	cl := start(t, 3, "--gossip-interval=1s", "--repair-interval=10s")
	others := newLoad(t)
	for _, node := range cl.Nodes {
		c := connect(t, node)
		others.repeat(func(i int) error {
			return errors.Join(c.check("SET small v", "OK"), c.check("INCR "+node.Name, fmt.Sprint(i+1)))
		})
	}
	others.advance(10)

	huge, before := data{"huge": strings.Repeat("0123456789abcdef", 4<<20)}, others.steps.Load()
	must(t, connect(t, cl.Nodes[0]).store(huge))
	during := others.steps.Load() - before
	for _, node := range cl.Nodes {
		connect(t, node).await("DYNO.LOCAL STRLEN huge", fmt.Sprint(64<<20))
	}
	must(t, connect(t, cl.Nodes[1]).reads(huge))
	others.advance(10)
	others.finish()

	t.Logf("other clients had %d replies while 64 MiB was being set", 2*during)
	for _, node := range cl.Nodes {
		must(t, equal("convictions by "+node.Name, metric(t, node, "dynonode_peer_transitions_total", `to="Down"`), 0))
	}
}
