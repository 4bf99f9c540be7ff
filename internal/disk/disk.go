// Package disk is the seam between dynonode and the files that it appends to:
// the log, the hint segments and the node's small state files.
//
// Dir and File below say what is durable when. OpenOS gives the real thing, and NewMemory
// a directory for a node that keeps nothing. Package disktest has one that loses what was not synced,
// fails and hangs, so that tests can check what survives a crash.
package disk

import "io"

// Dir is one directory. Creating, renaming and removing are durable when they
// return. A missing file gives an error that matches fs.ErrNotExist.
type Dir interface {
	// Path returns how messages should name a file of the directory.
	Path(name string) string
	// List returns the names of the files, sorted.
	List() ([]string, error)
	// Open opens a file, and creates it if it is missing.
	Open(name string) (File, error)
	// ReadFile returns the whole of a small file.
	ReadFile(name string) ([]byte, error)
	// WriteFile replaces a small file, durably and all at once.
	WriteFile(name string, data []byte) error
	Rename(from, to string) error
	Remove(name string) error
}

// File is an open file. Its methods may be called concurrently. What is written
// survives the process at once, and a power cut after Sync. If that Sync fails,
// no later one makes up for it: see WriteBack.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	Sync() error
}
