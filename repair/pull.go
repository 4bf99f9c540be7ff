package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"dynonode/gossip"
	"dynonode/gossip/roster"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/merkle"
	"dynonode/repair/job"
	"dynonode/ring"
	"dynonode/storage"
)

// rangesPerCall bounds one step's work, and with the depth of the tree a pull's memory.
const rangesPerCall = 256

var errNoProgress = errors.New("the answer makes no progress")

// quotaRule says what a pull does with data that the store is too full for.
type quotaRule uint8

const (
	// giveUp ends the pull with storage.ErrFull.
	giveUp quotaRule = iota
	// takeRemovals goes on and stores only the deletes, which may make room. The pull still ends with storage.ErrFull.
	takeRemovals
	// exceedQuota stores the data all the same.
	exceedQuota
)

// pull brings the local copy of a scope up to date with one peer's.
type pull struct {
	store         *storage.Store
	view          func() *gossip.View
	sent, fetched prometheus.Counter

	from    *gossip.Node
	scope   scope
	timeout time.Duration // of each step
	// pace is nil for a pull that a client waits for.
	pace *pace
	// whole marks the pull of one position. That refuses a source that has itself lost a record there.
	whole    bool
	whenFull quotaRule
	// report is told how far the pull has come, and of the records that it fetches.
	report func(reached ring.Slot, fetched uint64)
	issued uint32 // the epoch when the latest question was put
	// skipped is set once takeRemovals has left data out. The pulls of a key's elements share it with their parent.
	skipped *bool
}

// urgentPull returns a pull that a client waits for.
func (s *Service) urgentPull(from *gossip.Node, slots *ring.SlotSet) *pull {
	return &pull{
		store: s.cfg.Store, view: s.cfg.Members.View, sent: s.sent, fetched: s.fetched,
		from: from, scope: scope{slots: slots}, timeout: s.cfg.RequestTimeout, report: func(ring.Slot, uint64) {},
		whenFull: giveUp, skipped: new(bool),
	}
}

func (s *Service) backgroundPull(from *gossip.Node, slots *ring.SlotSet) *pull {
	p := s.urgentPull(from, slots)
	p.timeout = s.cfg.PeerTimeout
	p.pace = newPace(s.cfg.Store)
	return p
}

// PullDurably pulls slots in the background. What it has fetched lasts, whatever --fsync says.
func (s *Service) PullDurably(ctx context.Context, from *gossip.Node, slots *ring.SlotSet, meter *job.Meter) error {
	p := s.backgroundPull(from, slots)
	p.whenFull = takeRemovals
	return s.pullDurably(ctx, p, meter)
}

// PullHurriedly is PullDurably without the rests that leave time to clients.
func (s *Service) PullHurriedly(ctx context.Context, from *gossip.Node, slots *ring.SlotSet, meter *job.Meter) error {
	p := s.backgroundPull(from, slots)
	p.whenFull = takeRemovals
	p.pace.hurried = true
	return s.pullDurably(ctx, p, meter)
}

func (s *Service) pullDurably(ctx context.Context, p *pull, meter *job.Meter) error {
	p.report = meter.Reach
	if err := p.run(ctx); err != nil {
		return err
	}
	if err := s.cfg.Store.Sync(time.Now().Add(p.timeout)); err != nil {
		return err
	}
	meter.FinishPull()
	return nil
}

// Stream is PullDurably for a node that is to become a replica of slots. It first
// takes on the peer's promises of protocol 1. That also makes sure that the peer has this node's roster: see answerPromises.
func (s *Service) Stream(ctx context.Context, from *gossip.Node, slots *ring.SlotSet, meter *job.Meter) error {
	p := s.backgroundPull(from, slots)
	// A node that is too full gives up at once, unless it refills: nothing else brings it the deletes that it has missed.
	if p.view().Self.Lifecycle == roster.Refilling {
		p.whenFull = takeRemovals
	}
	err := p.step(ctx, peer.OpPromises, p.scope.append(nil), func(in *wire.Reader) error {
		seq, err := s.cfg.Store.ImportPromises(in.Rest())
		if err != nil {
			return err
		}
		return s.cfg.Store.Await(seq, time.Now().Add(p.timeout))
	})
	if err != nil {
		return fmt.Errorf("%s: %w", from.Name, err)
	}
	return s.pullDurably(ctx, p, meter)
}

// root is where every comparison starts.
var root = []merkle.Range{{}}

func (p *pull) run(ctx context.Context) error {
	err := p.compare(ctx, root)
	if err == nil && *p.skipped {
		err = storage.ErrFull
	}
	if err != nil {
		return fmt.Errorf("%s: %w", p.from.Name, err)
	}
	return nil
}

// step makes one call, gives the answer to use, and rests.
func (p *pull) step(ctx context.Context, op peer.Op, question []byte, use func(*wire.Reader) error) error {
	start := time.Now()
	p.sent.Add(float64(len(question)))
	p.issued = p.view().Epoch
	answer, err := p.ask(ctx, op, question)
	if err != nil {
		return err
	}
	in := wire.NewReader(answer)
	if err := use(in); err != nil {
		return err
	}
	if p.pace != nil && !p.pace.rest(ctx, time.Since(start)) {
		return ctx.Err()
	}
	return in.Err()
}

// ask has a deadline only if a client waits. In the background a large value takes as long as the link needs.
func (p *pull) ask(ctx context.Context, op peer.Op, question []byte) ([]byte, error) {
	if p.pace != nil {
		return p.from.Peer.Transfer(ctx, op, p.issued, question)
	}
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	return p.from.Peer.Call(ctx, op, p.issued, question)
}

