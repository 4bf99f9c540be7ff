package command

import (
	"strconv"
	"strings"
	"testing"

	"dynonode/internal/record"
)

// overlaid is a replica of one key that may have elements.
type overlaid struct {
	*clock
	writer uint64
	state  Entry
}

func newOverlaid() (a, b *overlaid) {
	shared := &clock{now: 1000}
	return &overlaid{clock: shared, writer: 1}, &overlaid{clock: shared, writer: 2}
}

// run returns the reply on one line, and the entry with the changes.
func (r *overlaid) run(line string) (string, *Entry) {
	args, entry := words(line), &Entry{Record: r.state.Record, Elements: r.state.Elements.Draft()}
	r.ticks++
	c := Call{Args: args, Entries: []*Entry{entry}, Now: r.now, Stamp: record.Stamp{Time: r.ticks, Writer: r.writer}}
	entry.Writer = r.writer
	Lookup(args[0]).Run(&c)
	r.state.Absorb(entry.Delta, entry.Changed)
	return strings.Join(strings.Fields(string(c.Reply)), " "), entry
}

func (r *overlaid) heal(other *overlaid) {
	r.state.Absorb(other.state.Record, other.state.Elements.All())
	other.state.Absorb(r.state.Record, r.state.Elements.All())
}

func TestBitmapsMerge(t *testing.T) {
	// Each step is for replica a or b, or "heal".
	for steps, want := range map[string]string{
		"a SETBIT k 1 1; b SETBIT k 7 1":                                         "$1 A",
		"a SET k @@; heal; a SETBIT k 17 1; b SETBIT k 7 1; b SETBIT k 14 1":     "$3 AB@",
		"a SET k A; heal; a SETBIT k 6 1; b SETBIT k 7 0":                        "$1 B",
		"a SETBIT k 1 1; a SETBIT k 7 1; b SETBIT k 7 0":                         "$1 @",
		"a BITFIELD k SET u8 0 67; b BITFIELD k SET u8 0 68":                     "$1 D",
		"a SETBIT k 100 1; b SET k x":                                            "$1 x",
		"a SETBIT k 14 1; b SET k x; a SETBIT k 9 1":                             "$2 x@",
		"a INCRBY k 10; b INCRBY k 20; heal; a SETBIT k 15 1; b SETBIT k 14 1":   "$2 33",
		"a INCR k; a SETBIT k 6 1; heal; a INCR k; heal; a INCR k; b INCRBY k 2": "$1 7",
	} {
		a, b := newOverlaid()
		for step := range strings.SplitSeq(steps+"; heal", "; ") {
			if name, line, _ := strings.Cut(step, " "); name == "heal" {
				a.heal(b)
			} else {
				map[string]*overlaid{"a": a, "b": b}[name].run(line)
			}
		}
		for _, r := range []*overlaid{a, b} {
			if got, _ := r.run("GET k"); got != want {
				t.Errorf("%s: got %q, want %q", steps, got, want)
			}
		}
	}
}

func TestSetBitMovesFewBytes(t *testing.T) {
	a, _ := newOverlaid()
	a.run("SETRANGE k 1000000 x")
	for offset := range 1000 {
		_, entry := a.run("SETBIT k " + strconv.Itoa(offset*4000000) + " 1")
		if size := len(record.Delta{Record: entry.Delta, Elements: entry.Changed}.Append(nil)); size > 200 {
			t.Fatalf("the delta has %d bytes", size)
		}
	}
	if got, _ := a.run("STRLEN k"); got != ":499500001" {
		t.Fatalf("the length is %s", got)
	}
}
