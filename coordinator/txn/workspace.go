package txn

import (
	"slices"

	"dynonode/coordinator/keyspace"
	"dynonode/coordinator/request"
	"dynonode/internal/collection"
	"dynonode/internal/command"
	"dynonode/internal/record"
	"dynonode/ring"
)

// workspace is the data as the command of an attempt sees it.
type workspace struct {
	entries map[string]*entry // by the key's wire form
	order   []*entry
	// above is a time that the command's stamps must be above.
	above uint64
	now   int64 // Unix milliseconds

	// whole means that the groups are leased whole.
	whole       bool
	flushes     []flush
	flushDeltas []byte // what those come to

	// missing and needsWhole are what the command wanted, and could not have without waiting.
	missing    []record.Key
	needsWhole bool
}

type entry struct {
	command.Entry
	key   record.Key
	share *share
	// stored is the key as it was leased, without its value and elements.
	stored storedKey
	// drift is nil unless it was leased with elements.
	drift *collection.Drift
}

// stopIfMisled reports whether the command's work on a key rests on rows that have changed under the lease. That
// ends the attempt, and so interrupts a script.
func (a *attempt) stopIfMisled(e *entry) bool {
	if !e.drift.Misleads() {
		return false
	}
	a.fail(errDrifted)
	return true
}

func (e *entry) delta() record.Delta {
	return record.Delta{Key: e.key, Record: e.Delta, Elements: e.Changed}
}

type storedKey struct {
	exists bool
	expiry record.Expiry
}

// flush empties databases, in some slots.
type flush struct {
	dbs   record.DBSet
	stamp record.Stamp
	slots *ring.SlotSet
}

func (a *attempt) load(sh *share, key record.Key, shown request.Shown) {
	name := string(key.Append(nil))
	if a.entries[name] != nil {
		return
	}
	e := &entry{key: key, share: sh}
	e.Record = shown.Record
	e.Writer = sh.Writer
	if shown.Summary != nil {
		e.drift = new(collection.Drift)
		e.Elements = &collection.Collection{Summary: *shown.Summary, Drift: e.drift}
		rows := newRemoteRows(shown.First, func(from []byte, reverse bool, limit int) request.Page {
			return a.fetch(sh, key, &shown, e.drift, from, reverse, limit)
		})
		rows.misled = func() bool { return a.stopIfMisled(e) }
		if shown.First.More && !a.weak { // without a lease, the rows may change between two questions
			rows.landmark = func(goal collection.Goal) (collection.Landmark, bool) {
				return a.fetchLandmark(sh, key, shown.Summary, goal)
			}
		}
		e.Elements.Below = rows
	}
	e.stored = storedKey{e.Type() != record.None, e.Record.Expiry}
	a.above = max(a.above, e.Record.Highest().Time)
	for _, f := range a.flushes {
		f.apply(e)
	}
	a.entries[name] = e
	a.order = append(a.order, e)
}

// entryOf returns any key, and leases it if that has not been done. It does not wait for a lock,
// since the attempt has others, and is out of their order.
func (a *attempt) entryOf(key record.Key) *command.Entry {
	name := key.Append(nil)
	if a.entries[string(name)] == nil && a.failure == nil {
		defer a.pause()()
		keys := []record.Key{key.Clone()}
		a.runBefore(keys)
		if a.failure == nil {
			a.lease(a.layout.Of(key.Slot()), keys, false)
		}
	}
	if e := a.entries[string(name)]; e != nil {
		return &e.Entry
	}
	return new(command.Entry)
}

// collectDeltas gives each share the changes to its keys.
func (a *attempt) collectDeltas() {
	for _, sh := range a.shares {
		for _, f := range a.flushes {
			for slot := range sh.group.Slots.All() {
				if f.slots.Has(slot) {
					sh.changes = append(sh.changes, record.NewFlush(slot, f.dbs, f.stamp))
				}
			}
		}
		a.flushDeltas = record.AppendDeltas(a.flushDeltas, sh.changes)
	}
	for _, e := range a.order {
		if !e.Delta.IsZero() {
			e.share.changes = append(e.share.changes, e.delta())
		}
	}
}

