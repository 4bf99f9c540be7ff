package command

import (
	"slices"

	"dynonode/internal/collection"
	"dynonode/internal/record"
)

// editor changes one key. Each change is a few cells with the command's stamp, which go
// through Entry.Apply. It has the changes that all types share. A type's own editor, such
// as listEditor, embeds it.
type editor struct {
	*Entry
	// stamp points to the Call's, so that all of a command's editors see a tick.
	stamp *record.Stamp
}

// tick gives the next change a stamp of its own, so that a command can write an element again.
func (e editor) tick() {
	e.stamp.Time++
	e.passFetched()
}

// passFetched raises the stamp above rows that have drifted. They may have been written since the command got it.
func (e editor) passFetched() {
	if e.Elements != nil && e.Elements.Drift != nil {
		*e.stamp = e.stamp.Above(e.Elements.Drift.Highest)
	}
}

// overwrite replaces the key with value, until at if that is not 0.
func (e editor) overwrite(value []byte, at int64) {
	if len(value) >= chunksFrom && e.mayChunk() {
		e.overwriteInChunks(value, at)
		return
	}
	change := record.Record{Head: record.Head{Stamp: *e.stamp, Value: value}}
	if at != 0 {
		change.Expiry = record.Expiry{Stamp: *e.stamp, At: at}
	}
	e.Apply(change)
}

func (e editor) delete() { e.Apply(record.Tombstone(*e.stamp)) }

// deleteIfAny is delete for a command that does not count as a write where the key is absent.
// It leaves a tombstone there all the same, because a write may still be on its way, in a
// hint or from another data centre. That tombstone keeps the key's last writer, so a WATCH
// sees no change. It is not for a put, to which every key looks absent.
func (e editor) deleteIfAny() {
	if e.exists() {
		e.delete()
		return
	}
	e.Apply(record.Tombstone(record.Stamp{Time: e.stamp.Time, Writer: e.lastWriter()}))
}

// deleteSeen kills the cells that the key has, and no others: a newer write that is still
// on its way survives.
func (e editor) deleteSeen() {
	e.Apply(record.Record{Head: record.Head{Stamp: e.Record.Highest(), Deleted: true, DeletedAt: e.stamp.Time}})
}

// expireAt ends the key at the given time, or now if that has come.
func (e editor) expireAt(at, now int64) {
	if at <= now {
		e.delete()
		return
	}
	e.Apply(record.Record{Expiry: record.Expiry{Stamp: *e.stamp, At: at}})
}

// persist removes the key's expiry, and reports whether it had one.
func (e editor) persist() bool {
	if e.expiresAt() == 0 {
		return false
	}
	e.dropExpiry()
	return true
}

func (e editor) dropExpiry() {
	if e.Record.Expiry.At != 0 {
		e.Apply(record.Record{Expiry: record.Expiry{Stamp: *e.stamp}})
	}
}

// create readies an absent key to become one of type t. Whatever else has been in it
// is deleted. An emptied collection of the same type is not: a tombstone would also kill
// the older elements that the other side of a split has added.
func (e editor) create(t record.Type) {
	if e.exists() {
		return
	}
	if shape := e.Record.Shape.Type; shape != t && (shape != record.None || e.Record.Highest() != e.Record.Head.Stamp) {
		e.deleteSeen()
	}
	e.dropExpiry()
}

// write merges cells into an element of a key that is absent or of type t. A command
// has one stamp, so it must write each element at most once.
func (e editor) write(t record.Type, name []byte, cells record.Record) {
	shape := record.Shape{Stamp: *e.stamp, Type: t}
	element := record.Element{Type: t, Name: name, Cells: cells}
	if e.changesOnly && e.Delta.Shape == shape && e.exists() {
		// After the first of many elements, this is all that Apply would do.
		e.Changed = append(e.Changed, element)
		return
	}
	e.create(t)
	e.Apply(record.Record{Shape: shape}, element)
}

// put gives an element a value.
func (e editor) put(t record.Type, name, value []byte) {
	e.write(t, name, record.Record{Head: record.Head{Stamp: *e.stamp, Value: value}})
}

// putIfAbsent reports whether it has added the element.
func (e editor) putIfAbsent(t record.Type, name, value []byte) bool {
	if e.hasElement(name) {
		return false
	}
	e.put(t, name, value)
	return true
}

// remove deletes an element that the key shows. With the last one, the key and its
// expiry are gone, so a command that also adds elements must add them first.
func (e editor) remove(name []byte) {
	e.passFetched()
	e.write(e.Record.Shape.Type, name, record.Tombstone(*e.stamp))
	if !e.exists() {
		e.dropExpiry()
	}
}

// lastChanges says that the command will only add or remove elements from now on, and not read them. If nobody
// else will, they need not be merged into the entry, which is most of the time and memory of a large change.
func (e editor) lastChanges() { e.changesOnly = e.Final }

// removeLast removes elements that the key shows, as the command's last change.
func (e editor) removeLast(places []collection.Place) {
	if len(places) == 0 {
		return
	}
	emptied := len(places) == e.size()
	e.lastChanges()
	e.Changed = slices.Grow(e.Changed, len(places))
	for _, p := range places {
		e.remove(p.Name)
	}
	if emptied {
		e.dropExpiry()
	}
}

// clear deletes the key in a way that lets the same command fill it again. The command must
// do so: the tombstone has a Writer that is not the command's own, which would mislead a WATCH.
func (e editor) clear() {
	e.Apply(record.Tombstone(record.Stamp{Time: e.stamp.Time, Writer: e.stamp.Writer - 1}))
}

// makeRoom empties the key that a command is about to store a result of n elements in, as its last change.
func (e editor) makeRoom(n int) {
	if n == 0 {
		e.deleteIfAny()
		return
	}
	e.clear()
	e.lastChanges()
	e.Changed = slices.Grow(e.Changed, n)
}
