// Package evict deletes keys to keep a node's data within its quota, as a cache wants.
//
// Each node watches its own store. When that nears the quota, it draws a sample of its keys, and has the coldest
// deleted by their stewards. That is an ordinary write, so all replicas lose the same keys, and none of them comes
// back. Writers are held up for a moment if they outrun it: see storage.Store.Crowded.
//
// # Invariants
//
//   - A key is evicted only as it was sampled. A write that comes between saves it.
//   - A read costs no disk write. Its trace is in the memory of the key's replicas.
//   - With NoEviction nothing is gathered, sent or polled.
//
// Start with evict.go. sample.go chooses the keys, uses.go tells the replicas of reads, and table.go remembers them.
package evict

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"dynonode/coordinator/group"
	"dynonode/coordinator/request"
	"dynonode/gossip"
	"dynonode/internal/command"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wait"
	"dynonode/ring"
	"dynonode/storage"
)

// Setting is the name under which the roster keeps a policy that was chosen for the whole cluster.
const Setting = "maxmemory-policy"

// These are shares of the quota.
const (
	// Keys are evicted from targetShare on. Each round frees slackShare more than it must, so that it is worth its entry.
	targetShare, slackShare = 0.98, 0.002
	// From nearShare on the store is watched closely.
	nearShare = 0.85
	// While the purge keeps up, tombstones beyond freeTombstones displace keys, but no more than mostDisplaced.
	freeTombstones, mostDisplaced = 0.05, 0.3
)

const (
	nearPause, farPause = 20 * time.Millisecond, 100 * time.Millisecond
	// populationLife is how long the count of keys by slot is used for.
	populationLife = time.Second
	// keyBytes is the least that a key takes of the quota, and cellBytes what the table takes for it.
	keyBytes, cellBytes = 64, bucketBytes / cellsPerBucket
	leastTableBytes     = 256 << 10
)

// Config is what a Service needs.
type Config struct {
	Caller *group.Caller
	Store  *storage.Store
	// Serve serves prepared requests.
	Serve func([]*request.Request)
	// Default is the node's policy while the cluster has chosen none.
	Default Policy
	// TableBytes bounds the memory for the use of keys.
	TableBytes     int
	RequestTimeout time.Duration
	// Now is the wall clock.
	Now     func() time.Time
	Metrics prometheus.Registerer
}

// Service is one node's eviction.
type Service struct {
	Config
	// policy follows Policy closely, and is quicker to read.
	policy atomic.Uint32
	// table is made when it is first needed.
	table func() *table
	news  news

	evictions   prometheus.Counter
	evictedHere atomic.Int64

	// These belong to the goroutine that evicts.
	population population
	countedAt  time.Time
	// pileSince is when the tombstones last were few. stalledAt is when the purge was last seen not to keep up.
	pileSince, stalledAt time.Time
}

// New returns a Service that answers the callers of cfg.Caller's server.
func New(cfg Config) *Service {
	s := &Service{Config: cfg}
	quota := cfg.Store.Usage().Quota
	s.table = sync.OnceValue(func() *table {
		return newTable(max(min(int(quota/keyBytes*cellBytes), cfg.TableBytes), leastTableBytes))
	})
	s.evictions = promauto.With(cfg.Metrics).NewCounter(prometheus.CounterOpts{
		Name: "dynonode_evicted_keys_total", Help: "Keys that this node has had deleted to stay within --max-disk.",
	})
	promauto.With(cfg.Metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "dynonode_eviction_enabled", Help: "1 unless the eviction policy is noeviction.",
	}, func() float64 { return float64(min(s.active(), 1)) })
	s.adopt(s.Policy())
	cfg.Caller.Server.Handle(peer.OpUses, s.handleReport)
	return s
}

// Policy returns the cluster's choice, or the node's own if there has been none.
func (s *Service) Policy() Policy {
	view := s.Caller.View()
	if view == nil || view.Settings[Setting] == "" {
		return s.Default
	}
	chosen, _ := ParsePolicy(view.Settings[Setting]) // a later release's own policy evicts nothing here
	return chosen
}

func (s *Service) active() Policy { return Policy(s.policy.Load()) }

func (s *Service) adopt(p Policy) {
	s.policy.Store(uint32(p))
	s.Store.SetEvicting(p != NoEviction)
}

// Run evicts and reports until ctx ends. The node must be a settled member.
func (s *Service) Run(ctx context.Context) {
	for ctx.Err() == nil {
		policy := s.policyInForce()
		s.adopt(policy)
		term, end := context.WithCancel(ctx)
		var loops sync.WaitGroup
		if policy != NoEviction {
			loops.Go(func() { s.runEvictions(term, policy) })
			loops.Go(func() { s.runReports(term) })
		}
		s.awaitChange(ctx, policy)
		end()
		loops.Wait()
	}
}

// policyInForce is NoEviction until every member has left release 1.
func (s *Service) policyInForce() Policy {
	if s.Caller.View().Protocol == 1 {
		return NoEviction
	}
	return s.Policy()
}

