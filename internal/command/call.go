package command

import (
	"slices"
	"time"

	"dynonode/internal/access"
	"dynonode/internal/record"
	"dynonode/internal/script"
)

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
	// Other returns any key. It is set for an Indirect command. It may give an empty entry
	// for a key that is not at hand; the run is then thrown away and repeated. Without a
	// Database, only keys in the slots of named ones are written.
	Other func(record.Key) *Entry
	// Database lets a script use keys that it has not declared, and lets scripts and
	// transactions call Keyspace commands. If it is nil, both are refused.
	Database Database
	// Now is the time in Unix milliseconds.
	Now int64
	// Stamp is for the cells that the command writes. It is above every stamp
	// that the keys have. A command that runs others moves it on.
	Stamp record.Stamp
	// Site is the data centre that the command runs in.
	Site Site
	// Purge is for the versions that WATCH goes by.
	Purge PurgeTimes
	// Uses is nil unless eviction keeps track of the use of keys.
	Uses Uses
	// Full, unless it is nil, reports whether the data has reached its quota where the keys used so far are kept.
	Full func() bool
	// Scripts runs Lua. It is set for an Indirect command.
	Scripts *script.Engine
	// User limits the commands of a script. It is set where Scripts is.
	User *access.User
	// RESP3 chooses the form of the reply.
	RESP3 bool
	// Woken marks the run of a Retry.
	Woken bool
	// WokenBy is the index of the key that has become ready, if that is known.
	WokenBy int
	// Interrupted, unless it is nil, is asked every few dozen steps of a script, after each
	// of a script's commands, and between the steps of a transaction. Once it is true, the
	// run stops with Aborted set.
	Interrupted func() bool
	// Waited, unless it is nil, returns how long the call has waited for other nodes so far.
	Waited func() time.Duration
	// Hurried marks a run that holds a lock, and so must not wait for other nodes.
	Hurried bool
	// HurriedReply, unless it is 0, is the longest reply that a read may build before it is Postponed.
	HurriedReply int
	// MaxReply, unless it is 0, is the most bytes that the reply may have: see limits.go.
	MaxReply int
	// MaxValue is the longest string that the command may make. 0 means MaxStringBytes.
	MaxValue int
	// Notify chooses the keyspace events to raise.
	Notify EventFlags
	// Reply is appended to.
	Reply []byte
	// Events is appended to. They are to be sent if, and once, the changes are stored.
	Events []Message
	// WroteAfterRead is set by a script or a transaction that may have changed what it had read.
	WroteAfterRead bool
	// Aborted is set by a command whose changes must not be stored. Only an Indirect
	// or a Refusable one may do so once it has changed something.
	Aborted bool
	// Overflowed is set by a command that is refused for the size of its reply.
	Overflowed bool
	// Postponed is set, with Aborted, by a Hurried run that would have had to wait, or build a
	// huge reply. The command is to be run again without Hurried.
	Postponed bool
	Sequel

	meter    replyMeter
	nested   bool // inside a transaction or a script
	inScript bool
	judging  bool // the quota can still stop the script: see hasRoomFor
	// shortOfMemory says that the reply has Overflowed for the node's memory, and not for MaxReply.
	shortOfMemory bool
}

// Site is one of the cluster's data centres. The zero Site is the only one.
type Site struct{ index, others uint64 }

// SiteOf returns the Site of dc. Every node must list the data centres in the same order.
func SiteOf(dcs []string, dc string) Site {
	return Site{uint64(max(slices.Index(dcs, dc), 0)), uint64(max(len(dcs)-1, 0))}
}

// Sequel is what a run leaves for the client's node to do.
type Sequel struct {
	// Retry is set by a blocking command that has found nothing. It is the command line
	// to run once a key is Ready. The reply is the one for when Timeout has passed,
	// which is never if that is zero.
	Retry   [][]byte
	Timeout time.Duration
	// Published is to be sent to subscribers once the changes are stored.
	Published []Message
	Lookups   Lookups
}

