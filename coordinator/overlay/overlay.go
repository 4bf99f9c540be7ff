// Package overlay runs commands on a replica's data without changing it. The changes gather in
// memory, where later commands see them, and come out as deltas.
//
// An Overlay borrows from a storage.Reader, so all of its work happens under the store's lock, and
// sees the store at one instant.
package overlay

import (
	"bytes"
	"math"
	"sync"

	"dynonode/coordinator/request"
	"dynonode/gossip"
	"dynonode/internal/command"
	"dynonode/internal/record"
	"dynonode/internal/script"
	"dynonode/storage"
)

// Item is one key.
type Item struct {
	Key record.Key
	command.Entry
	// Damaged means that the replica has lost the key's record.
	Damaged bool

	loaded  bool
	digest  record.Digest // of the stored state
	highest uint64        // a time that no stored stamp is above
	twin    *Item         // another key at the same position
	// absorbed has what Absorb was given, which is neither stored nor a change.
	absorbed []record.Delta
}

// Absorb merges another replica's copy of the key. It does not become a change.
func (it *Item) Absorb(cells record.Record, elements []record.Element) {
	it.absorbed = append(it.absorbed, record.Delta{Record: cells, Elements: elements})
	it.Entry.Absorb(cells, elements)
}

// StampAbove has writes to the key stamped above a time.
func (it *Item) StampAbove(time uint64) { it.highest = max(it.highest, time) }

// Digest returns the digest of the key as it is stored.
func (it *Item) Digest() record.Digest { return it.digest }

// Setup is what commands need beside their keys.
type Setup struct {
	Clock   *record.Clock
	Scripts *script.Engine
	View    *gossip.View
	// Writer owns the counter totals that commands write, and Above is a time that their stamps are above.
	Writer, Above uint64
	// Origin is that of the stamps. It is zero unless a steward runs the commands.
	Origin record.Origin
	// MaxReply and MaxValue are command.Call's.
	MaxReply, MaxValue int
	// Notify chooses the keyspace events that commands raise.
	Notify command.EventFlags
	// Full refuses commands that could add data.
	Full bool
	// Uses is command.Call's.
	Uses command.Uses
	// KeepExpired makes reads leave expired keys as they are. One replica's word is not enough to
	// delete them, since it may have missed a PERSIST.
	KeepExpired bool
	// Unbudgeted lets a command go through any number of rows. It is for one that cannot run under leases instead.
	Unbudgeted bool
	// Usable reports whether a command may use a key that it has not named. If it is nil, none may.
	Usable func(record.Key) bool
}

// Overlay is the keys that some commands have used.
type Overlay struct {
	Setup
	reader *storage.Reader
	byPos  map[record.Position]*Item
	items  []*Item // in the order of their first use
	spare  []Item

	used    []*Item         // by the latest command
	before  []command.Entry // the used items as an update found them
	call    command.Call
	minTime uint64 // the least time of a stamp
	changed int    // bytes, by updates
	run     indirectRun
}

// keptItems is the most that an Overlay has room for when it is used again.
const keptItems = 4096

var pool = sync.Pool{New: func() any { return &Overlay{byPos: map[record.Position]*Item{}} }}

// Open returns an empty Overlay. It must be closed before the Reader ends.
func Open(reader *storage.Reader, setup Setup) *Overlay {
	o := pool.Get().(*Overlay)
	o.Setup = setup
	o.reader = reader
	// The purge takes all stamps below its mark to be from earlier epochs, whatever the clock says.
	o.minTime = setup.Clock.Next().Above(max(setup.Above, setup.View.Purge.LatestSync)).Time
	o.call.Now = setup.Clock.Wall().UnixMilli()
	o.call.Site = command.SiteOf(setup.View.Ring.DCs(), setup.View.Self.DC)
	o.call.Scripts = setup.Scripts
	o.call.MaxReply = setup.MaxReply
	o.call.MaxValue = setup.MaxValue
	o.call.Notify = setup.Notify
	o.call.Purge = command.PurgeTimesOf(setup.View.Converged)
	o.call.Uses = setup.Uses
	if setup.Full {
		o.call.Full = func() bool { return true }
	}
	o.call.Hurried = true
	if !setup.Unbudgeted {
		o.call.HurriedReply = byteBudget
	}
	return o
}

