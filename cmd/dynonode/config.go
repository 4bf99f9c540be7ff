package main

import (
	"os"

	"github.com/spf13/cobra"

	"dynonode/internal/node"
)

func configCommand() *cobra.Command {
	cfg := node.DefaultConfig()
	flags := cfg.Flags()
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Print the settings that serve would use",
		Long: `Print the settings that serve would use with the same flags, environment and file.

The output is a file for --config. Comments say where the values came from.
Secrets are left out.`,
		Args: onlySettings,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := node.Load(flags, os.Getenv); err != nil {
				return err
			}
			return node.WriteSettings(cmd.OutOrStdout(), flags)
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().AddFlagSet(flags)
	return cmd
}
