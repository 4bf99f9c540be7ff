package main

import (
	"encoding/json"

	"github.com/spf13/cobra"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show the cluster as one node sees it", Args: cobra.NoArgs}
	client := adminFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		status, err := client.Status(cmd.Context())
		if err != nil {
			return err
		}
		return json.NewEncoder(cmd.OutOrStdout()).Encode(status)
	}
	return cmd
}
