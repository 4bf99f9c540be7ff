package command

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"dynonode/internal/collection"
)

func (k *splitKey) all(side int, lines string) (reply string) {
	for line := range strings.SplitSeq(lines, ";") {
		k.ticks += 1000 // a stream command can take several stamps
		reply = k.on(side, line)
	}
	return reply
}

func TestStreamsWrittenApartMerge(t *testing.T) {
	const (
		three   = "XADD k 1 f a;XADD k 2 f b;XADD k 3 f c"
		grouped = three + ";XGROUP CREATE k g 0"
		pending = grouped + ";XREADGROUP GROUP g x STREAMS k >"
	)
	for name, c := range map[string]struct{ base, first, second, read, want string }{
		"entries":            {"XADD k 1 f a", "XADD k 3 f c", "XADD k 2 f b", "XRANGE k - +", "1-0 f a 2-0 f b 3-0 f c"},
		"one id twice":       {"DEL k", "XADD k 1 f a", "XADD k 1 f b", "XREAD COUNT 1 STREAMS k 0", "k 1-0 f a 1-0 f b"},
		"both are deleted":   {"DEL k", "XADD k 1 f a", "XADD k 1 f b", "XDEL k 1", ":2"},
		"last id":            {"XADD k 1 f a", "XADD k MAXLEN 0 9-0 f b", "XADD k 2 f c", "XADD k 9-* f d", "9-1"},
		"last id set back":   {three + ";XDEL k 3", "XADD k 7 f d", "XSETID k 2", "XADD k 7-* f e", "7-1"},
		"trim":               {three, "XADD k 4 f d", "XTRIM k MAXLEN 0", "XRANGE k - +", "4-0 f d"},
		"add after a delete": {three, "DEL k", "XADD k 4 f d", "XRANGE k - +", "4-0 f d"},
		"ack after a delete": {pending, "DEL k", "XACK k g 1;XREADGROUP GROUP g x STREAMS k 0", "EXISTS k", ":0"},
		"cursor": {grouped, "XREADGROUP GROUP g x COUNT 2 STREAMS k >", "XREADGROUP GROUP g y COUNT 1 STREAMS k >",
			"XREADGROUP GROUP g z STREAMS k >", "k 3-0 f c"},
		"cursor set back": {pending, "XACK k g 1", "XGROUP SETID k g 2", "XREADGROUP GROUP g z STREAMS k >", "k 3-0 f c"},
		"one owner": {grouped, "XREADGROUP GROUP g x COUNT 2 STREAMS k >", "XREADGROUP GROUP g y COUNT 1 STREAMS k >",
			"XREADGROUP GROUP g x STREAMS k 0", "k 2-0 f b"},
		"acks": {pending, "XACK k g 1 2", "XACK k g 1", "XPENDING k g", ":1 3-0 3-0 x 1"},
		"group made twice": {three, "XGROUP CREATE k g 0;XREADGROUP GROUP g x COUNT 2 STREAMS k >", "XGROUP CREATE k g 0",
			"XINFO GROUPS k", "name g consumers :1 pending :2 last-delivered-id 2-0 entries-read :2 lag :1"},
		"group destroyed": {grouped, "XGROUP DESTROY k g", "XREADGROUP GROUP g x STREAMS k >",
			"XGROUP CREATE k g 0;XINFO GROUPS k", "name g consumers :0 pending :0 last-delivered-id 0-0 entries-read lag :3"},
	} {
		for side := range 2 {
			var k splitKey
			k.all(0, c.base)
			k.heal()
			k.all(0, c.first)
			k.all(1, c.second)
			k.heal()
			if got := k.all(side, c.read); got != c.want {
				t.Errorf("%s: side %d has %q, want %q", name, side, got, c.want)
			}
		}
	}
}

func TestSitesGenerateDifferentIDs(t *testing.T) {
	dcs := []string{"east", "north", "west"}
	for _, last := range []streamID{{}, {5, 0}, {5, 1}, {5, 2}, {9, math.MaxUint64 - 1}} {
		seen := map[streamID]bool{}
		for _, dc := range dcs {
			id, ok := SiteOf(dcs, dc).generate(last, 5)
			if !ok || !last.less(id) || id.ms < 5 || seen[id] {
				t.Errorf("after %v, %s generates %v", last, dc, id)
			}
			seen[id] = true
		}
	}
}

// countedRows counts the rows that are read from it.
type countedRows struct {
	collection.Rows
	reads *int
}

func (c countedRows) Get(key []byte) []byte {
	*c.reads++
	return c.Rows.Get(key)
}

func (c countedRows) From(key []byte, reverse bool) func() collection.Row {
	next := c.Rows.From(key, reverse)
	return func() collection.Row {
		*c.reads++
		return next()
	}
}

// The removals pile up in a layer over the stored rows, as they do in a memory table.
func TestStreamCommandsReadFewRowsHoweverManyHaveGone(t *testing.T) {
	const entries, fewRows = 1000, 60
	var k splitKey
	for i := range entries {
		k.all(0, fmt.Sprintf("XADD k %d f v", 1+i))
	}
	k.all(0, "XGROUP CREATE k g 0;XREADGROUP GROUP g x STREAMS k >")
	stored, reads := k.sides[0].Elements, 0
	k.sides[0].Elements = &collection.Collection{Summary: stored.Summary, Below: countedRows{stored.Rows(), &reads}}
	for i := range entries - 1 {
		for _, line := range []string{
			fmt.Sprint("XACK k g ", 1+i), fmt.Sprintf("XADD k MAXLEN %d %d f v", entries, entries+1+i), "XREADGROUP GROUP g y STREAMS k >",
			"XLEN k", "XRANGE k - + COUNT 2", "XREVRANGE k + - COUNT 2", "XPENDING k g - + 2", "XPENDING k g - + 2 x",
			"XREADGROUP GROUP g x COUNT 1 STREAMS k 0", "XAUTOCLAIM k g x 0 - COUNT 1",
		} {
			reads = 0
			if reply := k.all(0, line); reply == "" || reply[0] == '-' || reads > fewRows {
				t.Fatalf("round %d: %s read %d rows and gave %q", i, line, reads, reply)
			}
		}
	}
}
