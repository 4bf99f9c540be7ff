package server

import (
	"math/rand/v2"
	"slices"
	"strconv"

	"dynonode/coordinator"
	"dynonode/internal/command"
	"dynonode/internal/glob"
	"dynonode/internal/record"
	"dynonode/internal/resp"
)

const (
	cursorEnd = 1 << 53
	// maxPage bounds the keys asked for at once, whatever COUNT says.
	maxPage    = 10000
	keysPage   = 2000
	randomPage = 8
)

// page lists some of the keys that the user may reach.
func (c *conn) page(cursor uint64, count int) ([]coordinator.Listed, uint64, error) {
	found, next, err := c.wholePage(cursor, count)
	return slices.DeleteFunc(found, func(l coordinator.Listed) bool { return !c.user.Keys.Match(l.Key.Name) }), next, err
}

func (c *conn) wholePage(cursor uint64, count int) ([]coordinator.Listed, uint64, error) {
	switch {
	case cursor >= cursorEnd:
		return nil, 0, nil
	case c.server.overdue():
		return nil, 0, errShuttingDown
	case c.local:
		return c.server.cluster.LocalScan(c.db, cursor, count)
	}
	return c.server.cluster.Scan(c.readLevel(), c.db, cursor, count)
}

// listing gathers the keys that pass a filter, as the elements of an array.
type listing struct {
	pattern []byte
	// keyType is in lower case, and counts only if byType is set.
	keyType string
	byType  bool

	elements []byte
	count    int
}

// gather adds one page to l, and returns the next cursor.
func (c *conn) gather(l *listing, cursor uint64, count int) (uint64, error) {
	found, next, err := c.page(cursor, count)
	for _, listed := range found {
		if (!l.byType || l.keyType == listed.Type) && glob.Match(l.pattern, listed.Key.Name) {
			l.elements, l.count = resp.AppendBulk(l.elements, listed.Key.Name), l.count+1
		}
	}
	if len(l.elements) > c.server.cfg.Limits.MaxOutputBytes {
		return 0, c.server.replyTooLong()
	}
	return next, err
}

// replyListing writes around the batch's text, which would be one more copy.
func (c *conn) replyListing(l *listing) {
	c.replyArray(l.count)
	c.dispatch()
	c.emit(l.elements)
}

func (c *conn) scan(args [][]byte) {
	cursor, ok := command.ParseCursor(args[1])
	if !ok {
		c.fail("ERR invalid cursor")
		return
	}
	l, count, ok := c.scanOptions(args[2:])
	if !ok {
		return
	}
	next, err := c.gather(l, cursor, int(min(count, maxPage)))
	if err != nil {
		c.failWith(err)
		return
	}
	c.replyArray(2)
	c.replyString(strconv.FormatUint(next, 10))
	c.replyListing(l)
}

func (c *conn) scanOptions(options [][]byte) (l *listing, count int64, ok bool) {
	l, count = &listing{pattern: []byte("*")}, 10
	for ; len(options) >= 2 && count > 0; options = options[2:] {
		switch name, value := options[0], options[1]; {
		case resp.Is(name, "match"):
			l.pattern = value
		case resp.Is(name, "type"):
			l.keyType, l.byType = string(resp.AppendLower(nil, value)), true
		case resp.Is(name, "count"):
			if count, ok = c.integer(value); !ok {
				return nil, 0, false
			}
		default:
			c.fail(command.SyntaxError)
			return nil, 0, false
		}
	}
	if len(options) > 0 || count < 1 {
		c.fail(command.SyntaxError)
		return nil, 0, false
	}
	return l, count, true
}

func (c *conn) keys(args [][]byte) {
	l := &listing{pattern: args[1]}
	cursor, err := c.gather(l, 0, keysPage)
	for err == nil && cursor != 0 {
		cursor, err = c.gather(l, cursor, keysPage)
	}
	if err != nil {
		c.failWith(err)
		return
	}
	c.replyListing(l)
}

func (c *conn) randomKey([][]byte) {
	found, err := c.firstKeys(rand.Uint64N(cursorEnd))
	if err == nil && len(found) == 0 {
		found, err = c.firstKeys(0)
	}
	switch {
	case err != nil:
		c.failWith(err)
	case len(found) == 0:
		c.replyNull()
	default:
		c.replyBulk(found[rand.IntN(len(found))].Key.Name)
	}
}

// firstKeys returns the first page from cursor on that is not empty, if any.
func (c *conn) firstKeys(cursor uint64) ([]coordinator.Listed, error) {
	for count := randomPage; ; count = min(2*count, keysPage) { // a user's keys may be few among many
		found, next, err := c.page(cursor, count)
		if len(found) > 0 || next == 0 || err != nil {
			return found, err
		}
		cursor = next
	}
}

func (c *conn) dbSize([][]byte) {
	if c.local {
		c.replyInt(c.server.cluster.LocalCensus()[c.db].Keys)
		return
	}
	census, err := c.server.cluster.Census(c.readLevel())
	if err != nil {
		c.failWith(err)
		return
	}
	c.replyInt(census[c.db].Keys)
}

func (c *conn) flushDB(args [][]byte)  { c.flushDBs(record.OneDB(c.db), args[1:]) }
func (c *conn) flushAll(args [][]byte) { c.flushDBs(record.AllDBs, args[1:]) }

func (c *conn) flushDBs(dbs record.DBSet, options [][]byte) {
	if len(options) > 1 || len(options) == 1 && !resp.Is(options[0], "sync") && !resp.Is(options[0], "async") {
		c.fail(command.SyntaxError)
		return
	}
	c.durability.note(1) // hints may stand in for all other copies
	if err := c.server.cluster.Flush(c.writeLevel(), dbs); err != nil {
		c.failWith(err)
		return
	}
	c.replyOK()
}
