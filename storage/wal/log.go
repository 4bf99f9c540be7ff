package wal

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"dynonode/internal/disk"
	"dynonode/internal/frame"
	"dynonode/internal/wait"
	"dynonode/internal/wire"
)

const (
	// maxPending is how far appends may run ahead of the disk before they wait.
	maxPending = 32 << 20
	// maxSpare is the largest buffer that is kept for reuse.
	maxSpare = 4 << 20
	// StuckAfter is how long one write may take before appends are refused, so
	// that the other replicas take over from a disk that hangs.
	StuckAfter = 2 * time.Second
	// syncDelay is the longest that an Unhurried record waits for others to share a sync with.
	syncDelay = 5 * time.Millisecond
)

var (
	// ErrBusy reports that the disk has not caught up by a deadline.
	ErrBusy = errors.New("writes are arriving faster than the disk takes them")
	// ErrStuck reports a write that the disk has sat on for StuckAfter.
	ErrStuck  = errors.New("the disk does not answer")
	errClosed = errors.New("the store is closed")
)

// Config is what a Log needs.
type Config struct {
	Dir disk.Dir
	// DataFile is what says where the log starts. Errors name it.
	DataFile string
	// MustExist makes it an error to find no log.
	MustExist bool
	// SyncInterval is how long written records may stay unsynced. With zero, each is synced before it counts as durable.
	SyncInterval time.Duration

	Logger *slog.Logger
	// Syncs is told the seconds that each sync takes.
	Syncs prometheus.Observer
}

// Seq numbers the records of the log, from 1, since the store was opened.
type Seq uint64

// Pace says whether anybody is waiting for a record to be durable.
type Pace bool

// An Unhurried record is written with the next Prompt one, or after a few milliseconds.
const (
	Prompt    Pace = false
	Unhurried Pace = true
)

type waiter struct {
	seq  Seq
	done func(error)
}

// rotationRequest asks for a new segment. first, unless it is nil, is a record to start it with.
type rotationRequest struct {
	first  []byte
	result chan rotation
}

type rotation struct {
	segment uint64
	err     error
}

// Log is the group-committing writer. Appends gather in memory, and one
// goroutine writes and syncs all that has gathered, again and again.
//
// Once a write or sync has failed, nobody knows what the file holds. The log
// then refuses appends until a checkpoint has made them durable another way.
type Log struct {
	cfg   Config
	size  atomic.Int64 // of the present segment
	older atomic.Int64 // of the others

	wake      chan struct{}
	overdue   *time.Timer // wakes the writer for Unhurried records
	rotations chan rotationRequest
	stop      chan struct{}
	stopped   chan struct{}

	// These belong to the writing goroutine.
	segment *segment
	spare   []byte
	ready   []waiter

	mu       sync.Mutex
	pending  []byte    // room for a sync record, then records
	writing  time.Time // when the write in progress began, or zero
	mustSync bool      // a pending record needs a sync even with a SyncInterval
	appended Seq
	taken    Seq // by the writer
	durable  Seq
	end      End // of what is synced
	waiters  []waiter
	err      error
	sizes    map[uint64]int64 // of the older segments
}

