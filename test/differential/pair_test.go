package differential

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"dynonode/internal/command"
	"dynonode/test/cluster"
)

// world is Redis and the cluster, which are sent the same commands.
type world struct {
	redis   string
	targets []string
	// cluster is nil if the only target is a server in memory.
	cluster *cluster.Cluster
	// worked has the table's rows that have given a checked reply.
	worked map[string]bool
}

// pair is a connection to Redis, and one to each node, in the same state.
type pair struct {
	*world
	t      *testing.T
	oracle *client
	nodes  []*client
	turn   int
	// history has the latest commands, for the report of a failure.
	history []string
	// lag bounds how far apart the two sides have run the same command.
	lag time.Duration
}

func (w *world) connect(t *testing.T, protocol string) *pair {
	p := &pair{world: w, t: t, oracle: dial(t, w.redis)}
	for _, address := range w.targets {
		p.nodes = append(p.nodes, dial(t, address))
	}
	p.everywhere("HELLO", protocol)
	p.same("FLUSHALL")
	return p
}

// node returns the connection to each node in turn.
func (p *pair) node() *client {
	p.turn++
	return p.nodes[p.turn%len(p.nodes)]
}

func (w *world) cover(args ...string) {
	spec := command.Lookup([]byte(args[0]))
	if spec == nil {
		return
	}
	w.worked[spec.Name] = true
	if len(args) > 1 {
		if sub := spec.Subcommand([]byte(args[1])); sub != nil {
			w.worked[sub.Name] = true
		}
	}
}

// pipeline compares the replies to commands that are sent together to one node.
func (p *pair) pipeline(commands ...[]string) {
	p.t.Helper()
	p.compare(p.node(), commands)
}

func (p *pair) same(args ...string) {
	p.t.Helper()
	p.pipeline(args)
}

// script runs lines of words on one node, in one pipeline.
func (p *pair) script(lines string) {
	p.t.Helper()
	var commands [][]string
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		commands = append(commands, strings.Fields(line))
	}
	p.pipeline(commands...)
}

// everywhere is for a command that changes a connection's state.
func (p *pair) everywhere(args ...string) {
	p.t.Helper()
	for _, node := range p.nodes {
		p.compare(node, [][]string{args})
	}
}

func (p *pair) compare(node *client, commands [][]string) {
	p.t.Helper()
	start := time.Now()
	p.oracle.send(commands...)
	node.send(commands...)
	for _, args := range commands {
		want, got := p.oracle.read(), node.read()
		p.history = append(p.history[max(len(p.history)-40, 0):], fmt.Sprintf("%.80q → %.80q", args, want.raw))
		p.lag = max(p.lag, time.Since(start))
		if !agree(args, want, got, p.lag) {
			p.t.Fatalf("seed %d, after\n%s\n\n%.200q\nredis:    %.300q\ndynonode: %.300q",
				*seed, strings.Join(p.history, "\n"), args, want.raw, got.raw)
		}
		if !got.isError() {
			p.cover(args...)
		}
	}
}

// agree asks for equal bytes, save for the parts that Redis leaves open.
func agree(args []string, want, got reply, lag time.Duration) bool {
	if want.raw == got.raw || want.isError() || want.raw[0] != got.raw[0] {
		return want.raw == got.raw
	}
	// A time is off by the lag of the command that set it and of the one that asks.
	slack := 2*lag.Milliseconds() + 2
	switch strings.ToLower(args[0]) {
	case "ttl", "expiretime":
		return near(want, got, slack/1000+1)
	case "pttl", "pexpiretime":
		return near(want, got, slack)
	case "keys":
		return slices.Equal(sorted(want.texts()), sorted(got.texts()))
	case "hello":
		const id = 7
		return slices.Equal(slices.Delete(want.texts(), id, id+1), slices.Delete(got.texts(), id, id+1))
	}
	return false
}

func near(want, got reply, slack int64) bool {
	a, b := want.number(), got.number()
	return a >= 0 && b >= 0 && max(a-b, b-a) <= slack
}

func sorted(texts []string) []string { return slices.Sorted(slices.Values(texts)) }

// expect checks something that has no exact counterpart in Redis.
func (p *pair) expect(holds bool, got reply, args ...string) {
	p.t.Helper()
	if !holds {
		p.t.Fatalf("%q gave %.500q", args, got.raw)
	}
	p.cover(args...)
}
