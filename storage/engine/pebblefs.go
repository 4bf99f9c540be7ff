//go:build pebble

package engine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"dynonode/internal/disk"
)

// Pebble is not made for a disk that fills up. It ends the process if it cannot write its manifest, tries a
// failed flush again without a pause, and has its callers wait for ever. This file stands between it and the disk.

// pebbleRetry is the pause after each failure.
const pebbleRetry = time.Second

// troubles tells those who wait for Pebble that it is held up.
type troubles struct {
	mu   sync.Mutex
	next *trouble
}

// trouble is a failure that may not have happened yet. err is set when happened is closed.
type trouble struct {
	happened chan struct{}
	err      error
}

func (t *troubles) upcoming() *trouble {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.next == nil {
		t.next = &trouble{happened: make(chan struct{})}
	}
	return t.next
}

func (t *troubles) report(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.next != nil {
		t.next.err = err
		close(t.next.happened)
		t.next = nil
	}
}

// patientFS waits out a shortage of space or of file descriptors.
type patientFS struct {
	vfs.FS
	troubles *troubles
	// opened is false during pebble.Open, which must fail and not wait.
	opened *atomic.Bool
}

// persist calls try again for as long as it meets a shortage. For a table it only pauses and then
// fails: Pebble removes that table, which gives its space back, and starts again.
func (p patientFS) persist(name string, try func() error) error {
	for {
		err := try()
		if disk.Shortage(err) == "" || !p.opened.Load() {
			return err
		}
		p.troubles.report(err)
		time.Sleep(pebbleRetry)
		if strings.HasSuffix(name, ".sst") {
			return err
		}
	}
}

func (p patientFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	var file vfs.File
	err := p.persist(name, func() (err error) {
		file, err = p.FS.Create(name, category)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &patientFile{file, p, name}, nil
}

func (p patientFS) Unwrap() vfs.FS { return p.FS }

type patientFile struct {
	vfs.File
	fs   patientFS
	name string
}

func (f *patientFile) Write(b []byte) (written int, _ error) {
	err := f.fs.persist(f.name, func() error {
		n, err := f.File.Write(b[written:])
		written += n
		return err
	})
	return written, err
}

// hasRoom returns an error if a directory has too little space for the files that Pebble writes as it opens.
func hasRoom(dir string) error {
	path := filepath.Join(dir, "probe")
	defer os.Remove(path)
	return os.WriteFile(path, make([]byte, 256<<10), 0o600)
}

// syncManifests makes the state that Pebble has found in a directory durable. Pebble syncs a table before a
// manifest lists it. But as it opens, it trusts a manifest that an earlier run may have failed to sync.
func syncManifests(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	if err != nil {
		return err
	}
	for _, name := range names {
		if !strings.HasPrefix(name, "MANIFEST-") {
			continue
		}
		err := syncInPlace(filepath.Join(path, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // Pebble removes old ones in the background
			return err
		}
	}
	return dir.Sync() // the name of a marker file says which manifest counts
}

// syncInPlace makes a file durable as it reads, even if a sync of it has failed before.
func syncInPlace(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := disk.WriteBack(file, 0, info.Size()); err != nil {
		return err
	}
	return file.Sync()
}
