package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestAClientThatNeverReadsCostsLittle(t *testing.T) {
	t.Parallel()
	// Of five nodes, one that is no replica must fetch each value.
	for _, nodes := range []int{1, 5} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			cl := start(t, nodes, "--client-write-timeout=2s")
			a := cl.Nodes[0]
			other, values := connect(t, a), numbered("k", 8, 1<<20)
			must(t, other.store(values))
			before, peak := memory(t, a, "RssAnon"), 0

			var requests strings.Builder
			for i := range 5000 {
				fmt.Fprintf(&requests, "GET k%d\r\n", i%len(values))
			}
			send(t, dial(t, a), requests.String())
			eventually(t, func() error {
				other.expect("SET small v", "OK")
				peak = max(peak, memory(t, a, "RssAnon"))
				return equal("the client is cut off", strings.Contains(a.Log(), "does not read its replies"), true)
			})
			t.Logf("anonymous RSS grew by %d MiB for 5000 unread replies of 1 MiB", peak-before)
			expectUnder(t, peak-before, 128)
		})
	}
}
