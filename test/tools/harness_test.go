//go:build tools

package tools

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"dynonode/test/cluster"
)

func TestMain(m *testing.M) { cluster.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run gives a program its input, and returns its standard output and error.
func run(t *testing.T, input, program string, args ...string) (output, log string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), cluster.Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, cluster.Need(t, program), args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = strings.NewReader(input), &stdout, &stderr, cluster.Patience
	if err := cmd.Run(); err != nil {
		t.Fatalf("%s: %v\n%s%s", program, err, &stdout, &stderr)
	}
	return stdout.String(), stderr.String()
}

func set(t *testing.T, node *cluster.Node, key string) {
	t.Helper()
	client := redis.NewClient(&redis.Options{Addr: node.Addr, ReadTimeout: cluster.Patience})
	defer client.Close()
	must(t, client.Set(t.Context(), key, "v", 0).Err())
}

// matches returns an error unless text has every pattern.
func matches(text string, patterns ...string) (err error) {
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			err = errors.Join(err, fmt.Errorf("no match for %s", pattern))
		}
	}
	if err != nil {
		return fmt.Errorf("%w\nin %s", err, text)
	}
	return nil
}
