package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"dynonode/test/cluster"
)

func TestSurplusClientsLeaveANodeItsDescriptors(t *testing.T) {
	program, err := cluster.Binary()
	must(t, err)
	limited := writeProgram(t, fmt.Sprintf("ulimit -n 256 && exec %q \"$@\"\n", program))
	cl := plan(t, 3, "--memtable-bytes=64KiB") // so that the node must open new log files
	a, b, _ := three(cl)
	a.Program = limited
	must(t, cl.Start())
	early := connect(t, a)
	early.expect("PING", "PONG")

	var idle []net.Conn
	for range 300 {
		idle = append(idle, dial(t, a))
	}
	must(t, a.WaitOutput("raise the limit on open files"))
	must(t, early.store(numbered("key", 500, 1000)))
	must(t, b.Restart()) // it needs new connections, and a keeps hints for it
	must(t, cl.WaitNormal())
	for _, route := range []string{"/healthz", "/quorumz"} {
		_, err := a.Get(route)
		must(t, err)
	}

	replies := map[string]int{}
	for _, socket := range idle {
		_, _ = io.WriteString(socket, "PING\r\n") // a refused client may find its socket closed
		line, _ := bufio.NewReader(socket).ReadString('\n')
		replies[strings.TrimSpace(line)]++
		socket.Close()
	}
	served, refused := replies["+PONG"], replies["-ERR max number of clients reached"]
	if served < 150 || served+refused != len(idle) {
		t.Errorf("the idle clients got %v", replies)
	}
	if log := a.Log(); strings.Contains(log, "too many open files") {
		t.Error("the node has run out of descriptors")
	}
	connect(t, a).await("DBSIZE", "500")
}
