package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"dynonode/test/cluster"
)

func scaleCommand(nodeFlags *[]string) *cobra.Command {
	var span time.Duration
	var sizes []int
	var depth int
	cmd := &cobra.Command{
		Use:   "scale",
		Short: "Measure the cost of a request, and of idleness, as the cluster grows",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report := table{{"Nodes", "Requests/s", "Errors", "CPU per request", "Peer bytes per request", "Idle CPU of a node"}}
			for _, nodes := range sizes {
				err := withNodes(nodes, *nodeFlags, func(c *cluster.Cluster) error {
					row, err := costs(cmd.Context(), c, depth, span)
					report = append(report, row)
					return err
				})
				if err != nil {
					return err
				}
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "%v\nSET and GET in turn from %d clients on all nodes of three racks, in pipelines of %d, for %v.\n%s\n",
				report, benchmarkClients, depth, span, setting(*nodeFlags))
			return err
		},
	}
	cmd.Flags().IntSliceVar(&sizes, "nodes", []int{3, 9}, "sizes of cluster")
	cmd.Flags().IntVar(&depth, "pipeline", 16, "pipeline depth, an even number")
	cmd.Flags().DurationVar(&span, "duration", 10*time.Second, "length of a run")
	return cmd
}

func costs(ctx context.Context, c *cluster.Cluster, depth int, span time.Duration) ([]string, error) {
	if err := preload(c.Nodes[0].Addr); err != nil {
		return nil, err
	}
	var failure error
	spent := func() (time.Duration, float64) {
		cpu, err := cpuTime(pidsOf(c.Nodes))
		bytes, bytesErr := c.Total("dynonode_peer_sent_bytes_total")
		failure = errors.Join(failure, err, bytesErr)
		return cpu, bytes
	}
	cpuBefore, bytesBefore := spent()
	got, err := busy{c.Addrs(), benchmarkClients, depth, randomly(keySpace, "SET", "GET")}.run(ctx, span)
	cpu, bytes := spent()
	idle, idleErr := shareOfCore(ctx, pidsOf(c.Nodes), span)
	return []string{
		fmt.Sprint(len(c.Nodes)), fmt.Sprintf("%.0f", got.rate()), got.failed.String(),
		fmt.Sprintf("%.1f µs", float64((cpu-cpuBefore).Microseconds())/float64(got.requests)),
		fmt.Sprintf("%.0f", (bytes-bytesBefore)/float64(got.requests)), idle,
	}, errors.Join(failure, err, idleErr)
}
