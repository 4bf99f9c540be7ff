package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/spf13/cobra"

	"dynonode/internal/config"
	"dynonode/internal/node"
)

func serveCommand() *cobra.Command {
	cfg := config.Default()
	flags := cfg.Flags()
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run one node",
		Long: `Run one node. With no flags it is a working single node on loopback.

Each flag is also an environment variable, such as DYNONODE_DATA_DIR, and a key
of the --config file. A flag beats the environment, which beats the file.

SIGHUP reloads users, passwords, TLS certificates, the log level and the slow-log threshold.`,
		Args: onlySettings,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := config.Load(flags, os.Getenv); err != nil {
				return err
			}
			budgetHeap(cfg, 1)
			hangUps := make(chan os.Signal, 1)
			signal.Notify(hangUps, syscall.SIGHUP)
			env := newEnv(cfg)
			for _, o := range config.Overrides(flags) {
				env.Logger.Warn("a variable overrides a key of the configuration file", "variable", o.Variable, "key", o.Key, "file", o.Place)
			}
			for {
				n, err := start(cfg, env)
				if err != nil {
					return err
				}
				if err := runAndReload(cmd.Context(), n, hangUps); !errors.Is(err, node.ErrStartAgain) {
					return err
				}
				cfg = n.Config() // or a password that a reload has removed would come back
			}
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().AddFlagSet(flags)
	return cmd
}

// runAndReload runs n, and has it reload at each signal.
func runAndReload(ctx context.Context, n *node.Node, signals <-chan os.Signal) error {
	ended := make(chan error)
	go func() { ended <- n.Run(ctx) }()
	for {
		select {
		case <-signals:
			n.Reload(func() (node.Config, error) { return config.Parse(os.Args[1:], os.Getenv) })
		case err := <-ended:
			return err
		}
	}
}

// newEnv returns the real world, with a log on standard error.
func newEnv(cfg node.Config) node.Env {
	// Go would end the process at the first line after the log's reader has gone.
	signal.Ignore(syscall.SIGPIPE)
	level := new(slog.LevelVar)
	level.Set(cfg.LogLevel)
	options := &slog.HandlerOptions{Level: level}
	var handler slog.Handler = slog.NewTextHandler(os.Stderr, options)
	if cfg.LogFormat == "json" {
		handler = slog.NewJSONHandler(os.Stderr, options)
	}
	env := node.OS(slog.New(handler).With("node", cfg.Name))
	env.LogLevel = level
	return env
}

func start(cfg node.Config, env node.Env) (*node.Node, error) {
	n, err := node.Start(cfg, env)
	if err != nil {
		return nil, err
	}
	process := collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: "dynonode"})
	return n, n.Metrics().Register(process)
}

func configCommand() *cobra.Command {
	cfg := config.Default()
	flags := cfg.Flags()
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Print and check the settings that serve would use",
		Long: `Print the settings that serve would use with the same flags, environment and file.

The output is a file for --config. Comments say where the values came from.
Secrets are left out.

The exit code is 1 if serve would refuse the settings, a file that they name, or the
identity in the data directory. Nothing is written and no port is opened.`,
		Args: onlySettings,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := config.Load(flags, os.Getenv); err != nil {
				return err
			}
			if err := config.WriteSettings(cmd.OutOrStdout(), flags); err != nil {
				return err
			}
			return node.Check(cfg)
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().AddFlagSet(flags)
	return cmd
}
