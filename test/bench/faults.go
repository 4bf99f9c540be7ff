package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"

	"dynonode/test/cluster"
)

const (
	counters        = 6
	counterInterval = 10 * time.Millisecond
)

type faultOptions struct {
	span          time.Duration
	rate, clients int
	nodeFlags     []string
}

func faultsCommand(nodeFlags *[]string) *cobra.Command {
	var o faultOptions
	cmd := &cobra.Command{
		Use:   "faults",
		Short: "Measure what clients see while a node is paused, resumed, killed and restarted",
		Long: `Send steady GET and SET load through two nodes, and INCR on keys whose steward is the
third, while that third is paused, resumed, killed and restarted.

Each phase lasts until both other nodes see the third as Down or Normal, and then
for --duration more.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.span <= 0 || o.rate < 1 || o.clients < 2 {
				return errors.New("--duration and --rate must be positive, and --clients at least 2")
			}
			o.nodeFlags = *nodeFlags
			return withCluster(o.nodeFlags, func(c *cluster.Cluster) error { return o.run(cmd.Context(), c, cmd.OutOrStdout()) })
		},
	}
	cmd.Flags().DurationVar(&o.span, "duration", 15*time.Second, "length of a phase once its fault has been noticed")
	cmd.Flags().IntVar(&o.rate, "rate", 4000, "GET and SET requests a second")
	cmd.Flags().IntVar(&o.clients, "clients", 50, "connections that share them")
	return cmd
}

// phase is something done to the victim, and the state in which it is then seen.
type phase struct {
	name  string
	cause func(victim *cluster.Node) error
	state string
}

var phases = []phase{
	{"No fault", func(*cluster.Node) error { return nil }, "Normal"},
	{"Paused", (*cluster.Node).Pause, "Down"},
	{"Resumed", (*cluster.Node).Resume, "Normal"},
	{"Killed", func(victim *cluster.Node) error { victim.Kill(); return nil }, "Down"},
	{"Restarted", (*cluster.Node).Start, "Normal"},
}

func (o faultOptions) run(ctx context.Context, c *cluster.Cluster, out io.Writer) error {
	survivors, victim, addrs := c.Nodes[:2], c.Nodes[2], c.Addrs()[:2]
	keys, err := keysOfSteward(ctx, victim)
	if err != nil {
		return err
	}
	traffic, stopTraffic := steady{
		addrs: addrs, clients: o.clients, interval: time.Duration(o.clients) * time.Second / time.Duration(o.rate),
		command: func(client, n int) []byte { return setOrGet(client/len(addrs) + n) },
	}.start(ctx)
	defer stopTraffic()
	updates, stopUpdates := steady{
		addrs: addrs, clients: counters, interval: counterInterval,
		command: func(client, _ int) []byte { return appendCommand(nil, "INCR", keys[client]) },
	}.start(ctx)
	defer stopUpdates()

	report := table{{"Third node", "Length", "GET and SET", "Errors", "p99", "Worst", "Peak anonymous RSS", "INCR gap", "INCR errors"}}
	for _, p := range phases {
		progress("phase: %s", p.name)
		began := time.Now()
		stopWatching := watchMemory(pidsOf(survivors), "RssAnon")
		played := p.play(ctx, victim, survivors, o.span)
		memory, err := stopWatching()
		if err := errors.Join(played, err); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		now := time.Now()
		seen, counted := traffic.take(now), updates.take(now)
		report.add(p.name, seconds(now.Sub(began)), fmt.Sprint(len(seen.latencies)), seen.failed.String(),
			millis(percentile(seen.latencies, 99)), millis(percentile(seen.latencies, 100)), mebibytes(memory),
			millis(counted.gap), counted.failed.String())
	}
	_, err = fmt.Fprintf(out, `%v
%d requests/s from %d clients through two nodes; latency counts from when a request was due.
RSS is that of the larger of those nodes. The INCR gap is the longest time without a success on any
of %d keys whose steward is the third node, each incremented every %v.
%s
`, report, o.rate, o.clients, counters, counterInterval, setting(o.nodeFlags))
	return err
}

func (p phase) play(ctx context.Context, victim *cluster.Node, survivors []*cluster.Node, span time.Duration) error {
	if err := p.cause(victim); err != nil {
		return err
	}
	for _, node := range survivors {
		if err := node.WaitSees(p.state, victim); err != nil {
			return err
		}
	}
	return sleep(ctx, span)
}

func keysOfSteward(ctx context.Context, node *cluster.Node) (keys []string, err error) {
	client := redis.NewClient(&redis.Options{Addr: node.Addr})
	defer client.Close()
	for i := range 1000 {
		candidate := fmt.Sprint("counter:", i)
		replicas, err := client.Do(ctx, "DYNO.REPLICAS", candidate).StringSlice()
		if err != nil {
			return nil, err
		}
		if len(replicas) > 0 && replicas[0] == node.Name {
			keys = append(keys, candidate)
		}
		if len(keys) == counters {
			return keys, nil
		}
	}
	return nil, fmt.Errorf("node %s is the steward of too few keys", node.Name)
}
