//go:build pebble

package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"dynonode/internal/disk"
	"dynonode/internal/wire"
)

// Built is those that this program was built with.
var Built = []Kind{Bolt, Pebble}

// pebbleDir keeps the tables in one Pebble database. A row's key follows its table's
// number or, in a collection, the number of tables and the collection's name behind its length.
type pebbleDir struct {
	cfg      Config
	path     string
	troubles troubles
	used     atomic.Int64
	// corruption is what a compaction has met. It would meet it again and again.
	corruption  atomic.Pointer[error]
	lastWarning atomic.Int64 // in Unix nanoseconds

	// mu is held to replace db, and by each snapshot.
	mu sync.RWMutex
	db *pebble.DB // nil if it could not be opened again
	// cramped means that db is open for reading only, because the disk was full.
	cramped bool

	// unfinished delivers the outcome of work that has outlasted its await.
	unfinished chan error
	// updated is set by the first update since openPebble.
	updated bool
	// changed is set by an update since the last reclaim.
	changed     bool
	nextReclaim time.Time
}

func tablePrefix(t Table) []byte { return []byte{byte(t)} }

func elementsPrefix(name []byte) []byte { return wire.AppendBytes(tablePrefix(tables), name) }

// prefixEnd is above every key that a table has.
func prefixEnd(prefix []byte) []byte {
	end := bytes.Clone(prefix)
	for end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}

func openPebble(cfg Config, access Access) (Engine, error) {
	p := &pebbleDir{cfg: cfg, path: cfg.Path, changed: true}
	var err error
	if access == ReadOnly {
		err = p.open(ReadOnly)
	} else {
		err = p.openForWriting()
		p.cramped = disk.OutOfSpace(err) && p.open(ReadOnly) == nil
	}
	switch {
	case err == nil || p.cramped:
		if err := checkFormat(p, p.path); err != nil {
			return nil, errors.Join(err, p.Close())
		}
		return p, nil
	case strings.Contains(err.Error(), "unknown format major version"): // Pebble has no error value for it
		return nil, fmt.Errorf("%s has a later format than this version of dynonode reads: %w", p.path, err)
	case errors.Is(err, syscall.EAGAIN) || strings.Contains(err.Error(), "lock held by current process"):
		return nil, errInUse(p.path)
	}
	return nil, disk.Damaged(p.path, err)
}

func (p *pebbleDir) openForWriting() error {
	if err := os.MkdirAll(p.path, 0o700); err != nil {
		return err
	}
	if err := hasRoom(p.path); err != nil {
		return err
	}
	return p.open(ReadWrite)
}

func (p *pebbleDir) open(access Access) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // see pebbleLogger.Fatalf
			err = fmt.Errorf("%v", cause)
		}
	}()
	files := patientFS{FS: vfs.Default, troubles: &p.troubles, opened: new(atomic.Bool)} // the log notices a disk that hangs
	memory := p.cfg.MemoryBytes
	options := &pebble.Options{
		FS:                 files,
		ReadOnly:           access == ReadOnly,
		FormatMajorVersion: pebble.FormatColumnarBlocks,
		DisableWAL:         true, // the store's own log covers all that is not flushed
		CacheSize:          int64(memory / 2),
		MemTableSize:       uint64(min(max(memory/16, 1<<20), 1<<30)),
		LBaseMaxBytes:      int64(max(2*memory, 64<<20)),
		Logger:             pebbleLogger{p.cfg.Logger},
		EventListener: &pebble.EventListener{
			DataCorruption:  func(pebble.DataCorruptionInfo) {}, // the read returns it; the default ends the process
			BackgroundError: func(err error) { p.noteFailure(err, access) },
		},
	}
	options.TargetFileSizes[0] = 16 << 20
	for i := range options.Levels {
		options.Levels[i].FilterPolicy = bloom.FilterPolicy(10)
		options.Levels[i].Compression = func() *sstable.CompressionProfile { return sstable.NoCompression }
	}
	p.db, err = pebble.Open(p.path, options)
	if err != nil {
		return err
	}
	files.opened.Store(true)
	p.measure()
	return nil
}

// noteFailure hears of a flush or a compaction that has failed.
func (p *pebbleDir) noteFailure(err error, access Access) {
	const warningPause = time.Minute
	if pebble.IsCorruptionError(err) {
		err = disk.Damaged(p.path, err)
		if access == ReadWrite { // a salvage must go on reading
			p.corruption.Store(&err)
		}
	} else if now := time.Now().UnixNano(); now-p.lastWarning.Load() >= int64(warningPause) {
		p.lastWarning.Store(now)
		p.cfg.Logger.Error(disk.Diagnosis(err)+": Pebble cannot finish its background work", "err", err)
	}
	p.troubles.report(err)
}

