package transfer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"dynonode/internal/wait"
)

const (
	// Keys that differ are read again, since a write may have been on its way. That is done when
	// maxDoubts have gathered, and at the end.
	maxDoubts    = 20_000
	rereadings   = 4
	rereadPause  = 300 * time.Millisecond
	onlyInSource = "only the source has it"
	onlyInCopy   = "only the cluster has it"
)

// Comparison is what to verify.
type Comparison struct {
	// The source is the RDB file at File, or else the server From.
	File     string
	From, To Endpoint
	// IgnoreExtra leaves out what only To has. It is implied for a shard of a Redis Cluster.
	IgnoreExtra bool
	// Differs gets a line for each difference.
	Differs func(text string)
}

// Verdict is the outcome of a comparison that has reached its end.
type Verdict struct {
	// Keys counts those of the source.
	Keys, Differences int64
	// Problems counts what could not be compared. Each has had a Note.
	Problems int64
}

// verifier compares the fingerprints of keys. It is the sink for the source's keys.
type verifier struct {
	Comparison
	fingerprinter
	ctx     context.Context
	monitor Monitor
	verdict Verdict
	// copy reads the cluster, and original the source for a second time. That is nil for a file.
	copy, original *reader

	// page has keys of one database that wait to be compared, and doubts those that have differed.
	page, doubts []printedKey
	seen         map[keyHash]struct{}
	libraries    map[string][]byte
	// librariesHidden means that the source does not let this user list its libraries.
	librariesHidden bool
}

// printedKey is a key with its fingerprint at the source.
type printedKey struct {
	keyID
	print fingerprint
	// difference is the latest that has been found.
	difference string
}

// Verify compares every key and function of a source with those of a cluster. It writes nothing.
func Verify(ctx context.Context, c Comparison, monitor Monitor) (Verdict, error) {
	v := &verifier{Comparison: c, ctx: ctx, monitor: monitor, seen: map[keyHash]struct{}{}, libraries: map[string][]byte{}}
	v.printed = v.enqueue
	copyConn, err := c.To.connect(ctx)
	if err != nil {
		return Verdict{}, err
	}
	defer copyConn.close()
	if v.copy, err = newReader(copyConn, nil); err != nil {
		return Verdict{}, err
	}
	v.now = v.copy.now
	if c.File != "" {
		err = v.verifyFile()
	} else {
		err = v.verifyServer()
	}
	return v.verdict, err
}

func (v *verifier) verifyFile() error {
	file, err := os.Open(v.File)
	if err != nil {
		return err
	}
	defer file.Close()
	source, err := openRDB(v.ctx, file, v.File, v.monitor)
	if err != nil {
		return err
	}
	if err := source.readAll(v, "comparing", v.monitor); err != nil {
		return err
	}
	return v.finish()
}

func (v *verifier) verifyServer() error {
	// The walk is amid a pipeline when it hands over a key, so rereading takes a connection of its own.
	var conns [2]*conn
	for i := range conns {
		c, err := v.From.connect(v.ctx)
		if err != nil {
			return err
		}
		defer c.close()
		conns[i] = c
	}
	isShard, err := conns[0].isShard()
	if err != nil {
		return err
	}
	v.IgnoreExtra = v.IgnoreExtra || isShard
	if v.original, err = newReader(conns[1], nil); err != nil {
		return err
	}
	_, err = v.original.libraries() // readAll reports any other failure
	v.librariesHidden = refused(err, "NOPERM")
	if err := readAll(conns[0], v, "comparing", v.monitor); err != nil {
		return err
	}
	return v.finish()
}

func (v *verifier) problem(text string) error {
	v.verdict.Problems++
	v.monitor.Note(strings.Replace(text, "not copied", "not compared", 1))
	return nil
}

func (v *verifier) library(code []byte) error {
	v.libraries[libraryName(code)] = code
	return nil
}

func (v *verifier) enqueue(key keyID, print fingerprint) error {
	if len(v.page) >= scanKeys || len(v.page) > 0 && v.page[0].db != key.db {
		if err := v.comparePage(); err != nil {
			return err
		}
	}
	hash := hashKey(key.db, []byte(key.name))
	if _, twice := v.seen[hash]; !twice {
		v.seen[hash] = struct{}{}
		v.page = append(v.page, printedKey{keyID: key, print: print})
		v.verdict.Keys++
	}
	return nil
}

func (v *verifier) comparePage() error {
	different, err := v.compare(v.page)
	v.page = nil
	if err != nil {
		return err
	}
	return v.doubt(different...)
}

func (v *verifier) doubt(keys ...printedKey) error {
	v.doubts = append(v.doubts, keys...)
	if len(v.doubts) >= maxDoubts {
		return v.settleDoubts()
	}
	return nil
}

