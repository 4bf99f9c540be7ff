package e2e

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"dynonode/test/cluster"
	"dynonode/test/linear"
)

func TestSafeQuorumIsLinearizableUnderKillsAndPauses(t *testing.T) {
	const clients, keysAtOnce, commandsPerKey = 9, 3, 100
	cl := start(t, 3, "--request-timeout=2s")
	history, traffic := linear.NewHistory(), newLoad(t)
	var begun atomic.Int64
	for n := range clients {
		node, random := cl.Nodes[n%3], seeded(t, n+1)
		c := connectAt(t, node, "DC_SAFE_QUORUM")
		// A step is one answered command.
		traffic.repeat(func(int) error {
			return cluster.Await(func() error {
				if err := c.check("PING", "PONG"); err != nil {
					return err // no command is sent, to be left in doubt, while the node is away
				}
				// The keys change as the test goes on, which keeps each history short enough to check.
				i := begun.Add(1)
				key := fmt.Sprint("k", i/(keysAtOnce*commandsPerKey), "/", random.IntN(keysAtOnce))
				op := history.Begin(n, node.Name, randomCommand(random, key, fmt.Sprint(1000*i))...)
				history.End(op, c.do(op.Args...))
				return equal("an answer to "+op.String(), op.Answered(), true)
			})
		})
	}

	random := seeded(t, 0)
	for fault := range 8 {
		traffic.advance(50 + random.IntN(100))
		victim := cl.Nodes[random.IntN(3)]
		if fault%2 == 0 {
			victim.Kill()
			traffic.advance(150)
			must(t, victim.Start())
		} else {
			must(t, victim.Pause())
			traffic.advance(150)
			must(t, victim.Resume())
		}
	}
	traffic.advance(100)
	answered, uncertain := traffic.finish(), 0

	for _, ops := range history.ByKey() {
		must(t, linear.Check(ops))
		for _, op := range ops {
			if op.Uncertain() {
				uncertain++
			}
		}
	}
	t.Logf("%d commands on %d keys: %d answered, %d uncertain", begun.Load(), len(history.ByKey()), answered, uncertain)
}

func randomCommand(random *rand.Rand, key, value string) []string {
	commands := [][]string{
		{"GET", key}, {"GET", key}, {"INCR", key}, {"INCR", key},
		{"SET", key, value}, {"SET", key, value, "NX"}, {"GETSET", key, value}, {"DEL", key},
	}
	return commands[random.IntN(len(commands))]
}