// makeWritable opens the database again once there is room, if it was opened on a full disk.
func (p *pebbleDir) makeWritable() error {
	if !p.cramped {
		return nil
	}
	if err := hasRoom(p.path); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.db != nil {
		_ = p.db.Close() // it was only read
		p.db = nil
	}
	if err := p.open(ReadWrite); err != nil {
		return errors.Join(err, p.open(ReadOnly))
	}
	p.cramped = false
	return nil
}

// await runs work that may wait for the disk. If the disk holds Pebble up meanwhile, it returns that
// trouble at once and lets the work go on. The next call waits for it first, which keeps updates in order.
func (p *pebbleDir) await(work func() error) error {
	trouble := p.troubles.upcoming()
	if p.unfinished != nil {
		select {
		case <-p.unfinished: //nolint:errcheck // its caller was told that it had failed, and repeats it
		case <-trouble.happened:
			return trouble.err
		}
	}
	outcome := make(chan error, 1)
	p.unfinished = outcome
	go func() { outcome <- work() }()
	select {
	case err := <-outcome:
		p.unfinished = nil
		return err
	case <-trouble.happened:
		return trouble.err
	}
}

// measure is called only where a wait does no harm: Pebble gives no metrics while it writes its manifest.
func (p *pebbleDir) measure() { p.used.Store(p.db.Metrics().Total().TablesSize) }

type pebbleLogger struct{ *slog.Logger }

func (l pebbleLogger) Infof(format string, args ...any)  { l.Debug(fmt.Sprintf(format, args...)) }
func (l pebbleLogger) Errorf(format string, args ...any) { l.Error(fmt.Sprintf(format, args...)) }
func (l pebbleLogger) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func (p *pebbleDir) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("write to %s: %w", p.path, err)
}

func (p *pebbleDir) Expect(int)       {}
func (p *pebbleDir) UsedBytes() int64 { return p.used.Load() }

func (p *pebbleDir) Sync() error {
	if !p.updated { // a flush would need room for a new manifest
		return p.explain(syncManifests(p.path))
	}
	return p.explain(p.await(func() error {
		defer p.measure()
		return p.db.Flush()
	}))
}

// Close returns at once if the disk holds Pebble up. The database is then closed in the background, which frees its
// lock for the next open. The store's log has all that is not flushed.
func (p *pebbleDir) Close() error {
	if p.db == nil {
		return nil
	}
	closeOnce := sync.OnceValue(p.db.Close)
	for {
		err := p.await(closeOnce)
		if errors.As(err, new(*disk.Damage)) { // a compaction that meets damage holds nothing up
			continue
		}
		if unfinished := p.unfinished; unfinished != nil {
			go func() {
				<-unfinished    //nolint:errcheck // its caller was told that it had failed
				_ = closeOnce() // nobody waits for the outcome
			}()
		}
		return err
	}
}

// Reclaim rewrites everything, and so takes a tenth of the time at most.
func (p *pebbleDir) Reclaim() error {
	start := time.Now()
	compact := p.changed && !start.Before(p.nextReclaim)
	err := p.await(func() error {
		defer p.measure()
		if !compact {
			return nil
		}
		return p.db.Compact(context.Background(), tablePrefix(Meta), tablePrefix(tables+1), false)
	})
	if compact {
		p.changed = err != nil
		p.nextReclaim = start.Add(10 * time.Since(start))
	}
	return p.explain(err)
}

func (p *pebbleDir) Update(work func(Changes) error) error {
	if err := p.makeWritable(); err != nil {
		return p.explain(err)
	}
	// The work reads what earlier updates have written.
	if err := p.await(func() error { return nil }); err != nil {
		return p.explain(err)
	}
	p.updated = true
	p.changed = true
	c := &pebbleChanges{view: pebbleView{dir: p}, batch: p.db.NewBatch()}
	if err := cmp.Or(work(c), c.view.Close()); err != nil {
		return errors.Join(err, c.batch.Close())
	}
	return p.explain(p.await(func() error {
		defer c.batch.Close()
		return c.batch.Commit(pebble.NoSync)
	}))
}

type pebbleChanges struct {
	view  pebbleView
	batch *pebble.Batch
	key   []byte
}

func (c *pebbleChanges) Get(t Table, key []byte) []byte { return c.view.Table(t).Get(key).Value }

func (c *pebbleChanges) Set(t Table, key, value []byte) error {
	c.key = append(append(c.key[:0], byte(t)), key...)
	return c.write(value)
}

