package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"dynonode/test/cluster"
)

func dial(t *testing.T, node *cluster.Node) net.Conn {
	t.Helper()
	socket, err := net.Dial("tcp", node.Addr)
	must(t, err)
	t.Cleanup(func() { socket.Close() })
	must(t, socket.SetDeadline(time.Now().Add(5*cluster.Patience)))
	return socket
}

func send(t *testing.T, socket net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(socket, text)
	must(t, err)
}

func expectLine(t *testing.T, socket net.Conn, want string) {
	t.Helper()
	line, err := bufio.NewReader(socket).ReadString('\n')
	must(t, err)
	must(t, equal("reply", line, want+"\r\n"))
}

// memory returns a figure of /proc/PID/status, in MiB.
func memory(t *testing.T, node *cluster.Node, field string) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", node.Pid()))
	if err != nil {
		cluster.Missing(t, "this system has no /proc to tell a process's memory")
	}
	_, rest, _ := strings.Cut(string(status), field+":")
	var kib int
	_, err = fmt.Sscan(rest, &kib)
	must(t, err)
	return kib >> 10
}

// expectUnder checks a size, unless the race detector has multiplied it.
func expectUnder(t *testing.T, mib, limit int) {
	t.Helper()
	if mib >= limit && !cluster.Race() {
		t.Fatalf("%d MiB, want under %d", mib, limit)
	}
}

func TestAClientThatSendsAByteAtATimeHoldsNobodyUp(t *testing.T) {
	a := start(t, 1).Nodes[0]
	slow, other := dial(t, a), connect(t, a)
	for i, b := range "*3\r\n$3\r\nSET\r\n$4\r\nslow\r\n$5\r\nvalue\r\n" {
		send(t, slow, string(b))
		other.expect("INCR n", fmt.Sprint(i+1))
	}
	expectLine(t, slow, "+OK")
	other.expect("GET slow", "value")
}

func TestIdleConnectionsAreCheap(t *testing.T) {
	connections := 10_000
	if cluster.Race() {
		connections = 1000 // the detector needs far more memory for a goroutine than the node does
	}
	var files syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
	if files.Cur < uint64(connections)+2000 {
		cluster.Missing(t, fmt.Sprint("the limit on open files is only ", files.Cur))
	}
	a := start(t, 1).Nodes[0]
	before := memory(t, a, "VmRSS")
	sockets := make([]net.Conn, connections)
	for i := range sockets {
		sockets[i] = dial(t, a)
		send(t, sockets[i], "GET k\r\n")
		expectLine(t, sockets[i], "$-1")
	}
	awaitMetric(t, a, "dynonode_client_connections", connections)
	after := memory(t, a, "VmRSS")
	t.Logf("RSS went from %d to %d MiB with %d idle connections", before, after, connections)
	expectUnder(t, after-before, 320) // 32 KiB each

	connect(t, a).expect("SET k v", "OK")
	send(t, sockets[0], "EXISTS k\r\n")
	expectLine(t, sockets[0], ":1")
	must(t, a.Stop())
}
