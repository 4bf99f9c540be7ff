package command

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"dynonode/internal/record"
)

func letters(random *rand.Rand, length int) string {
	unit := fmt.Sprint(random.IntN(1000), "abc")
	return strings.Repeat(unit, length/len(unit)+1)[:length]
}

// A side that is weak keeps every string whole.
func TestAStringInChunksAnswersAsAWholeOne(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		near := func() int { // the edge of a chunk
			return max(random.IntN(5)*ChunkSize+[]int{-1, 0, 1, random.IntN(ChunkSize)}[random.IntN(4)], 1)
		}
		chunks, whole := &splitKey{}, &splitKey{weak: [2]bool{true, true}}
		side := 0
		for step := range 40 {
			if random.IntN(6) == 0 {
				chunks.heal()
				whole.heal()
				side = 1 - side
			}
			lines := []string{
				"APPEND k " + letters(random, 1+random.IntN(9)),
				"APPEND k " + letters(random, near()/2+1),
				fmt.Sprint("SETRANGE k ", near(), " ", letters(random, 1+random.IntN(3))),
				fmt.Sprint("SETRANGE k ", 2*near(), " ", letters(random, near())),
				fmt.Sprint("SETBIT k ", 8*near()+random.IntN(8), " ", random.IntN(2)),
				"SET k " + letters(random, near()),
				"PEXPIRE k 100000", "DEL k", "INCR k",
			}
			line := lines[min(random.IntN(len(lines)), random.IntN(len(lines)))]
			if seed%6 == 0 && step == 36 {
				line = "MSET k short k " + letters(random, chunksFrom+near())
			}
			from, to := near(), 2*near()
			for _, line := range []string{
				line, "GET k", "STRLEN k", "PTTL k", "TYPE k", fmt.Sprint("GETRANGE k ", from, " ", to), "GETRANGE k -3 -1", "BITCOUNT k",
				fmt.Sprint("BITCOUNT k ", 8*from+3, " ", 8*to+1, " BIT"), fmt.Sprint("BITPOS k 1 ", from), fmt.Sprint("BITPOS k 0 ", from, " ", to),
			} {
				if got, want := chunks.all(side, line), whole.all(side, line); got != want {
					t.Fatalf("seed %d, step %d: %.40s gives %.40q, want %.40q", seed, step, line, got, want)
				}
			}
		}
	}
}

func TestChangingAPartOfALongStringWritesOnlyThatPart(t *testing.T) {
	var k splitKey
	k.all(0, "SET k "+strings.Repeat("x", 2*chunksFrom))
	for _, line := range []string{"APPEND k more", "SETRANGE k 100000 new", "SETRANGE k 500000000 far"} {
		k.heal()
		k.all(0, line)
		if size := (record.Delta{Record: k.sides[0].Delta, Elements: k.sides[0].Changed}).Size(); size > 3*ChunkSize {
			t.Errorf("%s changed %d bytes", line, size)
		}
	}
}

func TestChangingAStoredChunkLeavesTheHeaderAlone(t *testing.T) {
	var k splitKey
	k.all(0, "SET k "+strings.Repeat("x", chunksFrom+100))
	k.heal()
	before := len(k.sides[0].Changed)
	k.all(0, "SETRANGE k 5 new")
	if written := len(k.sides[0].Changed) - before; written != 1 {
		t.Errorf("%d elements were written, want 1", written)
	}
}

func TestOfARunOfAppendsOnlyTheLastTailIsReplicated(t *testing.T) {
	var k splitKey
	long := strings.Repeat("x", ChunkSize+5)
	k.all(0, "APPEND k "+long+";APPEND k a;SETRANGE k 0 b;APPEND k c")
	k.sides[0].DropReplacedChunks()
	if changed := len(k.sides[0].Changed); changed != 2 {
		t.Errorf("%d elements are changed, want a chunk and the header", changed)
	}
	k.sides[1].Absorb(k.sides[0].Delta, k.sides[0].Changed)
	if got := k.all(1, "GET k"); got != "b"+long[1:]+"ac" {
		t.Errorf("the other side has %d bytes, which are not what was written", len(got))
	}
}