// merge stores a run of deltas, and waits until they are durable.
func (p *pull) merge(deltas []byte) error {
	if len(deltas) == 0 {
		return nil
	}
	deadline := time.Now().Add(p.timeout)
	merge := p.store.Merge
	if p.whenFull == exceedQuota {
		merge = p.store.MergePastCeiling
	}
	seq, err := merge(deltas, p.issued, deadline)
	if errors.Is(err, storage.ErrFull) && p.whenFull == takeRemovals { // the deletes that would make room may be among these, or further on
		*p.skipped = true
		return p.merge(removalsIn(deltas))
	}
	if err != nil {
		return err
	}
	return p.store.Await(seq, deadline)
}

// removalsIn returns the part of a run of deltas that brings no data. The store has already found the run well formed.
func removalsIn(deltas []byte) (removals []byte) {
	for _, d := range record.ReadDeltas(nil, wire.NewReader(deltas)) {
		if d.Record.Grows() || d.Grows() && d.Record.Shape.Type == record.Chunk { // a string is whole or absent
			continue
		}
		d.Elements = slices.DeleteFunc(d.Elements, func(e record.Element) bool { return e.Cells.Grows() })
		removals = d.Append(removals)
	}
	return removals
}

// compare descends into ranges, depth first.
func (p *pull) compare(ctx context.Context, ranges []merkle.Range) error {
	for chunk := range slices.Chunk(ranges, rangesPerCall) {
		deeper, missing, err := p.compareLevel(ctx, chunk)
		if err != nil {
			return err
		}
		if err := p.fetch(ctx, missing); err != nil {
			return err
		}
		if err := p.compare(ctx, deeper); err != nil {
			return err
		}
	}
	return nil
}

// compareLevel returns the parts of ranges that must be compared more closely, and those to fetch whole.
func (p *pull) compareLevel(ctx context.Context, ranges []merkle.Range) (deeper, missing []merkle.Range, err error) {
	tree := p.scope.tree(p.store)
	question := wire.AppendCount(p.scope.append(nil), len(ranges))
	for _, r := range ranges {
		question = r.Append(question)
		if r.WholeSlots() {
			hash, err := tree.Hash(r)
			if err != nil {
				return nil, nil, err
			}
			question = wire.AppendUint64(question, uint64(hash))
		}
	}
	err = p.step(ctx, peer.OpCompare, question, func(in *wire.Reader) error {
		// FLUSHDB stamps come first: they may take away keys that would look different.
		if err := p.merge(in.Bytes()); err != nil {
			return err
		}
		for _, r := range ranges {
			differing, absent, err := tree.Compare(r, merkle.ReadSummary(in))
			if err != nil {
				return err
			}
			deeper = append(deeper, differing...)
			missing = append(missing, absent...)
		}
		return nil
	})
	return deeper, missing, err
}

// fetch merges all of the peer's records in ranges. An answer has a bounded size, and says where to resume.
func (p *pull) fetch(ctx context.Context, ranges []merkle.Range) error {
	var from record.Position
	for len(ranges) > 0 {
		asked := ranges[:min(len(ranges), rangesPerCall)]
		question := wire.AppendBool(p.scope.append(nil), p.whole)
		question = wire.AppendUint64(question, uint64(from))
		question = wire.AppendList(question, asked, merkle.Range.Append)

		var answer fetchAnswer
		err := p.step(ctx, peer.OpFetch, question, func(in *wire.Reader) error {
			answer = readFetchAnswer(in)
			if !answer.advances(len(asked), from) {
				return errNoProgress
			}
			p.fetched.Add(float64(answer.count))
			lastDone := asked[max(answer.rangesDone, 1)-1]
			p.report(max(lastDone.First, answer.next).Slot(), answer.count)
			return p.merge(answer.deltas)
		})
		if err != nil {
			return err
		}
		for _, large := range answer.large {
			if err := p.compareElements(ctx, large); err != nil {
				return err
			}
		}
		ranges = ranges[answer.rangesDone:]
		from = answer.next
	}
	return nil
}

// compareElements pulls the elements of a key, unless all that the peer has of it is deleted here.
func (p *pull) compareElements(ctx context.Context, large largeKey) error {
	var deleted, fitsOneAnswer bool
	_, err := p.store.Read(func(r *storage.Reader) {
		found := r.Get(large.key)
		deleted = found.Record.Head.Kills(large.highest)
		fitsOneAnswer = found.Elements == nil || found.Elements.Bytes < fetchBytes
	})
	if err != nil || deleted {
		return err
	}
	inner := *p
	inner.scope = within(large.key, p.scope.routine)
	inner.report = func(_ ring.Slot, fetched uint64) { p.report(large.key.Slot(), fetched) }
	if p.pace == nil && fitsOneAnswer { // a client waits, and each level of the tree would cost it a round trip
		return inner.fetch(ctx, root)
	}
	return inner.compare(ctx, root)
}

// fetchAt merges the peer's keys at one position. It fails if the peer has lost one of them.
func (p *pull) fetchAt(ctx context.Context, pos record.Position) error {
	p.whole = true
	p.whenFull = exceedQuota // a key can be neither read nor deleted without its record
	p.scope = scope{slots: new(ring.SlotSet)}
	p.scope.slots.Add(pos.Slot())
	return p.fetch(ctx, []merkle.Range{merkle.At(pos)})
}
