package differential

import (
	"strconv"
	"strings"
)

const listForms = `LPUSH k m+,RPUSH k m+,LPUSH k m+ m+,RPUSH k m+ m+,LPUSHX k m+,RPUSHX k m+,LPOP k,RPOP k,LPOP k n,RPOP k n,LLEN k,
	LRANGE k 0 -1,LRANGE k 0 -1,LRANGE k index index,LRANGE k n n,LINDEX k n|index,LSET k n|index m,LREM k n m,LTRIM k n|index n|index,
	LINSERT k BEFORE|after m m,LINSERT k before|AFTER|BESIDE m m,RPOPLPUSH k k,LMOVE k k LEFT|right left|RIGHT,
	LMOVE k k LEFT|RIGHT|UP LEFT|RIGHT|UP,LMPOP numkeys LEFT|right|RIGHT|UP COUNT:n*,LPOS k m,LPOS k m RANK:rank* COUNT:n*,
	LPOS k m COUNT:n|MAXLEN:n|RANK:rank MAXLEN:n*`

func checkLists(p *pair) {
	p.runMemberForms(listForms, nil)
	p.script(`
		RPUSH l x
		PEXPIREAT l 8000000000000
		RPOPLPUSH l l
		LMOVE l l LEFT LEFT
		PEXPIRETIME l
		RPUSH l y x
		LPOS l x RANK -9223372036854775807 COUNT 0
		LPOS l x RANK 9223372036854775807 COUNT 0
		LRANGE l -9223372036854775808 9223372036854775807
		LREM l -9223372036854775808 x
		LTRIM l 1 0
		LPUSH l z
		PEXPIRETIME l`)
	checkLongList(p)
	checkNestedInsertions(p)
}

func checkLongList(p *pair) {
	g := p.generator()
	index := func() string { return strconv.Itoa(g.IntN(1400) - 700) }
	value := func() string { return strconv.Itoa(g.IntN(300)) }
	commands := [][]string{withNumbers("RPUSH long", 0, 300, "#"), withNumbers("LPUSH long", 0, 300, "#")}
	for range *steps / 20 {
		commands = append(commands, []string{"LINDEX", "long", index()}, []string{"LSET", "long", index(), value()},
			[]string{"LINSERT", "long", g.pick("BEFORE", "AFTER"), value(), value()}, []string{"LRANGE", "long", index(), index()},
			[]string{"LPOS", "long", value(), "RANK", g.pick("1", "2", "-1"), "COUNT", "0"}, []string{"LREM", "long", g.pick("0", "1", "-1"), value()})
	}
	p.pipeline(commands...)
	p.script(`
		LTRIM long 20 -30
		LPOP long 150
		LMPOP 2 absent long RIGHT COUNT 150
		LRANGE long 0 -1
		RPOP long 1000
		EXISTS long`)
}

// checkNestedInsertions splits the same gap until positions have grown too long.
func checkNestedInsertions(p *pair) {
	commands := [][]string{strings.Fields("RPUSH nested first 0 last")}
	for i := range 250 {
		commands = append(commands, []string{"LINSERT", "nested", []string{"AFTER", "BEFORE"}[i%2], strconv.Itoa(i), strconv.Itoa(i + 1)})
	}
	p.pipeline(append(commands, strings.Fields("LRANGE nested 0 -1"))...)
}
