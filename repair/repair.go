// Package repair makes replicas equal without any client: anti-entropy, the
// streaming of slots to a new or wiped node, and the mending of damaged records.
//
// All three pull. A node compares its Merkle tree with a peer's, fetches the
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
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/errgroup"

	"dynonode/gossip"
	"dynonode/internal/peer"
	"dynonode/internal/record"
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
	Logger                      *slog.Logger
	Metrics                     prometheus.Registerer
}

// Service repairs one node, and answers the repairs of others.
type Service struct {
	cfg                   Config
	sent, fetched, rounds prometheus.Counter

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
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	server.HandleSlow(peer.OpCompare, s.serve(s.answerCompare))
	server.HandleSlow(peer.OpFetch, s.serve(s.answerFetch))
	server.HandleSlow(peer.OpPromises, s.serve(s.answerPromises))
	server.HandleSlow(peer.OpReconcile, s.handleReconcile)
	return s
}

// Start begins the background work. The node must be a settled member.
func (s *Service) Start() {
	s.tasks.Go(s.runMending)
	if s.cfg.Interval > 0 {
		s.tasks.Go(s.runAntiEntropy)
	}
}

// Close stops the background work.
func (s *Service) Close() {
	s.cancel()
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

func (s *Service) runAntiEntropy() {
	var view *gossip.View
	var shared map[ring.NodeID]*ring.SlotSet
	// The jitter keeps nodes that started together from repairing in step.
	for rest(s.ctx, s.cfg.Interval-rand.N(s.cfg.Interval/10+1)) {
		if present := s.cfg.Members.View(); present != view {
			view, shared = present, map[ring.NodeID]*ring.SlotSet{}
			for _, node := range view.Nodes {
				if slots := view.Ring.Shared(view.Self.ID, node.ID); node != view.Self && !slots.Empty() {
					shared[node.ID] = slots
				}
			}
		}
		for id, slots := range shared {
			if node := view.Node(id); node.State() == gossip.Normal && node.Reachable() {
				if err := s.backgroundPull(s.ctx, node, slots).run(); err != nil {
					s.cfg.Logger.Debug("anti-entropy was cut short", "err", err)
				}
			}
		}
		s.rounds.Inc()
	}
}

// rest waits for d, and reports whether ctx is still live.
func rest(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
