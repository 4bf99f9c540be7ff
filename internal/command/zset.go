package command

import (
	"bytes"
	"math"
	"math/big"
	"strconv"

	"dynonode/internal/collection"
	"dynonode/internal/record"
	"dynonode/internal/resp"
)

// A sorted set's elements are its members. A member's cells are a counter's: ZADD writes the
// score as the head, and ZINCRBY adds to it in a total.

// zsetEditor changes a key that is absent or a sorted set.
type zsetEditor struct{ editor }

func editZset(c *Call, e *Entry) zsetEditor { return zsetEditor{c.edit(e)} }

// zset reads a key that is absent or a sorted set.
type zset struct{ *Entry }

func zsetOf(e *Entry) zset { return zset{e} }

// score returns the score of a member, and whether there is one of that name.
func (z zset) score(name []byte) (float64, bool) {
	member, found := z.element(name)
	if !found {
		return 0, false
	}
	return member.Score(), true
}

// putScore overwrites a member's score. As in Redis's small sets, -0 becomes 0. Without an origin nothing can be cut,
// and the replicas may be of release 1, so the score is firm.
func (z zsetEditor) putScore(name []byte, score float64, trend record.Trend) {
	head := record.Head{Stamp: *z.stamp, Value: strconv.AppendFloat(nil, score+0, 'g', -1, 64)}
	if z.stamp.Origin() != 0 {
		head.Trend = trend
	}
	z.write(record.SortedSet, name, record.Record{Head: head})
}

// addMember is putScore for a member that does not exist.
func (z zsetEditor) addMember(name []byte, score float64) { z.putScore(name, score, record.Still) }

// trendSoFar returns the trend that a member's next score can carry on. It is Firm if that score
// has more to kill than one loose score of its own origin.
func (z zsetEditor) trendSoFar(cells *record.Record) record.Trend {
	if cells.Head.Stamp.Origin() != z.stamp.Origin() || cells.Head.Hides != nil || len(cells.Totals) > 0 {
		return record.Firm
	}
	return cells.Head.Trend
}

// stepScore takes a member, which may have no cells, to a score by changing only the
// caller's total. So one writer agrees with Redis in every bit, and the steps of
// several add up alike in any order.
func (z zsetEditor) stepScore(name []byte, cells record.Record, score float64) {
	base := cells.Head.Score()
	if math.IsInf(base, 0) || math.IsInf(score, 0) {
		z.putScore(name, score, record.Firm)
		return
	}
	own := counterEditor(z).ownTotal(&cells)
	var others []record.Sum
	for _, total := range cells.Totals {
		if total.Base == own.Base && total.Writer != own.Writer {
			others = append(others, total.Sum())
		}
	}
	if rest, ok := wholeScoreRest(score, base, others); ok {
		own.State = strconv.AppendInt(nil, rest, 10)
	} else {
		own.State = exactScoreRest(score, base, others)
	}
	change := record.Record{Totals: []record.Total{own}}
	if own.Base.Origin() != 0 {
		// The base may be loose, here or on a replica that has missed an increment. A cut of the run that
		// the member has left would then remove it. So it is written again as a firm score.
		change.Head = record.Head{Stamp: own.Base, Value: bytes.Clone(cells.Head.Value)}
	}
	z.write(record.SortedSet, name, change)
}

// wholeScoreRest is exactScoreRest for integers that need no rounding.
func wholeScoreRest(score, base float64, others []record.Sum) (int64, bool) {
	whole := func(f float64) bool { return math.Abs(f) <= 1<<53 && f == math.Trunc(f) }
	if !whole(score) || !whole(base) {
		return 0, false
	}
	excess := int64(base) - int64(score)
	ok := true
	for i := 0; ok && i < len(others); i++ {
		excess, ok = addText(others[i], excess)
	}
	return -excess, ok && excess != math.MinInt64
}

// exactScoreRest returns score less base and the others, in plain decimal digits. It
// reads the terms as Element.Score does.
func exactScoreRest(score, base float64, others []record.Sum) []byte {
	shortest := func(f float64) *big.Rat {
		r, _ := new(big.Rat).SetString(strconv.FormatFloat(f, 'e', -1, 64))
		return r
	}
	rest := shortest(score)
	rest.Sub(rest, shortest(base))
	for _, sum := range others {
		if term, ok := sum.Rat(); ok {
			rest.Sub(rest, term)
		}
	}
	places, _ := rest.FloatPrec()
	return []byte(rest.FloatString(places))
}

// collect returns up to limit members of a span after the first offset. A negative
// limit is none. The names are borrowed.
func (z zset) collect(span zsetSpan, reverse bool, offset, limit int64) (members []collection.Place) {
	if offset < 0 || offset >= int64(z.size()) || limit == 0 {
		return nil
	}
	span.walk(z.Entry, reverse, func(p collection.Place) bool {
		if offset > 0 {
			offset--
			return true
		}
		members = append(members, p)
		return int64(len(members)) != limit
	})
	return members
}

