package main

import (
	"os"

	"github.com/spf13/cobra"

	"dynonode/internal/admin"
	"dynonode/internal/node"
)

// adminFlag gives cmd the flag --admin, and returns the client of the node that it names.
func adminFlag(cmd *cobra.Command) *admin.Client {
	client := new(admin.Client)
	cmd.Flags().StringVar(&client.Addr, "admin", node.DefaultConfig().AdminListen, "the node's admin `address`")
	cmd.Flags().StringVar(&client.TokenFile, "admin-token-file", os.Getenv("DYNONODE_ADMIN_TOKEN_FILE"),
		"`file` with the token that operations need from another machine, or $DYNONODE_ADMIN_TOKEN_FILE")
	return client
}

// readyCommand is the health check of an image that has no curl.
func readyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ready", Short: "Exit with 0 if a node is ready to serve", Args: cobra.NoArgs}
	client := adminFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return client.Ready(cmd.Context()) }
	return cmd
}
