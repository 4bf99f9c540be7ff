package transfer

import (
	"fmt"
	"slices"

	"dynonode/internal/wire"
)

const (
	// A piece ends once it weighs pieceBytes, and a step at stepElements too.
	pieceBytes   = 1 << 20
	stepElements = 1024
	// wordOverhead is about what a word costs in memory beside its bytes.
	wordOverhead = 56
)

// piece is a part of a key. One that is first and last, with no steps, deletes the key.
type piece struct {
	db          int
	key         []byte
	first, last bool
	// expireAt is in Unix milliseconds, and zero for never.
	expireAt int64
	steps    []step
}

// step is a command that adds to a key, less the key.
type step struct {
	verb string
	args [][]byte
}

// verbs are the commands that a step may have.
var verbs = []string{
	"SET", "HSET", "SADD", "ZADD", "RPUSH",
	"XADD", "XDEL", "XSETID", "XCLAIM", "XGROUP CREATE", "XGROUP CREATECONSUMER", "XGROUP DESTROY",
}

func (p piece) whole() bool   { return p.first && p.last }
func (p piece) deletes() bool { return p.whole() && len(p.steps) == 0 }

// ordered reports whether the steps must run in order, and once each.
func (p piece) ordered() bool {
	return slices.ContainsFunc(p.steps, func(s step) bool { return s.verb != "HSET" && s.verb != "SADD" && s.verb != "ZADD" })
}

func weigh(words [][]byte) (bytes int) {
	for _, word := range words {
		bytes += len(word) + wordOverhead
	}
	return bytes
}

func (p piece) append(b []byte) []byte {
	b = wire.AppendBytes(wire.AppendCount(b, p.db), p.key)
	b = wire.AppendUvarint(wire.AppendBool(wire.AppendBool(b, p.first), p.last), uint64(p.expireAt))
	return wire.AppendList(b, p.steps, func(s step, b []byte) []byte {
		return wire.AppendList(wire.AppendString(b, s.verb), s.args, func(arg, b []byte) []byte { return wire.AppendBytes(b, arg) })
	})
}

func readPiece(r *wire.Reader) piece {
	p := piece{db: int(r.Uvarint()), key: r.Bytes(), first: r.Bool(), last: r.Bool(), expireAt: int64(r.Uvarint())}
	p.steps = wire.ReadList(r, func(r *wire.Reader) step {
		s := step{r.Text(), wire.ReadList(r, (*wire.Reader).Bytes)}
		if !slices.Contains(verbs, s.verb) {
			r.Fail(fmt.Errorf("unknown command %.40q", s.verb))
		}
		return s
	})
	return p
}

// cutter cuts the steps of one key into pieces. It keeps its sink's first error, and
// drops what comes after.
type cutter struct {
	to    sink
	next  piece
	bytes int
	// begun is set once the sink has a part of the key.
	begun bool
	err   error
}

// restart makes the next piece the key's first.
func (c *cutter) restart(expireAt int64) {
	c.next, c.bytes, c.err = piece{db: c.next.db, key: c.next.key, first: true, expireAt: expireAt}, 0, nil
}

func (c *cutter) add(verb string, args ...[]byte) {
	if c.bytes >= pieceBytes {
		c.send()
	}
	c.next.steps, c.bytes = append(c.next.steps, step{verb, args}), c.bytes+weigh(args)
}

// addElements adds elements of width words each.
func (c *cutter) addElements(verb string, width int, words [][]byte) {
	for len(words) >= width {
		n, bytes := 0, 0
		for ; n+width <= len(words) && n < width*stepElements && bytes < pieceBytes; n += width {
			bytes += weigh(words[n : n+width])
		}
		c.add(verb, words[:n:n]...)
		words = words[n:]
	}
}

func (c *cutter) send() {
	if c.err == nil {
		c.begun, c.err = true, c.to.put(c.next)
	}
	c.next.first, c.next.steps, c.bytes = false, nil, 0
}

// finish sends the last piece. A key with no steps is gone, and needs a piece only to
// take back the earlier ones.
func (c *cutter) finish() error {
	if c.next.last = true; c.begun || len(c.next.steps) > 0 {
		c.send()
	}
	return c.err
}

// drop takes back whatever the sink has of the key.
func (c *cutter) drop() error {
	c.restart(0)
	return c.finish()
}
