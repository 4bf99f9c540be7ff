package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"dynonode/internal/progress"
)

const (
	// The cluster has caught up once its lag is under caughtUpLag. It is safe to switch once it has
	// all of a source that has taken no write for quietTime.
	caughtUpLag = time.Second
	quietTime   = 2 * time.Second
	// After an interrupt the cluster has drainTime to catch up, and a source that is away graceTime to return.
	drainTime = 30 * time.Second
	graceTime = 2 * time.Second

	statusPeriod = 25 * time.Millisecond
)

var errInterruptedEarly = errors.New("interrupted before the snapshot was loaded: the copy is incomplete")

// phase is what the operator has last been told.
type phase uint8

const (
	behind phase = iota
	caughtUp
	safeToSwitch
)

// follower drives a follow: a link receives, a parser cuts the stream into changes, an applier
// brings them into the cluster through a fence, and a gauge tells how far behind that is.
type follower struct {
	// ctx ends the work. The operator's interrupt ends it at once only while there is no whole copy.
	ctx       context.Context
	abort     context.CancelCauseFunc
	interrupt context.Context
	from      Endpoint
	target    *target
	monitor   Monitor
	link      *link
	applier   *applier // nil until the first snapshot has come

	// foreignKeys is set if the cluster was not empty at the start.
	foreignKeys bool

	phase phase
	// drops counts those of the link that have been reported.
	drops int
	// lastWrite is when the applier's count of writes last rose, to writes.
	writes    int64
	lastWrite time.Time
	// interrupted is zero until an interrupt has been seen.
	interrupted time.Time
}

// Follow attaches to a Redis as a replica, copies its snapshot, and then applies its writes
// until ctx ends. It succeeds if the cluster then has every write from before that moment.
func Follow(ctx context.Context, from, to Endpoint, monitor Monitor) (Report, error) {
	f := &follower{interrupt: ctx, from: from, monitor: monitor, link: newLink(from)}
	f.ctx, f.abort = context.WithCancelCause(context.WithoutCancel(ctx))
	var linking sync.WaitGroup
	defer linking.Wait()
	defer f.abort(nil)

	var err error
	f.abortably(func() { f.target, err = f.connect(to) })
	if err != nil {
		return Report{}, err
	}
	defer f.target.close()
	linking.Go(func() { f.abort(f.link.run(f.ctx)) })
	for err = errSuperseded; errors.Is(err, errSuperseded); {
		err = f.followHistory()
	}
	if cause := context.Cause(f.ctx); err != nil && cause != nil {
		err = cause
	}
	if f.applier == nil {
		return Report{}, err
	}
	f.abort(nil)
	f.applier.close()
	if removalErr := f.applier.fence.remove(); removalErr != nil {
		monitor.Note(fmt.Sprintf("the key %q may be left in database %d: %v", f.applier.fence.marker, markerDB, removalErr))
	}
	report := f.applier.writer.report
	report.Writes = f.applier.writes
	return report, err
}

// abortably does work that an interrupt ends at once.
func (f *follower) abortably(work func()) {
	stop := context.AfterFunc(f.interrupt, func() { f.abort(errInterruptedEarly) })
	defer stop()
	work()
}

// connect checks both sides before the source is put to the cost of a snapshot.
func (f *follower) connect(to Endpoint) (*target, error) {
	source, err := f.from.connect(f.ctx)
	if err != nil {
		return nil, err
	}
	defer source.close()
	if source.isNode {
		return nil, fmt.Errorf("%s is a dynonode, which has no stream to follow: import without --follow", f.from.Addr)
	}
	if err := source.checkFresh(); err != nil {
		return nil, err
	}
	if _, err := source.ask(words("ROLE")); refused(err) {
		return nil, forbidsReplication(f.from.Addr, "ROLE", err)
	}
	t, err := openTarget(f.ctx, to)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(checkDistinct(source, t.conn), f.noteExistingKeys(t.conn)); err != nil {
		t.close()
		return nil, err
	}
	return t, nil
}

func (f *follower) noteExistingKeys(c *conn) error {
	sizes, err := c.databases()
	var keys int64
	for _, size := range sizes {
		keys += size
	}
	f.foreignKeys = keys > 0
	if f.foreignKeys {
		f.monitor.Note(fmt.Sprintf("the cluster is not empty: of its %s keys, those that the source lacks will stay", humanize.Comma(keys)))
	}
	return err
}

// followHistory loads the next snapshot and applies its stream. It returns nil after an interrupt.
func (f *follower) followHistory() error {
	var h *history
	var snapshot *rdbFile
	var err error
	f.abortably(func() {
		if h, err = f.awaitHistory(); err == nil {
			snapshot, err = f.load(h)
		}
	})
	if err != nil {
		return err
	}
	f.monitor.Note("the snapshot is loaded: following the writes of " + f.from.Addr)
	f.phase = behind
	f.lastWrite = time.Now()

	ctx, stop := context.WithCancel(f.ctx)
	var helpers sync.WaitGroup
	p := newParser(h, snapshot.streamDB)
	g := new(gauge)
	helpers.Go(func() { p.run(ctx) })
	helpers.Go(func() { g.run(ctx, f.from) })
	err = f.applyStream(h, p, g)
	stop()
	if !errors.Is(err, errSuperseded) {
		f.abort(cmp.Or(err, context.Canceled)) // before the link can take the closed stream for a failure
	}
	h.stream.close(context.Canceled)
	helpers.Wait()
	return err
}

