package command

import (
	"bytes"
	"math"

	"dynonode/internal/record"
	"dynonode/internal/resp"
)

const errSameKey = "ERR source and destination objects are the same"

// copyFrom replaces the key with what source shows, and its expiry. All cells are written
// afresh: with their old stamps, what was done to the key since then would kill them.
func (e editor) copyFrom(source *Entry) {
	source.Elements.ForbidDrift() // an element that moves meanwhile could be missed
	switch t := source.Type(); t {
	case record.String:
		e.copyText(source.text())
	case record.HyperLogLog:
		e.overwrite(bytes.Clone(source.value(new(digits))), 0)
	case record.Bitmap:
		b := bitmapOf(source)
		bits := map[int64]byte{}
		b.patches(0, 8*b.reach, func(offset int64, bit byte) { bits[offset] = bit })
		e.copyText(b.base)
		e.tick()
		bitmapEditor{e}.patch(bits, b.reach)
	case record.Stream:
		streamEditor{e}.copyFrom(streamOf(source))
	case record.Hash:
		e.makeRoom(source.size())
		source.scan(0, func(_ uint64, field record.Element) bool {
			hashEditor{e}.putUntil(bytes.Clone(field.Name), plainValueOf(field), field.Cells.Expiry.At)
			return true
		})
	case record.SortedSet:
		e.makeRoom(source.size())
		source.scan(0, func(_ uint64, member record.Element) bool {
			zsetEditor{e}.addMember(bytes.Clone(member.Name), member.Score())
			return true
		})
	default:
		e.makeRoom(source.size())
		source.scan(0, func(_ uint64, el record.Element) bool {
			e.put(t, bytes.Clone(el.Name), plainValueOf(el))
			return true
		})
	}
	if at := source.expiresAt(); at != 0 {
		e.Apply(record.Record{Expiry: record.Expiry{Stamp: *e.stamp, At: at}})
	}
}

// plainValueOf returns a copy of an element's value, with its totals added in.
func plainValueOf(el record.Element) []byte { return appendValueOf(nil, &el.Cells) }

func (e editor) moveFrom(source *Entry) {
	if source != e.Entry {
		e.copyFrom(source)
		editor{source, e.stamp}.delete()
	}
}

func rename(c *Call) {
	if !c.Entries[0].exists() {
		c.fail(errNoSuchKey)
		return
	}
	c.edit(c.Entries[1]).moveFrom(c.Entries[0])
	c.reply().ok()
}

func renameNX(c *Call) {
	if !c.Entries[0].exists() {
		c.fail(errNoSuchKey)
		return
	}
	moveIfFree(c)
}

func moveIfFree(c *Call) {
	source, dest := c.Entries[0], c.Entries[1]
	moves := source.exists() && !dest.exists()
	if moves {
		c.edit(dest).moveFrom(source)
	}
	c.reply().flag(moves)
}

// ParseDB reads the number of a database. It returns the error reply too, if there is one.
func ParseDB(arg []byte) (db uint8, problem string) {
	switch n, ok := resp.ParseInt(arg); {
	case !ok:
		return 0, NotInteger
	case n < math.MinInt32 || n > math.MaxInt32:
		return 0, "ERR value is out of range, value must between -2147483648 and 2147483647"
	case n < 0 || n >= record.Databases:
		return 0, "ERR DB index is out of range"
	default:
		return uint8(n), ""
	}
}

func keysOfMove(dst []record.Key, db uint8, args [][]byte) []record.Key {
	to, problem := ParseDB(args[2])
	if problem != "" {
		return dst
	}
	return append(dst, record.NewKey(db, args[1]), record.NewKey(to, args[1]))
}

func moveToDB(c *Call) {
	switch _, problem := ParseDB(c.Args[2]); {
	case problem != "":
		c.fail(problem)
	case c.Entries[0] == c.Entries[1]:
		c.fail(errSameKey)
	default:
		moveIfFree(c)
	}
}

// parseCopyOptions returns the error reply too, if there is one.
func parseCopyOptions(db uint8, args [][]byte) (to uint8, replace bool, problem string) {
	for to = db; len(args) > 0 && problem == ""; args = args[1:] {
		switch {
		case resp.Is(args[0], "replace"):
			replace = true
		case resp.Is(args[0], "db") && len(args) > 1:
			args = args[1:]
			to, problem = ParseDB(args[0])
		default:
			problem = SyntaxError
		}
	}
	return to, replace, problem
}

func keysOfCopy(dst []record.Key, db uint8, args [][]byte) []record.Key {
	to, _, problem := parseCopyOptions(db, args[3:])
	if problem != "" {
		return dst
	}
	return append(dst, record.NewKey(db, args[1]), record.NewKey(to, args[2]))
}

func copyTo(c *Call) {
	switch _, replace, problem := parseCopyOptions(c.DB, c.Args[3:]); {
	case problem != "":
		c.fail(problem)
	case c.Entries[0] == c.Entries[1]:
		c.fail(errSameKey)
	case !c.Entries[0].exists() || c.Entries[1].exists() && !replace:
		c.reply().flag(false)
	default:
		c.edit(c.Entries[1]).copyFrom(c.Entries[0])
		c.reply().flag(true)
	}
}
