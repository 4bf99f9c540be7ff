package command

import (
	"math"
	"math/big"
	"slices"
	"time"

	"dynonode/internal/record"
)

// A blocking command never waits here. It tries once, and if it finds nothing it says so
// in its Sequel. The client's node runs it again when a steward finds a key Ready.

// CanBlock reports whether the command may leave a Retry.
func (s *Spec) CanBlock() bool { return s.ready != nil }

// Ready reports whether a Retry would get anywhere with its key of the given index in
// the state e, which it leaves alone.
func (s *Spec) Ready(args [][]byte, key int, e *Entry) bool { return s.ready(args, key, e) }

// passOverOthers makes the first n keys look absent to a woken command unless they are of
// type t: a client that has begun to wait goes on waiting when a key turns into something else.
// So it does to the keys before the one that has woken it.
func passOverOthers(c *Call, t record.Type, n int) {
	for i := 0; c.Woken && i < n; i++ {
		if i < c.WokenBy || c.Entries[i].Type() != t {
			c.Entries[i] = new(Entry)
		}
	}
}

func readyIf(t record.Type) func([][]byte, int, *Entry) bool {
	return func(_ [][]byte, _ int, e *Entry) bool { return e.Type() == t }
}

func readyIfSource(_ [][]byte, key int, e *Entry) bool { return key == 0 && e.Type() == record.List }

// timeoutInSeconds parses a timeout, or answers why it cannot.
func (p parser) timeoutInSeconds(arg []byte) (time.Duration, bool) {
	seconds, ok := parseLongDouble(arg)
	if !ok {
		p.fail("ERR timeout is not a float or out of range")
		return 0, false
	}
	millis, _ := seconds.Mul(seconds, big.NewFloat(1000)).Float64()
	millis = math.Ceil(millis)
	if millis >= math.MaxInt64 {
		millis = -1 // as the conversion overflows in Redis
	}
	return p.timeoutInMillis(int64(max(millis, -1)))
}

func (p parser) timeoutInMillis(millis int64) (time.Duration, bool) {
	switch {
	case millis < 0:
		p.fail("ERR timeout is negative")
	case millis > math.MaxInt64-p.now:
		p.fail("ERR timeout is out of range")
	default:
		return time.Duration(min(millis, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond, true
	}
	return 0, false
}

// popFirst has pop answer from the first key of type t, or blocks. The timeout comes last.
func popFirst(c *Call, t record.Type, pop func(key []byte, e *Entry)) {
	passOverOthers(c, t, len(c.Entries))
	timeout, ok := c.parse().timeoutInSeconds(c.Args[len(c.Args)-1])
	for i := 0; ok && i < len(c.Entries); i++ {
		ok = c.holds(c.Entries[i], t)
		if ok && c.Entries[i].exists() {
			pop(c.Args[1+i], c.Entries[i])
			return
		}
	}
	if ok {
		c.block(timeout, c.Args)
	}
}

func (end listEnd) blockingPop(c *Call) {
	popFirst(c, record.List, func(key []byte, e *Entry) {
		items := listOf(e).items(end, 0, 1)
		c.reply().array(2)
		c.reply().bulk(key)
		replyListItem(c.reply(), items)
		editList(c, e).removeItems(items)
	})
}

func bzpop(highest bool) func(*Call) {
	return func(c *Call) {
		popFirst(c, record.SortedSet, func(key []byte, e *Entry) {
			for _, member := range popMembers(c, e, highest, 1) {
				c.reply().array(3)
				c.reply().bulk(key)
				c.reply().bulk(member.Name)
				c.reply().double(member.Score)
			}
		})
	}
}

func brpopLPush(c *Call) { blockingMove(c, listRight, listLeft) }

func blmove(c *Call) {
	if from, ok := parseListEnd(c.parse(), c.Args[3]); ok {
		if to, ok := parseListEnd(c.parse(), c.Args[4]); ok {
			blockingMove(c, from, to)
		}
	}
}

func blockingMove(c *Call, from, to listEnd) {
	passOverOthers(c, record.List, 1)
	switch timeout, ok := c.parse().timeoutInSeconds(c.Args[len(c.Args)-1]); {
	case !ok:
	case c.Entries[0].exists() || c.nested:
		moveListItem(c, from, to)
	default:
		c.block(timeout, c.Args)
	}
}

// blockingMultiPop makes BLMPOP of LMPOP, and BZMPOP of ZMPOP.
func blockingMultiPop(t record.Type, pop func(*Call)) func(*Call) {
	return func(c *Call) {
		passOverOthers(c, t, len(c.Entries))
		// Redis looks at the other arguments first: a run with no keys does only that.
		dry := Call{Args: c.Args[1:]}
		pop(&dry)
		if dry.Reply[0] == '-' {
			c.Reply = append(c.Reply, dry.Reply...)
			return
		}
		switch timeout, ok := c.parse().timeoutInSeconds(c.Args[1]); {
		case !ok:
		case slices.ContainsFunc(c.Entries, (*Entry).exists):
			c.Args = c.Args[1:]
			pop(c)
		default:
			c.block(timeout, c.Args)
		}
	}
}
