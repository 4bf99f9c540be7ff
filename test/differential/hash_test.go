package differential

import "strings"

const hashForms = `HSET k m:value+,HSET k m:integer+,HSET k m float,HMSET k m:value+,HSETNX k m value,HGET k m,HMGET k m+,
	HDEL k m+,HDEL k m+ m+,HEXISTS k m,HLEN k,HSTRLEN k m,HGETALL k,HKEYS k,HVALS k,HINCRBY k m integer,HINCRBY k m integer,
	HINCRBYFLOAT k m step,HINCRBYFLOAT k m step,HRANDFIELD k,HRANDFIELD k n,HRANDFIELD k n WITHVALUES|withValues|VALUES,
	HSCAN k 0|0|0|x MATCH:?|COUNT:n|MATCH:[x-y]|TYPE:hash COUNT:n*`

var hashChecks = looseChecks{
	"HGETALL": sameInAnyOrder(2), "HKEYS": sameInAnyOrder(1), "HVALS": sameInAnyOrder(1),
	"HSCAN": sameMemberScan(2), "HRANDFIELD": checkRandomFields,
}

func checkHashes(p *pair) {
	p.runMemberForms(hashForms, hashChecks)
	p.script(`
		HSET h f 1 g 2 f 3
		HINCRBY h f 9223372036854775804
		HINCRBY h f 1
		HSTRLEN h f
		PEXPIREAT h 8000000000000
		HDEL h f g f
		EXISTS h
		HINCRBY h f -1
		PEXPIRETIME h
		HDEL h f
		INCR h
		HRANDFIELD h -4611686018427387904 WITHVALUES`)
	checkFieldFloats(p)
	checkLargeHash(p)
}

func checkRandomFields(p *pair, args ...string) {
	p.t.Helper()
	want, got := p.oracle.do(args...), p.node().do(args...)
	if p.sameShape(want, got, args); got.isError() {
		return
	}
	if len(args) < 4 {
		p.expectDrawn(got, p.oracle.do("HKEYS", args[1]), 1, args)
		return
	}
	p.expectDrawn(got, p.oracle.do("HGETALL", args[1]), 2, args)
	for i := range got.elements {
		p.sameShape(want.elements[i], got.elements[i], args)
	}
}

// checkFieldFloats lets rounding errors pile up in one field.
func checkFieldFloats(p *pair) {
	g := p.generator()
	for range *steps / 60 {
		commands := [][]string{{"HSET", "floats", "f", g.float()}}
		for range 25 {
			commands = append(commands, []string{"HINCRBYFLOAT", "floats", "f", g.word("step")})
		}
		p.pipeline(append(commands, []string{"HINCRBY", "floats", "f", "1"}, []string{"HGET", "floats", "f"})...)
	}
}

func checkLargeHash(p *pair) {
	p.pipeline(withNumbers("HSET large", 0, 700, "f#", "#"), withNumbers("HDEL large", 600, 750, "f#"),
		withNumbers("HMGET large", 550, 650, "f#"), strings.Fields("HINCRBY large f7 5"), strings.Fields("HLEN large"))
	for line := range strings.SplitSeq(`HGETALL large,HKEYS large,HVALS large,HSCAN large 0 COUNT 25,
		HSCAN large 0 MATCH f?7* COUNT 100,HSCAN large 0 COUNT 9223372036,HRANDFIELD large,HRANDFIELD large 20 WITHVALUES,
		HRANDFIELD large -20,HRANDFIELD large 599,HRANDFIELD large 601,HRANDFIELD large -900 WITHVALUES`, ",") {
		args := strings.Fields(line)
		hashChecks[args[0]](p, args...)
	}
	p.expectPages("HSCAN", "large", "0")
	p.pipeline(withNumbers("HDEL large", 0, 600, "f#"), strings.Fields("EXISTS large"))
}
