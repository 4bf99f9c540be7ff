package hintstore

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"time"

	"dynonode/internal/disk"
	"dynonode/internal/frame"
	"dynonode/internal/wait"
)

const (
	batchBytes = 256 << 10
	// pollInterval is how often a backlog looks for its peer, and for expired hints.
	pollInterval = time.Second
	// linger lets a trickle of hints gather into batches.
	linger     = 20 * time.Millisecond
	minBackoff = 100 * time.Millisecond
	maxBackoff = 5 * time.Second
)

// drainer takes hints off the head of one segment.
type drainer struct {
	*segment
	cfg    *Config
	random *rand.Rand

	nextExpiry   instant // the hint at the head does not expire before this
	backoff      time.Duration
	readFailures int
	nextCompact  instant // holds off a compaction after one has failed
}

func newDrainer(seg *segment) *drainer {
	random := rand.New(rand.NewPCG(uint64(seg.store.clock.anchor), uint64(seg.peer)))
	return &drainer{segment: seg, cfg: &seg.store.cfg, random: random}
}

func (d *drainer) run(ctx context.Context) {
	for ctx.Err() == nil {
		if d.snapshot().end == 0 {
			d.nextExpiry = 0
			select {
			case <-d.filled:
			case <-ctx.Done():
			}
			continue
		}
		retryIn, err := d.step(ctx)
		if err != nil {
			d.readFailed(ctx, err)
		} else {
			d.readFailures = 0
		}
		d.compactIfWasteful(ctx)
		select {
		case <-time.After(retryIn):
		case <-d.woken:
			d.backoff = 0
		case <-ctx.Done():
		}
	}
}

// step drops the expired hints at the head and ships one batch. It returns when to try again
// unless a peer comes back first, or the error of a read.
func (d *drainer) step(ctx context.Context) (time.Duration, error) {
	if err := d.sweep(ctx); err != nil || d.snapshot().end == 0 {
		return 0, err
	}
	if !d.cfg.Ready(d.peer) {
		return pollInterval, nil
	}
	b, err := d.read(true)
	if err != nil {
		return 0, err
	}
	return d.ship(ctx, b), nil
}

func (d *drainer) sweep(ctx context.Context) error {
	for d.nextExpiry <= d.store.clock.now() && d.snapshot().end > 0 && ctx.Err() == nil {
		b, err := d.read(false)
		if err != nil {
			return err
		}
		d.finish(b)
	}
	return nil
}

// ship sends a batch, and then rests as long as it has worked. That leaves at least half of the
// peer's time to clients, so Wake does not end the rest.
func (d *drainer) ship(ctx context.Context, b batch) (retryIn time.Duration) {
	start := time.Now()
	if b.live > 0 {
		if err := d.cfg.Ship(ctx, d.peer, b.payloads); err != nil {
			if d.backoff == 0 && ctx.Err() == nil {
				d.log.Warn("could not ship hints; will try again", "err", err)
			}
			d.backoff = min(max(2*d.backoff, minBackoff), maxBackoff)
			return d.backoff/2 + time.Duration(d.random.Int64N(int64(d.backoff/2)))
		}
	}
	d.backoff = 0
	d.finish(b)
	rest := min(time.Since(start), maxBackoff)
	if b.last {
		rest = max(rest, linger)
	}
	wait.For(ctx, rest)
	return 0
}

func (d *drainer) finish(b batch) {
	d.store.metrics.delivered.Add(float64(b.live))
	d.store.metrics.expired.Add(float64(b.expired))
	d.nextExpiry = b.nextExpiry
	d.consume(b.end, b.live+b.expired)
}

// readFailed gives up the hints, or rests before the next try. The tries are counted, so Wake does not end that rest.
func (d *drainer) readFailed(ctx context.Context, err error) {
	d.readFailures++
	if errors.Is(err, frame.ErrBroken) || d.readFailures >= maxReadFailures && disk.Shortage(err) == "" {
		d.readFailures = 0
		d.nextExpiry = 0
		d.abandon(err)
		return
	}
	if d.readFailures == 1 {
		d.log.Warn("could not read hints; will try again", "err", err)
	}
	wait.For(ctx, retryInterval)
}

// batch is a run of hints from the head of a segment.
type batch struct {
	payloads      []byte // of the live ones
	live, expired int64
	end           int64
	last          bool    // nothing followed it
	nextExpiry    instant // of the hint that follows; zero if unknown
}

// read returns about batchBytes of hints, and at least one. Unless takeLive is
// set, it stops before the first live one, even if that leaves it empty.
func (d *drainer) read(takeLive bool) (batch, error) {
	e := d.snapshot()
	now := d.store.clock.now()
	r := frame.NewReader(e.file, e.head, e.end)
	for b := (batch{end: e.head}); ; b.end = r.Offset() {
		h, err := readHint(r)
		if err != nil {
			b.last = errors.Is(err, io.EOF)
			if b.last || b.end > e.head {
				err = nil // the next read meets any error again, with nothing before it
			}
			return b, err
		}
		deadline := e.deadline(h, b.end, d.cfg.TTL)
		if deadline > now && !takeLive || b.end > e.head && r.Offset()-e.head > batchBytes {
			b.nextExpiry = deadline
			return b, nil
		}
		switch {
		case deadline > now:
			b.payloads = append(b.payloads, h.payload...)
			b.live++
		case deadline > e.replayTime: // the replay has counted the others
			b.expired++
		}
	}
}
