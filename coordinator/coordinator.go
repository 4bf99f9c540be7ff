// Package coordinator serves a node's requests at their consistency levels. It only routes: each way
// of serving has a package of its own.
//
//	                 ┌ read    reads at a quorum, when the replicas agree
//	Do ─▶ by group ──┼ sender ─▶ steward   all else at a quorum: one batch, one entry
//	                 ├ weak    DC_ONE, and puts while a majority is Down
//	                 └ txn     commands across groups or over the keyspace, and slow ones
//
// Package group says which nodes serve a slot, replica answers for the local one, and paxos has the rules
// that stewards and replicas follow. docs/protocol.md explains the whole. Start with route.go.
//
// Invariants:
//   - A request gets NoQuorum or TryAgain only if it has had no effect, and never will. Otherwise the
//     only error is Uncertain.
//   - A write is sent elsewhere only after its group has said that it did not run.
//   - A delta goes to every replica in every data centre, or into a hint.
package coordinator

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"dynonode/coordinator/evict"
	"dynonode/coordinator/feed"
	"dynonode/coordinator/group"
	"dynonode/coordinator/keyspace"
	"dynonode/coordinator/overlay"
	"dynonode/coordinator/read"
	"dynonode/coordinator/replica"
	"dynonode/coordinator/request"
	"dynonode/coordinator/sender"
	"dynonode/coordinator/steward"
	"dynonode/coordinator/txn"
	"dynonode/coordinator/weak"
	"dynonode/gossip"
	"dynonode/hintstore"
	"dynonode/internal/command"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/script"
	"dynonode/ring"
	"dynonode/storage"
)

// Repairer is the part of repair that requests use.
type Repairer interface {
	// Pull brings the local copy of slots up to date with a peer's.
	Pull(ctx context.Context, from *gossip.Node, slots *ring.SlotSet) error
	// Reconcile gives this node and a peer what the other has of a key.
	Reconcile(ctx context.Context, with *gossip.Node, key record.Key) error
	// Fetch gives one node what another has of a key.
	Fetch(ctx context.Context, at, from *gossip.Node, key record.Key) error
}

// Config is what a Coordinator needs.
type Config struct {
	Store   *storage.Store
	Members *gossip.Service
	Repair  Repairer
	Clock   *record.Clock
	// Unfinished may be nil in a program that cannot upgrade from protocol 1.
	Unfinished steward.Unfinished

	// RequestTimeout is a request's deadline. PeerTimeout is how long a replica
	// that the level did not wait for may take before it is given a hint.
	RequestTimeout, PeerTimeout time.Duration
	// DefaultLevel is the stronger of the levels that clients read and write at, unless they choose another.
	DefaultLevel Level
	// ScriptTime is the longest that a script may run.
	ScriptTime time.Duration
	// OrderedPipelines has a connection's commands wait for those before them in other groups too.
	OrderedPipelines bool
	// EvictionPolicy holds while the cluster has chosen none. UseBytes bounds the memory for the use of keys.
	EvictionPolicy evict.Policy
	UseBytes       int
	// MaxReply bounds the reply of a command. Zero means no bound.
	MaxReply int
	// MaxValue bounds the strings that commands make. Zero means Redis's bound.
	MaxValue int
	// KeyspaceEvents holds until SetKeyspaceEvents is first called in the cluster.
	KeyspaceEvents command.EventFlags
	Metrics        prometheus.Registerer
}

// Coordinator serves one node's requests.
type Coordinator struct {
	cfg     Config
	metrics *Metrics

	scripts     *script.Engine
	hasScripts  chan struct{} // closed once scripts is set
	scriptsOnce sync.Once

	groups   *group.Caller
	sender   *sender.Sender
	stewards *steward.Service
	reads    *read.Service
	weak     *weak.Service
	keyspace *keyspace.Service
	txns     *txn.Service
	eviction *evict.Service
	running  running
	feed     *feed.Service

	serving atomic.Bool
	ctx     context.Context
	cancel  context.CancelFunc
	tasks   sync.WaitGroup
}

