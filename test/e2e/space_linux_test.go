package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const smallDiskBytes = 64 << 20

// smallDisk returns a file system of its own, or skips the test.
func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=64m"); err != nil {
		t.Skip("cannot mount a tmpfs: ", err)
	}
	t.Cleanup(func() { must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

func TestAFullDiskAndItsRecovery(t *testing.T) {
	cl := plan(t, 3)
	a, b, c := three(cl)
	disk := smallDisk(t)
	c.DataDir = filepath.Join(disk, "c")
	must(t, cl.Start())
	via := connect(t, c)
	before, during := numbered("before", 100, 1000), numbered("during", 100, 1000)
	must(t, via.store(before))

	ballast := filepath.Join(disk, "ballast")
	if err := os.WriteFile(ballast, make([]byte, smallDiskBytes), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk did not fill: %v", err)
	}
	// It goes on coordinating, and says why it stores nothing.
	must(t, via.store(during))
	must(t, c.WaitOutput("no space left on device"))
	contains(t, storageState(t, c), "no space left on device")
	must(t, via.reads(before))
	must(t, via.reads(during))
	for key := range numbered("n", 20, 0) {
		via.expect("INCR "+key, "1")
	}

	// It does not count as a replica.
	stop(t, cl, b)
	if reply := connect(t, a).do("INCR", "unsafe"); !strings.HasPrefix(reply, "-") {
		t.Fatalf("INCR with one working disk gave %s", reply)
	}

	must(t, os.Remove(ballast))
	eventually(t, func() error { return equal("storage", storageState(t, c), "ok") })
	connect(t, a).await("SET recovered v NX", "OK")
	awaitCopies(t, during, c)

	c.Kill()
	must(t, a.Stop())
	must(t, c.Start())
	for _, d := range []data{before, during, {"recovered": "v"}} {
		must(t, via.holds(d))
	}
}
