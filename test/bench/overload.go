package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"dynonode/test/cluster"
)

type overloadOptions struct {
	span, peakSpan time.Duration
	factor         float64
	connections    int
	hangUp         bool
	nodeFlags      []string
}

func overloadCommand(nodeFlags *[]string) *cobra.Command {
	var o overloadOptions
	cmd := &cobra.Command{
		Use:   "overload",
		Short: "Offer many times the load that the cluster can serve",
		Long: `Find the peak throughput of GET and SET through all three nodes: the best of several
pipeline depths. Then offer a multiple of it, without waiting for replies.

At the end the clients stop sending, but wait for the replies to what they have sent.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.span <= 0 || o.peakSpan <= 0 || o.factor <= 0 || o.connections < 1 {
				return errors.New("--duration, --peak-duration, --factor and --connections must be positive")
			}
			o.nodeFlags = *nodeFlags
			return withCluster(o.nodeFlags, func(c *cluster.Cluster) error { return o.run(cmd.Context(), c, cmd.OutOrStdout()) })
		},
	}
	flags := cmd.Flags()
	flags.DurationVar(&o.span, "duration", 30*time.Second, "length of the overload")
	flags.DurationVar(&o.peakSpan, "peak-duration", 10*time.Second, "length of each trial for the peak")
	flags.Float64Var(&o.factor, "factor", 10, "offered load as a multiple of the peak")
	flags.IntVar(&o.connections, "connections", 150, "connections, spread over the nodes")
	flags.BoolVar(&o.hangUp, "hang-up", false, "close the connections at the end instead")
	return cmd
}

func (o overloadOptions) run(ctx context.Context, c *cluster.Cluster, out io.Writer) error {
	normal, err := normalLatency(ctx, c.Addrs())
	if err != nil {
		return err
	}
	commands := newScript(keySpace)
	peak, err := o.findPeak(ctx, commands, c.Addrs())
	if err != nil {
		return err
	}
	f, err := newFlood(commands, c.Addrs(), o.connections)
	if err != nil {
		return err
	}
	defer f.close()

	progress("offering %.0f requests/s for %v", o.factor*peak, o.span)
	stopHealth := watch(func() (time.Duration, error) { return slowestHealthCheck(c.Nodes) })
	stopAnonymous, stopResident := watchMemory(pidsOf(c.Nodes), "RssAnon"), watchMemory(pidsOf(c.Nodes), "VmRSS")
	report, offerErr := o.offer(ctx, f, peak)
	after, recoverErr := o.aftermath(ctx, f, c.Addrs(), normal)
	health, healthErr := stopHealth()
	anonymous, anonymousErr := stopAnonymous()
	resident, residentErr := stopResident()
	if err := errors.Join(offerErr, recoverErr, healthErr, anonymousErr, residentErr); err != nil {
		return err
	}
	report = append(report, after...)
	report.add("Errors", f.failures().String())
	report.add("Slowest /healthz", millis(health))
	report.add("Peak RSS of a node", fmt.Sprintf("%s; anonymous, %s", mebibytes(resident), mebibytes(anonymous)))
	_, err = fmt.Fprintf(out, "%v\nGET and SET in turn over %d connections. Latency is normal from the first of %d requests in a row\n"+
		"that succeed within %s: twice the idle cluster's p99, and at least %v.\n%s\n",
		report, o.connections, normalRun, millis(normal), normalFloor, setting(o.nodeFlags))
	return err
}

func (o overloadOptions) findPeak(ctx context.Context, commands *script, addrs []string) (peak float64, err error) {
	for _, depth := range []int{16, 64, 256} {
		f, err := newFlood(commands, addrs, o.connections)
		if err != nil {
			return 0, err
		}
		rate, err := f.saturate(ctx, depth, o.peakSpan)
		f.close()
		if err != nil {
			return 0, err
		}
		progress("pipelines of %d: %.0f successes/s, errors: %v", depth, rate, f.failures())
		peak = max(peak, rate)
	}
	if peak == 0 {
		return 0, errors.New("no request has succeeded")
	}
	return peak, nil
}

func (o overloadOptions) offer(ctx context.Context, f *flood, peak float64) (table, error) {
	began, offered := time.Now(), o.factor*peak
	err := f.offer(ctx, offered, o.span)
	served := float64(f.succeeded.Load()) / time.Since(began).Seconds()
	unsent := offered - float64(f.sent.Load())/o.span.Seconds()
	writing := float64(f.writing.Load()) / float64(o.span) / float64(o.connections)
	return table{
		{"Measure", "Value"},
		{"Peak", fmt.Sprintf("%.0f requests/s", peak)},
		{"Offered", fmt.Sprintf("%.0f requests/s for %v", offered, o.span)},
		{"Not accepted", fmt.Sprintf("%.0f requests/s; senders were held in writes %.0f%% of the time", unsent, 100*writing)},
		{"Successful", fmt.Sprintf("%.0f requests/s, %.2f of the peak", served, served/peak)},
		{"Sent and unanswered at the end", fmt.Sprint(f.unanswered())},
	}, err
}

func (o overloadOptions) aftermath(ctx context.Context, f *flood, addrs []string, normal time.Duration) (rows table, err error) {
	ended := time.Now()
	if o.hangUp {
		f.close()
	}
	drained := make(chan time.Time, 1)
	go func() { drained <- f.drain(ctx) }()
	recovered, err := awaitNormalLatency(ctx, addrs, normal)
	lastReply := <-drained
	if !o.hangUp {
		rows.add("Last reply", fmt.Sprintf("%s after the end; %d never came", seconds(lastReply.Sub(ended)), f.unanswered()))
	}
	if recovered.IsZero() {
		rows.add("Latency normal again", fmt.Sprint("not within ", cluster.Patience))
	} else {
		rows.add("Latency normal again", seconds(recovered.Sub(ended))+" after the end")
	}
	return rows, err
}
