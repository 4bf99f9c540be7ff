// Package read serves reads at a quorum without the steward.
//
// The local replica runs the commands, and enough others to make a majority compare the digests
// of their keys. The replies stand if every one of those replicas has the same keys, in warm
// slots, with no pending entry or hold on them. Every other case is the steward's.
//
// Equal digests alone would not do. Two replicas can agree on an old value: one has missed a write,
// and the other has had it pending and dropped it after missing the next entry. That replica is cold.
package read

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"dynonode/coordinator/group"
	"dynonode/coordinator/overlay"
	"dynonode/coordinator/replica"
	"dynonode/coordinator/request"
	"dynonode/gossip"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/storage"
)

// A round takes batches until it has this many requests.
const roundRequests = 1024

// Config is what a Service needs.
type Config struct {
	Caller  *group.Caller
	Store   *storage.Store
	Replica *replica.Replica
	// Setup returns what commands run with, under a view.
	Setup          func(*gossip.View) overlay.Setup
	RequestTimeout time.Duration
}

// Service is the reads of one node.
type Service struct {
	Config

	mu     sync.Mutex
	queues map[*group.Group]*group.Queue[*Batch]
}

// New returns a Service.
func New(cfg Config) *Service {
	return &Service{Config: cfg, queues: map[*group.Group]*group.Queue[*Batch]{}}
}

// Batch is one connection's reads in one group.
type Batch struct {
	// Served counts the requests, from the first on, whose replies stand.
	Served int
	// Cold means that the local replica had a cold slot among theirs.
	Cold bool
	// Doubted means that another replica did not vouch for one of their keys.
	Doubted bool
	// Long is the request, if any, that was too much work to do with the store locked.
	Long *request.Request

	requests []*request.Request
	done     *sync.WaitGroup
}

func (s *Service) roundTimeout() time.Duration { return s.RequestTimeout / 4 }

// LongestWait returns how long a batch can take if replicas are silent: the round under way, and then its own.
func (s *Service) LongestWait() time.Duration { return 2 * s.roundTimeout() }

// Start has requests served in a group that the node owns, and done wait for that.
func (s *Service) Start(g *group.Group, requests []*request.Request, done *sync.WaitGroup) *Batch {
	b := &Batch{requests: requests, done: done}
	done.Add(1)
	if q := s.queue(g); q.Put(b) {
		q.Start()
	} else {
		done.Done()
	}
	return b
}

func (s *Service) queue(g *group.Group) *group.Queue[*Batch] {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queues[g]
	if q == nil {
		maps.DeleteFunc(s.queues, func(old *group.Group, _ *group.Queue[*Batch]) bool { return old.ID.Placement < g.ID.Placement })
		q = &group.Queue[*Batch]{Serve: func(waiting []*Batch) int { return s.serve(g, waiting) }}
		s.queues[g] = q
	}
	return q
}

// serve serves some batches with one message to each replica.
func (s *Service) serve(g *group.Group, waiting []*Batch) (served int) {
	count := 0
	for served < len(waiting) && count < roundRequests {
		count += len(waiting[served].requests)
		served++
	}
	batches := waiting[:served]

	members := s.Caller.Members(g)
	question := replica.Comparison{Group: g.ID, Keys: make([]replica.KeyDigest, 0, count)}
	alone := s.ReadsAlone(members)
	s.fetch(batches)
	seq, err := s.Store.Read(func(r *storage.Reader) { s.runLocally(r, members, alone, batches, &question) })
	// No warm slot vouches for what was read alone. Entries are merged only once they are durable, but a weak write's
	// sync may have failed.
	if err == nil && alone {
		err = s.Store.Await(min(seq, s.Store.LastDirectMerge()), time.Now())
	}
	if err == nil && len(question.Keys) > 0 {
		err = s.compare(members, batches, question)
	}
	for _, b := range batches {
		if err != nil {
			b.Served = 0
		}
		b.done.Done()
	}
	return served
}

// fetch has the store bring in from the disk what the batches name, all at once.
func (s *Service) fetch(batches []*Batch) {
	if !s.Store.DiskBound() {
		return
	}
	var requests []*request.Request
	for _, b := range batches {
		requests = append(requests, b.requests...)
	}
	s.Store.Fetch(request.KeysOf(requests))
	s.Store.FetchElements(request.ElementsOf(requests))
}

