package main

import (
	"fmt"
	"io"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"dynonode/internal/admin"
	"dynonode/internal/node"
	"dynonode/internal/progress"
)

// adminFlag gives cmd the flag --admin, and returns the client of the node that it names.
func adminFlag(cmd *cobra.Command) *admin.Client {
	client := new(admin.Client)
	cmd.Flags().StringVar(&client.Addr, "admin", node.DefaultConfig().AdminListen, "the node's admin `address`")
	cmd.Flags().StringVar(&client.TokenFile, "admin-token-file", os.Getenv("DYNONODE_ADMIN_TOKEN_FILE"),
		"`file` with the token that operations need from another machine, or $DYNONODE_ADMIN_TOKEN_FILE")
	return client
}

// operation makes cmd run the node's operation of the same name, with the arguments as
// names. If force is not empty, it describes a flag --force.
func operation(cmd *cobra.Command, force string) *cobra.Command {
	client, forced := adminFlag(cmd), new(bool)
	if force != "" {
		cmd.Flags().BoolVar(forced, "force", false, force)
	}
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		args := url.Values{"name": names}
		if *forced {
			args.Set("force", "true")
		}
		result, err := client.Run(cmd.Context(), cmd.Name(), args, progress.New(cmd.ErrOrStderr()), io.Discard)
		if result != "" {
			fmt.Fprintln(cmd.OutOrStdout(), result)
		}
		return err
	}
	return cmd
}

func repairCommand() *cobra.Command {
	return operation(&cobra.Command{
		Use: "repair", Short: "Make all replicas equal now, and report what was mended", Args: cobra.NoArgs,
	}, "")
}

func decommissionCommand() *cobra.Command {
	return operation(&cobra.Command{
		Use: "decommission", Short: "Take a running node out of the cluster", Args: cobra.NoArgs,
		Long: `Take the node at --admin out of the cluster. It hands over its slots and hints, and exits.

Interrupting the command does not stop the handover.`,
	}, "go on even if fewer copies than --replicas would be left")
}

func removeCommand() *cobra.Command {
	return operation(&cobra.Command{
		Use: "remove NAME...", Short: "Drop dead nodes, and restore their copies from the survivors", Args: cobra.MinimumNArgs(1),
		Long: `Drop dead nodes through the living one at --admin, and restore their copies from the survivors.
A removed node is refused if it comes back with its data.

Name all the nodes that are lost for good at once.`,
	}, "go on with fewer copies, with data that may be lost, or with no majority of the members")
}
