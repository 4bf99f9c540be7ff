package differential

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// startRedis returns the Unix socket of an empty redis-server.
func startRedis(t *testing.T) string {
	binary, err := exec.LookPath("redis-server")
	if err != nil {
		missing(t, "redis-server is not installed")
	}
	if version, _ := exec.Command(binary, "--version").Output(); !strings.Contains(string(version), "v=7.0.") {
		missing(t, "the replies to match are those of Redis 7.0, not of "+string(version))
	}
	dir := t.TempDir()
	socket := filepath.Join(dir, "s")
	redis := exec.CommandContext(t.Context(), binary, "--port", "0", "--unixsocket", socket, "--save", "", "--dir", dir)
	log, err := redis.StdoutPipe()
	if err == nil {
		err = redis.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = redis.Wait() }) // the test's context has killed it
	var said strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if strings.Contains(strings.ToLower(lines.Text()), "ready to accept") {
			return socket
		}
		said.WriteString(lines.Text() + "\n")
	}
	t.Fatalf("redis-server did not start:\n%s", &said)
	return ""
}

func missing(t *testing.T, reason string) {
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}
