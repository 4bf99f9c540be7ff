package main

import "github.com/spf13/cobra"

// readyCommand is the health check of an image that has no curl.
func readyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ready", Short: "Exit with 0 if a node is ready to serve", Args: cobra.NoArgs}
	client := adminFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return client.Ready(cmd.Context()) }
	return cmd
}
