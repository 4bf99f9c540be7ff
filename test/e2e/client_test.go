package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"dynonode/test/cluster"
	"dynonode/test/linear"
)

// A dial to a node that a test has stopped is not news.
func init() { redis.SetLogger(quiet{}) }

type quiet struct{}

func (quiet) Printf(context.Context, string, ...any) {}

// client is go-redis without retries, so that a test sees every error. It dials
// again when its node has restarted.
type client struct {
	*redis.Client
	t *testing.T
}

func connect(t *testing.T, node *cluster.Node) client {
	return connectWith(t, redis.Options{Addr: node.Addr})
}

// connectAt reads and writes at a consistency level.
func connectAt(t *testing.T, node *cluster.Node, level string) client {
	return connectWith(t, redis.Options{Addr: node.Addr, OnConnect: func(ctx context.Context, conn *redis.Conn) error {
		return conn.Do(ctx, "DYNO.CONSISTENCY", "READ", level, "WRITE", level).Err()
	}})
}

func connectWith(t *testing.T, options redis.Options) client {
	options.MaxRetries, options.DialerRetries = -1, 1
	options.ReadTimeout, options.DialTimeout = cluster.Patience, cluster.Patience
	options.PoolSize = 1000 // go-redis stops dialling for a while after this many failures
	c := client{redis.NewClient(&options), t}
	t.Cleanup(func() { c.Close() })
	return c
}

// do returns a command's reply in the notation of package linear.
func (c client) do(args ...string) string { return show(c.Do(context.Background(), anys(args)...)) }

// pipeline sends the commands together.
func (c client) pipeline(commands [][]string) []string {
	pipe, sent := c.Pipeline(), make([]*redis.Cmd, len(commands))
	for i, args := range commands {
		sent[i] = pipe.Do(context.Background(), anys(args)...)
	}
	_, _ = pipe.Exec(context.Background()) // each command has its own error
	replies := make([]string, len(sent))
	for i, cmd := range sent {
		replies[i] = show(cmd)
	}
	return replies
}

// check compares the reply to a line of words. Of an error, want may be the start.
func (c client) check(line, want string) error {
	got := c.do(strings.Fields(line)...)
	if strings.HasPrefix(want, "-") && strings.HasPrefix(got, want) {
		return nil
	}
	return equal(fmt.Sprintf("%.80s at %s", line, c.Options().Addr), got, want)
}

func (c client) expect(line, want string) {
	c.t.Helper()
	must(c.t, c.check(line, want))
}

func (c client) await(line, want string) {
	c.t.Helper()
	eventually(c.t, func() error { return c.check(line, want) })
}

func show(cmd *redis.Cmd) string {
	var refusal redis.Error
	switch value, err := cmd.Result(); {
	case errors.Is(err, redis.Nil):
		return linear.Nil
	case errors.As(err, &refusal):
		return "-" + refusal.Error()
	case err != nil:
		return linear.Lost
	default:
		return fmt.Sprint(value)
	}
}

func anys(args []string) []any {
	values := make([]any, len(args))
	for i, arg := range args {
		values[i] = arg
	}
	return values
}
