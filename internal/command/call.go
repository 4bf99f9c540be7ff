package command

import "dynonode/internal/record"

// Entry is one key as a command sees it.
type Entry struct {
	// Record is the key's state, with Delta merged in.
	Record record.Record
	// Delta is all that the commands run on this entry have changed.
	Delta record.Record
}

// Call is one run of a command.
type Call struct {
	// Args is the command line, name first. The deltas may alias it.
	Args [][]byte
	// Entries has the state of the command's keys, in the order of AppendKeys.
	// A key that is named twice has the same *Entry twice. A put gets empty
	// entries.
	Entries []*Entry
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