// compare returns those of some keys of one database that the cluster has otherwise.
func (v *verifier) compare(keys []printedKey) (different []printedKey, _ error) {
	copies, err := v.fingerprints(v.copy, keys)
	if err != nil {
		return nil, err
	}
	var slack int64
	if v.original != nil && v.original.relative {
		slack = relativeSlack
	}
	for _, key := range keys {
		if key.difference = key.print.differenceFrom(copies[key.name], v.now(), slack); key.difference != "" {
			different = append(different, key)
		}
	}
	return different, nil
}

// fingerprints reads some keys of one database. One that is absent or cannot be read has none.
func (v *verifier) fingerprints(r *reader, keys []printedKey) (map[string]fingerprint, error) {
	prints := map[string]fingerprint{}
	if len(keys) == 0 {
		return prints, nil
	}
	if err := r.use(keys[0].db); refused(err, "ERR") { // the server has fewer databases
		return prints, nil
	} else if err != nil {
		return nil, err
	}
	r.to = &collector{fingerprinter{now: v.now, printed: func(key keyID, print fingerprint) error {
		prints[key.name] = print
		return nil
	}}, v}
	names := make([][]byte, len(keys))
	for i, key := range keys {
		names[i] = []byte(key.name)
	}
	return prints, r.copyKeys(names)
}

// collector is the sink for keys that are read by their names.
type collector struct {
	fingerprinter
	verifier *verifier
}

func (c *collector) problem(text string) error { return c.verifier.problem(text) }
func (c *collector) library([]byte) error      { return errors.ErrUnsupported }

// settleDoubts reports the keys that differ at each reading.
func (v *verifier) settleDoubts() error {
	for i := 0; i < rereadings && len(v.doubts) > 0 && v.original != nil; i++ {
		if i > 0 && !wait.For(v.ctx, rereadPause) {
			return context.Cause(v.ctx)
		}
		var remaining []printedKey
		for rest := v.doubts; len(rest) > 0; {
			n := 1
			for n < min(len(rest), scanKeys) && rest[n].db == rest[0].db {
				n++
			}
			different, err := v.reread(rest[:n])
			if err != nil {
				return err
			}
			remaining = append(remaining, different...)
			rest = rest[n:]
		}
		v.doubts = remaining
	}
	for _, key := range v.doubts {
		v.report(aboutKey(key.db, []byte(key.name), errors.New(key.difference)))
	}
	v.doubts = nil
	return nil
}

func (v *verifier) reread(keys []printedKey) (different []printedKey, _ error) {
	originals, err := v.fingerprints(v.original, keys)
	if err != nil {
		return nil, err
	}
	for i := range keys {
		keys[i].print = originals[keys[i].name]
	}
	return v.compare(keys)
}

func (v *verifier) report(text string) {
	v.verdict.Differences++
	v.Differs(text)
}

// finish looks for the keys that only the cluster has, and compares the functions.
func (v *verifier) finish() error {
	if err := v.comparePage(); err != nil {
		return err
	}
	if !v.IgnoreExtra {
		if err := v.copy.walk("looking for extra keys", v.monitor, v.doubtUnseen); err != nil {
			return err
		}
	}
	if err := v.settleDoubts(); err != nil {
		return err
	}
	return v.compareLibraries()
}

func (v *verifier) doubtUnseen(names [][]byte) error {
	var unseen []printedKey
	for _, name := range names {
		if _, seen := v.seen[hashKey(v.copy.db, name)]; !seen {
			unseen = append(unseen, printedKey{keyID: keyID{v.copy.db, string(name)}, difference: onlyInCopy})
		}
	}
	return v.doubt(unseen...)
}

func (v *verifier) compareLibraries() error {
	copies, err := v.copy.libraries()
	if err != nil {
		return err
	}
	if v.librariesHidden && len(copies) > 0 && !v.IgnoreExtra {
		return v.problem("the cluster's functions are not compared: the source's user may not run FUNCTION LIST")
	}
	all := maps.Clone(v.libraries)
	if !v.IgnoreExtra {
		maps.Copy(all, copies)
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		difference := "its code differs"
		switch original, copied := v.libraries[name], copies[name]; {
		case string(original) == string(copied):
			continue
		case copied == nil:
			difference = onlyInSource
		case original == nil:
			difference = onlyInCopy
		}
		v.report(fmt.Sprintf("library %.200q: %s", name, difference))
	}
	return nil
}

// libraryName finds the name in a library's first line, such as "#!lua name=mine".
func libraryName(code []byte) string {
	firstLine, _, _ := strings.Cut(string(code), "\n")
	for word := range strings.FieldsSeq(firstLine) {
		if key, name, _ := strings.Cut(word, "="); strings.EqualFold(key, "name") {
			return strings.Trim(name, `"'`)
		}
	}
	return ""
}
