// Package disktest is a disk.Dir that fails on demand: it stalls, returns
// errors, and forgets unsynced bytes in a power cut.
//
// A byte is safe from a power cut if the first Sync to begin after its write has succeeded, until
// it is changed again. If that Sync has failed, the byte is stranded, as on Linux: it can be read,
// but no later Sync stores it unless it is written again.
//
// Only File.Sync ever blocks, and it holds no lock while it does, so the package works under testing/synctest.
package disktest

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"dynonode/internal/disk"
)

// ErrDead is the result of every call on a Dir, or on one of its files, after
// Kill or PowerCut.
var ErrDead = errors.New("disktest: the process is dead")

// Dir is a directory as one run of a process sees it.
type Dir struct {
	*device
	dead   chan struct{} // closed when the run ends
	paused chan struct{} // closed by Resume; nil unless paused
}

// device is what outlives a run.
type device struct {
	mu        sync.Mutex // guards the Dirs and the files too
	memory    *disk.Memory
	inodes    map[string]*inode // of the files that have been opened
	random    *rand.Rand
	syncDelay time.Duration
	failure   error
}

var _ disk.Dir = (*Dir)(nil)

// New returns an empty, healthy directory. The seed decides what faults do.
func New(seed uint64) *Dir {
	return newRun(&device{
		memory: disk.NewMemory(),
		inodes: make(map[string]*inode),
		random: rand.New(rand.NewPCG(seed, 0)),
	})
}

func newRun(dev *device) *Dir { return &Dir{device: dev, dead: make(chan struct{})} }

// SetSyncDelay makes File.Sync take delay, in this run and in later ones.
func (d *Dir) SetSyncDelay(delay time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.syncDelay = delay
}

// Fail makes WriteAt, Truncate, Sync and WriteFile return err, until Fail(nil)
// or the end of the run. A failing WriteAt may store part of its bytes.
func (d *Dir) Fail(err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.alive() == nil {
		d.failure = err
	}
}

// Pause makes File.Sync block until Resume or the end of the run.
func (d *Dir) Pause() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.paused == nil {
		d.paused = make(chan struct{})
	}
}

// Resume undoes Pause.
func (d *Dir) Resume() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.paused != nil {
		close(d.paused)
		d.paused = nil
	}
}

// Kill ends the run as a crash of the process does, and returns the directory
// of the next run. That holds every written byte, but those that were unsynced
// still are: a later PowerCut can take them.
func (d *Dir) Kill() *Dir {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.endRun()
}

// PowerCut is like Kill, but each file loses some of its unsynced changes: the
// latest are undone, truncations too, and the others may be zeroed or garbled.
// All stranded bytes are lost.
func (d *Dir) PowerCut() *Dir {
	d.mu.Lock()
	defer d.mu.Unlock()
	next := d.endRun()
	for _, name := range slices.Sorted(maps.Keys(d.inodes)) {
		d.inodes[name].losePower(d.random)
	}
	return next
}

func (d *Dir) endRun() *Dir {
	if d.alive() != nil {
		panic("disktest: this run has ended already; use the Dir that Kill or PowerCut returned")
	}
	close(d.dead)
	d.failure = nil
	return newRun(d.device)
}

func (d *Dir) alive() error {
	select {
	case <-d.dead:
		return ErrDead
	default:
		return nil
	}
}

// Path implements disk.Dir.
func (d *Dir) Path(name string) string { return d.memory.Path(name) }

// List implements disk.Dir.
func (d *Dir) List() ([]string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.alive(); err != nil {
		return nil, err
	}
	return d.memory.List()
}

// Open implements disk.Dir.
func (d *Dir) Open(name string) (disk.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.alive(); err != nil {
		return nil, err
	}
	if d.inodes[name] == nil {
		d.inodes[name] = &inode{data: must(d.memory.Open(name))}
	}
	return &file{dir: d, inode: d.inodes[name]}, nil
}

// ReadFile implements disk.Dir.
func (d *Dir) ReadFile(name string) ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.alive(); err != nil {
		return nil, err
	}
	return d.memory.ReadFile(name)
}

// WriteFile implements disk.Dir.
func (d *Dir) WriteFile(name string, data []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.alive(); err != nil {
		return err
	}
	if d.failure != nil {
		return d.failure
	}
	delete(d.inodes, name)
	return d.memory.WriteFile(name, data)
}

// Rename implements disk.Dir. It does not sync the file's contents.
func (d *Dir) Rename(from, to string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.alive(); err != nil {
		return err
	}
	if err := d.memory.Rename(from, to); err != nil {
		return err
	}
	moved := d.inodes[from]
	delete(d.inodes, from)
	delete(d.inodes, to)
	if moved != nil {
		d.inodes[to] = moved
	}
	return nil
}

// Remove implements disk.Dir.
func (d *Dir) Remove(name string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.alive(); err != nil {
		return err
	}
	delete(d.inodes, name)
	return d.memory.Remove(name)
}
