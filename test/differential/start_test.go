package differential

import (
	"flag"
	"net"
	"os/exec"
	"strings"
	"testing"

	"dynonode/internal/server"
	"dynonode/internal/server/servertest"
	"dynonode/test/cluster"
)

var unreplicated = flag.Bool("unreplicated", false, "test the commands alone, on one server in memory: quicker, for working on a command")

func TestMain(m *testing.M) { cluster.Main(m) }

// startWorld starts an empty Redis and an empty cluster. With five nodes and three
// replicas, a node holds only some of the keys that it is asked for.
func startWorld(t *testing.T) *world {
	version, _ := exec.Command(cluster.Need(t, "redis-server"), "--version").Output()
	if !strings.Contains(string(version), "v=7.0.") {
		cluster.Missing(t, "the replies to match are those of Redis 7.0, not of "+string(version))
	}
	w := &world{redis: cluster.StartRedis(t).Addr, worked: map[string]bool{}}
	if *unreplicated {
		w.targets = []string{startUnreplicated(t)}
	} else {
		// A busy machine is no difference, and commands must also meet data that is on disk.
		w.cluster = cluster.Start(t, 5, "--request-timeout=30s", "--memtable-bytes=256KiB")
		w.targets = w.cluster.Addrs()
	}
	return w
}

func startUnreplicated(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	node, served := server.New(server.Config{}, servertest.NewCluster()), make(chan error, 1)
	go func() { served <- node.Serve(listener) }()
	t.Cleanup(func() {
		if node.Shutdown(); <-served != nil {
			t.Error("the server has failed")
		}
	})
	return listener.Addr().String()
}