func TestLongStringsChangedApartAreNeverMixed(t *testing.T) {
	long := strings.Repeat("x", ChunkSize+5)
	for name, c := range map[string]struct{ first, second, want string }{
		"the other origin writes it anew": {"APPEND k " + long, "APPEND k b", long + "b"},
		"and wins though it is earlier":   {"TYPE k", "APPEND k b", long + "b"},
		"a SET":                           {"TYPE k", "SET k short", "short"},
		"a DEL":                           {"TYPE k", "DEL k", ""},
	} {
		var k splitKey
		k.all(0, "APPEND k "+long)
		k.heal()
		k.all(0, c.first)
		k.all(1, c.second)
		if c.first == "TYPE k" {
			k.all(0, "APPEND k "+long)
		}
		k.heal()
		for side := range k.sides {
			if got := k.all(side, "GET k"); got != c.want || k.sides[side].Elements.Len(record.Chunk) > 2 {
				t.Errorf("%s: side %d has %d bytes, want %d", name, side, len(got), len(c.want))
			}
		}
	}
}

func TestAStringThatLacksAChunkIsNotRead(t *testing.T) {
	var k splitKey
	k.all(0, "SET k "+strings.Repeat("x", chunksFrom+1))
	source := &k.sides[0]
	for _, missing := range []int{0, 1} { // the header, and a chunk
		k.sides[1] = Entry{}
		k.sides[1].Absorb(source.Delta, slices.Delete(slices.Clone(source.Changed), missing, missing+1))
		for _, line := range []string{"GET k", "APPEND k y", "BITCOUNT k", "RENAME k other"} {
			if got := k.all(1, line); !strings.HasPrefix(got, "-TRYAGAIN") {
				t.Errorf("without element %d, %s gives %.30q", missing, line, got)
			}
		}
		if got := k.all(1, "DEL k"); got != ":1" {
			t.Errorf("DEL gives %q", got)
		}
	}
}

func TestACopyOfALongStringKeepsItsGaps(t *testing.T) {
	for _, last := range []string{"STRLEN k", "SETBIT k 9 1"} {
		var k splitKey
		k.all(0, "SETRANGE k 20000 near;SETRANGE k 400000000 far;"+last)
		stamp := record.Stamp{Time: k.ticks + 10, Writer: 5}.From(record.NewOrigin(1))
		if taken := allocatedBy(func() { editor{&k.sides[1], &stamp}.copyFrom(&k.sides[0]) }); taken > 1<<20 {
			t.Errorf("the copy took %d bytes", taken)
		}
		for _, line := range []string{"STRLEN k", "GETRANGE k 19999 20005", "GETRANGE k -5 -1", "GETBIT k 9"} {
			if got, want := k.all(1, line), k.all(0, line); got != want {
				t.Errorf("%s gives %q, want %q", line, got, want)
			}
		}
	}
}

func TestOnlyReadingAllOfAHugeStringIsLongWork(t *testing.T) {
	var k splitKey
	k.all(0, "SETRANGE k 400000000 far")
	huge := &k.sides[0]
	const budget = 128 << 20
	huge.Elements.Live[record.Chunk] = budget / ChunkSize
	for line, want := range map[string]bool{
		"GET k": true, "BITCOUNT k": true, "RENAME k j": true, "SET k v GET": true,
		"GETRANGE k 0 -1": true, "SUBSTR k 5 200000000": true, "GETRANGE k -100 -1": false, "GETRANGE k 0 x": false,
		"SET k v": false, "GETRANGE k 0 9": false, "APPEND k v": false, "DEL k": false,
	} {
		args := words(line)
		if spec := Lookup(args[0]); spec.ReadsStringBytes(budget, []*Entry{huge}, args) != want || spec.ReadsStringBytes(budget, []*Entry{{}}, args) {
			t.Errorf("%s: want %v", line, want)
		}
		if Transaction.ReadsStringBytes(budget, []*Entry{huge}, multi(line)) != want {
			t.Errorf("%s in a transaction: want %v", line, want)
		}
	}
}
