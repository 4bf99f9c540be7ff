package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"dynonode/internal/config"
	"dynonode/internal/node"
)

const maxDevNodes = 26

// devCluster is a cluster in one process. Its ports count up from the first node's.
type devCluster struct {
	nodes                                 int
	dataDir                               string
	port, peerPort, gossipPort, adminPort int
}

func devCommand() *cobra.Command {
	var dev devCluster
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a local cluster in one process",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return dev.run(cmd.Context(), cmd.OutOrStdout()) },
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.IntVar(&dev.nodes, "nodes", 3, "number of nodes")
	f.StringVar(&dev.dataDir, "data-dir", "./dev-data", "`directory` for the nodes' data, which is kept between runs")
	f.IntVar(&dev.port, "port", 6379, "the first node's Redis port")
	f.IntVar(&dev.peerPort, "peer-port", 8101, "the first node's peer port")
	f.IntVar(&dev.gossipPort, "gossip-port", 7946, "the first node's gossip port")
	f.IntVar(&dev.adminPort, "admin-port", 9180, "the first node's HTTP port")
	return cmd
}

func (d devCluster) config(i int) node.Config {
	address := func(first, i int) string { return fmt.Sprint("127.0.0.1:", first+i) }
	cfg := config.Default()
	cfg.Name = string(rune('a' + i))
	cfg.Rack = fmt.Sprint("rack", i%cfg.Replicas+1)
	cfg.DataDir = filepath.Join(d.dataDir, cfg.Name)
	cfg.Listen, cfg.PeerListen = address(d.port, i), address(d.peerPort, i)
	cfg.GossipListen, cfg.AdminListen = address(d.gossipPort, i), address(d.adminPort, i)
	for seed := range min(d.nodes, 3) {
		cfg.Seeds = append(cfg.Seeds, address(d.gossipPort, seed))
	}
	cfg.LogLevel = slog.LevelWarn
	return cfg
}

func (d devCluster) check() error {
	if d.nodes < 1 || d.nodes > maxDevNodes {
		return fmt.Errorf("--nodes must be from 1 to %d", maxDevNodes)
	}
	if _, err := os.Stat(d.config(d.nodes).DataDir); err == nil {
		return fmt.Errorf("%s holds a cluster of more than %d nodes: raise --nodes, or choose another --data-dir", d.dataDir, d.nodes)
	}
	return nil
}

func (d devCluster) run(ctx context.Context, out io.Writer) error {
	if err := d.check(); err != nil {
		return err
	}
	budgetHeap(d.config(0), d.nodes)
	running, ctx := errgroup.WithContext(ctx)
	serving := make(chan struct{}, d.nodes)
	for i := range d.nodes {
		running.Go(func() error { return runDevNode(ctx, d.config(i), sync.OnceFunc(func() { serving <- struct{}{} })) })
	}
	for range d.nodes {
		select {
		case <-serving:
		case <-ctx.Done():
			return running.Wait()
		}
	}
	d.printWelcome(out)
	return running.Wait()
}

// runDevNode runs a node until ctx ends, and calls serving when it takes requests.
func runDevNode(ctx context.Context, cfg node.Config, serving func()) error {
	for {
		n, err := start(cfg, newEnv(cfg))
		if err != nil {
			return fmt.Errorf("%w (`dynonode dev --help` has the flags that move a dev cluster)", err)
		}
		ended := make(chan error, 1)
		go func() { ended <- n.Run(ctx) }()
		select {
		case <-n.Serving():
			serving()
			err = <-ended
		case err = <-ended:
		}
		if !errors.Is(err, node.ErrStartAgain) {
			return err
		}
	}
}

func (d devCluster) printWelcome(out io.Writer) {
	fmt.Fprintf(out, "The cluster is ready. Any node serves any key. Data is in %s.\n\n", d.dataDir)
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for i := range d.nodes {
		cfg := d.config(i)
		fmt.Fprintf(table, "  node %s\tredis-cli -p %d\thttp://%s/\n", cfg.Name, d.port+i, cfg.AdminListen)
	}
	table.Flush()
	fmt.Fprintln(out, "\nPress Ctrl-C to stop.")
}
