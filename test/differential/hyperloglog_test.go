package differential

import (
	"strconv"
	"strings"
)

// No command here shows a HyperLogLog's bytes: Redis's are sparse at first.
var hyperLogLogGrammar = commonWords.with(grammar{
	"command": `PFADD key items|PFADD key items|PFADD key items|PFADD key|PFCOUNT key|PFCOUNT key|PFCOUNT key key key|
		PFMERGE key key key|PFMERGE key|other`,
	"other": `DEL key|DEL key|DEL key key|SET key value|SADD key x|TYPE key|EXPIRE key seconds|TTL key|RENAME key key|
		COPY key key REPLACE|INCRBYFLOAT key x|EXISTS key`,
	"items": "value|integer|value value value|items items",
})

func checkHyperLogLogs(p *pair) {
	g := p.generator()
	for range *steps / 10 {
		p.derived(g, hyperLogLogGrammar, 20)
	}
	added := 0
	for _, n := range []int{0, 1, 100, 1000, 5000, 30000} {
		add := []string{"PFADD", "many"}
		for ; added < n; added++ {
			add = append(add, "item"+strconv.Itoa(added))
		}
		p.pipeline(add, []string{"PFCOUNT", "many"})
		checkHyperLogLogStrings(p, "many")
	}
	checkBrokenHyperLogLogs(p)
}

// checkHyperLogLogStrings gives each side's string for key to both sides.
func checkHyperLogLogStrings(p *pair, key string) {
	count := p.oracle.do("PFCOUNT", key)
	for _, side := range []*client{p.oracle, p.node()} {
		p.same("SET", "copy", side.do("GET", key).text)
		got := p.oracle.do("PFCOUNT", "copy")
		p.expect(got.raw == count.raw, got, "PFCOUNT", "copy")
		p.script(`
			PFCOUNT copy
			PFADD copy item0
			PFADD copy x y z
			PFCOUNT copy
			PFCOUNT copy many
			SETBIT copy 0 0
			PFADD copy w
			PFCOUNT copy`)
	}
}

func checkBrokenHyperLogLogs(p *pair) {
	header := "HYLL\x01" + strings.Repeat("\x00", 10) + "\x80"
	for _, text := range []string{"HYLL", "HYLL\x00" + header[5:], "HYLL\x02" + header[5:], header, header + "\x7f\xfe", header + "\x7f\xff\x80"} {
		p.pipeline([]string{"SET", "broken", text}, []string{"PFCOUNT", "broken"}, []string{"PFCOUNT", "many", "broken"},
			[]string{"PFMERGE", "many", "broken"})
	}
}