func (f *follower) awaitHistory() (*history, error) {
	ticker := time.NewTicker(statusPeriod)
	defer ticker.Stop()
	for {
		select {
		case h := <-f.link.histories:
			return h, nil
		case <-f.ctx.Done():
			return nil, context.Cause(f.ctx)
		case <-ticker.C:
			f.monitor.Update(progress.State{Stage: "receiving the snapshot", Unit: progress.Bytes, Done: f.link.downloaded.Load()})
		}
	}
}

func (f *follower) load(h *history) (*rdbFile, error) {
	defer h.snapshot.close()
	snapshot, err := openRDB(f.ctx, h.snapshot.File, "the snapshot of "+f.from.Addr, f.monitor)
	switch {
	case err != nil:
		return nil, err
	case f.applier == nil:
		fence, err := newFence(f.target, h.id)
		if err != nil {
			return nil, err
		}
		f.applier = newApplier(f.ctx, f.from, fence, f.monitor)
		f.applier.foreignKeys = f.foreignKeys
	case !h.sameData:
		return nil, fmt.Errorf("%s has restarted or been replaced, and may have lost data: the cluster keeps what it has", f.from.Addr)
	default:
		f.monitor.Note(f.from.Addr + " no longer has the writes that were missed, so all is copied again: a larger repl-backlog-size avoids that")
	}
	return snapshot, f.applier.load(snapshot, h.start, f.monitor)
}

func (f *follower) applyStream(h *history, p *parser, g *gauge) error {
	ticker := time.NewTicker(statusPeriod)
	defer ticker.Stop()
	for a := f.applier; ; {
		var fetchErr error
		if f.link.status().history == h {
			fetchErr = a.fetchSuspects()
		}
		if err := f.gather(p, ticker.C); err != nil {
			return err
		}
		if err := a.commit(); err != nil {
			return err
		}
		h.applied.Store(a.applied)
		if done, err := f.assess(h, g, fetchErr); done {
			return err
		}
	}
}

// gather fills the applier's batch with the changes that are at hand. It waits for the first
// until the next tick. So a lone write goes at once, and batches grow with the load.
func (f *follower) gather(p *parser, tick <-chan time.Time) error {
	for first := true; !f.applier.mustCommit() && (first || len(p.changes) > 0); first = false {
		select {
		case <-tick:
			if first {
				return context.Cause(f.ctx)
			}
		case c, open := <-p.changes:
			if !open {
				return p.err
			}
			p.taken(c)
			if err := f.applier.add(c); err != nil {
				return err
			}
		}
	}
	return nil
}

// assess tells the operator how things stand, and reports whether the follow is at its end.
func (f *follower) assess(h *history, g *gauge, fetchErr error) (done bool, _ error) {
	a := f.applier
	now := time.Now()
	link := f.link.status()
	if link.drops > f.drops {
		f.drops = link.drops
		f.monitor.Note(fmt.Sprintf("the link to the source was lost, and is being made again: %v", link.cause))
	}
	if a.writes != f.writes {
		f.writes = a.writes
		f.lastWrite = now
	}
	linked := link.history == h
	asOf := g.currentAsOf(a.applied, linked)
	isExact := a.suspects.count() == 0
	switch {
	case now.Sub(asOf) >= caughtUpLag || !linked:
		f.enter(behind)
	case isExact && asOf.Sub(f.lastWrite) >= quietTime:
		f.enter(safeToSwitch)
	default:
		f.enter(caughtUp)
	}
	f.monitor.Update(progress.State{Stage: "following", Detail: f.describe(now, asOf, linked, fetchErr)})

	if f.interrupt.Err() != nil && f.interrupted.IsZero() {
		f.interrupted = now
	}
	switch waited := now.Sub(f.interrupted); {
	case f.interrupted.IsZero():
		return false, nil
	case isExact && asOf.After(f.interrupted):
		if f.lastWrite.After(f.interrupted) {
			f.monitor.Note("the source may still be taking writes: those after the interrupt are not copied")
		}
		return true, nil
	case !linked && waited > graceTime && now.Sub(f.lastWrite) > graceTime:
		return true, errors.New("interrupted while the source is away: the cluster has all that was received, and may lack later writes")
	case waited > drainTime:
		return true, errors.New("interrupted while the cluster is behind the source: it lacks some writes")
	}
	return false, nil
}

func (f *follower) enter(next phase) {
	previous := f.phase
	f.phase = next
	switch {
	case next == previous:
	case next == safeToSwitch && f.applier.writer.report.Problems > 0:
		f.monitor.Note("the source is quiet and all of its writes are applied, but the problems above are missing from the cluster")
	case next == safeToSwitch:
		f.monitor.Note(fmt.Sprintf("safe to switch: the cluster has every write, and the source has taken none for %s. "+
			"Interrupt this command, then send the clients to the cluster", quietTime))
	case previous == safeToSwitch && next == caughtUp:
		f.monitor.Note("do not switch yet: the source is taking writes again")
	case previous == safeToSwitch:
		f.monitor.Note("do not switch yet: the cluster may be behind the source")
	case next == caughtUp:
		f.monitor.Note("caught up: to switch, stop the source's writers")
	}
}

func (f *follower) describe(now, asOf time.Time, linked bool, fetchErr error) string {
	lag := "not known yet"
	if !asOf.IsZero() {
		lag = now.Sub(asOf).Round(time.Millisecond).String()
	}
	text := fmt.Sprintf("lag %s, %s writes applied", lag, humanize.Comma(f.writes))
	if n := f.applier.suspects.count(); n > 0 {
		text += fmt.Sprintf(", %s keys to copy again", humanize.Comma(int64(n)))
	}
	switch {
	case !linked:
		text += ", the link is down"
	case fetchErr != nil:
		text += fmt.Sprintf(" (%v)", fetchErr)
	}
	return text
}