// ReadsAlone reports whether the local replica is a quorum by itself, and cannot write to its disk. It then
// cannot become the steward and warm its slots. Nor does it need to, since it has every entry.
func (s *Service) ReadsAlone(members *group.Members) bool {
	if len(members.All) > 1 || !members.Quorum.MetBy(members.OnlySelf()) || s.Store.Err() == nil {
		return false
	}
	var commitErr error
	_, err := s.Store.Update(func(w *storage.Writer) { commitErr = w.CommitAlone(members.ID) })
	return err == nil && commitErr == nil
}

// runLocally gives the requests their replies, and adds the keys that those rest on to the question.
func (s *Service) runLocally(r *storage.Reader, members *group.Members, alone bool, batches []*Batch, question *replica.Comparison) {
	if !s.Replica.Current(members.ID) {
		return
	}
	if state := r.Group(members.ID); state.Merged {
		question.Committed = state.Position
	}
	question.Store = r.Digest()
	busy := r.Busy(members.ID)
	o := overlay.Open(r, s.Setup(members.View))
	defer o.Close()

	positions := make([]record.Position, 0, cap(question.Keys))
	for _, b := range batches {
		for _, req := range b.requests {
			for _, key := range req.Keys {
				positions = append(positions, key.Pos)
			}
		}
	}
	prefetch := r.Prefetcher(positions)
	for _, b := range batches {
		stopped := false
		for _, req := range b.requests {
			prefetch.Advance(len(req.Keys))
			stopped = stopped || !b.run(r, o, members, busy, alone, req)
			if !stopped {
				b.Served++
			}
		}
	}
	for _, it := range o.Items() {
		question.Keys = append(question.Keys, replica.KeyDigest{Key: it.Key, Digest: it.Digest()})
	}
}

// run reports whether the local replica can vouch for the reply that it has given a request.
func (b *Batch) run(r *storage.Reader, o *overlay.Overlay, members *group.Members, busy *storage.KeySet, alone bool, req *request.Request) bool {
	if alone {
		isBusy := func(key record.Key) bool { return busy.Has(key.Pos) }
		return !slices.ContainsFunc(req.Keys, isBusy) && o.RunHere(req) == overlay.Ran
	}
	for _, key := range req.Keys {
		if !replica.Settled(r, members.ID, busy, key) {
			b.Cold = !r.Warm(members.ID, key.Slot())
			return false
		}
	}
	outcome := o.RunHere(req)
	if outcome == overlay.Long {
		b.Long = req
	}
	if outcome != overlay.Ran {
		return false
	}
	// A key that has expired needs its tombstone. Without one, a replica with a slower clock
	// could show it again.
	for _, it := range o.Used() {
		if !it.Delta.IsZero() {
			return false
		}
	}
	return true
}

// compare takes back the replies that rest on a key for which another replica does not vouch.
func (s *Service) compare(members *group.Members, batches []*Batch, question replica.Comparison) error {
	poll := group.Poll{Members: members, Counted: members.OnlySelf()}
	if members.Quorum.MetBy(poll.Counted) {
		return nil
	}
	doubted := map[record.Position]bool{}
	// The steward is the first to merge an entry, and so the likeliest to have none pending.
	poll.Favourite = members.Ballot().Node
	poll.Message = peer.Message{
		Op: peer.OpDigests, Epoch: members.View.Epoch, Deadline: time.Now().Add(s.roundTimeout()), Payload: question.Encode(),
	}
	poll.Judge = func(_ *gossip.Node, payload []byte) error {
		doubts, err := replica.ReadDoubts(payload, len(question.Keys))
		for _, i := range doubts {
			doubted[question.Keys[i].Key.Pos] = true
		}
		return err
	}
	if err := s.Caller.Ask(context.Background(), poll); err != nil {
		return err
	}
	for _, b := range batches {
		b.takeBack(doubted)
	}
	return nil
}

// takeBack keeps the replies before the first that has a doubted key. Later ones must not show an
// older state than the steward will.
func (b *Batch) takeBack(doubted map[record.Position]bool) {
	for i := 0; i < b.Served && len(doubted) > 0; i++ {
		for _, key := range b.requests[i].Keys {
			if doubted[key.Pos] {
				b.Served = i
				b.Doubted = true
			}
		}
	}
}
