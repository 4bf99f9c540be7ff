// Package repair makes replicas equal without any client: anti-entropy, the
// streaming of slots to their new owners, and the mending of damaged records. It also
// frees what is no longer needed: slots that have moved, and old tombstones.
//
// All repair pulls. A node compares its Merkle tree with a peer's, fetches the
// records that differ, and merges them like any other delta. So repair can be
// cut short or repeated at any point.
package repair

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/errgroup"

	"dynonode/gossip"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wait"
	"dynonode/internal/wire"
	"dynonode/ring"
	"dynonode/storage"
)

// Config is what a Service needs.
type Config struct {
	Store   *storage.Store
	Members *gossip.Service
	// Interval is the pause between rounds of anti-entropy. Zero turns it off.
	Interval time.Duration
	// RequestTimeout bounds each step of a Pull, PeerTimeout each of the others.
	RequestTimeout, PeerTimeout time.Duration
	// TombstoneLife is the least time that a tombstone is kept.
	TombstoneLife time.Duration
	// Now is the wall clock.
	Now func() time.Time
	// Writers returns the node's ids for counter totals, Hints its number of pending hints.
	Writers func() []uint64
	Hints   func() int64
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// Service repairs one node, and answers the repairs of others.
type Service struct {
	cfg                           Config
	sent, fetched, rounds, purged prometheus.Counter
	repaired                      atomic.Int64
	streaming                     atomic.Pointer[gauge] // nil unless slots are coming in
	sweptTo                       atomic.Uint64         // the horizon's mark at the last sweep
	tidying                       chan struct{}         // lets one sweep or release run at a time
	unsaved                       bool                  // one of them has changed the store since its last checkpoint
	jobs                          jobs

	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup
}

// New returns a Service that answers the callers of server.
func New(cfg Config, server *peer.Server) *Service {
	counter := func(name, help string) prometheus.Counter {
		return promauto.With(cfg.Metrics).NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	s := &Service{
		cfg:     cfg,
		sent:    counter("dynonode_repair_sent_bytes_total", "Bytes of digests and data that repair has sent."),
		fetched: counter("dynonode_repair_fetched_records_total", "Records that repair has fetched from peers."),
		rounds:  counter("dynonode_repair_rounds_total", "Rounds of anti-entropy that have ended."),
		purged:  counter("dynonode_purged_total", "Keys and elements whose tombstones or old counter totals have been purged."),
		tidying: make(chan struct{}, 1),
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	server.HandleSlow(peer.OpCompare, s.serve(s.answerCompare))
	server.HandleSlow(peer.OpFetch, s.serve(s.answerFetch))
	server.HandleSlow(peer.OpPromises, s.serve(s.answerPromises))
	server.HandleSlow(peer.OpReconcile, s.handleReconcile)
	server.HandleSlow(peer.OpTask, s.handleTask)
	cfg.Metrics.MustRegister(collector{s})
	return s
}

// Start begins the background work. The node must be a settled member.
func (s *Service) Start() {
	s.sweptTo.Store(s.cfg.Members.View().Purge.Mark)
	s.tasks.Go(s.runMending)
	s.tasks.Go(s.runTidying)
	s.tasks.Go(s.runLeading)
	if s.cfg.Interval > 0 {
		s.tasks.Go(s.runAntiEntropy)
	}
}

// Close stops the background work.
func (s *Service) Close() {
	s.jobs.mu.Lock() // so that no job starts afterwards
	s.cancel()
	s.jobs.mu.Unlock()
	s.tasks.Wait()
}

// Pull merges into the local copy of slots all that from has. A client waits for
// it, so it does not rest.
func (s *Service) Pull(ctx context.Context, from *gossip.Node, slots *ring.SlotSet) error {
	p := pull{Service: s, ctx: ctx, from: from, scope: scope{slots: slots}, timeout: s.cfg.RequestTimeout}
	return p.run()
}

// Reconcile leaves this node and another each with all that the other had of a key.
// Each makes one pass, since the digests of a busy key may never agree.
func (s *Service) Reconcile(ctx context.Context, with *gossip.Node, key record.Key) error {
	view := s.cfg.Members.View()
	var passes errgroup.Group
	passes.Go(func() error {
		question := wire.AppendUint64(wire.AppendUint16(nil, uint16(view.Self.ID)), uint64(key.Pos))
		s.sent.Add(float64(len(question)))
		_, err := with.Peer.Call(ctx, peer.OpReconcile, view.Epoch, question)
		return err
	})
	return errors.Join(s.pullAt(ctx, with, key.Pos), passes.Wait())
}

func (s *Service) handleReconcile(ctx context.Context, m peer.Message) ([]byte, error) {
	in := wire.NewReader(m.Payload)
	id, pos := ring.NodeID(in.Uint16()), record.Position(in.Uint64())
	if err := cmp.Or(in.Close(), s.cfg.Members.Counts()); err != nil {
		return nil, err
	}
	from := s.cfg.Members.View().Node(id)
	if from == nil || from.Peer == nil {
		return nil, errors.New("the caller is not in the roster")
	}
	return nil, s.pullAt(ctx, from, pos)
}

func (s *Service) pullAt(ctx context.Context, from *gossip.Node, pos record.Position) error {
	p := pull{Service: s, ctx: ctx, from: from, timeout: s.cfg.RequestTimeout, whole: true}
	return p.fetchAt(pos)
}

func (s *Service) backgroundPull(ctx context.Context, from *gossip.Node, slots *ring.SlotSet) *pull {
	return &pull{Service: s, ctx: ctx, from: from, scope: scope{slots: slots}, timeout: s.cfg.PeerTimeout, paced: true}
}

// partners returns the slots that the local node shares with each other one.
func partners(view *gossip.View) map[*gossip.Node]*ring.SlotSet {
	shared := map[*gossip.Node]*ring.SlotSet{}
	for _, node := range view.Nodes {
		if slots := view.Ring.Shared(view.Self.ID, node.ID); node != view.Self && !slots.Empty() {
			shared[node] = slots
		}
	}
	return shared
}

func (s *Service) runAntiEntropy() {
	var view *gossip.View
	var shared map[*gossip.Node]*ring.SlotSet
	// The jitter keeps nodes that started together from repairing in step.
	for wait.For(s.ctx, s.cfg.Interval-rand.N(s.cfg.Interval/10+1)) {
		if present := s.cfg.Members.View(); present != view {
			view, shared = present, partners(present)
		}
		whole := true
		for node, slots := range shared {
			err := errors.New("it cannot take part now")
			if node.State() == gossip.Normal && node.Reachable() && s.swept() {
				p := s.backgroundPull(s.ctx, node, slots)
				p.scope.routine = true
				err = p.run()
			}
			if err != nil {
				whole = false
				s.cfg.Logger.Debug("anti-entropy was cut short", "peer", node.Name, "err", err)
			}
		}
		if s.rounds.Inc(); whole {
			s.repaired.Store(s.cfg.Now().UnixNano())
		}
	}
}

// LastRepair returns when the node last compared all its slots with all their replicas, or
// the zero time if it has not since it started.
func (s *Service) LastRepair() time.Time {
	if at := s.repaired.Load(); at != 0 {
		return time.Unix(0, at)
	}
	return time.Time{}
}

// during returns a context that ends when the members change.
func (s *Service) during(ctx context.Context, view *gossip.View) (_ context.Context, cancel func()) {
	ctx, end := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		defer end()
		for present := view; present.Placed == view.Placed; present = s.cfg.Members.View() {
			select {
			case <-present.Superseded:
			case <-ctx.Done():
				return
			}
		}
	})
	return ctx, func() {
		end()
		watcher.Wait()
	}
}