// Close ends the use of the Overlay and of its items.
func (o *Overlay) Close() {
	if len(o.items) > keptItems || cap(o.before) > keptItems {
		return
	}
	for _, it := range o.items {
		delete(o.byPos, it.Key.Pos)
	}
	clear(o.items)
	clear(o.spare)
	clear(o.before[:cap(o.before)])
	*o = Overlay{byPos: o.byPos, items: o.items[:0], used: o.used[:0], before: o.before[:0], spare: o.spare[:0]}
	pool.Put(o)
}

// MinTime returns the least time that the stamps of new writes have.
func (o *Overlay) MinTime() uint64 { return o.minTime }

// Get returns a key's item, and reads it from the store if that has not been done.
func (o *Overlay) Get(key record.Key) *Item {
	it := o.item(key)
	// A put that has not read the key has replaced all that it had.
	if it.loaded || !it.Delta.IsZero() {
		return it
	}
	found := o.reader.Get(key)
	it.Record = found.Record
	it.Elements = found.Collection()
	it.Damaged = found.Damaged
	it.digest = found.Digest()
	it.highest = found.Highest()
	it.loaded = true
	return it
}

func (o *Overlay) item(key record.Key) *Item {
	first := o.byPos[key.Pos]
	for it := first; it != nil; it = it.twin {
		if bytes.Equal(it.Key.Name, key.Name) {
			return it
		}
	}
	if len(o.spare) == cap(o.spare) {
		o.spare = make([]Item, 0, max(2*cap(o.spare), 16))
	}
	o.spare = o.spare[:len(o.spare)+1]
	it := &o.spare[len(o.spare)-1]
	it.Key = key
	it.twin = first
	it.Writer = o.Writer
	o.byPos[key.Pos] = it
	o.items = append(o.items, it)
	return it
}

// Items returns the keys that have been used.
func (o *Overlay) Items() []*Item { return o.items }

// AppendDeltas appends all that the commands have changed, as a run of deltas.
func (o *Overlay) AppendDeltas(b []byte) []byte {
	size := 0
	for _, it := range o.items {
		if !it.Delta.IsZero() {
			it.DropReplacedChunks()
			size += it.delta().Size()
		}
	}
	if size > cap(b)-len(b) {
		b = append(make([]byte, 0, len(b)+size), b...)
	}
	for _, it := range o.items {
		if !it.Delta.IsZero() {
			b = it.delta().Append(b)
		}
	}
	return b
}

func (it *Item) delta() record.Delta {
	return record.Delta{Key: it.Key, Record: it.Delta, Elements: it.Changed}
}

// Outcome is what came of running a command.
type Outcome uint8

const (
	// Ran means that the command has a reply, and its changes are in the overlay.
	Ran Outcome = iota + 1
	// Long means that it was stopped with no effect: it was slow, or wanted more than it may have here.
	Long
	// Damaged means that it needs a key that the replica has lost.
	Damaged
	// Full means that it was refused for the quota.
	Full
)

// Error returns the error of a request that has not Ran.
func (outcome Outcome) Error() *request.Error {
	switch outcome {
	case Full:
		return request.ErrFull
	case Long:
		return &request.Error{Code: request.Invalid, Reason: "the command is too slow to run on one node's own copy"}
	}
	return &request.Error{Code: request.TryAgain, Reason: storage.ErrDamaged.Error()}
}

// Used returns the keys of the latest command, those that it did not name included.
func (o *Overlay) Used() []*Item { return o.used }

