package hintstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"dynonode/internal/disk"
	"dynonode/internal/wait"
	"dynonode/ring"
)

var (
	// ErrFull refuses hints that would take the store past MaxBytes.
	ErrFull = errors.New("the hint store is full")
	// ErrNoTTL refuses hints that would expire at once.
	ErrNoTTL = errors.New("the hint TTL is zero")
	// ErrClosed reports a call after Close.
	ErrClosed = errors.New("the hint store is closed")
	// ErrVersion reports a segment that another release of the program wrote.
	ErrVersion = errors.New("unknown hint format version")
)

// Config is what a Store needs. Now, Logger and Metrics may be nil.
type Config struct {
	Dir     disk.Dir
	Cluster string
	TTL     time.Duration
	// MaxBytes bounds the hint records in all segments, finished ones included
	// until they are cut off. A compaction briefly takes up to half as much again.
	MaxBytes int64
	// Now is the wall clock. It is read once, by Open.
	Now     func() time.Time
	Logger  *slog.Logger
	Metrics prometheus.Registerer
	// Ready reports whether a peer's hints should be given to Ship now.
	Ready func(ring.NodeID) bool
	// Ship sends concatenated payloads, and may keep the slice. A nil error means
	// that the peer has stored them durably. It must set a deadline of its own.
	Ship func(ctx context.Context, peer ring.NodeID, payloads []byte) error
}

// Store holds the hints for all peers. It is safe for concurrent use.
type Store struct {
	cfg     Config
	clock   clock
	space   space
	metrics *metrics

	ctx     context.Context // ends with Close
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu       sync.RWMutex
	segments map[ring.NodeID]*segment
}

// Open replays the segments in cfg.Dir and starts to drain them. No damage makes
// it fail: only a directory that cannot be listed does, or ErrVersion.
func Open(cfg Config) (*Store, error) {
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	s := &Store{cfg: cfg, clock: newClock(cfg.Now()), segments: make(map[ring.NodeID]*segment)}
	s.space.limit = cfg.MaxBytes
	s.metrics = newMetrics(s.Pending, s.space.used.Load)
	s.ctx, s.stop = context.WithCancel(context.Background())

	err := s.loadAll()
	if err == nil {
		err = s.metrics.register(cfg.Metrics)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	for _, seg := range s.segments {
		s.start(seg)
	}
	return s, nil
}

func (s *Store) loadAll() error {
	names, err := s.cfg.Dir.List()
	if err != nil {
		return fmt.Errorf("list the hint segments: %w", err)
	}
	for _, name := range names {
		base, isCopy := strings.CutSuffix(name, copySuffix)
		peer, ok := parseSegmentName(base)
		if !ok {
			continue
		}
		if isCopy {
			_ = s.cfg.Dir.Remove(name) // if it stays, the next compaction empties it
			continue
		}
		seg := newSegment(s, peer)
		if err := seg.load(); errors.Is(err, ErrVersion) {
			return err
		} else if err != nil {
			_ = seg.fail(err) // the syncer tries again
		}
		s.segments[peer] = seg
	}
	return nil
}

func (s *Store) start(seg *segment) {
	s.workers.Go(func() { seg.runSyncer(s.ctx) })
	s.workers.Go(func() { newDrainer(seg).run(s.ctx) })
}

// Close stops the drainers, awaits them, and syncs what was appended.
func (s *Store) Close() error {
	s.mu.Lock()
	closed := s.ctx.Err() != nil
	s.stop()
	s.mu.Unlock()
	if closed {
		return nil
	}
	s.workers.Wait()
	var errs []error
	for _, seg := range s.all() {
		errs = append(errs, seg.close())
	}
	return errors.Join(errs...)
}

// Pending returns the number of hints that await delivery.
func (s *Store) Pending() int64 {
	var n int64
	for _, seg := range s.all() {
		n += seg.pending.Load()
	}
	return n
}

// PendingFor returns the number of hints that await delivery to one peer.
func (s *Store) PendingFor(peer ring.NodeID) int64 {
	if seg := s.find(peer); seg != nil {
		return seg.pending.Load()
	}
	return 0
}

// Wake makes the drainers that wait for their peers try at once, because a peer has come back.
func (s *Store) Wake() {
	for _, seg := range s.all() {
		wait.Signal(seg.woken)
	}
}

func (s *Store) all() []*segment {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.segments))
}

func (s *Store) find(peer ring.NodeID) *segment {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.segments[peer]
}

func (s *Store) findOrStart(peer ring.NodeID) (*segment, error) {
	if seg := s.find(peer); seg != nil {
		return seg, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil, ErrClosed
	}
	if s.segments[peer] == nil {
		s.segments[peer] = newSegment(s, peer)
		s.start(s.segments[peer])
	}
	return s.segments[peer], nil
}

// failure returns the error of a segment whose disk is failing, if there is one.
func (s *Store) failure() error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, seg := range s.segments {
		if err := seg.failure(); err != nil {
			return err
		}
	}
	return nil
}
