package storage

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"dynonode/coordinator/paxos"
	"dynonode/internal/disk"
	"dynonode/internal/record"
	"dynonode/ring"
	"dynonode/storage/engine"
	"dynonode/storage/wal"
)

var (
	// ErrBusy reports a write that found the memory table full until its deadline.
	ErrBusy = wal.ErrBusy
	// ErrFull refuses deltas that add to data which is already a quarter above Config.MaxBytes. Commands
	// are refused sooner, but what they have written elsewhere must still fit in here.
	ErrFull = errors.New("the data has reached --max-disk")
	// ErrDamaged reports a key whose stored record failed its checksum and has
	// not been repaired yet.
	ErrDamaged = errors.New("the stored value is damaged")

	// ErrTooOld reports a write from behind the write barrier. It may have been deleted meanwhile,
	// and the tombstone purged, so storing it could bring a key back.
	ErrTooOld = errors.New("the write has been on its way for too long")

	errClosed = errors.New("the store is closed")
)

// Seq and Pace are the log's. Every read and write returns the Seq of the latest record that it depends on.
type (
	Seq  = wal.Seq
	Pace = wal.Pace
)

// The paces.
const Prompt, Unhurried = wal.Prompt, wal.Unhurried

// Engine names what keeps the data below the memory table.
type Engine = engine.Kind

// The engines. Bolt is the default.
const Bolt, Pebble = engine.Bolt, engine.Pebble

// Config is what a Store needs.
type Config struct {
	Engine engine.Kind
	// DataFile is the engine's Path.
	DataFile string
	// LogDir holds the log segments.
	LogDir disk.Dir
	// MustExist makes it an error to find no data.
	MustExist bool
	// SyncInterval is how long written data may stay unsynced. Zero syncs every
	// write before it is acknowledged.
	SyncInterval time.Duration
	// MemtableBytes is the size from which checkpoints shrink the memory table.
	MemtableBytes int
	// MaxBytes is a soft quota on the disk space that the data takes: see Usage. Zero means none.
	MaxBytes int64
	// WriteBarrier returns the latest epoch whose writes are refused. It is called with the
	// store locked, and may be nil.
	WriteBarrier func() uint32

	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// Store is one replica's data. Its methods may be called concurrently.
type Store struct {
	cfg        Config
	log        *wal.Log
	logAtStart wal.End
	metrics    *metrics
	diskLoad   diskLoad
	quota      quota
	sweptTo    atomic.Uint64 // the purge watermark of the latest Sweep

	// engine is replaced only while the store is broken, and may be nil then. engineMu is for those
	// who use it without mu, outside the goroutine that replaces it.
	engine   engine.Engine
	engineMu sync.RWMutex

	wake     chan struct{}   // asks for a checkpoint
	requests chan chan error // asks for one, and for its outcome
	damaged  chan struct{}   // signals new damage
	losses   atomic.Uint64
	direct   Seq // of the latest merge that was no entry
	stop     chan struct{}
	stopped  chan struct{}

	rankBuilds sync.WaitGroup

	entryTime atomic.Int64 // in nanoseconds

	// These belong to the goroutine that makes the checkpoints.
	postponed   bool // the latest checkpoint has met a shortage
	reloadPause time.Duration
	nextReload  time.Time

	// mu is shared by Readers. A Writer has it alone: see access.go.
	mu sync.RWMutex
	contents
	room   chan struct{} // closed and replaced when the memory table shrinks
	warmth warmth
	ranks  rankIndexes
	// groupBytes is the size of the latest record of all groups, which is no part of the log
	// that a checkpoint could free.
	groupBytes int64
	broken     error // why the store cannot be used at all
	// reloadFor is the failure that has broken the store, while a reload may still mend it.
	reloadFor      error
	reloads        int
	observer       func(record.Position)
	directObserver func(key record.Key, flush bool)
	writer         Writer // its memory is used again each time
}

// contents is all that a store has in memory of its data file and its log.
type contents struct {
	slots       [ring.Slots]*slotState // nil until first touched
	dirty       ring.SlotSet           // slots changed since they were last frozen
	lost        ring.SlotSet           // slots that have damage at wholeSlot
	shards      [shardCount]shard
	turn        int         // the shard that the next checkpoint starts with
	activeBytes int         // of the shards' active tables
	flushing    *checkpoint // or nil
	census      [record.Databases]Count
	highest     uint64        // the latest stamp time in any slot
	digest      record.Digest // the sum of the slots' digests
	space       space
	// unfiltered has the slots that have had a new key, and have no filter.
	unfiltered  ring.SlotSet
	filterBytes int
	// cache is nil unless the store has lately been disk-bound.
	cache *recordCache
	// nothingExpires is set once Due has found no slot with a firstExpiry. It spares an idle store the search.
	nothingExpires bool

	groups map[paxos.GroupID]*group
	// ceilings has, for each steward of protocol 1, the time below which it may stamp.
	ceilings map[ring.NodeID]uint64
	promised Seq          // the latest log record that changed a promise
	cleared  Seq          // the latest that changed a FLUSHDB stamp
	buckets  []*bucketSet // the least recently used first
	badRows  []badRow
}

// Open opens or creates a store, and replays its log. On a full disk a store that exists opens
// for reading, and takes writes once there is room.
func Open(cfg Config) (*Store, error) {
	if cfg.MaxBytes > 0 {
		cfg.MemtableBytes = int(min(int64(cfg.MemtableBytes), max(cfg.MaxBytes/memtablesPerQuota, leastMemtable)))
	}
	s := &Store{
		cfg: cfg, metrics: newMetrics(cfg.Metrics),
		wake: make(chan struct{}, 1), requests: make(chan chan error), damaged: make(chan struct{}, 1),
		stop: make(chan struct{}), stopped: make(chan struct{}), room: make(chan struct{}),
	}
	found, err := s.load()
	if s.isDamage(err) {
		found, err = s.salvageAndLoad(err)
	}
	if err != nil {
		return nil, err
	}
	s.engine = found.engine
	s.contents = *found.contents
	s.ranks.byPosition = map[record.Position]*rankIndex{}
	s.ranks.wake = make(chan struct{}, 1)

	if err := s.removeObsoleteSegments(); err != nil { // the new segment may need their room
		return nil, errors.Join(err, s.engine.Close())
	}
	s.logAtStart = found.log.End
	s.log, err = wal.Start(s.logConfig(), found.log)
	if err == nil {
		err = s.noteSegment(found.log.End.Segment + 1)
	}
	if disk.OutOfSpace(err) && !found.isNew {
		s.log.Fail(err)
	} else if err != nil {
		s.log.Close()
		return nil, errors.Join(err, s.engine.Close())
	}
	s.metrics.observe(s)
	s.measureEngine(weight{})
	s.requestCheckpoint() // if the replay has filled the memory table, writes wait for one
	go s.runCheckpoints()
	s.rankBuilds.Go(s.runRankBuilds)
	return s, nil
}

// removeObsoleteSegments removes the log that the data file no longer needs, which a run leaves behind if it
// dies between a flush and its Trim. On a full disk no checkpoint can do that, since it needs room first.
func (s *Store) removeObsoleteSegments() error {
	// That flush may be readable and not yet durable. If a power cut took it, the segments would be needed again.
	err := s.engine.Sync()
	if err == nil {
		err = wal.RemoveSegmentsBefore(s.cfg.LogDir, s.firstSegment())
	}
	if disk.OutOfSpace(err) { // the store can still serve reads, and its next checkpoint removes them
		return nil
	}
	return err
}

// Close checkpoints the store, so that the next Open has nothing to replay.
func (s *Store) Close() error {
	close(s.stop)
	<-s.stopped
	s.rankBuilds.Wait()
	err := s.lastCheckpoint()
	s.log.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.broken = errClosed
	if s.engine == nil {
		return err
	}
	return errors.Join(err, s.engine.Close())
}

// lastCheckpoint flushes everything, unless the store is broken or the disk hangs. A log that has failed is
// no reason to skip it: with a SyncInterval, memory may then have the only copy of acknowledged writes.
func (s *Store) lastCheckpoint() error {
	if err := s.brokenBy(); err != nil {
		return err
	}
	if s.log.Stuck() {
		return wal.ErrStuck
	}
	return s.checkpoint(everything)
}

// brokenBy returns what has broken the store, or nil.
func (s *Store) brokenBy() error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.broken
}

