package e2e

import (
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"dynonode/test/cluster"
	"dynonode/test/linear"
)

func TestGoRedis(t *testing.T) {
	t.Parallel()
	for _, protocol := range []int{2, 3} {
		t.Run(fmt.Sprint("RESP", protocol), func(t *testing.T) {
			a, b, _ := three(start(t, 3))
			writer := connectWith(t, redis.Options{Addr: a.Addr, Protocol: protocol, DB: 5, ClientName: "writer"})
			reader := connectWith(t, redis.Options{Addr: b.Addr, Protocol: protocol, DB: 5})
			ctx := t.Context()
			contains(t, writer.do("CLIENT", "INFO"), fmt.Sprint("resp=", protocol), "db=5", "name=writer")

			odd := data{"": "the empty key", "\x00\xff\r\n": "\r\n\x00", "empty": ""}
			must(t, writer.store(odd))
			must(t, reader.reads(odd))
			must(t, connect(t, b).reads(odd.deleted())) // another database

			must(t, equal("first SETNX", writer.SetNX(ctx, "lock", "w", time.Hour).Val(), true))
			must(t, equal("second SETNX", reader.SetNX(ctx, "lock", "r", time.Hour).Val(), false))
			must(t, equal("TTL", reader.TTL(ctx, "lock").Val().Round(time.Hour), time.Hour))
			must(t, equal("INCRBYFLOAT", writer.IncrByFloat(ctx, "f", 1.5).Val(), 1.5))
			must(t, equal("MGET", fmt.Sprint(reader.MGet(ctx, "f", "none", "lock").Val()), "[1.5 <nil> w]"))

			replies := writer.pipeline([][]string{{"SET", "n", "1"}, {"INCR", "n"}, {"GET", "n"}, {"DEL", "n"}, {"GET", "n"}})
			must(t, equal("pipeline", strings.Join(replies, " "), "OK 2 2 1 "+linear.Nil))
		})
	}
}

func TestUnknownCommandLeavesTheConnectionAlive(t *testing.T) {
	c := connect(t, start(t, 1).Nodes[0])
	id := c.do("CLIENT", "ID")
	c.expect("NONSENSE a b", "-ERR unknown command")
	c.expect("PING", "PONG")
	c.expect("CLIENT ID", id)
}

// tool runs one of Redis's own programs against a node, and returns what it prints.
func tool(t *testing.T, program string, node *cluster.Node, input string, args ...string) string {
	t.Helper()
	host, port, _ := net.SplitHostPort(node.Addr)
	cmd := exec.CommandContext(t.Context(), program, append([]string{"-h", host, "-p", port}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	said, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, said)
	}
	return strings.TrimSpace(string(said))
}

func TestRedisCLI(t *testing.T) {
	cli := cluster.Need(t, "redis-cli")
	a, b, c := three(start(t, 3))
	must(t, equal("SET", tool(t, cli, a, "", "SET", "greeting", "hello world"), "OK"))
	must(t, equal("GET", tool(t, cli, b, "", "-3", "GET", "greeting"), "hello world"))
	must(t, equal("script", tool(t, cli, c, "INCR n\nINCRBY n 41\n"), "1\n42"))
	contains(t, tool(t, cli, a, strings.Repeat("INCR piped\r\n", 500), "--pipe"), "errors: 0, replies: 500")
	must(t, equal("--scan", tool(t, cli, b, "", "--scan", "--pattern", "gr*"), "greeting"))
	contains(t, tool(t, cli, c, "", "--bigkeys"), "Sampled 3 keys")
}

func TestRedisBenchmark(t *testing.T) {
	benchmark := cluster.Need(t, "redis-benchmark")
	a, b, _ := three(start(t, 3))
	said := tool(t, benchmark, a, "", "-t", "ping,set,get,incr,mset", "-n", "1600", "-c", "10", "-P", "16", "--csv")
	contains(t, said, `"PING_INLINE"`, `"SET"`, `"GET"`, `"INCR"`, `"MSET (10 keys)"`)
	if strings.Contains(said, "WARN") || strings.Contains(said, "Error") {
		t.Fatal(said)
	}
	// The benchmark counts replies, and may send a few more requests than it was told.
	sent := metric(t, a, "dynonode_client_commands_total", `command="incr"`)
	connect(t, b).await("GET counter:__rand_int__", fmt.Sprint(max(sent, 1600)))
}