// end returns the first member, or the last.
func (z zset) end(last bool) (end collection.Place) {
	z.walk(nil, last, func(p collection.Place) bool {
		end = p
		return false
	})
	return end
}

// shortSpan is the length up to which walking a span is quicker than finding the ranks of its ends.
const shortSpan = 64

// count returns the length of a span. All of the set takes no time.
func (z zset) count(span zsetSpan) (n int64) {
	oneRun := true
	switch s := span.(type) {
	case zsetScores:
		if s.holds(z.end(false).Score) && s.holds(z.end(true).Score) {
			return int64(z.size())
		}
	case zsetNames:
		if s.low.kind == '-' && s.high.kind == '+' {
			return int64(z.size())
		}
		oneRun = z.end(false).Score == z.end(true).Score // otherwise walks from its two ends need not meet
	}
	var first, last collection.Place
	span.walk(z.Entry, false, func(p collection.Place) bool {
		if n == 0 {
			first = p
		}
		n++
		return n <= shortSpan || !oneRun
	})
	if n <= shortSpan || !oneRun {
		return n
	}
	span.walk(z.Entry, true, func(p collection.Place) bool {
		last = p
		return false
	})
	return int64(z.Elements.Between(record.SortedSet, first, last))
}

func zscore(c *Call) {
	e := c.Entries[0]
	if !c.holds(e, record.SortedSet) {
		return
	}
	if score, found := zsetOf(e).score(c.Args[2]); found {
		c.reply().double(score)
	} else {
		c.reply().null()
	}
}

func zmscore(c *Call) { replyEachScore(c, c.reply().double, c.reply().null) }

// replyEachScore answers with an array that has an item for each member named.
func replyEachScore(c *Call, present func(score float64), absent func()) {
	e := c.Entries[0]
	names := c.Args[2:]
	if !c.holds(e, record.SortedSet) {
		return
	}
	c.reply().array(len(names))
	for _, name := range names {
		if score, found := zsetOf(e).score(name); found {
			present(score)
		} else {
			absent()
		}
	}
}

func zrank(reverse bool) func(*Call) {
	return func(c *Call) {
		e := c.Entries[0]
		name := c.Args[2]
		withScore, ok := parseWithScore(c)
		if !ok || !c.holds(e, record.SortedSet) {
			return
		}
		score, found := zsetOf(e).score(name)
		switch {
		case !found && withScore:
			c.reply().nullArray()
			return
		case !found:
			c.reply().null()
			return
		}
		rank := e.rank(collection.Place{Score: score, Name: name}, reverse)
		if reverse {
			rank = int64(e.size()) - 1 - rank
		}
		if !withScore {
			c.reply().integer(rank)
			return
		}
		c.reply().array(2)
		c.reply().integer(rank)
		c.reply().double(score)
	}
}

// parseWithScore reads the option of ZRANK and ZREVRANK.
func parseWithScore(c *Call) (withScore, ok bool) {
	switch options := c.Args[3:]; {
	case len(options) == 0:
		return false, true
	case len(options) > 1:
		return false, c.refuse("ERR wrong number of arguments for '" + string(resp.AppendLower(nil, c.Args[0])) + "' command")
	default:
		return true, resp.Is(options[0], "withscore") || c.refuse(SyntaxError)
	}
}

func zscan(c *Call) {
	scanElements(c, record.SortedSet, func(r replier, member record.Element) {
		r.resp3 = false // the score is a string even in RESP3
		r.double(member.Score())
	})
}

func zrandMember(c *Call) {
	e := c.Entries[0]
	if len(c.Args) == 2 {
		replyRandomName(c, e, record.SortedSet)
		return
	}
	count, withScores, ok := c.parse().sampleOptions("withscores")
	if !ok || !c.holds(e, record.SortedSet) {
		return
	}
	picked, ok := sampleSigned(c, e, count)
	if !ok {
		return
	}
	members := make([]collection.Place, len(picked))
	for i, member := range picked {
		members[i].Name = member.Name
		if withScores {
			members[i].Score = member.Score()
		}
	}
	replyScored(c.reply(), members, withScores)
}

func zpop(highest bool) func(*Call) {
	return func(c *Call) {
		count, counted, ok := c.parse().popCount()
		if e := c.Entries[0]; ok && c.holds(e, record.SortedSet) {
			replyScorePairs(c.reply(), popMembers(c, e, highest, count), counted && c.RESP3)
		}
	}
}

func zmpop(c *Call) {
	highest, count, ok := c.parse().multiPopOptions("min", "max")
	if !ok {
		return
	}
	for i, e := range c.Entries {
		if !c.holds(e, record.SortedSet) {
			return
		}
		if e.exists() {
			c.reply().array(2)
			c.reply().bulk(c.Args[2+i])
			replyScorePairs(c.reply(), popMembers(c, e, highest, count), true)
			return
		}
	}
	c.reply().nullArray()
}
