package transfer

import (
	"math"

	table "dynonode/internal/command"
	"dynonode/internal/rdb"
	"dynonode/internal/record"
	"dynonode/internal/resp"
)

const (
	// never and longAgo are expiry times, in Unix milliseconds.
	never   = math.MaxInt64
	longAgo = 1
)

// ledger knows which of the cluster's keys have come from the source, and when each expires.
//
// The first tells what a flush or a new snapshot must delete, in a cluster that has other keys too.
//
// The second guards against this: a key has a second to live, the source extends that, and the
// command reaches the cluster two seconds later. A replica would have kept the key until the source
// said otherwise. The cluster has dropped it, and so the key must be copied again.
//
// It may err on the safe side, with a key that is gone or a time that is too early.
type ledger struct {
	keys [record.Databases]map[keyHash]int64
	// fields has the earliest time of a field, for the hashes that have such.
	fields map[keyHash]int64
	// incomplete is set once the source has sent a script, which may have made keys that it did not declare.
	incomplete bool
}

func newLedger() *ledger {
	l := &ledger{fields: map[keyHash]int64{}}
	for db := range l.keys {
		l.flush(db)
	}
	return l
}

func (l *ledger) flush(db int) { l.keys[db] = map[keyHash]int64{} }

// expiry returns the time at which a key ends, and whether the source has or had the key.
func (l *ledger) expiry(db int, name []byte) (at int64, known bool) {
	if at, known = l.keys[db][hashKey(db, name)]; !known {
		return never, false
	}
	return at, true
}

func (l *ledger) forget(db int, hash keyHash) {
	delete(l.keys[db], hash)
	delete(l.fields, hash)
}

func (l *ledger) replace(db int, hash keyHash, expireAt int64) {
	l.keys[db][hash] = expireAt
	delete(l.fields, hash)
}

func (l *ledger) fieldExpiry(hash keyHash) int64 {
	if at, timed := l.fields[hash]; timed {
		return at
	}
	return never
}

func (l *ledger) expireField(hash keyHash, at int64) {
	if at < l.fieldExpiry(hash) {
		l.fields[hash] = at
	}
}

// notePiece takes in a piece that is being stored.
func (l *ledger) notePiece(p piece) {
	if p.db >= record.Databases {
		return
	}
	hash := hashKey(p.db, p.key)
	switch {
	case p.deletes():
		l.forget(p.db, hash)
	case p.first && p.expireAt == 0:
		l.replace(p.db, hash, never)
	case p.first:
		l.replace(p.db, hash, p.expireAt)
	}
	for _, s := range p.steps {
		if s.verb == "HPEXPIREAT" {
			l.expireField(hash, numberOf(s.args[0]))
		}
	}
}

// write is a command of the source, with what the follower needs to know of it.
type write struct {
	dbCommand
	keys []record.Key
	// absent has those of the keys that the source did not have before, as far as the ledger knows.
	absent []record.Key
	// replaces is set if the keys end up the same whatever they held.
	replaces bool
	// soundUntil is the time from which the command may find a key or a field gone that it found at the source.
	soundUntil int64
}