func (s *Service) awaitChange(ctx context.Context, from Policy) {
	for view := s.Caller.View(); s.policyInForce() == from; view = s.Caller.View() {
		select {
		case <-view.Superseded:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Service) runReports(ctx context.Context) {
	for wait.For(ctx, reportInterval) {
		s.report()
	}
}

func (s *Service) runEvictions(ctx context.Context, policy Policy) {
	s.countedAt = time.Time{}
	s.pileSince = s.Now()
	if !s.Store.Held().Empty() { // the purge may have been waiting for this node
		s.stalledAt = s.Now()
	}
	for ctx.Err() == nil {
		view, usage := s.Caller.View(), s.Store.Usage()
		if usage.Quota == 0 {
			return
		}
		excess := excessOf(usage, s.purgeKeepsUp(view, usage))
		if excess > 0 && s.evictSome(view, policy, excess+share(usage, slackShare)) {
			continue
		}
		if usage.Reaches(usage.Data+usage.Tombstones, nearShare) {
			wait.For(ctx, nearPause)
		} else {
			wait.For(ctx, farPause)
		}
	}
}

func share(u storage.Usage, share float64) int64 { return int64(share * float64(u.Quota)) }

// excessOf returns how many bytes should be evicted. Each eviction leaves a tombstone for some seconds, so under
// a heavy load the keys must leave room for those. Tombstones that wait for a member would take all the room in the end, and
// so take none.
func excessOf(u storage.Usage, purgeKeepsUp bool) int64 {
	used := u.Data
	if purgeKeepsUp {
		used += min(max(u.Tombstones-share(u, freeTombstones), 0), share(u, mostDisplaced))
	}
	return used - share(u, targetShare)
}

// purgeKeepsUp reports whether the store's tombstones are about to go, and none are left from a time when it did not.
func (s *Service) purgeKeepsUp(view *gossip.View, u storage.Usage) bool {
	now, watermark := s.Now(), time.Unix(0, int64(view.Purge.Watermark))
	away := slices.ContainsFunc(view.Nodes, func(n *gossip.Node) bool { return !n.Reachable() })
	late := min(now.Sub(s.pileSince), now.Sub(watermark)) > 30*s.RequestTimeout
	if u.Tombstones <= share(u, freeTombstones) {
		s.pileSince = now
	} else if away || late {
		s.stalledAt = now
	}
	return watermark.After(s.stalledAt)
}

// evictSome does one round towards freeing so many bytes, and reports whether it has deleted any key.
func (s *Service) evictSome(view *gossip.View, policy Policy, excess int64) bool {
	if time.Since(s.countedAt) > populationLife {
		s.population = populationOf(s.Store, s.ownSlots(view), policy)
		s.countedAt = time.Now()
	}
	// The other replicas are about as full, and do the same.
	wanted := max(excess/int64(max(len(view.Ring.AllOwners(0)), 1)), 1)
	drawn, err := takeSample(s.Store, s.population, policy, wanted)
	if err != nil { // the store has logged why
		return false
	}
	if policy.tracksUse() {
		drawn.lookUpUses(s.table(), s.Now())
	}
	victims := drawn.victims(wanted, s.Now())
	level := request.Quorum
	if policy.volatile() && len(view.Ring.DCs()) > 1 { // another data centre may have taken the key's expiry away
		level = request.EachSafeQuorum
	}
	deleted, refused := s.evict(victims, level)
	// Without a majority one replica may decide, unless that could take a key whose PERSIST it has missed.
	if !policy.volatile() && !deleted {
		deleted, refused = s.evict(refused, request.One)
	}
	// Writers should not wait for room that will not be made.
	s.Store.SetEvicting(s.population.keys() > 0 && (deleted || len(refused) == 0))
	return deleted
}

func (s *Service) ownSlots(view *gossip.View) *ring.SlotSet {
	slots := new(ring.SlotSet)
	for slot := range ring.Slot(ring.Slots) {
		if slices.Contains(view.Ring.AllOwners(slot), view.Self.ID) {
			slots.Add(slot)
		}
	}
	return slots
}

// evict reports whether any of victims has been deleted, and returns those that had no quorum.
func (s *Service) evict(victims []candidate, level request.Level) (deleted bool, refused []candidate) {
	if len(victims) == 0 {
		return false, nil
	}
	requests := make([]*request.Request, len(victims))
	for i, c := range victims {
		requests[i] = &request.Request{Spec: command.Evict, Args: command.EvictLine(c.key.Name, c.stamp, c.expiry), DB: c.key.Pos.DB(), Level: level}
		requests[i].Prepare()
	}
	s.Serve(requests)

	var evicted []record.Position
	for i, r := range requests {
		switch {
		case r.Err != nil && r.Err.Code == request.NoQuorum:
			refused = append(refused, victims[i])
		case r.Err != nil:
		case command.WasEvicted(r.Reply):
			evicted = append(evicted, victims[i].key.Pos)
			deleted = true
		case victims[i].expiry != 0 && victims[i].expiry < s.Now().UnixMilli():
			deleted = true
		}
	}
	s.noteEvicted(evicted)
	return deleted, refused
}
