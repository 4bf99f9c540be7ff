package differential

import (
	"slices"
	"strconv"
	"strings"
)

// This file has what the checks of hashes, sets and lists share.

var (
	// memberKeys are few, so that commands meet. They lie in different slots.
	memberKeys  = []string{"a", "b", "c", "", "\x00\xff\r\n"}
	memberNames = []string{"x", "y", "z", "1", "-7", "", "\x00\r\n", "a b"}
	// memberLong is past the length at which a name is stored under its hash.
	memberLong = strings.Repeat("long", 2500)

	// memberNeighbours put other types, expiry and absence in a family's way.
	memberNeighbours = strings.Split(`SET k integer,INCR k,INCRBYFLOAT k step,HSET k m value,SADD k m,RPUSH k m,DEL k,DEL k k,DEL k k,
		TYPE k,EXISTS k,PEXPIREAT k unixmillis,PEXPIREAT k unixmillis,PEXPIRETIME k,PEXPIRETIME k,PEXPIRETIME k`, ",")
)

// memberWords expands a word of a form, as generator.expand does.
func (g generator) memberWords(word string) []string {
	switch word {
	case "k":
		return []string{g.pick(memberKeys...)}
	case "m":
		if g.oneIn(60) {
			return []string{memberLong + g.pick("1", "2")}
		}
		return []string{g.pick(memberNames...)}
	case "n": // never so far below zero that Redis would build an endless reply
		return []string{g.mostly(strconv.Itoa(g.IntN(10)-4), []string{"0", "x", "", "1.0", "20", "-20",
			"9223372036854775807", "-9223372036854775808", "4611686018427387904"})}
	case "rank": // never the lowest integer, which Redis negates with an overflow
		return []string{g.mostly(strconv.Itoa(g.IntN(7)-3), []string{"x", "9223372036854775807", "-9223372036854775807"})}
	case "numkeys":
		names := g.memberWords("k+")
		return append([]string{g.mostly(strconv.Itoa(len(names)), []string{"0", "-1", "1", "4", "x", "9223372036854775807"})}, names...)
	}
	if choices := strings.Split(word, "|"); len(choices) > 1 {
		return g.memberWords(g.pick(choices...))
	}
	// A final + repeats a word, a * may also leave it out, and a colon joins words.
	times := 1
	if rest, ok := strings.CutSuffix(word, "+"); ok {
		word, times = rest, 1+g.IntN(4)
	} else if rest, ok := strings.CutSuffix(word, "*"); ok {
		word, times = rest, g.IntN(3)
	} else if !strings.Contains(word, ":") {
		return g.expand(word)
	}
	var args []string
	for range times {
		for part := range strings.SplitSeq(word, ":") {
			args = append(args, g.memberWords(part)...)
		}
	}
	return args
}

func (g generator) memberCommand(forms []string) []string {
	if g.oneIn(7) {
		forms = memberNeighbours
	}
	var args []string
	for word := range strings.FieldsSeq(g.pick(forms...)) {
		args = append(args, g.memberWords(word)...)
	}
	switch {
	case g.oneIn(40):
		return args[:1+g.IntN(len(args))]
	case g.oneIn(40):
		return append(args, "extra")
	}
	return args
}

// looseChecks has, by name, the checks of commands whose replies Redis leaves open.
type looseChecks map[string]func(p *pair, args ...string)

// runMemberForms sends random commands. All but the loose ones must match byte for byte.
func (p *pair) runMemberForms(forms string, loose looseChecks) {
	g, choices := p.generator(), strings.Split(forms, ",")
	var batch [][]string
	for range 3 * *steps {
		args := g.memberCommand(choices)
		check := loose[args[0]]
		if check == nil {
			batch = append(batch, args)
		}
		if check != nil || len(batch) == 24 {
			p.pipeline(batch...)
			batch = nil
		}
		if check != nil {
			check(p, args...)
		}
	}
	p.pipeline(append(batch, []string{"FLUSHALL"})...)
}

// sameShape fails unless both are the same error, or have the same type and length.
func (p *pair) sameShape(want, got reply, args []string) {
	p.t.Helper()
	null := strings.HasPrefix(want.raw, "$-1") || strings.HasPrefix(got.raw, "$-1")
	exact := want.isError() || null
	if exact && want.raw != got.raw || want.raw[0] != got.raw[0] || len(want.elements) != len(got.elements) {
		p.t.Fatalf("seed %d: %.200q\nredis:    %.300q\ndynonode: %.300q", *seed, args, want.raw, got.raw)
	}
}

// memberGroups returns the scalars in r, each width of them joined, and sorted.
func memberGroups(r reply, width int) []string {
	var groups []string
	for group := range slices.Chunk(memberScalars(r), width) {
		groups = append(groups, strings.Join(group, ""))
	}
	return sorted(groups)
}

func memberScalars(r reply) (raws []string) {
	if r.raw[0] == '$' && r.raw[1] != '-' {
		return []string{r.raw}
	}
	for _, element := range r.elements {
		raws = append(raws, memberScalars(element)...)
	}
	return raws
}

// sameInAnyOrder compares replies whose entries have width elements each.
func sameInAnyOrder(width int) func(*pair, ...string) {
	return func(p *pair, args ...string) {
		p.t.Helper()
		want, got := p.oracle.do(args...), p.node().do(args...)
		if p.sameShape(want, got, args); !got.isError() {
			p.expect(slices.Equal(memberGroups(want, width), memberGroups(got, width)), got, args...)
		}
	}
}

// expectDrawn checks that got has entries of all, and repeats only for a negative count.
func (p *pair) expectDrawn(got, all reply, width int, args []string) {
	p.t.Helper()
	drawn, known := memberGroups(got, width), memberGroups(all, width)
	for i, entry := range drawn {
		repeated := i > 0 && entry == drawn[i-1]
		p.expect(slices.Contains(known, entry) && (!repeated || args[2][0] == '-'), got, args...)
	}
}

// scanMembers follows a cursor over whichever connections next returns.
func scanMembers(next func() *client, width int, args []string) (last reply, found []string) {
	for args = slices.Clone(args); ; {
		if last = next().do(args...); last.isError() {
			return last, nil
		}
		found = append(found, memberGroups(last.elements[1], width)...)
		if args[2] = last.elements[0].text; args[2] == "0" {
			return last, sorted(found)
		}
	}
}

// sameMemberScan compares whole scans. Only Redis may repeat an entry.
func sameMemberScan(width int) func(*pair, ...string) {
	return func(p *pair, args ...string) {
		p.t.Helper()
		wantLast, want := scanMembers(func() *client { return p.oracle }, width, args)
		gotLast, got := scanMembers(p.node, width, args)
		if p.sameShape(wantLast, gotLast, args); !gotLast.isError() {
			p.expect(slices.Equal(slices.Compact(want), got), gotLast, args...)
		}
	}
}

// expectPages checks that COUNT pages a large collection, with cursors that fit a float64.
func (p *pair) expectPages(args ...string) {
	p.t.Helper()
	first := p.node().do(args...)
	cursor, err := strconv.ParseUint(first.elements[0].text, 10, 64)
	p.expect(err == nil && 0 < cursor && cursor < 1<<53, first, args...)
}

// withNumbers returns a command line with the forms filled in for each number in a range.
func withNumbers(head string, from, to int, forms ...string) []string {
	args := strings.Fields(head)
	for i := from; i < to; i++ {
		for _, form := range forms {
			args = append(args, strings.ReplaceAll(form, "#", strconv.Itoa(i)))
		}
	}
	return args
}
