package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/redis/go-redis/v9"

	"dynonode/test/cluster"
)

func TestDevClusterKeepsItsDataBetweenRuns(t *testing.T) {
	t.Parallel()
	ports, err := cluster.ReservePorts(12)
	must(t, err)
	t.Cleanup(ports.Release)
	args := []string{"dev", "--data-dir", t.TempDir()}
	for i, flag := range []string{"--port", "--peer-port", "--gossip-port", "--admin-port"} {
		args = append(args, flag, fmt.Sprint(ports.First+3*i))
	}
	run := func(use func()) {
		dev, err := cluster.Dynonode(nil, args...)
		must(t, err)
		defer dev.Kill()
		must(t, dev.WaitOutput("Ctrl-C"))
		for i := range 3 {
			contains(t, dev.Output(), fmt.Sprint("redis-cli -p ", ports.First+i))
		}
		use()
		must(t, dev.Signal(os.Interrupt))
		must(t, dev.Wait())
		must(t, dev.Crash())
	}
	node := func(i int) client { return connectWith(t, redis.Options{Addr: ports.Addr(i)}) }

	run(func() {
		node(0).expect("SET greeting hello", "OK")
		node(1).expect("INCR visits", "1")
	})
	run(func() {
		node(2).expect("GET greeting", "hello")
		node(0).expect("INCR visits", "2")
	})
}
