package transfer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	table "dynonode/internal/command"
	"dynonode/internal/record"
	"dynonode/internal/resp"
)

const (
	// A transaction ends after the change that takes it to transactionCommands, or to pieceBytes.
	transactionCommands = 1000
	// wholeFlushKeys is the most keys that a flush deletes in one transaction.
	wholeFlushKeys = 10_000
	// clockMargin is how far, in milliseconds, the clocks of the cluster's nodes are taken to differ.
	clockMargin = 250
	// rememberedProblems bounds the problems that are kept, so as to report each only once.
	rememberedProblems = 10_000
)

// applier brings the source's snapshots and changes into the cluster.
type applier struct {
	ctx    context.Context
	from   Endpoint
	source *reader // nil until it is needed, and once it is lost
	fence  *fence
	writer *writer

	ledger   *ledger
	suspects *suspects
	told     map[string]bool
	// libraries has the code of the cluster's libraries that have come from the source, by name.
	libraries map[string]string
	// foreignKeys is set if the cluster may have keys that the ledger does not know.
	foreignKeys bool

	// batch is the next transaction.
	batch []write
	// offset is the end of the changes in the batch, and applied that of those in the cluster.
	offset, applied int64
	// writes counts the commands that have been applied, less those that only say that a key has expired.
	writes int64
}

func newApplier(ctx context.Context, from Endpoint, f *fence, monitor Monitor) *applier {
	return &applier{
		ctx: ctx, from: from, fence: f, writer: newFencedWriter(f, monitor),
		ledger: newLedger(), suspects: newSuspects(), told: map[string]bool{}, libraries: map[string]string{},
	}
}

func (a *applier) close() {
	a.writer.close()
	a.dropSource()
}

func (a *applier) dropSource() {
	if a.source != nil {
		a.source.close()
		a.source = nil
	}
}

// An applier is the sink for the keys that it copies whole.

func (a *applier) put(p piece) error {
	a.ledger.notePiece(p)
	return a.writer.put(p)
}

func (a *applier) problem(text string) error {
	if !a.told[text] {
		a.writer.note(text)
	}
	if len(a.told) < rememberedProblems {
		a.told[text] = true
	}
	return nil
}

// load stores a snapshot, and deletes the keys and libraries from the source that it lacks.
func (a *applier) load(snapshot *rdbFile, offset int64, monitor Monitor) error {
	if err := a.send(); err != nil { // the ledger has counted on it
		return err
	}
	if err := a.deleteOutdatedLibraries(snapshot.libraries); err != nil {
		return err
	}
	earlier := a.ledger
	for _, key := range a.suspects.all() { // the deletion of such a key may have failed
		earlier.replace(key.db, hashKey(key.db, []byte(key.name)), never)
	}
	a.ledger = newLedger()
	a.suspects = newSuspects()
	a.writer.report.Keys = 0
	a.writer.report.Expired = 0
	if err := snapshot.readAll(a, "loading the snapshot", monitor); err != nil {
		return err
	}
	if err := a.writer.flush(); err != nil {
		return err
	}
	for db := range earlier.keys {
		err := a.scanKeysOf(earlier, db, func(key []byte) error {
			if at, kept := a.ledger.expiry(db, key); kept && at > a.fence.now() {
				return nil
			}
			return a.delete(db, key)
		})
		if err != nil {
			return err
		}
	}
	a.offset = offset
	return a.commit()
}

