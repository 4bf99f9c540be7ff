package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"dynonode/test/cluster"
)

func TestANodeOutlivesALackOfFileDescriptors(t *testing.T) {
	for _, engine := range cluster.Engines() {
		t.Run(engine, func(t *testing.T) {
			a := start(t, 1, "--engine", engine, "--memtable-bytes", "1MiB").Nodes[0]
			via := connect(t, a)
			via.expect("SET first v", "OK")

			var usual unix.Rlimit
			must(t, unix.Prlimit(a.Pid(), unix.RLIMIT_NOFILE, nil, &usual))
			must(t, unix.Prlimit(a.Pid(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: usual.Max}, nil))
			during := numbered("during", 110, 10_000) // enough for a checkpoint to be due
			for key, value := range during {
				must(t, equal(key, via.do("SET", key, value), "OK"))
			}
			must(t, a.WaitOutput("no file descriptor left"))

			must(t, unix.Prlimit(a.Pid(), unix.RLIMIT_NOFILE, &usual, nil))
			must(t, a.WaitOutput("writes reach the data file again"))
			must(t, via.store(numbered("after", 300, 10_000)))
			must(t, via.reads(during))
			if log := a.Output(); strings.Contains(log, "has failed") || strings.Contains(log, "damaged") {
				t.Error(log)
			}
		})
	}
}

func TestTooLittleAddressSpaceIsNotCalledDamage(t *testing.T) {
	if cluster.Race() {
		t.Skip("the race detector needs terabytes of address space")
	}
	a := start(t, 1, "--engine", "bbolt").Nodes[0]
	connect(t, a).expect("SET k v", "OK")
	program, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", a.Pid()))
	must(t, err)
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", a.Pid()))
	must(t, err)
	var pages int
	_, err = fmt.Sscan(string(statm), &pages)
	must(t, err)
	must(t, a.Stop())

	// That leaves room for the runtime, but not for the gibibyte that the data file is mapped into.
	limit := (pages*os.Getpagesize() - 512<<20) >> 10
	a.Program = writeProgram(t, fmt.Sprintf("ulimit -v %d\nexec %q \"$@\"\n", limit, program))
	refusesToStart(t, a, "data.db", "address space (ulimit -v)")
	if strings.Contains(a.Output(), "damaged") {
		t.Error(a.Output())
	}
	a.Program = ""
	must(t, a.Start())
	connect(t, a).expect("GET k", "v")
}
