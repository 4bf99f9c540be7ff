package node

import (
	"bytes"
	"context"
	"log/slog"
	"strconv"
	"strings"
	"testing"

	"dynonode/coordinator"
	"dynonode/internal/command"
	"dynonode/internal/config"
)

// BenchmarkRequests sends batches of 100 through the coordinator and the store of one node.
func BenchmarkRequests(b *testing.B) {
	cfg := config.Default()
	cfg.DataDir, cfg.Fsync = b.TempDir(), config.FsyncEverySec
	cfg.Listen, cfg.PeerListen, cfg.GossipListen, cfg.AdminListen = "127.0.0.1:0", "127.0.0.1:0", "127.0.0.1:0", "127.0.0.1:0"
	n, err := Start(cfg, OS(slog.New(slog.DiscardHandler)))
	if err != nil {
		b.Fatal(err)
	}
	defer func() {
		stopped, stop := context.WithCancel(b.Context())
		stop()
		if err := n.Run(stopped); err != nil {
			b.Error(err)
		}
	}()
	<-n.Serving()
	for _, line := range []string{"SET key:# 1", "GET key:#", "INCR key:#", "HSET hash:# field 1", "ZINCRBY scores 1 member:#"} {
		name, _, _ := strings.Cut(line, " ")
		requests := make([]*coordinator.Request, 100)
		for i := range requests {
			args := bytes.Fields([]byte(strings.ReplaceAll(line, "#", strconv.Itoa(i))))
			requests[i] = &coordinator.Request{Spec: command.Lookup(args[0]), Args: args, Level: coordinator.Quorum}
		}
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if n.coordinator.Do(requests); requests[0].Err != nil {
					b.Fatal(requests[0].Err)
				}
			}
		})
	}
}