// scanKeysOf visits the keys of one of the cluster's databases that a ledger knows.
func (a *applier) scanKeysOf(l *ledger, db int, visit func(key []byte) error) error {
	for cursor := "0"; cursor != "" && len(l.keys[db]) > 0; {
		var keys [][]byte
		err := a.fence.retry(db, func(c *conn) error {
			page, next, err := c.scan(cursor)
			if err == nil {
				keys, cursor = page, next
			}
			return err
		})
		if err != nil {
			return err
		}
		for _, key := range keys {
			if _, known := l.expiry(db, key); !known {
				continue
			}
			if err := visit(key); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *applier) delete(db int, key []byte) error {
	if len(a.batch) >= wholeFlushKeys {
		if err := a.send(); err != nil {
			return err
		}
	}
	a.batch = append(a.batch, deletionOf(record.NewKey(uint8(db), key)))
	return nil
}

func deletionOf(key record.Key) write {
	return write{dbCommand: dbCommand{int(key.Pos.DB()), newCommand("DEL", key.Name)}, keys: []record.Key{key}, replaces: true, soundUntil: never}
}

// mustCommit reports whether the batch can take no further change.
func (a *applier) mustCommit() bool {
	return len(a.batch) >= transactionCommands || a.offset-a.applied >= pieceBytes || a.suspects.due(a.offset)
}

// add puts a change into the batch.
func (a *applier) add(c change) error {
	for _, command := range c.commands {
		if err := a.addCommand(command); err != nil {
			return err
		}
	}
	a.offset = c.end
	return nil
}

func (a *applier) addCommand(c dbCommand) error {
	name := c.line[0]
	spec := table.Lookup(name)
	if !a.isExpiry(c) {
		a.writes++
	}
	switch {
	case resp.Is(name, "flushall"):
		for db := range int(record.Databases) {
			if err := a.flush(db); err != nil {
				return err
			}
		}
	case resp.Is(name, "swapdb") && len(c.line) == 3:
		return a.swap(int(numberOf(c.line[1])), int(numberOf(c.line[2])))
	case resp.Is(name, "function") || resp.Is(name, "script"):
		return a.changeCode(c.line)
	case c.db >= record.Databases:
		return a.problemWithDatabase(c.db)
	case resp.Is(name, "flushdb"):
		return a.flush(c.db)
	case spec == nil || !spec.Runnable(c.line):
		return a.suspectKeysOf(c)
	default:
		return a.addWrite(spec, c)
	}
	return nil
}

// addWrite adds a command that the cluster can run.
func (a *applier) addWrite(spec *table.Spec, c dbCommand) error {
	if spec.Name == "xadd" || spec.Name == "xtrim" {
		c.line = withoutTrimLimit(c.line)
	}
	w := a.ledger.noteWrite(spec, c, a.fence.now())
	if len(w.keys) == 0 && spec.Has(table.CrossDB) { // its other database is out of range
		return a.suspectKeysOf(c)
	}
	if a.foreignKeys && !w.replaces { // the command must find absent what it found absent at the source
		for _, key := range w.absent {
			deletion := deletionOf(key)
			deletion.replaces = false // a suspect may be unknown to the ledger, and must stay one
			// A script may have made the key at the source, so it is copied again.
			if a.ledger.incomplete {
				deletion.soundUntil = longAgo
			}
			a.batch = append(a.batch, deletion)
		}
	}
	a.batch = append(a.batch, w)
	return nil
}

// withoutTrimLimit drops the LIMIT that Redis leaves in XADD and XTRIM when it makes their trim exact for its replicas.
// Those ignore it, but no client may send it.
func withoutTrimLimit(line command) command {
	limit, exact := 0, false
	for i := 2; i+1 < len(line); {
		switch option := line[i]; {
		case resp.Is(option, "nomkstream"):
			i++
		case resp.Is(option, "limit"):
			limit = i
			i += 2
		case (resp.Is(option, "maxlen") || resp.Is(option, "minid")) && string(line[i+1]) == "=":
			exact = true
			i += 3
		default:
			i = len(line)
		}
	}
	if limit == 0 || !exact {
		return line
	}
	return slices.Concat(line[:limit], line[limit+2:])
}

func (a *applier) problemWithDatabase(db int) error {
	return a.problem(fmt.Sprintf("database %d: its writes are not copied: dynonode has %d databases", db, record.Databases))
}

// isExpiry reports whether a command is the source's own deletion of what has expired.
func (a *applier) isExpiry(c dbCommand) bool {
	if c.db >= record.Databases || len(c.line) < 2 {
		return false
	}
	at := int64(never)
	if name := c.line[0]; resp.Is(name, "del") || resp.Is(name, "unlink") {
		at, _ = a.ledger.expiry(c.db, c.line[1])
	} else if resp.Is(name, "hdel") {
		at = a.ledger.fieldExpiry(hashKey(c.db, c.line[1]))
	}
	return at != never && at <= a.fence.now()+clockMargin
}

// flush deletes only the source's keys, since other sources may be feeding the same cluster.
// They are in the cluster, or else in the batch.
func (a *applier) flush(db int) error {
	var names [][]byte
	for _, w := range a.batch {
		for _, key := range w.keys {
			if _, known := a.ledger.expiry(db, key.Name); known && int(key.Pos.DB()) == db {
				names = append(names, key.Name)
			}
		}
	}
	remove := func(name []byte) error { return a.delete(db, name) }
	for _, name := range names {
		if err := remove(name); err != nil {
			return err
		}
	}
	err := a.scanKeysOf(a.ledger, db, remove)
	a.ledger.flush(db)
	return err
}

// swap has the keys of both databases copied again, in both.
func (a *applier) swap(one, other int) error {
	if max(one, other) >= record.Databases {
		return a.problemWithDatabase(max(one, other))
	}
	var keys []record.Key
	collect := func(name []byte) error {
		keys = append(keys, record.NewKey(uint8(one), name), record.NewKey(uint8(other), name))
		return nil
	}
	// The cluster may lack a key that the source has, if that is a suspect already or is about to be.
	if err := a.send(); err != nil {
		return err
	}
	for _, key := range a.suspects.all() {
		if key.db == one || key.db == other {
			_ = collect([]byte(key.name)) // it never fails
		}
	}
	err := errors.Join(a.scanKeysOf(a.ledger, one, collect), a.scanKeysOf(a.ledger, other, collect))
	a.suspect(keys)
	return err
}

// suspect stands in the batch for a command that the cluster cannot run. It changes nothing, but
// holds the place from which the command's keys are suspects.
func (a *applier) suspect(keys []record.Key) {
	a.batch = append(a.batch, write{dbCommand: dbCommand{markerDB, words("EXISTS", "")}, keys: keys, soundUntil: longAgo})
}

// suspectKeysOf is for a command that the cluster lacks. The source knows which keys it has.
func (a *applier) suspectKeysOf(c dbCommand) error {
	var names []resp.Reply
	err := a.askSource(func(source *reader) (err error) {
		names, err = source.ask(append(words("COMMAND", "GETKEYS"), c.line...))
		return err
	})
	if err != nil {
		return a.problem(fmt.Sprintf("%.40q is not applied: dynonode cannot run it, and its keys are unknown: %v", c.line[0], err))
	}
	var keys []record.Key
	for _, name := range names[0].Texts() {
		keys = append(keys, record.NewKey(uint8(c.db), name))
	}
	a.suspect(keys)
	return nil
}

func (a *applier) askSource(work func(*reader) error) error {
	if a.source == nil {
		c, err := a.from.connect(a.ctx)
		if err != nil {
			return err
		}
		if a.source, err = newReader(c, nil); err != nil {
			c.close()
			a.source = nil
			return err
		}
	}
	err := work(a.source)
	if errors.As(err, new(lostError)) {
		a.dropSource()
	}
	return err
}

// commit applies the batch, and the keys that were fetched at the offset that it ends at.
func (a *applier) commit() error {
	if err := a.send(); err != nil {
		return err
	}
	if a.suspects.due(a.offset) {
		counted := a.writer.report
		if err := a.suspects.store(a); err != nil {
			return err
		}
		if err := a.writer.flush(); err != nil {
			return err
		}
		a.writer.report.Keys = counted.Keys
		a.writer.report.Expired = counted.Expired
	}
	a.applied = a.offset
	return nil
}

// send runs the batch as one transaction. If that is refused, or its replies are lost, any of its
// commands may have failed.
func (a *applier) send() error {
	if len(a.batch) == 0 {
		return nil
	}
	commands := make([]dbCommand, len(a.batch))
	for i, w := range a.batch {
		commands[i] = w.dbCommand
	}
	outcomes, err := a.fence.commit(commands)
	rejected := errors.As(err, new(rejection))
	if err != nil && !rejected {
		return err
	}
	now := a.fence.now()
	for i, w := range a.batch {
		succeeded := outcomes != nil && outcomes[i] == nil
		a.suspects.judge(w, succeeded && now+clockMargin < w.soundUntil)
	}
	clear(a.batch)
	a.batch = a.batch[:0]
	return nil
}

// fetchSuspects is tried again and again, so a failure needs no more than to be shown.
func (a *applier) fetchSuspects() error {
	if len(a.suspects.waiting) == 0 || len(a.suspects.fetched) > 0 {
		return nil
	}
	return a.askSource(a.suspects.fetch)
}
