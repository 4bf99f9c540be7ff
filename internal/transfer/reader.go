package transfer

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"dynonode/internal/progress"
	"dynonode/internal/rdb"
	"dynonode/internal/resp"
)

// scanKeys is about how many keys are listed, and then read, at once.
const scanKeys = 500

// reader walks a live server. A lost connection ends it: a Redis that has restarted
// would take the old cursors, and skip keys.
type reader struct {
	*conn
	to  sink
	now func() int64
	// relative is set for a Redis before 7.0, which tells only the time that a key has left.
	relative bool
	// timedFields is set if hash fields can expire.
	timedFields bool
}

func newReader(c *conn, to sink) (*reader, error) {
	now, err := c.clock()
	if err != nil {
		return nil, err
	}
	absolute, err := c.has(newCommand("PEXPIRETIME", nil))
	if err != nil {
		return nil, err
	}
	timedFields, err := c.hasFieldExpiry()
	return &reader{conn: c, to: to, now: now, relative: !absolute, timedFields: timedFields}, err
}

// reportHiddenKeys is for a node, which lists only the keys that the user may read. A Redis lists all, and refuses each.
func (r *reader) reportHiddenKeys() error {
	if !r.isNode {
		return nil
	}
	_, err := r.ask(newCommand("EXISTS", nil))
	if refused(err, "NOPERM") {
		return r.to.problem("the user may read only some keys: the others are left out")
	}
	return err
}

// readAll copies a server into a sink. A key that exists all the while is not missed.
func readAll(c *conn, to sink, stage string, monitor Monitor) error {
	if err := c.checkFresh(); err != nil {
		return err
	}
	r, err := newReader(c, to)
	if err != nil {
		return err
	}
	if err := r.reportHiddenKeys(); err != nil {
		return err
	}
	if err := r.copyLibraries(monitor); err != nil {
		return err
	}
	if err := c.walk(stage, monitor, r.copyKeys); err != nil {
		return err
	}
	return c.checkFresh()
}

var infoLibraries = regexp.MustCompile(`(?m)^number_of_libraries:(\d+)`)

func (r *reader) copyLibraries(monitor Monitor) error {
	libraries, err := r.libraries()
	if refused(err) {
		info, infoErr := r.info()
		switch count := infoLibraries.FindSubmatch(info); {
		case count == nil:
			monitor.Note(fmt.Sprintf("functions are left out, if there are any: %v", err))
		case numberOf(count[1]) > 0:
			return r.to.problem(fmt.Sprintf("functions are left out: %v", err))
		}
		return infoErr
	}
	for _, name := range slices.Sorted(maps.Keys(libraries)) {
		if err := r.to.library(libraries[name]); err != nil {
			return err
		}
	}
	return err
}

// walk gives visit the keys of all databases, a page at a time, with the page's database chosen.
func (c *conn) walk(stage string, monitor Monitor, visit func(keys [][]byte) error) error {
	sizes, err := c.databases()
	if err != nil {
		return err
	}
	state := progress.State{Stage: stage, Unit: "keys"}
	for _, keys := range sizes {
		state.Total += keys
	}
	for _, db := range slices.Sorted(maps.Keys(sizes)) {
		for cursor := "0"; cursor != ""; {
			monitor.Update(state)
			if err := c.use(db); err != nil {
				return err
			}
			var keys [][]byte
			keys, cursor, err = c.scan(cursor)
			if err != nil {
				return err
			}
			if err := visit(keys); err != nil {
				return err
			}
			state.Done += int64(len(keys))
		}
	}
	return nil
}

// scan returns one page of keys, less the markers of follows. At the end, next is empty.
func (c *conn) scan(cursor string) (keys [][]byte, next string, _ error) {
	page, err := c.ask(words("SCAN", cursor, "COUNT", strconv.Itoa(scanKeys)))
	if err != nil {
		return nil, "", err
	}
	if len(page[0].Items) != 2 {
		return nil, "", fmt.Errorf("SCAN at %s: %w", c.addr, resp.ErrMalformed)
	}
	if next = string(page[0].At(0).Text); next == "0" {
		next = ""
	}
	return slices.DeleteFunc(page[0].At(1).Texts(), func(key []byte) bool { return isMarker(c.db, key) }), next, nil
}

// copyKeys copies those of some keys that exist, in the database that is chosen.
func (r *reader) copyKeys(keys [][]byte) error {
	rest, err := r.copySmallKeys(keys)
	if err != nil {
		return err
	}
	for _, key := range rest {
		if err := r.copyKey(key); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) askExpiry(key []byte) command {
	if r.relative {
		return newCommand("PTTL", key)
	}
	return newCommand("PEXPIRETIME", key)
}

// expiry reads the reply to askExpiry.
func (r *reader) expiry(answer resp.Reply) (at int64, exists bool) {
	switch n := answer.Int(); {
	case n < 0:
		return 0, n == -1
	case r.relative:
		return r.now() + n, true
	default:
		return n, true
	}
}

// askFieldExpiries takes the names and values of some fields in turn.
func askFieldExpiries(key []byte, pairs [][]byte) command {
	line := newCommand("HPEXPIRETIME", key, "FIELDS", strconv.Itoa(len(pairs)/2))
	for i := 0; i < len(pairs); i += 2 {
		line = append(line, pairs[i])
	}
	return line
}

// addFields adds fields with the reply to askFieldExpiries. One that is gone by then is left out,
// or it would stay for ever.
func addFields(out *cutter, pairs [][]byte, expiries resp.Reply) {
	const gone = -2
	b := collectionBuilder{out: out, kind: rdb.Hash}
	for i, at := range expiries.Items[:min(len(expiries.Items), len(pairs)/2)] {
		if at.Int() != gone {
			b.add(rdb.Element{Name: pairs[2*i], Value: pairs[2*i+1], ExpireAt: max(at.Int(), 0)})
		}
	}
	b.flush()
}