func (c *pebbleChanges) SetElement(name, key, value []byte) error {
	c.key = append(wire.AppendBytes(append(c.key[:0], byte(tables)), name), key...)
	return c.write(value)
}

func (c *pebbleChanges) write(value []byte) error {
	if value == nil {
		return c.batch.Delete(c.key, nil)
	}
	return c.batch.Set(c.key, value, nil)
}

// DropElements looks first: every new collection asks for it, and range deletions slow all reads down.
func (c *pebbleChanges) DropElements(name []byte) error {
	defer c.view.Close() // its failure stays
	if prefix := elementsPrefix(name); c.view.Elements(name).From(nil, false)().Key != nil {
		return c.batch.DeleteRange(prefix, prefixEnd(prefix), nil)
	}
	return nil
}

// pebbleView copies what it reads.
type pebbleView struct {
	dir  *pebbleDir
	open []*pebble.Iterator
	// locked means that the view holds dir.mu.
	locked bool
	err    error
}

func (p *pebbleDir) Snapshot() Snapshot {
	p.mu.RLock()
	v := &pebbleView{dir: p, locked: true}
	if p.db == nil {
		v.err = fmt.Errorf("%s is not open", p.path)
	} else if corruption := p.corruption.Load(); corruption != nil {
		v.err = *corruption
	}
	return v
}

func (v *pebbleView) Table(t Table) Rows        { return pebbleRows{v, tablePrefix(t)} }
func (v *pebbleView) Elements(name []byte) Rows { return pebbleRows{v, elementsPrefix(name)} }

// parallelReads is how many rows a Fetch waits for at once.
const parallelReads = 16

func (v *pebbleView) Fetch(t Table, keys [][]byte) {
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	v.startReads(&reads, tablePrefix(t), keys)
	_ = reads.Wait()
}

// FetchElements reads only the rows that are named: in Pebble none stands for a whole collection.
func (v *pebbleView) FetchElements(collections []Collection) {
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for _, c := range collections {
		v.startReads(&reads, elementsPrefix(c.Name), c.Keys)
	}
	_ = reads.Wait()
}

func (v *pebbleView) startReads(reads *errgroup.Group, prefix []byte, keys [][]byte) {
	if v.err != nil {
		return
	}
	for _, key := range keys {
		reads.Go(func() error {
			pebbleRows{&pebbleView{dir: v.dir}, prefix}.Get(key) // the lookup reports a failure
			return nil
		})
	}
}

func (v *pebbleView) check(err error) (ok bool) {
	if err != nil && v.err == nil {
		v.err = disk.Damaged(v.dir.path, err)
	}
	return v.err == nil
}

func (v *pebbleView) Err() error { return v.err }

func (v *pebbleView) Close() error {
	for _, it := range v.open {
		v.check(it.Close())
	}
	v.open = nil
	if v.locked {
		v.locked = false
		v.dir.mu.RUnlock()
	}
	return v.err
}

type pebbleRows struct {
	view   *pebbleView
	prefix []byte
}

func (p pebbleRows) Get(key []byte) Row {
	if p.view.err != nil {
		return Row{}
	}
	whole := slices.Concat(p.prefix, key)
	value, closer, err := p.view.dir.db.Get(whole)
	if errors.Is(err, pebble.ErrNotFound) || !p.view.check(err) && closer == nil {
		return Row{}
	}
	defer closer.Close()
	return Row{whole[len(p.prefix):], bytes.Clone(value)}
}

func (p pebbleRows) From(key []byte, reverse bool) func() Row {
	if p.view.err != nil {
		return func() Row { return Row{} }
	}
	bounds := &pebble.IterOptions{LowerBound: slices.Concat(p.prefix, key), UpperBound: prefixEnd(p.prefix)}
	if reverse {
		bounds.LowerBound = p.prefix
		bounds.UpperBound = slices.Concat(p.prefix, key, []byte{0})
	}
	it, err := p.view.dir.db.NewIter(bounds)
	if !p.view.check(err) && it == nil {
		return func() Row { return Row{} }
	}
	p.view.open = append(p.view.open, it)
	step := it.First
	then := it.Next
	if reverse {
		step = it.Last
		then = it.Prev
	}
	return func() Row {
		if !step() {
			p.view.check(it.Error())
			step = func() bool { return false }
			return Row{}
		}
		step = then
		value, err := it.ValueAndErr()
		if !p.view.check(err) {
			return Row{}
		}
		return Row{bytes.Clone(it.Key()[len(p.prefix):]), bytes.Clone(value)}
	}
}
