// Package steward runs a group's commands in one order, and commits their effects. It drives the
// proposer of package paxos.
//
// A replica becomes the steward when it has work and finds no steward at work (takeover.go). Its
// term is one goroutine, which owns all of its state and goes round a loop (term.go):
//
//  1. take the bundles that have gathered, and answer repeats from the reply table
//  2. compare the keys of cold slots with a majority (confirm.go)
//  3. run the tasks on an overlay (round.go, waiters.go, txn.go)
//  4. commit one entry (commit.go) or, for reads alone, check that the ballot stands
//  5. tell the feed what has changed (news.go), and answer
//
// Invariants:
//   - No result leaves the steward before a majority has been heard from since it was worked out.
//     The exception is a lease, which is checked when it ends.
//   - A delivery is refused only if it has had no effect, and will have none.
//   - A term ends at its first doubt. Nothing in its memory outlives it.
package steward

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"dynonode/coordinator/feed"
	"dynonode/coordinator/group"
	"dynonode/coordinator/overlay"
	"dynonode/coordinator/paxos"
	"dynonode/coordinator/replica"
	"dynonode/coordinator/request"
	"dynonode/gossip"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/ring"
	"dynonode/storage"
)

// Sender has the steward of any group carry out a task.
type Sender interface {
	Do(g *group.Group, task request.Task, deadline time.Time) (request.Result, *request.Error)
}

// Courier takes committed deltas, made under an epoch, to the replicas that no entry reaches.
type Courier interface {
	// Hint keeps them for a replica that has missed them.
	Hint(to *gossip.Node, epoch uint32, deltas []byte)
	// Ship sends them to the other data centres.
	Ship(from *group.Members, epoch uint32, deltas []byte)
}

// Unfinished returns the deltas that stewards of protocol 1 had begun to commit in some slots. It
// asks members until enough of them have answered.
type Unfinished func(ctx context.Context, members []*gossip.Node, enough func([]ring.NodeID) bool, slots *ring.SlotSet) ([]record.Delta, error)

// Config is what a Service needs.
type Config struct {
	Caller  *group.Caller
	Store   *storage.Store
	Replica *replica.Replica
	Clock   *record.Clock
	Sender  Sender
	Courier Courier
	Feed    *feed.Service
	// Setup returns what commands run with, under a view.
	Setup func(*gossip.View) overlay.Setup
	// Reconcile gives this node and another what the other has of a large collection.
	Reconcile  func(ctx context.Context, with *gossip.Node, key record.Key) error
	Unfinished Unfinished

	// RequestTimeout bounds the steps that clients wait for. PeerTimeout is how long a replica may
	// take over an entry before it is given a hint.
	RequestTimeout, PeerTimeout time.Duration
	Takeovers, ReadRepairs      prometheus.Counter
	AwaitedKeys                 prometheus.Gauge
}

var errStopping = errors.New("the node is stopping")

// Service is the local node's terms as a steward.
type Service struct {
	Config
	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup

	// writer owns the counter totals of this node's stewards.
	writer atomic.Uint64
	// unfit is set if the store had failed when the node last wanted to take over.
	unfit atomic.Bool
	// claimed signals that a term has begun to serve.
	claimed chan struct{}
	// watching is whether watched has any key.
	watching atomic.Bool
	// drainedPlacement is the latest placement under which Drain has rid the log of all earlier groups. It is
	// zero after a start, since the log may have any.
	drainedPlacement atomic.Uint32

	mu       sync.Mutex
	terms    map[paxos.GroupID]*term
	searches map[paxos.GroupID]*search
	written  map[paxos.GroupID]bool    // the groups in which the present writer has had a term
	watched  map[record.Position]*term // the keys that blocked clients wait for
}

// New returns a Service that answers the callers of cfg.Caller's server.
func New(cfg Config) *Service {
	s := &Service{
		Config: cfg, terms: map[paxos.GroupID]*term{}, searches: map[paxos.GroupID]*search{},
		written: map[paxos.GroupID]bool{}, watched: map[record.Position]*term{}, claimed: make(chan struct{}, 1),
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.writer.Store(cfg.Clock.NewWriter())
	cfg.Store.Observe(s.keyChanged)
	cfg.Caller.Server.Handle(peer.OpSubmit, s.handleSubmit)
	cfg.Caller.Server.Handle(peer.OpProbe, s.handleProbe)
	cfg.Caller.Server.Handle(peer.OpStewards, s.handleStewards)
	s.tasks.Go(s.runUpkeep)
	s.tasks.Go(s.runSpreading)
	return s
}

// Close ends all terms. Their senders repeat to other replicas what is left unanswered.
func (s *Service) Close() {
	s.mu.Lock() // so that no task starts afterwards
	s.cancel()
	s.mu.Unlock()
	s.tasks.Wait()
}

// spawn runs work in a goroutine that Close waits for, unless that has been called.
func (s *Service) spawn(work func()) (started bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.tasks.Go(work)
	return true
}

// Writer returns the id under which the node's stewards add to counter totals.
func (s *Service) Writer() uint64 { return s.writer.Load() }

// renewWriter gives a new term a writer that its group has not had. A total of an earlier term may
// be on replicas that a forced removal has hidden. The groups share a writer so that the roster's
// list of them stays short. The caller holds mu.
func (s *Service) renewWriter(id paxos.GroupID) {
	otherPlacement := func(other paxos.GroupID) bool { return other.Placement != id.Placement }
	if s.written[id] || slices.ContainsFunc(slices.Collect(maps.Keys(s.written)), otherPlacement) {
		clear(s.written)
		s.writer.Store(s.Clock.NewWriter())
	}
	s.written[id] = true
}

func (s *Service) term(id paxos.GroupID) *term {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.terms[id]
}

// handleSubmit gives a bundle to the local term, or else looks for the steward.
func (s *Service) handleSubmit(m peer.Message, answer peer.Answer) {
	in := wire.NewReader(m.Payload)
	header := request.ReadHeader(in)
	view := s.Caller.View()
	if in.Err() != nil || view == nil {
		answer(nil, errors.Join(in.Err(), replica.ErrBehind))
		return
	}
	if m.Epoch > view.Epoch {
		s.Caller.Behind(view.Node(header.Sender.Node))
	}
	if t := s.term(header.Group); t != nil {
		t.submit(m, answer)
		return
	}
	if !s.spawn(func() { s.route(m, header, answer) }) {
		answer(nil, errStopping)
	}
}

// keyChanged is called for each key that the store changes, with the store locked.
func (s *Service) keyChanged(pos record.Position) {
	if !s.watching.Load() {
		return
	}
	s.mu.Lock()
	t := s.watched[pos]
	s.mu.Unlock()
	if t != nil {
		t.inbox.keyChanged(pos)
	}
}

// watch has t told of changes to a key, or no longer.
func (s *Service) watch(t *term, pos record.Position, on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if on {
		s.watched[pos] = t
	} else if s.watched[pos] == t {
		delete(s.watched, pos)
	}
	s.watching.Store(len(s.watched) > 0)
	s.AwaitedKeys.Set(float64(len(s.watched)))
}
