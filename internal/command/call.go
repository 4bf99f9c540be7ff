package command

import (
	"dynonode/internal/collection"
	"dynonode/internal/record"
)

// Entry is one key as a command sees it.
type Entry struct {
	// Record and Elements are the key's state, with the changes merged in. Elements
	// may be nil if there are none.
	Record   record.Record
	Elements *collection.Collection
	// Delta and Changed are all that the commands run on this entry have changed.
	Delta   record.Record
	Changed []record.Element
}

// Call is one run of a command.
type Call struct {
	// Args is the command line, name first. The deltas may alias it.
	Args [][]byte
	// Entries has the state of the command's keys, in the order of AppendKeys.
	// A key that is named twice has the same *Entry twice. A put gets empty
	// entries.
	Entries []*Entry
	// DB is the connection's database.
	DB uint8
	// Other returns a key of DB that the arguments do not name, to be read only. It
	// is set for an Indirect command. It may give an empty entry for a key that has
	// not been fetched; the run is then thrown away and repeated.
	Other func(name []byte) *Entry
	// Now is the time in Unix milliseconds.
	Now int64
	// Stamp is for the cells that the command writes. It is above every stamp
	// that the keys have.
	Stamp record.Stamp
	// Writer owns the counter totals that the command writes.
	Writer uint64
	// RESP3 chooses the form of the reply.
	RESP3 bool
	// Reply is appended to.
	Reply []byte
}