// Start returns a log even with an error. It then has no segment to write to until it is rotated.
func Start(cfg Config, found Replayed) (*Log, error) {
	l := &Log{
		cfg: cfg, sizes: map[uint64]int64{},
		wake: make(chan struct{}, 1), rotations: make(chan rotationRequest),
		stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	for number, size := range found.sizes {
		l.noteOlder(number, size)
	}
	err := found.noRoom // nothing may be appended that rests on records which a power cut can take
	if err == nil {
		l.segment, err = createSegment(cfg.Dir, found.durable)
	}
	if err != nil {
		l.segment = &segment{End: found.durable, written: found.durable.Synced}
	}
	l.end = l.segment.End
	l.overdue = time.AfterFunc(time.Hour, func() { wait.Signal(l.wake) })
	l.overdue.Stop()
	go l.run()
	return l, err
}

// Append adds a record. mustSync has it synced whatever the SyncInterval.
func (l *Log) Append(kind byte, body []byte, pace Pace, mustSync bool) (Seq, error) {
	return l.Encode(kind, pace, mustSync, func(b []byte) []byte { return wire.Append(b, body) })
}

// Encode is Append for a body that is written straight into the log's buffer.
func (l *Log) Encode(kind byte, pace Pace, mustSync bool, appendBody func([]byte) []byte) (Seq, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.troubleLocked(); err != nil {
		return 0, err
	}
	if len(l.pending) == 0 {
		l.pending = append(l.pending, make([]byte, SyncRecordSize)...)
		if pace == Unhurried {
			l.overdue.Reset(syncDelay)
		}
	}
	if pace == Prompt {
		wait.Signal(l.wake)
	}
	start := len(l.pending)
	l.pending = appendBody(append(frame.Begin(l.pending), kind))
	frame.End(l.pending, start)
	l.mustSync = l.mustSync || mustSync
	l.appended++
	return l.appended, nil
}

// AwaitRoom waits while too much is pending.
func (l *Log) AwaitRoom(deadline time.Time) error {
	l.mu.Lock()
	crowded := len(l.pending) > maxPending
	seq := l.appended
	l.mu.Unlock()
	if crowded {
		return l.Await(seq, deadline)
	}
	return nil
}

// WhenDurable calls done, which must not block, once everything up to seq is durable or never will be.
func (l *Log) WhenDurable(seq Seq, pace Pace, done func(error)) {
	l.mu.Lock()
	durable := seq <= l.durable
	err := l.err
	if !durable && err == nil {
		l.waiters = append(l.waiters, waiter{seq, done})
		if pace == Prompt && seq > l.taken {
			wait.Signal(l.wake)
		}
	}
	l.mu.Unlock()
	if durable {
		done(nil)
	} else if err != nil {
		done(err)
	}
}

// Await is WhenDurable for callers that can block.
func (l *Log) Await(seq Seq, deadline time.Time) error {
	result := make(chan error, 1)
	l.WhenDurable(seq, Prompt, func(err error) { result <- err })
	if len(result) > 0 {
		return <-result
	}
	select {
	case err := <-result:
		return err
	case <-time.After(time.Until(deadline)):
		return ErrBusy
	}
}

// SyncedEnd returns where the synced part ends.
func (l *Log) SyncedEnd() End {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.end
}

// SegmentBytes returns the size of the segment that is being written.
func (l *Log) SegmentBytes() int64 { return l.size.Load() }

// Bytes returns the size of all segments.
func (l *Log) Bytes() int64 { return l.size.Load() + l.older.Load() }

func (l *Log) noteOlder(number uint64, size int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.older.Add(size - l.sizes[number])
	l.sizes[number] = size
}

// Trim removes the segments before first.
func (l *Log) Trim(first uint64) error {
	l.mu.Lock()
	for number, size := range l.sizes {
		if number < first {
			delete(l.sizes, number)
			l.older.Add(-size)
		}
	}
	l.mu.Unlock()
	return RemoveSegmentsBefore(l.cfg.Dir, first)
}

// Failure returns why appends are refused until Resume, or nil.
func (l *Log) Failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// FailedAfter reports whether the log has failed, with everything up to seq durable.
func (l *Log) FailedAfter(seq Seq) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err != nil && seq <= l.durable
}

// Trouble is Failure, or a write that the disk has sat on for too long.
func (l *Log) Trouble() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.troubleLocked()
}

func (l *Log) troubleLocked() error {
	if l.err == nil && l.stuckLocked() {
		return ErrStuck
	}
	return l.err
}

// Stuck reports whether the disk has sat on a write for too long.
func (l *Log) Stuck() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stuckLocked()
}

func (l *Log) stuckLocked() bool { return !l.writing.IsZero() && time.Since(l.writing) > StuckAfter }

// Fail refuses appends from now on, and fails all who wait.
func (l *Log) Fail(err error) {
	l.mu.Lock()
	waiters := l.waiters
	first := l.err == nil
	l.waiters = nil
	l.pending = nil
	l.writing = time.Time{}
	if first {
		l.err = err
	}
	l.mu.Unlock()
	if first && !errors.Is(err, errClosed) {
		l.cfg.Logger.Error(disk.Diagnosis(err)+": this node stores nothing for now, and tries again every second", "err", err)
	}
	for _, w := range waiters {
		w.done(err)
	}
}

// Resume ends the failure, after a checkpoint of all that was appended.
func (l *Log) Resume() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.err = nil
	l.durable = l.appended
	l.cfg.Logger.Info("the disk works again, and this node stores writes")
}

// Rotate starts a new segment and returns its number. It works even while the log refuses
// appends, and first, a kind and a body or else nil, is then the only way to add a record.
func (l *Log) Rotate(first []byte) (uint64, error) {
	result := make(chan rotation, 1)
	l.rotations <- rotationRequest{first, result}
	r := <-result
	return r.segment, r.err
}

// Close syncs what is pending, and refuses all else.
func (l *Log) Close() {
	close(l.stop)
	<-l.stopped
	l.Fail(errClosed)
	l.segment.close()
}
