package command

import (
	"math"
	"math/big"
	"strconv"

	"dynonode/internal/record"
	"dynonode/internal/resp"
)

// digits has room for any int64 in decimal.
type digits [20]byte

// isCounter reports whether any total adds to r's value.
func isCounter(r *record.Record) bool {
	for i := range r.Totals {
		if r.Totals[i].Base == r.Base() {
			return true
		}
	}
	return false
}

// appendCounter appends the sum of r's base and the totals that count from it.
func appendCounter(b []byte, r *record.Record) []byte {
	if n, ok := narrowSum(r); ok {
		return strconv.AppendInt(b, n, 10)
	}
	sum := baseDecimal(r.Head.Value)
	for i := range r.Totals {
		if r.Totals[i].Base == r.Base() {
			sum.Add(sum, parseDecimal(r.Totals[i].Sum))
		}
	}
	return append(b, formatDecimal(sum)...)
}

// narrowSum is the sum if every term and every step fits an int64.
func narrowSum(r *record.Record) (sum int64, ok bool) {
	base := r.Base()
	ok = true
	if !base.IsZero() {
		sum, ok = resp.ParseInt(r.Head.Value)
	}
	for i := 0; ok && i < len(r.Totals); i++ {
		if r.Totals[i].Base == base {
			sum, ok = addText(r.Totals[i].Sum, sum)
		}
	}
	return sum, ok
}

// addText returns text + n, if both text and the result are an int64.
func addText(text []byte, n int64) (int64, bool) {
	term, ok := resp.ParseInt(text)
	sum := term + n
	return sum, ok && (sum > term) == (n > 0)
}

var zero = []byte("0")

// number returns the key's value as text to count from: "0" if it is absent.
func (e *Entry) number(scratch *digits) []byte {
	if !e.exists() {
		return zero
	}
	return e.value(scratch)
}

// ownTotal returns the next version of the caller's total, with the old sum.
func (c *Call) ownTotal(e *Entry) record.Total {
	if !e.exists() && (!e.Record.Expiry.Stamp.IsZero() || len(e.Record.Totals) > 0) {
		e.bury() // a new counter has no head of its own to kill these leftovers
	}
	base := e.Record.Base()
	for _, total := range e.Record.Totals {
		if total.Writer == c.Writer && total.Base == base {
			total.Stamp = c.Stamp
			return total
		}
	}
	return record.Total{Writer: c.Writer, Base: base, Birth: c.Stamp, Stamp: c.Stamp, Sum: zero}
}

func incr(c *Call) { c.increment(1) }
func decr(c *Call) { c.increment(-1) }

func incrBy(c *Call) {
	if by, ok := c.integer(c.Args[2]); ok {
		c.increment(by)
	}
}

func decrBy(c *Call) {
	switch by, ok := c.integer(c.Args[2]); {
	case !ok:
	case by == math.MinInt64:
		c.fail("ERR decrement would overflow")
	default:
		c.increment(-by)
	}
}

func (c *Call) increment(by int64) {
	e := c.Entries[0]
	old := e.number(new(digits))
	result, ok := addText(old, by)
	if !ok {
		if _, ok := c.integer(old); ok {
			c.fail("ERR increment or decrement would overflow")
		}
		return
	}
	change := &struct { // one allocation for both
		totals [1]record.Total
		sum    digits
	}{totals: [1]record.Total{c.ownTotal(e)}}
	total := &change.totals[0]
	if sum, ok := addText(total.Sum, by); ok {
		total.Sum = strconv.AppendInt(change.sum[:0], sum, 10)
	} else {
		total.Sum = addDecimal(total.Sum, new(big.Int).Mul(big.NewInt(by), decimalOne))
	}
	e.apply(record.Record{Totals: change.totals[:]})
	c.replyInt(result)
}

// incrByFloat rounds as Redis does, and then stores the exact step from the old
// value to the new. So one writer agrees with Redis in every digit, and the
// steps of several add up alike in any order.
func incrByFloat(c *Call) {
	e := c.Entries[0]
	text := e.number(new(digits))
	old, oldOK := parseLongDouble(text)
	by, byOK := parseLongDouble(c.Args[2])
	if !oldOK || !byOK {
		c.fail("ERR value is not a valid float")
		return
	}
	sum, finite := addLongDoubles(old, by)
	if !finite {
		c.fail("ERR increment would produce NaN or Infinity")
		return
	}
	from := roundToDecimal(old)
	if isCounter(&e.Record) {
		from = parseDecimal(text) // a sum of totals can have more digits than a long double
	}
	result := roundToDecimal(sum)
	total := c.ownTotal(e)
	total.Sum = addDecimal(total.Sum, from.Sub(result, from))
	e.apply(record.Record{Totals: []record.Total{total}})
	c.replyBulk(formatDecimal(result))
}

// appendValueOf appends the value of a key's or a field's cells, counter or not.
func appendValueOf(b []byte, cells *record.Record) []byte {
	if isCounter(cells) {
		return appendCounter(b, cells)
	}
	return append(b, cells.Head.Value...)
}
