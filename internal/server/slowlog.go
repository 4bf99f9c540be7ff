package server

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"dynonode/coordinator"
	"dynonode/internal/command"
	"dynonode/internal/resp"
)

// An entry keeps so many words, and so many bytes of each, as in Redis.
const slowWords, slowWordBytes = 32, 128

var monitorHandlers = map[string]func(c *conn, args [][]byte){
	"slowlog|get":   (*conn).slowLogGet,
	"slowlog|len":   (*conn).slowLogLen,
	"slowlog|reset": (*conn).slowLogReset,
	"slowlog|help":  (*conn).help,

	"latency|latest":  (*conn).noSpikes,
	"latency|history": (*conn).noSpikes,
	"latency|reset":   func(c *conn, _ [][]byte) { c.replyInt(0) },
	"latency|help":    (*conn).help,
}

func (c *conn) noSpikes([][]byte) { c.replyArray(0) }

// slowLog keeps the latest slow commands. Only commands on data are timed, so none that
// carries a password comes here.
type slowLog struct {
	mu      sync.Mutex
	entries []slowEntry // oldest first
	nextID  int64
}

type slowEntry struct {
	id           int64
	at           time.Time
	took         time.Duration
	words        []string
	client, name string
}

func (l *slowLog) add(e slowEntry, limit int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e.id = l.nextID
	l.nextID++
	l.entries = append(l.entries[max(len(l.entries)+1-limit, 0):], e)
}

// latest returns up to n entries, newest first.
func (l *slowLog) latest(n int) []slowEntry {
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := slices.Clone(l.entries[max(len(l.entries)-n, 0):])
	slices.Reverse(entries)
	return entries
}

func (l *slowLog) len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.entries)
}

func (l *slowLog) reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
}

// clip copies the start of a command line.
func clip(args [][]byte) (words []string) {
	for i, arg := range args {
		switch {
		case i == slowWords-1 && len(args) > slowWords:
			return append(words, fmt.Sprintf("... (%d more arguments)", len(args)-i))
		case len(arg) > slowWordBytes:
			words = append(words, fmt.Sprintf("%s... (%d more bytes)", arg[:slowWordBytes], len(arg)-slowWordBytes))
		default:
			words = append(words, string(arg))
		}
	}
	return words
}

func (c *conn) logSlow(start time.Time, took time.Duration, words []string) {
	c.server.metrics.slow.Inc()
	e := slowEntry{at: start, took: took, words: words, client: c.socket.RemoteAddr().String(), name: c.name}
	c.server.slow.add(e, c.server.cfg.Limits.SlowEntries)
}

// timeBatch has the cluster run requests, and records how long that took.
func (c *conn) timeBatch(requests []*coordinator.Request) {
	s := c.server
	start := s.cfg.Now()
	s.cluster.Do(requests)
	took := max(s.cfg.Now().Sub(start), 0)
	s.metrics.batchSeconds.Observe(took.Seconds())
	if took >= s.cfg.Limits.SlowTime {
		c.logSlow(start, took, describeBatch(requests))
	}
}

func describeBatch(requests []*coordinator.Request) (words []string) {
	switch first := requests[0]; first.Spec {
	case command.Transaction:
		words = []string{"EXEC"}
	case command.Version:
		words = clip([][]byte{[]byte("WATCH"), first.Args[1]})
	default:
		words = clip(first.Args)
	}
	if len(requests) > 1 {
		words = append(words, fmt.Sprintf("... (first of a batch of %d)", len(requests)))
	}
	return words
}

// runHandler runs a command of the server's own, and times it if it covers a database.
func (c *conn) runHandler(spec *command.Spec, args [][]byte) {
	if spec.Kind != command.Keyspace || spec.Name == "dyno.local" { // which takes any words
		handlers[spec.Name](c, args)
		return
	}
	words, start := clip(args), c.server.cfg.Now()
	handlers[spec.Name](c, args)
	if took := c.server.cfg.Now().Sub(start); took >= c.server.cfg.Limits.SlowTime {
		c.logSlow(start, took, words)
	}
}

func (c *conn) slowLogGet(args [][]byte) {
	count, most := int64(10), int64(c.server.cfg.Limits.SlowEntries)
	if len(args) > 3 {
		c.fail("ERR unknown subcommand or wrong number of arguments for '" + string(args[1]) + "'. Try SLOWLOG HELP.")
		return
	}
	if len(args) == 3 {
		var ok bool
		if count, ok = resp.ParseInt(args[2]); !ok || count < -1 {
			c.fail("ERR count should be greater than or equal to -1")
			return
		}
	}
	if count == -1 || count > most {
		count = most
	}
	c.settle()
	entries := c.server.slow.latest(int(count))
	c.replyArray(len(entries))
	for _, e := range entries {
		c.replyArray(6)
		c.replyInt(e.id)
		c.replyInt(e.at.Unix())
		c.replyInt(e.took.Microseconds())
		c.replyStrings(e.words...)
		c.replyString(e.client)
		c.replyString(e.name)
	}
}

func (c *conn) slowLogLen([][]byte) {
	c.settle()
	c.replyInt(int64(c.server.slow.len()))
}

func (c *conn) slowLogReset([][]byte) {
	c.settle()
	c.server.slow.reset()
	c.replyOK()
}