// noteWrite takes in a command that is about to be applied, and says what it depends on. Redis
// replicates only the commands that have had an effect, so their conditions have held.
func (l *ledger) noteWrite(spec *table.Spec, c dbCommand, now int64) write {
	w := write{dbCommand: c, keys: spec.AppendKeys(nil, uint8(c.db), c.line), soundUntil: never}
	hashes := make([]keyHash, len(w.keys))
	for i, key := range w.keys {
		db := int(key.Pos.DB())
		hashes[i] = hashKey(db, key.Name)
		at, known := l.keys[db][hashes[i]]
		if !known {
			l.keys[db][hashes[i]] = never
			w.absent = append(w.absent, key)
			continue
		}
		w.soundUntil = min(w.soundUntil, at)
		if spec.Name != "hdel" { // which is how the source says that a field has expired
			w.soundUntil = min(w.soundUntil, l.fieldExpiry(hashes[i]))
		}
	}
	if spec.Name == "eval" || spec.Name == "evalsha" {
		l.incomplete = true
	}
	if len(hashes) == 0 {
		return w
	}
	switch line, first := c.line, hashes[0]; spec.Name {
	case "del", "unlink":
		w.replaces = true
		for _, hash := range hashes {
			l.forget(c.db, hash)
		}
	case "mset":
		w.replaces = true
		for _, hash := range hashes {
			l.replace(c.db, hash, never)
		}
	case "set":
		at, others := expiryAmong(line[3:], now)
		w.replaces = !others
		if !hasWord(line[3:], "keepttl") {
			l.replace(c.db, first, at)
		}
	case "setex", "psetex":
		w.replaces = true
		l.replace(c.db, first, expiryIn(spec.Name, line[2], now))
	case "expire", "pexpire", "expireat", "pexpireat":
		l.keys[c.db][first] = expiryIn(spec.Name, line[2], now)
	case "persist":
		l.keys[c.db][first] = never
	case "hexpire", "hpexpire", "hexpireat", "hpexpireat":
		l.expireField(first, expiryIn(spec.Name[1:], line[2], now))
	case "hsetex":
		at, _ := expiryAmong(line[2:], now)
		l.expireField(first, at)
	case "restore", "restore-asking":
		l.noteRestore(c, first, now)
	case "rename", "renamenx", "move", "copy":
		fields := l.fieldExpiry(first)
		l.replace(int(w.keys[1].Pos.DB()), hashes[1], l.keys[c.db][first])
		l.expireField(hashes[1], fields)
		if spec.Name != "copy" && first != hashes[1] {
			l.forget(c.db, first)
		}
	case "eval", "evalsha", "sort":
		// Before Redis 5 a script is replicated as it is, and may set any expiry time. SORT reads
		// keys that it does not name, and orders by the source's locale.
		w.soundUntil = longAgo
	}
	if w.replaces {
		w.soundUntil = never
	}
	return w
}

func (l *ledger) noteRestore(c dbCommand, hash keyHash, now int64) {
	switch {
	case numberOf(c.line[2]) == 0:
		l.replace(c.db, hash, never)
	case hasWord(c.line[4:], "absttl"):
		l.replace(c.db, hash, expiryIn("pxat", c.line[2], now))
	default:
		l.replace(c.db, hash, expiryIn("px", c.line[2], now))
	}
	// A payload that cannot be read fails in the cluster too, and its key is then copied again.
	if payload, err := rdb.OpenPayload(c.line[3]); err == nil && payload.Type == rdb.Hash {
		_, _ = payload.Read(math.MaxInt64, func(el rdb.Element) error {
			if el.ExpireAt != 0 {
				l.expireField(hash, el.ExpireAt)
			}
			return nil
		})
	}
}

// timeUnit is the milliseconds in one, and whether they count from now.
type timeUnit struct {
	millis   int64
	relative bool
}

// timeUnits goes by the command or the option that takes the time.
var timeUnits = map[string]timeUnit{
	"ex": {1000, true}, "expire": {1000, true}, "setex": {1000, true},
	"px": {1, true}, "pexpire": {1, true}, "psetex": {1, true},
	"exat": {1000, false}, "expireat": {1000, false},
	"pxat": {1, false}, "pexpireat": {1, false},
}

func expiryIn(unitName string, amount []byte, now int64) int64 {
	unit := timeUnits[unitName]
	at := unit.millis * numberOf(amount)
	if unit.relative {
		at += now
	}
	return at
}

// expiryAmong finds the time in the options of SET or HSETEX, and reports whether there are others.
func expiryAmong(options [][]byte, now int64) (at int64, others bool) {
	at = never
	for i := 0; i < len(options) && !resp.Is(options[i], "fields"); i++ {
		name := string(resp.AppendLower(nil, options[i]))
		if _, isUnit := timeUnits[name]; isUnit && i+1 < len(options) {
			i++
			at = expiryIn(name, options[i], now)
		} else {
			others = true
		}
	}
	return at, others
}

func hasWord(options [][]byte, word string) bool {
	for _, option := range options {
		if resp.Is(option, word) {
			return true
		}
	}
	return false
}
