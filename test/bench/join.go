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

func joinCommand(nodeFlags *[]string) *cobra.Command {
	var keys int
	cmd := &cobra.Command{
		Use:   "join",
		Short: "Add a fourth node, and decommission it, while clients keep the cluster busy",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withNodes(3, *nodeFlags, func(c *cluster.Cluster) error { return resize(cmd.Context(), c, keys, *nodeFlags, cmd.OutOrStdout()) })
		},
	}
	cmd.Flags().IntVar(&keys, "keys", 1_000_000, "keys in the cluster")
	return cmd
}

func resize(ctx context.Context, c *cluster.Cluster, keys int, flags []string, out io.Writer) error {
	clients := busy{c.Addrs()[:1], benchmarkClients, 16, randomly(keys, "SET", "GET")}
	fourth, err := c.Add()
	if err := errors.Join(err, load(clients.addrs[0], 0, keys)); err != nil {
		return err
	}
	wait := func() error { return sleep(ctx, 10*time.Second) }
	report := table{{"Phase", "Length", "Requests/s", "Of the rate before", "Errors"}}
	var before float64
	for _, p := range []struct {
		name string
		work func() error
	}{
		{"Three nodes", wait}, {"A fourth joins", fourth.Start}, {"Four nodes; former owners free slots", wait},
		{"It is decommissioned", func() error {
			command, err := cluster.Dynonode(nil, "decommission", "--admin", fourth.AdminAddr)
			if err != nil {
				return err
			}
			return command.Wait()
		}},
	} {
		progress("phase: %s", p.name)
		got, err := clients.during(p.work)
		if err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
		if before == 0 {
			before = got.rate()
		}
		report.add(p.name, seconds(got.took), fmt.Sprintf("%.0f", got.rate()), fmt.Sprintf("%.2f", got.rate()/before), got.failed.String())
	}
	_, err = fmt.Fprintf(out, "%v\n%d keys of %d bytes; SET and GET in turn from %d clients through one node, in pipelines of 16.\n%s\n",
		report, keys, valueSize, benchmarkClients, setting(flags))
	return err
}