// Run runs a prepared request. The Call has the reply, and is valid until the next Run. A write is Long if
// its reply, with what it publishes, has more than writeReplyBytes.
func (o *Overlay) Run(r *request.Request, writeReplyBytes int) (*command.Call, Outcome) {
	if o.Full && r.Spec.MayGrow(r.Args) {
		return nil, Full
	}
	call := &o.call
	o.used = o.used[:0]
	// Each command has a writer of its own in its stamp. WATCH tells writes apart by it.
	call.Stamp = record.Stamp{Time: o.minTime, Writer: o.Clock.NewWriter()}.From(o.Origin)
	call.Entries = call.Entries[:0]
	for _, key := range r.Keys {
		var it *Item
		if r.Kind == command.Put && !o.Notify.PutsMustRead() && o.reader.Below(key.Slot(), o.minTime) {
			it = o.item(key) // nothing in the slot is as new as the stamp, so the key need not be read
		} else {
			it = o.Get(key)
		}
		if it.Damaged && r.Kind != command.Put {
			return nil, Damaged
		}
		call.Stamp = call.Stamp.Above(max(it.highest, it.Record.Highest().Time))
		entry := &it.Entry
		if o.KeepExpired && r.Kind == command.Read && (it.Record.Expired(call.Now) || r.Spec.MeetsExpiredFields(entry, r.Args, call.Now)) {
			entry = it.Draft()
		}
		call.Entries = append(call.Entries, entry)
		o.used = append(o.used, it)
	}
	if o.isLongAtOnce(r) {
		return call, Long
	}
	if r.Indirect() || o.mayBeLong(r) {
		return call, o.runIndirect(r, writeReplyBytes)
	}
	if r.Kind == command.Update {
		return call, o.runUpdate(r, writeReplyBytes)
	}
	r.Run(call)
	if call.Postponed {
		return call, Long
	}
	return call, Ran
}

// runUpdate runs an update, and takes its changes back if it is refused or Long for the size of its reply or of its changes.
// That is rare, so it works on the items themselves: drafts would have every change merged twice.
func (o *Overlay) runUpdate(r *request.Request, replyBytes int) Outcome {
	o.before = o.before[:0]
	for _, it := range o.used {
		o.before = append(o.before, it.Entry)
	}
	r.Run(&o.call)
	changed := 0
	for i, it := range o.used {
		changed += changedSince(&it.Entry, &o.before[i])
	}
	long := outputOf(&o.call) > replyBytes || !o.admitChange(r, changed)
	if !long && !o.call.Overflowed {
		return Ran
	}
	o.call.Events = nil
	for i, it := range o.used {
		o.rebuild(it, &o.before[i])
	}
	if long {
		return Long
	}
	return Ran
}

// outputOf returns the size of what a command gives its client's node.
func outputOf(call *command.Call) int {
	size := len(call.Reply)
	for _, m := range call.Published {
		size += len(m.Channel) + len(m.Payload)
	}
	return size
}

// rebuild makes an item anew from the store, with only the changes that an earlier state of it had.
func (o *Overlay) rebuild(it *Item, earlier *command.Entry) {
	found := o.reader.Get(it.Key)
	it.Entry = command.Entry{Record: found.Record, Elements: found.Collection(), Writer: it.Writer}
	for _, other := range it.absorbed {
		it.Entry.Absorb(other.Record, other.Elements)
	}
	it.Adopt(earlier)
}

// RunHere is Run on the client's node. It gives the request its reply.
func (o *Overlay) RunHere(r *request.Request) Outcome {
	o.call.Reply = r.Reply
	_, outcome := o.Run(r, math.MaxInt)
	r.Reply = o.call.Reply
	r.Sequel = o.call.Sequel
	o.call.Reply = nil
	if outcome == Ran && r.Writes() {
		r.PublishEvents(o.call.Events)
	} else {
		r.Lookups.Expired = 0 // what a read does to an expired key is not stored from here
	}
	return outcome
}
