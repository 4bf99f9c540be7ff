package engine

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// Kind names what keeps the data below the memory table.
type Kind string

// The kinds. Bolt is the default.
const (
	Bolt   Kind = "bbolt"
	Pebble Kind = "pebble"
)

var enginePaths = map[Kind]string{Bolt: "data.db", Pebble: "data.pebble"}

// Names returns those of all files and directories that an engine of any kind keeps its data in.
func Names() []string { return slices.Collect(maps.Values(enginePaths)) }

// Path returns where e keeps its data in a node's directory, which no other engine may have used.
func (e Kind) Path(dir string) (string, error) {
	for other, name := range enginePaths {
		if _, err := os.Stat(filepath.Join(dir, name)); other != e && err == nil {
			return "", fmt.Errorf("%s holds data of --engine %s: to change engines, empty it and let the node refill", dir, other)
		}
	}
	if !slices.Contains(Built, e) {
		return "", errNoPebble
	}
	return filepath.Join(dir, enginePaths[e]), nil
}

// Table is one of an engine's ordered sets of rows. Every value starts with two checksums:
// see Seal.
//
//	meta        "state" → format, each shard's first log segment to replay, ceilings
//	            "newest" → the log segment that the latest start began
//	slots       slot (2 bytes) → slotState
//	live, dead  position (8 bytes), 0, name         → cells
//	            position (8 bytes), 1, SHA-256(name) → name, cells
//
// Each collection has a table of its own too, named like its key's row.
type Table uint8

// The tables. Their numbers are stored.
const (
	Meta Table = iota
	Live
	Dead
	Slots
	tables
)

// Engine is an ordered store of rows. Its errors name its path.
type Engine interface {
	// Snapshot returns a view that costs nothing until it is read.
	Snapshot() Snapshot
	// Update makes all of the changes or none. They last, in order, at the latest after Sync.
	Update(func(Changes) error) error
	// Sync makes all that can be read durable, even if an earlier run wrote it and failed to sync it.
	// Before the first Update it only writes in place, so on most file systems it needs no free space.
	Sync() error
	// Expect says that so many keys, from all over, are about to be looked up.
	Expect(lookups int)
	// UsedBytes is zero if the engine has failed: reads and writes report why.
	UsedBytes() int64
	// Reclaim has UsedBytes show what has been deleted, if that takes work.
	Reclaim() error
	Close() error
}

// Snapshot reads an engine. Its rows have intact keys, and are valid until it is closed.
// After a failure it finds nothing. It need not hide an update that is under way.
type Snapshot interface {
	Table(Table) Rows
	// Elements returns nil if it can tell that the collection has no table.
	Elements(name []byte) Rows
	// Fetch brings the rows with some keys, which are in order, from the disk into memory. It waits for all at once.
	Fetch(t Table, keys [][]byte)
	// FetchElements is Fetch for what Elements reads, and for some rows of each collection.
	FetchElements([]Collection)
	// Err returns the failure, if there has been one so far. So does Close.
	Err() error
	Close() error
}

// Collection names the table of a collection, and some of its rows, in order.
type Collection struct {
	Name []byte
	Keys [][]byte
}

// Row is a key and its sealed value, valid while their snapshot is open.
type Row struct{ Key, Value []byte }

// Rows is a table of a snapshot. A row with a nil key is none.
type Rows interface {
	Get(key []byte) Row
	// From returns a function that gives the rows from key on or, in reverse, from key back.
	From(key []byte, reverse bool) func() Row
}

// Changes is one update. A nil value deletes. It keeps values, but not keys.
type Changes interface {
	Get(t Table, key []byte) []byte
	Set(t Table, key, value []byte) error
	SetElement(name, key, value []byte) error
	DropElements(name []byte) error
}

// Access says what an engine is opened for.
type Access bool

// ReadOnly needs less of the data to be intact.
const (
	ReadWrite Access = false
	ReadOnly  Access = true
)

// Config says what to open.
type Config struct {
	Kind Kind
	Path string
	// MemoryBytes is about what Pebble may take. bbolt uses only the system's cache.
	MemoryBytes int
	Logger      *slog.Logger
}

// Open opens an engine. For ReadWrite it creates one that does not exist. Data of a later format is an error, and no damage.
func Open(cfg Config, access Access) (Engine, error) {
	if cfg.Kind == Pebble {
		return openPebble(cfg, access)
	}
	return openBolt(cfg.Path, access)
}

func errInUse(path string) error {
	return fmt.Errorf("%s is in use by another process: stop it, or give this node its own --data-dir", path)
}

var errNoPebble = errors.New("this program was built without Pebble: build it with `-tags pebble`")