// New returns a Coordinator that acts as a replica and a steward for the callers of server.
// It takes requests of its own after Serve.
func New(cfg Config, server *peer.Server) *Coordinator {
	c := &Coordinator{cfg: cfg, metrics: newMetrics(cfg.Metrics), hasScripts: make(chan struct{})}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.groups = &group.Caller{Directory: group.NewDirectory(cfg.Members), Server: server, Hedges: c.metrics.Hedges}
	local := replica.New(c.groups.Directory, cfg.Store, server)

	c.sender = sender.New(sender.Config{
		Caller: c.groups, Commit: local.Commit, RequestTimeout: cfg.RequestTimeout, Retries: c.metrics.Retries,
	})
	c.reads = read.New(read.Config{
		Caller: c.groups, Store: cfg.Store, Replica: local, Setup: c.setup, RequestTimeout: cfg.RequestTimeout,
	})
	c.weak = weak.New(weak.Config{
		Caller: c.groups, Store: cfg.Store, Replica: local, Sender: c.sender, Clock: cfg.Clock, Setup: c.setup,
		RequestTimeout: cfg.RequestTimeout, PeerTimeout: cfg.PeerTimeout,
	})
	c.feed = feed.New(feed.Config{Caller: c.groups, Store: cfg.Store, Sender: c.sender, Clock: cfg.Clock})
	c.stewards = steward.New(steward.Config{
		Caller: c.groups, Store: cfg.Store, Replica: local, Clock: cfg.Clock, Sender: c.sender, Courier: c.weak, Setup: c.setup,
		Reconcile: cfg.Repair.Reconcile, Unfinished: cfg.Unfinished, RequestTimeout: cfg.RequestTimeout, PeerTimeout: cfg.PeerTimeout,
		Takeovers: c.metrics.Claims, ReadRepairs: c.metrics.ReadRepairs, AwaitedKeys: c.metrics.AwaitedKeys, Feed: c.feed,
	})
	c.keyspace = keyspace.New(keyspace.Config{
		Caller: c.groups, Store: cfg.Store, Clock: cfg.Clock, Pull: cfg.Repair.Pull, PeerTimeout: cfg.PeerTimeout,
	})
	c.txns = txn.New(txn.Config{
		Caller: c.groups, Sender: c.sender, Weak: c.weak, Keyspace: c.keyspace, Clock: cfg.Clock, Setup: c.setup,
		RequestTimeout: cfg.RequestTimeout, ScriptTime: cfg.ScriptTime, Listened: c.feed.Listened,
	})
	c.eviction = evict.New(evict.Config{
		Caller: c.groups, Store: cfg.Store, Serve: c.serve, Default: cfg.EvictionPolicy, TableBytes: cfg.UseBytes,
		RequestTimeout: cfg.RequestTimeout, Now: cfg.Clock.Wall, Metrics: cfg.Metrics,
	})
	return c
}

// UseScripts gives the node its Lua engine. No command runs before it.
func (c *Coordinator) UseScripts(scripts *script.Engine) {
	c.scriptsOnce.Do(func() {
		c.scripts = scripts
		close(c.hasScripts)
	})
}

// setup returns what commands run with. Peers can send work to a node that is still being put
// together, and that waits here for the moment that it takes.
func (c *Coordinator) setup(view *gossip.View) overlay.Setup {
	<-c.hasScripts
	return overlay.Setup{
		Clock: c.cfg.Clock, Scripts: c.scripts, View: view, Full: c.cfg.Store.Full(), Uses: c.eviction.Uses(),
		MaxReply: c.cfg.MaxReply, MaxValue: c.cfg.MaxValue, Notify: c.eventsUnder(view),
	}
}

// UseHints turns hinted handoff on.
func (c *Coordinator) UseHints(hints *hintstore.Store) { c.weak.UseHints(hints) }

// Serve starts taking requests, reclaiming expired keys and evicting others. The node must be a
// settled member. hints is nil if hinted handoff is off.
func (c *Coordinator) Serve(hints *hintstore.Store) {
	c.UseHints(hints)
	c.serving.Store(true)
	c.tasks.Go(c.runReaper)
	c.tasks.Go(func() { c.eviction.Run(c.ctx) })
}

// Close ends the node's requests and its terms as a steward.
func (c *Coordinator) Close() {
	c.UseScripts(nil) // if the node has failed to start
	c.cancel()
	c.sender.Close()
	c.txns.Close()
	c.stewards.Close()
	c.feed.Close()
	c.tasks.Wait()
}

// Upgraded reports whether every member runs this write path.
func (c *Coordinator) Upgraded() bool {
	view := c.groups.View()
	return view == nil || view.Protocol > 1
}

// Metrics returns the coordinator's counters.
func (c *Coordinator) Metrics() *Metrics { return c.metrics }

// Writers returns the ids under which this node may still add to counter totals.
func (c *Coordinator) Writers() []uint64 { return []uint64{c.stewards.Writer(), c.weak.Writer()} }

// Seal returns once each retired group of a data centre that has one of slots is sealed.
func (c *Coordinator) Seal(ctx context.Context, view *gossip.View, dc string, slots *ring.SlotSet) error {
	return c.stewards.Seal(ctx, view, dc, slots)
}

// Drain returns once the replica keeps no entry that will be behind the write barrier after the purge's next step.
func (c *Coordinator) Drain(ctx context.Context, view *gossip.View) error {
	return c.stewards.Drain(ctx, view)
}

// CanShip reports whether hints for a replica should be given to Ship now.
func (c *Coordinator) CanShip(to ring.NodeID) bool { return c.weak.CanDeliver(to) }

// Ship delivers a run of hints.
func (c *Coordinator) Ship(ctx context.Context, to ring.NodeID, hints []byte) error {
	return c.weak.Deliver(ctx, to, hints)
}

// view returns the view to serve under, or why the node does not serve.
func (c *Coordinator) view() (*gossip.View, *Error) {
	if !c.serving.Load() || !c.Upgraded() {
		return nil, request.ErrNotReady
	}
	view := c.groups.View()
	if len(c.groups.Local(view).Groups) == 0 { // it was the last of its data centre, and has departed
		return nil, request.ErrNoReplica
	}
	return view, nil
}

func (c *Coordinator) now() int64 { return c.cfg.Clock.Wall().UnixMilli() }
