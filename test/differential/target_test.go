package differential

import (
	"net"
	"testing"

	"dynonode/internal/server"
	"dynonode/internal/server/servertest"
)

// startTargets returns the client addresses of the nodes of one empty cluster.
func startTargets(t *testing.T) []string {
	cluster := servertest.NewCluster()
	var addresses []string
	for range 3 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		node := server.New(server.Config{}, cluster)
		served := make(chan error, 1)
		go func() { served <- node.Serve(listener) }()
		t.Cleanup(func() {
			node.Shutdown()
			if err := <-served; err != nil {
				t.Error(err)
			}
		})
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}