// encodeChanges returns the changes as a run of deltas.
func (sh *share) encodeChanges() []byte {
	return record.AppendDeltas(make([]byte, 0, sh.changedBytes()), sh.changes)
}

func (sh *share) changedBytes() (size int) {
	for i := range sh.changes {
		size += sh.changes[i].Size()
	}
	return size
}

// The methods below make an attempt a command.Database.

// survey lists what the stewards have. That is all there is once the groups are leased whole.
func (a *attempt) survey(q keyspace.Listing) ([]keyspace.Inventory, *request.Error) {
	if !a.whole {
		a.needsWhole = true
		a.fail(errReplan)
	}
	if a.failure != nil {
		return nil, a.failure
	}
	defer a.pause()()
	sources := keyspace.Sources{}
	for _, sh := range a.shares {
		sources.Add(sh.source, sh.group, q.Slots)
	}
	level := max(a.Level, request.Quorum)
	if a.weak {
		level = request.One
	}
	inventories, err := a.Keyspace.Ask(a.view, level, sources, q)
	if err != nil {
		a.fail(errLeaseLost)
		return nil, request.Refused(err)
	}
	return inventories, nil
}

func (a *attempt) exists(e *entry) bool { return e.Type() != record.None && !e.Record.Expired(a.now) }

func (a *attempt) flushed(db uint8) bool {
	return slices.ContainsFunc(a.flushes, func(f flush) bool { return f.dbs.Has(db) })
}

// Scan lists the stored keys, with the workspace's in place of theirs.
func (a *attempt) Scan(db uint8, cursor uint64, count int) (keys []command.Listed, next uint64) {
	if !a.flushed(db) {
		keys, next, _ = keyspace.Survey(a.survey).Scan(db, cursor, count) // a failure has ended the attempt
	}
	keys = slices.DeleteFunc(keys, func(l command.Listed) bool { return a.entries[string(l.Key.Append(nil))] != nil })
	for _, e := range a.order {
		at := keyspace.CursorOf(e.key.Pos)
		if e.key.Pos.DB() == db && at >= cursor && (next == 0 || at < next) && a.exists(e) {
			keys = append(keys, command.Listed{Key: e.key, Type: e.Type().String()})
		}
	}
	slices.SortFunc(keys, func(a, b command.Listed) int { return a.Key.Compare(b.Key) })
	return keys, next
}

// Count counts the stored keys, with the workspace's in place of theirs.
func (a *attempt) Count(db uint8) (count int64) {
	flushed := a.flushed(db)
	if !flushed {
		totals, _ := keyspace.Survey(a.survey).Count(ring.AllSlots()) // as in Scan
		count = totals.Census[db].Keys
	}
	for _, e := range a.order {
		if e.key.Pos.DB() != db {
			continue
		}
		if !flushed && e.stored.exists && !(record.Record{Expiry: e.stored.expiry}).Expired(a.now) {
			count--
		}
		if a.exists(e) {
			count++
		}
	}
	return count
}

// Flush empties databases, with a stamp above all that a quorum has.
func (a *attempt) Flush(dbs record.DBSet, stamp record.Stamp) record.Stamp {
	totals, _ := keyspace.Survey(a.survey).Count(ring.AllSlots()) // as in Scan
	f := flush{dbs, stamp.Above(totals.Highest), ring.AllSlots()}
	a.flushes = append(a.flushes, f)
	for _, e := range a.order {
		f.apply(e)
	}
	return f.stamp
}

func (f flush) apply(e *entry) {
	if f.dbs.Has(e.key.Pos.DB()) {
		e.Absorb(record.Tombstone(f.stamp), nil)
	}
}
