package disk

import (
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// Memory is a Dir that lives in memory. As on a disk, an open file follows its
// contents through a rename and outlives its removal.
type Memory struct {
	mu    sync.Mutex
	files map[string]*chunks
}

// NewMemory returns an empty directory.
func NewMemory() *Memory { return &Memory{files: make(map[string]*chunks)} }

// Path implements Dir.
func (m *Memory) Path(name string) string { return "memory:" + name }

// List implements Dir.
func (m *Memory) List() ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.files)), nil
}

// Open implements Dir.
func (m *Memory) Open(name string) (File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.files[name] == nil {
		m.files[name] = new(chunks)
	}
	f := &memoryFile{path: m.Path(name)}
	f.contents.Store(m.files[name])
	return f, nil
}

// ReadFile implements Dir.
func (m *Memory) ReadFile(name string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.files[name]
	if c == nil {
		return nil, m.missing("read", name)
	}
	data := make([]byte, c.length())
	return data[:c.readAt(data, 0)], nil
}

// WriteFile implements Dir.
func (m *Memory) WriteFile(name string, data []byte) error {
	c := new(chunks)
	c.writeAt(data, 0)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.files[name] = c
	return nil
}

// Rename implements Dir.
func (m *Memory) Rename(from, to string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.files[from]
	if c == nil {
		return m.missing("rename", from)
	}
	delete(m.files, from)
	m.files[to] = c
	return nil
}

// Remove implements Dir.
func (m *Memory) Remove(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.files[name] == nil {
		return m.missing("remove", name)
	}
	delete(m.files, name)
	return nil
}

func (m *Memory) missing(op, name string) error {
	return &fs.PathError{Op: op, Path: m.Path(name), Err: fs.ErrNotExist}
}

type memoryFile struct {
	path     string
	contents atomic.Pointer[chunks] // nil once closed
}

// use returns the contents, for an operation at an offset.
func (f *memoryFile) use(op string, off int64) (*chunks, error) {
	c := f.contents.Load()
	switch {
	case c == nil:
		return nil, &fs.PathError{Op: op, Path: f.path, Err: fs.ErrClosed}
	case off < 0:
		return nil, &fs.PathError{Op: op, Path: f.path, Err: fs.ErrInvalid}
	}
	return c, nil
}

func (f *memoryFile) ReadAt(p []byte, off int64) (int, error) {
	c, err := f.use("read", off)
	if err != nil {
		return 0, err
	}
	if n := c.readAt(p, off); n < len(p) {
		return n, io.EOF
	}
	return len(p), nil
}

func (f *memoryFile) WriteAt(p []byte, off int64) (int, error) {
	c, err := f.use("write", off)
	if err != nil {
		return 0, err
	}
	c.writeAt(p, off)
	return len(p), nil
}

func (f *memoryFile) Size() (int64, error) {
	c, err := f.use("stat", 0)
	if err != nil {
		return 0, err
	}
	return c.length(), nil
}

func (f *memoryFile) Truncate(size int64) error {
	c, err := f.use("truncate", size)
	if err == nil {
		c.truncate(size)
	}
	return err
}

func (f *memoryFile) Sync() error {
	_, err := f.use("sync", 0)
	return err
}

func (f *memoryFile) Close() error {
	_, err := f.use("close", 0)
	f.contents.Store(nil)
	return err
}
