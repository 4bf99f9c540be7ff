package cluster

import (
	"os"
	"os/exec"
	"testing"
)

// Main is the TestMain of a package that starts nodes.
func Main(m *testing.M) {
	defer RemoveBinary()
	m.Run()
}

// Missing skips a test that lacks something, or fails it when CI=true.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// Need returns the path of a program, or calls Missing.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Missing(t, program+" is not installed")
	}
	return path
}

// Plan is New for a test. The cluster ends with the test, and shows its logs if
// that has failed.
func Plan(t testing.TB, n int, flags ...string) *Cluster {
	t.Helper()
	c, err := New(n, flags...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Log("\n" + c.Logs())
		}
	})
	return c
}

// Start is Plan and Cluster.Start.
func Start(t testing.TB, n int, flags ...string) *Cluster {
	t.Helper()
	c := Plan(t, n, flags...)
	if err := c.Start(); err != nil {
		t.Fatal(err)
	}
	return c
}

// StartRedis is NewRedis for a test.
func StartRedis(t testing.TB, args ...string) *Redis {
	t.Helper()
	Need(t, "redis-server")
	r, err := NewRedis(args...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := r.Close(); err != nil {
			t.Error(err)
		}
	})
	return r
}
