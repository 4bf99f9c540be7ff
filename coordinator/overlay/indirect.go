package overlay

import (
	"bytes"

	"dynonode/coordinator/request"
	"dynonode/internal/command"
	"dynonode/internal/record"
)

// indirectRun is a command that may be stopped half-way. It works on drafts of its keys, which
// reach the overlay only if it ends.
type indirectRun struct {
	overlay *Overlay
	// The first inUse of drafts belong to this run. The others are left from earlier runs, for their memory.
	drafts  []draft
	inUse   int
	byItem  map[*Item]*command.Entry // made once there are many drafts
	budget  int                      // the rows of large collections that it may still touch
	steps   stepTimer
	walk    walkTimer
	stopped bool

	other       func(record.Key) *command.Entry
	interrupted func() bool
}

type draft struct {
	item  *Item
	entry *command.Entry
}

func (o *Overlay) runIndirect(r *request.Request, writeReplyBytes int) Outcome {
	run, call := &o.run, &o.call
	if run.overlay == nil {
		run.overlay = o
		run.other = run.undeclared
		run.interrupted = run.mustStop
	}
	run.inUse = 0
	run.byItem = nil
	run.steps = stepTimer{}
	run.budget = readBudget
	if r.Writes() || o.meetsExpiredFields(r) {
		run.budget = writeBudget
	}
	run.walk = newWalkTimer(run.budget)
	run.stopped = false
	for i, key := range r.Keys {
		call.Entries[i] = run.draftOf(o.Get(key))
	}

	call.Other = run.other
	call.Database = run
	call.Interrupted = run.interrupted
	r.Run(call)
	call.Other, call.Database, call.Interrupted = nil, nil, nil

	if run.stopped || call.Postponed || r.Writes() && outputOf(call) > writeReplyBytes {
		return Long
	}
	if call.Aborted || o.KeepExpired && r.Kind == command.Read {
		call.Events = nil
		return Ran
	}
	changed := 0
	for _, d := range run.drafts[:run.inUse] {
		changed += changedSince(d.entry, &command.Entry{})
	}
	if !o.admitChange(r, changed) {
		return Long
	}
	o.used = o.used[:0]
	for _, d := range run.drafts[:run.inUse] {
		d.item.Adopt(d.entry)
		o.used = append(o.used, d.item)
	}
	return Ran
}

func (run *indirectRun) find(key record.Key) *command.Entry {
	if run.byItem != nil {
		return run.byItem[run.overlay.item(key)]
	}
	for _, d := range run.drafts[:run.inUse] {
		if d.item.Key.Pos == key.Pos && bytes.Equal(d.item.Key.Name, key.Name) {
			return d.entry
		}
	}
	return nil
}

func (run *indirectRun) draftOf(it *Item) *command.Entry {
	const few = 16
	if e := run.find(it.Key); e != nil {
		return e
	}
	e := run.addDraft(it)
	if isLarge(e) && !run.overlay.Unbudgeted {
		e.Elements.Below = budgetedRows{e.Elements.Below, run}
	}
	if run.byItem != nil {
		run.byItem[it] = e
	} else if run.inUse > few {
		run.byItem = map[*Item]*command.Entry{}
		for _, d := range run.drafts[:run.inUse] {
			run.byItem[d.item] = d.entry
		}
	}
	return e
}

// addDraft makes a draft of an item, in the memory of an earlier run's if one is left.
func (run *indirectRun) addDraft(it *Item) *command.Entry {
	if run.inUse == len(run.drafts) {
		run.drafts = append(run.drafts, draft{entry: new(command.Entry)})
	}
	d := &run.drafts[run.inUse]
	run.inUse++
	d.item = it
	*d.entry = *it.Draft()
	return d.entry
}

// undeclared returns any key. For one that may not be used it stops the run.
func (run *indirectRun) undeclared(key record.Key) *command.Entry {
	if e := run.find(key); e != nil {
		return e
	}
	o := run.overlay
	if o.Usable != nil && o.Usable(key) {
		if it := o.Get(key); !it.Damaged {
			return run.draftOf(it)
		}
	}
	run.stopped = true
	return new(command.Entry)
}

// mustStop is asked between the steps of a script or a transaction.
func (run *indirectRun) mustStop() bool {
	if run.steps.poll() {
		run.stopped = true
	}
	return run.stopped
}

// A command over the whole keyspace needs every slot confirmed and locked, which a batch cannot
// wait for. So these stop the run.

func (run *indirectRun) Scan(uint8, uint64, int) ([]command.Listed, uint64) {
	run.stopped = true
	return nil, 0
}

func (run *indirectRun) Count(uint8) int64 {
	run.stopped = true
	return 0
}

func (run *indirectRun) Flush(_ record.DBSet, stamp record.Stamp) record.Stamp {
	run.stopped = true
	return stamp
}

// RunWithoutKeys runs a request that names no key, with no store at all. It reports false if the command
// wanted a key after all, or the keyspace. Its reply must then be thrown away.
func RunWithoutKeys(r *request.Request, setup Setup) (ran bool) {
	run := new(indirectRun)
	call := command.Call{
		Now: setup.Clock.Wall().UnixMilli(), Stamp: setup.Clock.Next(), Scripts: setup.Scripts,
		MaxReply: setup.MaxReply, MaxValue: setup.MaxValue,
		Database: run, Interrupted: func() bool { return run.stopped },
		Other: func(record.Key) *command.Entry {
			run.stopped = true
			return new(command.Entry)
		},
	}
	r.RunHere(&call)
	return !run.stopped
}