// Err returns why the store takes no writes at present, or nil.
func (s *Store) Err() error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.broken != nil {
		return s.broken
	}
	return s.log.Trouble()
}

// Observe has changed called for each key that changes. It runs with the store locked.
func (s *Store) Observe(changed func(record.Position)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.observer = changed
}

// WhenDurable calls done once everything up to seq is as durable as the store
// is configured to make it, or never will be. done must not block.
func (s *Store) WhenDurable(seq Seq, pace Pace, done func(error)) { s.log.WhenDurable(seq, pace, done) }

// Await is WhenDurable for callers that can block.
func (s *Store) Await(seq Seq, deadline time.Time) error { return s.log.Await(seq, deadline) }

// Sync waits until all that has been merged is synced, whatever the SyncInterval.
func (s *Store) Sync(deadline time.Time) error {
	var seq Seq
	err := s.exclusively(func(*Writer) (err error) {
		seq, err = s.log.Append(logDeltas, nil, Prompt, true)
		return err
	})
	if err != nil {
		return err
	}
	return s.Await(seq, deadline)
}

func (s *Store) slot(slot ring.Slot) *slotState {
	if s.slots[slot] == nil {
		s.slots[slot] = new(slotState)
	}
	return s.slots[slot]
}

// changeSlot returns a slot's state and marks it for the next checkpoint.
func (s *Store) changeSlot(slot ring.Slot) *slotState {
	s.dirty.Add(slot)
	return s.slot(slot)
}

// changeDigest takes old out of a slot's digest, and puts now in. Nothing else may change that.
func (s *Store) changeDigest(st *slotState, old, now record.Digest) {
	change := now.Sub(old)
	st.digest = st.digest.Add(change)
	s.digest = s.digest.Add(change)
}

// LogAtStart returns where the log ended when the store was opened: a segment's number, and a length.
func (s *Store) LogAtStart() (segment, offset uint64) {
	return s.logAtStart.Segment, uint64(s.logAtStart.Synced)
}

// LogEnd returns where the synced part of the log ends. No later LogAtStart is before that, unless files were
// restored or cut short. It does not wait for the store or the disk.
func (s *Store) LogEnd() (segment, offset uint64) {
	end := s.log.SyncedEnd()
	return end.Segment, uint64(end.Synced)
}

func (s *Store) logConfig() wal.Config {
	return wal.Config{
		Dir: s.cfg.LogDir, DataFile: s.cfg.DataFile, MustExist: s.cfg.MustExist, SyncInterval: s.cfg.SyncInterval,
		Logger: s.cfg.Logger, Syncs: s.metrics.syncs,
	}
}

func (cfg Config) engineConfig() engine.Config {
	return engine.Config{Kind: cfg.Engine, Path: cfg.DataFile, MemoryBytes: cfg.MemtableBytes, Logger: cfg.Logger}
}
