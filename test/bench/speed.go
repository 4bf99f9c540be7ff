package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"time"

	"github.com/spf13/cobra"
)

type speedOptions struct {
	rounds              int
	span                time.Duration
	tests, start, addrs []string
	depths              []int
	nodeFlags           []string
	nodes               int
	aware               bool
	shape
}

func speedCommand(nodeFlags *[]string) *cobra.Command {
	var o speedOptions
	cmd := &cobra.Command{
		Use:   "speed",
		Short: "Compare throughput, latency and CPU time with Redis",
		Long: `Alternate redis-benchmark runs between three dynonode nodes and a Redis primary with
two asynchronous replicas (appendfsync always), and print the medians.

Ratios refer to Redis, or without it to the first server. An error reply fails the run.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.nodeFlags = *nodeFlags
			return o.run(cmd.Context(), cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&o.rounds, "rounds", 3, "runs of each test on each server")
	flags.DurationVar(&o.span, "duration", 5*time.Second, "rough length of a run")
	flags.StringSliceVar(&o.tests, "tests", []string{"set", "get", "incr"}, "tests of redis-benchmark")
	flags.IntSliceVar(&o.depths, "pipeline", []int{1, 16}, "pipeline depths")
	flags.IntVar(&o.nodes, "nodes", 3, "processes of each server")
	flags.IntVar(&o.clients, "clients", usualShape.clients, "connections")
	flags.IntVar(&o.keys, "keys", usualShape.keys, "number of keys")
	flags.IntVar(&o.valueSize, "value-size", usualShape.valueSize, "bytes of a value")
	flags.BoolVar(&o.aware, "cluster", false, "use dynonode through a cluster-aware client")
	flags.StringSliceVar(&o.start, "start", []string{"redis", "dynonode"}, "servers to start; --start= starts none")
	flags.StringSliceVar(&o.addrs, "addr", nil, "`HOST:PORT` of another server to measure; its keys key:* and counter:* are overwritten")
	return cmd
}

func (o speedOptions) check() error {
	for _, name := range o.start {
		if name != "redis" && name != "dynonode" {
			return fmt.Errorf("--start takes redis and dynonode, not %q", name)
		}
	}
	if len(o.start)+len(o.addrs) == 0 || len(o.tests) == 0 || len(o.depths) == 0 {
		return errors.New("there is nothing to measure")
	}
	if o.rounds < 1 || o.span <= 0 || min(slices.Min(o.depths), o.nodes, o.clients, o.keys, o.valueSize) < 1 {
		return errors.New("every number must be positive")
	}
	_, err := exec.LookPath("redis-benchmark")
	return err
}

func (o speedOptions) run(ctx context.Context, out io.Writer) (err error) {
	if err := o.check(); err != nil {
		return err
	}
	var field servers
	defer func() { err = errors.Join(err, field.close()) }()
	if err := o.prepare(&field); err != nil {
		return err
	}
	report := table{{"Test", "Server", "Requests/s", "Ratio", "p50", "p99", "Server CPU per request"}}
	for _, depth := range o.depths {
		for _, test := range o.tests {
			w := workload{test, depth, o.shape}
			results, err := o.alternate(ctx, field.all, w)
			if err != nil {
				return err
			}
			report = append(report, speedRows(w, field.all, results)...)
		}
	}
	_, err = fmt.Fprintf(out, "%v\nMedians of %d runs of about %v each, by `redis-benchmark -r %d -d %d -c %d`.\n%s\n",
		report, o.rounds, o.span, o.keys, o.valueSize, o.clients, setting(o.nodeFlags))
	return err
}

func (o speedOptions) prepare(field *servers) error {
	if slices.Contains(o.start, "redis") {
		if err := field.startRedis(o.nodes); err != nil {
			return err
		}
	}
	if slices.Contains(o.start, "dynonode") {
		if err := field.startDynonode(o.nodes, o.aware, o.nodeFlags); err != nil {
			return err
		}
	}
	for _, addr := range o.addrs {
		field.all = append(field.all, &server{name: addr, addr: addr})
	}
	for _, s := range field.all {
		if err := preload(s.addr); err != nil {
			return err
		}
	}
	return nil
}

// alternate returns each server's runs. redis-benchmark counts requests and not time,
// so each run is sized by the rate of the one before; the first two only warm up.
func (o speedOptions) alternate(ctx context.Context, field []*server, w workload) ([][]result, error) {
	results := make([][]result, len(field))
	rates := slices.Repeat([]float64{20_000}, len(field))
	for round := -1; round <= o.rounds; round++ {
		span := o.span
		if round < 1 {
			span = min(span, 500*time.Millisecond)
		}
		for i, s := range field {
			r, err := benchmark(ctx, s, w, w.requests(rates[i], span), span)
			if err != nil {
				return nil, fmt.Errorf("%v on %s: %w", w, s.name, err)
			}
			if rates[i] = r.rate; round >= 1 {
				progress("%v on %s, round %d: %.0f requests/s", w, s.name, round, r.rate)
				results[i] = append(results[i], r)
			}
		}
	}
	return results, nil
}

func speedRows(w workload, field []*server, results [][]result) (rows table) {
	rate := func(r result) float64 { return r.rate }
	for i, s := range field {
		runs, cpu := results[i], "unknown"
		if len(s.pids) > 0 {
			cpu = fmt.Sprintf("%.1f µs", median(runs, func(r result) float64 { return r.cpuMicros }))
		}
		rows.add(w.String(), s.name,
			fmt.Sprintf("%.0f", median(runs, rate)),
			fmt.Sprintf("%.2f", median(runs, rate)/median(results[0], rate)),
			fmt.Sprintf("%.2f ms", median(runs, func(r result) float64 { return r.p50 })),
			fmt.Sprintf("%.2f ms", median(runs, func(r result) float64 { return r.p99 })),
			cpu)
	}
	return rows
}
