package main

import (
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"dynonode/internal/node"
)

// readyCommand is the health check of an image that has no curl.
func readyCommand() *cobra.Command {
	admin := node.DefaultConfig().AdminListen
	cmd := &cobra.Command{
		Use:   "ready",
		Short: "Exit with 0 if a node is ready to serve",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			client := http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{}} // no proxy
			response, err := client.Get("http://" + admin + "/readyz")
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if response.StatusCode != http.StatusOK {
				return fmt.Errorf("the node at %s is not ready", admin)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&admin, "admin", admin, "the node's admin `address`")
	return cmd
}
