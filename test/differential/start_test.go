package differential

import (
	"os/exec"
	"strings"
	"testing"

	"dynonode/test/cluster"
)

func TestMain(m *testing.M) { cluster.Main(m) }

// startWorld starts an empty Redis and an empty cluster. With five nodes and three
// replicas, a node holds only some of the keys that it is asked for.
func startWorld(t *testing.T) *world {
	version, _ := exec.Command(cluster.Need(t, "redis-server"), "--version").Output()
	if !strings.Contains(string(version), "v=7.0.") {
		cluster.Missing(t, "the replies to match are those of Redis 7.0, not of "+string(version))
	}
	return &world{
		redis:   cluster.StartRedis(t).Addr,
		targets: cluster.Start(t, 5, "--request-timeout=30s").Addrs(), // a busy machine is no difference
		worked:  map[string]bool{},
	}
}
