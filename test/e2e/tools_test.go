package e2e

import (
	"net"
	"strings"
	"testing"

	"dynonode/test/cluster"
)

func TestEverydayTools(t *testing.T) {
	cli, benchmark := cluster.Need(t, "redis-cli"), cluster.Need(t, "redis-benchmark")
	a, b, c := three(start(t, 3))

	said := tool(t, benchmark, a, "", "-n", "50", "-c", "5", "-q")
	contains(t, said, "PING_INLINE", "ZPOPMIN", "LRANGE_600", "MSET")
	if strings.Contains(said, "WARN") || strings.Contains(said, "Error") {
		t.Fatal(said)
	}
	contains(t, tool(t, cli, b, "", "--bigkeys"), `list found '"mylist"'`)
	contains(t, tool(t, cli, b, "", "--memkeys"), `list found '"mylist"'`, " bytes")

	host, port, _ := net.SplitHostPort(c.Addr)
	stat, err := cluster.Spawn(cluster.Need(t, "stdbuf"), nil, "-oL", cli, "-h", host, "-p", port, "--stat", "-i", "0.01")
	must(t, err)
	defer stat.Kill()
	must(t, stat.WaitOutput("(+1)"))
	if strings.Contains(stat.Output(), "-9223372036854775808") { // how it shows a missing field
		t.Fatal(stat.Output())
	}
}