// Lookups counts the keys that reads have found, and have not. They are Redis's keyspace
// hits and misses: a key that exists is a hit, even if it lacks the field that is asked for.
type Lookups struct {
	Hits, Misses uint32
	// Expired counts the keys that a command of any kind has found expired, and deleted.
	Expired uint32
}

// Add adds other to l.
func (l *Lookups) Add(other Lookups) {
	l.Hits += other.Hits
	l.Misses += other.Misses
	l.Expired += other.Expired
}

func (l *Lookups) count(entries []*Entry) {
	for _, e := range entries {
		if e.exists() {
			l.Hits++
		} else {
			l.Misses++
		}
	}
}

// Message is one publication.
type Message struct {
	Channel, Payload []byte
	// Shard marks one of SPUBLISH.
	Shard bool
}

// parse returns the reader of the command's arguments.
func (c *Call) parse() parser { return parser{args: c.Args, now: c.Now, errors: &c.Reply} }

// reply returns the writer of the command's reply.
func (c *Call) reply() replier { return replier{out: &c.Reply, meter: &c.meter, resp3: c.RESP3} }

// edit returns the means to change one of the command's keys.
func (c *Call) edit(e *Entry) editor { return editor{Entry: e, stamp: &c.Stamp} }

// fail answers with an error.
func (c *Call) fail(problem string) { c.reply().fail(problem) }

// refuse answers with an error, and returns false.
func (c *Call) refuse(problem string) bool { return c.reply().refuse(problem) }

// deleteExpired replaces a key whose time is up with a tombstone.
func (c *Call) deleteExpired(e *Entry) {
	if e.exists() {
		c.Lookups.Expired++
	}
	c.edit(e).deleteSeen()
}

// holds reports whether e is absent or of type t. If it is neither, it has replied.
func (c *Call) holds(e *Entry, t record.Type) bool {
	if shown := e.Type(); shown != t && shown != record.None {
		c.fail(errWrongType)
		return false
	}
	return true
}

// holdsString reports whether e is absent or a string. If it is neither, it has replied.
func (c *Call) holdsString(e *Entry) bool {
	if e.isString() || !e.exists() {
		return true
	}
	c.fail(errWrongType)
	return false
}

// block leaves the command to be retried as the given line, and answers for a timeout.
func (c *Call) block(timeout time.Duration, retry [][]byte) {
	c.Retry = retry
	c.Timeout = timeout
	c.reply().nullArray()
}

func (c *Call) interrupted() bool { return c.Interrupted != nil && c.Interrupted() }

// nest runs a command inside c, with a stamp of its own, and appends its reply to
// inner.Reply. inner has its arguments, entries, database, protocol and MaxReply. A blocking
// command does not block.
func (c *Call) nest(spec *Spec, inner *Call) {
	if !c.hasRoomFor(spec, inner.Args) {
		inner.fail(errOutOfRoom)
		return
	}
	args := inner.Args // a run may replace them
	c.Stamp.Time++
	for _, e := range inner.Entries {
		c.Stamp = c.Stamp.Above(e.Record.Highest().Time)
	}
	inner.Other = c.Other
	inner.Database = c.Database
	inner.Now = c.Now
	inner.Stamp = c.Stamp
	inner.Site = c.Site
	inner.Purge = c.Purge
	inner.Uses = c.Uses
	inner.Full = c.Full
	inner.Scripts = c.Scripts
	inner.User = c.User
	inner.Interrupted = c.Interrupted
	inner.Waited = c.Waited
	inner.Hurried = c.Hurried
	inner.MaxValue = c.MaxValue
	inner.Notify = c.Notify
	inner.nested = true

	if spec.OnDatabase() {
		spec.onDatabase(inner)
	} else {
		spec.Run(inner)
	}

	c.Stamp = inner.Stamp
	c.Aborted = c.Aborted || inner.Aborted
	c.Postponed = c.Postponed || inner.Postponed
	c.Published = append(c.Published, inner.Published...)
	c.Events = append(c.Events, inner.Events...)
	c.WroteAfterRead = c.WroteAfterRead || inner.WroteAfterRead || c.Lookups != Lookups{} && spec.writes(args)
	c.Lookups.Add(inner.Lookups)
}
