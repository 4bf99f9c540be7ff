package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

const (
	// firstPipelines is how many each client sends in the first run, when no rate is known.
	firstPipelines = 10
	warmUpSpan     = 300 * time.Millisecond
)

type speedOptions struct {
	rounds              int
	span                time.Duration
	tests, start, addrs []string
	placements          []string
	against             string
	depths              []int
	nodeFlags           []string
	nodes               int
	shape
}

func speedCommand(nodeFlags *[]string) *cobra.Command {
	var o speedOptions
	cmd := &cobra.Command{
		Use:   "speed",
		Short: "Compare throughput, latency and CPU time with Redis, or with another dynonode",
		Long: `Alternate redis-benchmark runs between three dynonode nodes and a Redis primary with
two asynchronous replicas (appendfsync always), and print the medians.

A test is one of redis-benchmark's own, or one of these:
  hset      HSET of one field of a random key
  eval      a rate limiter on a random key: INCR, then PEXPIRE if the count is 1
  eval-one  the same on one key

A run ends at its first error reply. Its row then shows no speed, and the command fails.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.nodeFlags = *nodeFlags
			if slices.Contains(o.placements, onEach) && !cmd.Flags().Changed("tests") {
				o.tests = slices.DeleteFunc(o.tests, func(test string) bool { return test == "eval-one" })
			}
			return o.run(cmd.Context(), cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&o.rounds, "rounds", 3, "runs of each test on each server")
	flags.DurationVar(&o.span, "duration", 2*time.Second, "rough length of a run")
	flags.StringSliceVar(&o.tests, "tests", []string{"set", "get", "incr", "hset", "zadd", "eval", "eval-one"}, "tests to run")
	flags.IntSliceVar(&o.depths, "pipeline", []int{1, 16}, "pipeline depths")
	flags.StringSliceVar(&o.placements, "placement", []string{onSteward, onOther}, "nodes that the client connects to: steward, other, or each, which is redis-benchmark --cluster")
	flags.IntVar(&o.nodes, "nodes", 3, "processes of each server")
	flags.IntVar(&o.clients, "clients", usualShape.clients, "connections")
	flags.IntVar(&o.keys, "keys", usualShape.keys, "number of keys")
	flags.IntVar(&o.valueSize, "value-size", usualShape.valueSize, "bytes of a value")
	flags.StringSliceVar(&o.start, "start", []string{"redis", "dynonode"}, "servers to start; --start=dynonode leaves Redis out, and --start= starts none")
	flags.StringVar(&o.against, "against", "", "`PATH` of another dynonode program, to run as a second cluster")
	flags.StringSliceVar(&o.addrs, "addr", nil, "`HOST:PORT` of another server to measure; the tests overwrite keys in it")
	return cmd
}

func (o speedOptions) check() error {
	for _, name := range o.start {
		if name != "redis" && name != "dynonode" {
			return fmt.Errorf("--start takes redis and dynonode, not %q", name)
		}
	}
	for _, name := range o.placements {
		if name != onSteward && name != onOther && name != onEach {
			return fmt.Errorf("--placement takes %s, %s and %s, not %q", onSteward, onOther, onEach, name)
		}
	}
	noServer := len(o.start) == 0 && len(o.addrs) == 0 && o.against == ""
	if noServer || len(o.tests) == 0 || len(o.depths) == 0 || len(o.placements) == 0 {
		return errors.New("there is nothing to measure")
	}
	if o.rounds < 1 || o.span <= 0 || min(slices.Min(o.depths), o.nodes, o.clients, o.keys, o.valueSize) < 1 {
		return errors.New("every number must be positive")
	}
	if slices.Contains(o.placements, onEach) && slices.Contains(o.tests, "eval-one") {
		return errors.New("--placement=each cannot run eval-one: redis-benchmark would send each node a different key")
	}
	if o.against != "" {
		if _, err := exec.LookPath(o.against); err != nil {
			return fmt.Errorf("--against: %w", err)
		}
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
	var all []*series
	for _, depth := range o.depths {
		planned := o.plan(field.all, depth)
		if err := o.alternate(ctx, planned, field.pids()); err != nil {
			return err
		}
		all = append(all, planned...)
	}
	_, err = fmt.Fprintf(out, `%v
Medians of %d runs of about %v each, by %#q.
Takeovers are the sum over a row's runs, warm-up included.
%s
`, speedTable(all, field.references()), o.rounds, o.span,
		fmt.Sprintf("redis-benchmark -r %d -d %d -c %d", o.keys, o.valueSize, o.clients), setting(o.nodeFlags))
	for _, s := range all {
		err = errors.Join(err, errors.Join(s.failures...))
	}
	return err
}

func (o speedOptions) prepare(field *servers) error {
	if slices.Contains(o.start, "redis") {
		if err := field.startRedis(o.nodes); err != nil {
			return err
		}
	}
	if o.against != "" {
		if err := field.startDynonode(o.against, o.nodes, o.nodeFlags); err != nil {
			return err
		}
	}
	if slices.Contains(o.start, "dynonode") {
		if err := field.startDynonode(ownProgram, o.nodes, o.nodeFlags); err != nil {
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
		if s.cluster == nil {
			continue
		}
		if err := claimSlots(s.addr); err != nil {
			return err
		}
	}
	return nil
}

// series is the runs of one workload on one server, with the client in one place.
// It becomes one row of the report.
type series struct {
	workload  workload
	server    *server
	placement string

	lastRate  float64  // zero before the first run
	results   []result // without the warm-up
	failures  []error  // one for each run that failed
	takeovers int
}

func (s *series) String() string {
	return strings.TrimSpace(fmt.Sprintf("%v on %s %s", s.workload, s.server.name, s.placement))
}

// plan returns an empty series for each test, server and placement.
func (o speedOptions) plan(field []*server, depth int) (planned []*series) {
	for _, test := range o.tests {
		for _, s := range field {
			for _, placement := range s.placements(o.placements) {
				planned = append(planned, &series{workload: workload{test, depth, o.shape}, server: s, placement: placement})
			}
		}
	}
	return planned
}

// alternate runs every series once in each round, so that a slow spell of the machine
// falls on all servers and all tests alike. Two rounds warm up first. The servers' processes come to
// rest before each later run, so that none pays for another's background work.
func (o speedOptions) alternate(ctx context.Context, planned []*series, pids []int) error {
	const warmUps = 2
	for round := range warmUps + o.rounds {
		span := o.span
		// With --cluster, redis-benchmark rounds a run's time up to 250 ms, so a short
		// run would give too low a rate to size the next by.
		if round < warmUps && !slices.Contains(o.placements, onEach) {
			span = min(span, warmUpSpan)
		}
		for _, s := range planned {
			if round >= warmUps {
				if err := awaitRest(ctx, pids); err != nil {
					return err
				}
			}
			r, err := s.runOnce(ctx, span)
			switch {
			case ctx.Err() != nil:
				return ctx.Err()
			case errors.Is(err, errErrorReply):
				progress("%v: %v", s, err)
				s.failures = append(s.failures, fmt.Errorf("%v: %w", s, err))
			case err != nil:
				return fmt.Errorf("%v: %w", s, err)
			case round >= warmUps:
				progress("%v, round %d: %.0f requests/s", s, round-warmUps+1, r.rate)
				s.results = append(s.results, r)
			}
		}
	}
	return nil
}

// runOnce runs for about span. redis-benchmark counts requests and not time, so each
// run is sized by the rate of the one before.
func (s *series) runOnce(ctx context.Context, span time.Duration) (result, error) {
	w := s.workload
	requests := firstPipelines * w.clients * w.depth
	if s.lastRate > 0 {
		requests = w.requests(s.lastRate, span)
	}
	addr, err := s.server.locate(ctx, s.placement)
	if err != nil {
		return result{}, err
	}
	var r result
	var runErr error // kept apart, so that the takeovers of a failed run count too
	takeovers, err := takeoversDuring(s.server.nodes(), func() error {
		r, runErr = benchmark(ctx, s.server, addr, s.placement == onEach, w, requests, span)
		return nil
	})
	if err != nil {
		return result{}, err
	}
	s.takeovers += takeovers
	s.lastRate = r.rate
	return r, runErr
}
