package differential

import "strings"

const setForms = `SADD k m+,SADD k m+,SADD k m+ m+,SREM k m+,SCARD k,SISMEMBER k m,SMISMEMBER k m+,SMEMBERS k,SMOVE k k m,SMOVE k k m,
	SPOP k,SPOP k n,SRANDMEMBER k,SRANDMEMBER k n,SINTER k+,SUNION k+,SDIFF k+,SINTERCARD numkeys LIMIT:n*,
	SINTERSTORE k k+,SUNIONSTORE k k+,SDIFFSTORE k k+,SSCAN k 0|0|0|x MATCH:?|COUNT:n|MATCH:[x-y]|TYPE:set COUNT:n*`

var setChecks = looseChecks{
	"SMEMBERS": sameInAnyOrder(1), "SINTER": sameInAnyOrder(1), "SUNION": sameInAnyOrder(1), "SDIFF": sameInAnyOrder(1),
	"SSCAN": sameMemberScan(1), "SRANDMEMBER": checkRandomMembers, "SPOP": checkPoppedMembers,
}

func checkSets(p *pair) {
	p.runMemberForms(setForms, setChecks)
	p.script(`
		SADD s x x
		PEXPIREAT s 8000000000000
		SMOVE s s x
		PEXPIRETIME s
		SUNIONSTORE s s s
		PEXPIRETIME s
		SET text v
		SMOVE absent text x
		SMOVE s text x
		SINTER absent text
		SINTERSTORE text s
		SMEMBERS text
		SDIFFSTORE s s s
		EXISTS s`)
	checkLargeSets(p)
}

func checkRandomMembers(p *pair, args ...string) {
	p.t.Helper()
	got := p.node().do(args...)
	if p.sameShape(p.oracle.do(args...), got, args); !got.isError() {
		p.expectDrawn(got, p.oracle.do("SMEMBERS", args[1]), 1, args)
	}
}

// checkPoppedMembers has Redis pop from a copy, and then remove what the cluster chose.
func checkPoppedMembers(p *pair, args ...string) {
	p.t.Helper()
	if len(args) < 2 {
		p.same(args...)
		return
	}
	p.oracle.do("COPY", args[1], "copy")
	want, got := p.oracle.do(append([]string{"SPOP", "copy"}, args[2:]...)...), p.node().do(args...)
	p.oracle.do("DEL", "copy")
	if p.sameShape(want, got, args); got.isError() {
		return
	}
	p.expectDrawn(got, p.oracle.do("SMEMBERS", args[1]), 1, args)
	popped := got.texts()
	if len(args) == 2 {
		popped = []string{got.text}
	}
	p.oracle.do(append([]string{"SREM", args[1]}, popped...)...)
	sameInAnyOrder(1)(p, "SMEMBERS", args[1])
}

func checkLargeSets(p *pair) {
	p.pipeline(withNumbers("SADD low", 0, 600, "m#"), withNumbers("SADD high", 300, 800, "m#"),
		withNumbers("SREM low", 400, 450, "m#"), withNumbers("SMISMEMBER low", 390, 410, "m#"))
	p.script(`
		SINTERCARD 2 low high
		SINTERCARD 2 low high LIMIT 100
		SINTERSTORE both low high
		SUNIONSTORE either low high
		SDIFFSTORE high high both`)
	for line := range strings.SplitSeq(`SMEMBERS both,SMEMBERS either,SMEMBERS high,SINTER either low both,SUNION high low,
		SDIFF either high both,SSCAN either 0 COUNT 40,SSCAN low 0 MATCH *7 COUNT 100,SRANDMEMBER low,SRANDMEMBER low 30,
		SRANDMEMBER low -30,SRANDMEMBER low -700,SRANDMEMBER low 549,SPOP low,SPOP low 25,SPOP low 300,SPOP low 300`, ",") {
		args := strings.Fields(line)
		setChecks[args[0]](p, args...)
	}
	p.expectPages("SSCAN", "either", "0")
	p.same("EXISTS", "low")
}
