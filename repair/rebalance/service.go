// Package rebalance moves slots between nodes.
//
// Slots move when nodes join or leave, when the number of copies changes, and when an operator evens out
// the shares. Each of these is a move:
//
//  1. A step of the roster names the pending owners. From then on a write needs its level among both
//     the present and the pending owners.
//  2. The pending owners stream their slots, and a member that is departing gets rid of its hints.
//  3. A step makes the pending owners the owners, and takes out the members that leave.
//  4. Each former owner offers its copy to the owners once more, and frees it.
//
// The leader sees to 2 and 3, so a move outlasts the command that began it, and any crash. A node that
// has lost its data refills by the same stream, with no move.
//
// # Invariants
//
//   - A write that a majority of the owners had is on a majority of the pending owners before step 3.
//   - A slot is streamed or freed only after its former groups are sealed.
//
// Read move.go, and then stream.go. operate.go has the operator's commands, join.go a node's own way into
// the cluster, and release.go step 4. plan.go makes the decisions, and does no I/O.
package rebalance

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"dynonode/gossip"
	"dynonode/repair"
	"dynonode/repair/job"
	"dynonode/ring"
	"dynonode/storage"
)

// Config is what a Service needs.
type Config struct {
	Store   *storage.Store
	Members *gossip.Service
	Repair  *repair.Service
	Jobs    *job.Runner
	// Seal returns once every group of view.Retired in dc that has one of slots is sealed.
	Seal func(ctx context.Context, view *gossip.View, dc string, slots *ring.SlotSet) error
	// HasHints reports whether the node may have hints to deliver.
	HasHints    func() bool
	PeerTimeout time.Duration
	Logger      *slog.Logger
	Metrics     prometheus.Registerer
}

// Service is one node's part in moves.
type Service struct {
	cfg       Config
	streaming atomic.Pointer[job.Meter] // nil unless slots are coming in
	// unsaved means that slots have been dropped since the last checkpoint.
	unsaved bool
}

// New returns a Service that takes its jobs from cfg.Jobs.
func New(cfg Config) *Service {
	s := &Service{cfg: cfg}
	cfg.Jobs.Handle(job.Move, s.handleMove)
	cfg.Jobs.Handle(job.Take, s.handleTake)
	promauto.With(cfg.Metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "dynonode_streaming_remaining_ratio",
		Help: "The part of the streaming to this node that is yet to do, or 0.",
	}, func() float64 {
		p, _ := s.Streaming()
		return float64(p.Total-min(p.Done, p.Total)) / float64(max(p.Total, 1))
	})
	return s
}

// Run does the leader's duties, whenever the node is the leader, until ctx ends. They run side by side, since
// one may be what another waits for.
func (s *Service) Run(ctx context.Context) {
	var loops sync.WaitGroup
	for _, duty := range []func(context.Context, *gossip.View) error{s.parkSilent, s.leadMove, s.sealAndForget} {
		loops.Go(func() { job.AsLeader(ctx, s.cfg.Members, s.cfg.Logger, duty) })
	}
	loops.Wait()
}

// Streaming returns the progress of the slots that are moving to this node, if any are.
func (s *Service) Streaming() (job.Progress, bool) {
	if meter := s.streaming.Load(); meter != nil {
		return meter.Read(), true
	}
	return job.Progress{}, false
}

// ownSlots returns the slots that the local node is a replica of.
func ownSlots(view *gossip.View) *ring.SlotSet { return view.Ring.Shared(view.Self.ID, view.Self.ID) }
