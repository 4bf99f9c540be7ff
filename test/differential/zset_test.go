package differential

import (
	"maps"
	"slices"
	"strconv"
)

// zsetRules keep sets small. Redis then stores -0 as 0, and gives a range of names a
// meaning even among different scores.
var zsetRules = commonWords.with(grammar{
	"command": "zadding|zadding|zadding|zreading|zranging|zranging|zremoving|zcombining|zcombining|zother",
	"zadding": "ZADD key zpairs|ZADD key zpairs zpairs|ZADD key zflag zpairs|ZADD key zflag zflag zpairs|" +
		"ZADD key 0 zname 0 zname 0 zname|ZADD key zflag INCR zscore zname|ZINCRBY key zscore zname|ZINCRBY key zscore zname",
	"zreading": "ZCARD key|ZSCORE key zname|ZMSCORE key zname zname zname|ZRANK key zname|ZREVRANK key zname|" +
		"ZCOUNT key zscores|ZLEXCOUNT key znames|ZRANGE key 0 -1 WITHSCORES|ZRANGE key 0 -1 WITHSCORES",
	"zranging": "ZRANGE key zrange zwith|ZRANGE key zrange zwith|ZRANGESTORE key key zrange|ZREVRANGE key zrank zrank zwith|" +
		"ZRANGEBYSCORE key zscores zlimit zwith|ZREVRANGEBYSCORE key zscores zwith zlimit|ZRANGEBYLEX key znames zlimit|" +
		"ZREVRANGEBYLEX key znames zlimit|ZRANGE key zrank zrank zoption zoption|ZRANGEBYLEX key znames zoption",
	"zremoving": "ZREM key zname zname|ZREMRANGEBYRANK key zrank zrank|ZREMRANGEBYSCORE key zscores|ZREMRANGEBYLEX key znames|" +
		"ZPOPMIN key|ZPOPMAX key|ZPOPMIN key zcount|ZPOPMAX key zcount|ZMPOP zkeys zend|ZMPOP zkeys zend COUNT zcount",
	"zcombining": "ZUNION zweighted zwith|ZINTER zweighted zwith|ZDIFF zkeys zwith|ZUNIONSTORE key zweighted|ZINTERSTORE key zweighted|" +
		"ZDIFFSTORE key zkeys|ZINTERCARD zkeys|ZINTERCARD zkeys LIMIT zcount|zcombiner zkeys zoption",
	"zother": "SADD key zname zname zname|SET key 1|HSET key x 1|DEL key key|DEL key key|TYPE key|EXISTS key|" +
		"PEXPIREAT key unixmillis|PEXPIREAT key unixmillis|PEXPIRETIME key|PEXPIRETIME key|PEXPIRETIME key",

	"zname":   "p|q|r|s|t|pp|1|-7|\x00\xff|NX|value",
	"zscore":  "zround|zround|zround|zround|zround|zedge|float",
	"zround":  "0|1|1|2|3|-1|0.1|0.2|-2.5|1e6",
	"zedge":   "inf|-inf|+inf|-0|nan|1e308|-1.7976931348623157e308|5e-324|1e-400|1e400|9007199254740993|1e17|1e21|1e-5|0x1p-1080",
	"zpairs":  "zscore zname|zround zname zround zname|zround zname zscore zname zround zname",
	"zflag":   "NX|XX|GT|LT|CH|ch|INCR",
	"zrank":   "0|0|1|2|-1|-1|-2|-3|index",
	"zcount":  "0|1|1|2|3|100|-1|x|9223372036854775807",
	"zscores": "zbound zbound|zbound zbound|-inf zbound|zbound +inf|+inf zbound|zbound -inf",
	"zbound":  "zscore|zround|(0|(1|(2|(0.1|(-0|(inf|(-inf|(|(x|[1",
	"znames":  "zletter zletter|- zletter|zletter +|+ zletter|zletter -",
	"zletter": "-|+|[p|(p|[q|(r|[s|(t|[pa|[|(|[\x00|p|+x|-\x00x",
	"zrange": "zrank zrank|zrank zrank REV|zscores BYSCORE zlimit|zscores BYSCORE REV zlimit|" +
		"znames BYLEX zlimit|znames REV zlimit BYLEX",
	"zlimit":    "||LIMIT zcount zcount|LIMIT 1 zrank",
	"zwith":     "|WITHSCORES",
	"zoption":   "REV|BYSCORE|BYLEX|WITHSCORES|LIMIT 1 -1|LIMIT 1 1|LIMIT 1|WEIGHTS 1 2|AGGREGATE MIN|AGGREGATE x",
	"zend":      "MIN|MAX|min|max|x",
	"zkeys":     "1 key|2 key key|2 key key|3 key key key|zcount key key",
	"zcombiner": "ZUNION|ZDIFF|ZINTERCARD|zinter|ZINTERSTORE key|ZDIFFSTORE key",
	"zweighted": "zkeys zjoin|2 key key WEIGHTS zscore zscore zjoin|3 key key key zjoin WEIGHTS zround zedge zround",
	"zjoin":     "||AGGREGATE SUM|AGGREGATE MIN|aggregate max",
})

// zsetLargeRules are for sets of hundreds: a and b with scores, and c with names alone.
var zsetLargeRules = grammar{
	"command": "ZRANGE key rank rank WITHSCORES|ZREVRANGE key rank rank|ZRANGE key bound bound BYSCORE LIMIT few few WITHSCORES|" +
		"ZRANGE key bound bound BYSCORE REV LIMIT few few|ZRANGEBYLEX c letter letter LIMIT few few|ZLEXCOUNT c letter letter|" +
		"ZREVRANGEBYLEX c letter letter LIMIT few few|ZCOUNT key bound bound|ZRANK key name|ZREVRANK key name|ZPOPMIN key few|" +
		"ZPOPMAX key few|ZINCRBY key 0.1 name|ZINTERCARD 2 a b|ZINTER 3 a b c WEIGHTS 0.1 3 7 WITHSCORES|ZDIFF 2 key key WITHSCORES",
	"key":    "a|b",
	"rank":   "0|9|-1|-10|150|160|350|-350|1000",
	"bound":  "-inf|+inf|-10|(-10|0|(0|3.5|(3.5|20",
	"letter": "-|+|[m1|(m10|[m25|(m250|[m399|[n",
	"name":   "m1|m150|m222|m399|m500",
	"few":    "0|1|3|10",
}

func checkSortedSets(p *pair) {
	g := p.generator()
	for range *steps / 6 {
		p.derived(g, zsetRules, 20)
		key := zsetRules.derive(g, "key")[0]
		p.sameZsetDraw(key, zsetRules.derive(g, g.pick("", "zcount", "zcount zwith", "-5 zwith", "1 zoption", "-9223372036854775808"))...)
		p.sameZsetScan(key, g.repeat(0, 2, "MATCH p*", "COUNT 2", "COUNT 0", "x")...)
	}
	checkScoreSteps(p, g)
	checkLargeSortedSets(p, g)
}

// checkScoreSteps lets rounding errors pile up in one member.
func checkScoreSteps(p *pair, g generator) {
	for range *steps / 60 {
		commands := [][]string{{"DEL", "f"}, {"ZADD", "f", g.float(), "m"}}
		for range 25 {
			commands = append(commands, []string{"ZINCRBY", "f", g.float(), "m"})
		}
		p.pipeline(append(commands, []string{"ZSCORE", "f", "m"}, []string{"ZRANGE", "f", "0", "0", "WITHSCORES"})...)
	}
}

func checkLargeSortedSets(p *pair, g generator) {
	p.same("FLUSHALL")
	for n, key := range []string{"a", "b", "c"} {
		args := []string{"ZADD", key}
		for i := range 400 {
			score := "0"
			if key != "c" {
				score = strconv.FormatFloat(float64(g.IntN(100)-50)/2, 'g', -1, 64)
			}
			args = append(args, score, "m"+strconv.Itoa(i+n%2*100))
		}
		p.same(args...)
	}
	p.derived(g, zsetLargeRules, *steps/3)
	p.sameZsetScan("a", "COUNT", "40")
	for _, count := range []string{"3", "-3", "200", "-600", "600"} {
		p.sameZsetDraw("b", count, "WITHSCORES")
	}
	p.script(`
		ZUNIONSTORE a 3 a b c WEIGHTS 0.1 0.7 1
		ZRANGE a 0 -1 WITHSCORES
		ZRANGESTORE b b 20 -20
		ZREMRANGEBYRANK b 200 -5
		ZREMRANGEBYSCORE b (-10 0
		ZREMRANGEBYLEX c (m2 [m3
		ZUNION 2 b c WITHSCORES
		ZREMRANGEBYRANK a 0 -1
		EXISTS a`)
}

// zsetScalars flattens the pairs of RESP3.
func zsetScalars(r reply) (texts []string) {
	if r.raw[0] != '*' {
		return []string{r.text}
	}
	for _, element := range r.elements {
		texts = append(texts, zsetScalars(element)...)
	}
	return texts
}

// zsetScoresIn reads a reply of members and scores.
func zsetScoresIn(r reply) map[string]float64 {
	scores := map[string]float64{}
	for pair := range slices.Chunk(zsetScalars(r), 2) {
		scores[pair[0]], _ = strconv.ParseFloat(pair[1], 64)
	}
	return scores
}

// sameZsetDraw checks that ZRANDMEMBER gives as many members as in Redis, with their own
// scores, and repeats one only for a negative count.
func (p *pair) sameZsetDraw(key string, options ...string) {
	p.t.Helper()
	args := append([]string{"ZRANDMEMBER", key}, options...)
	want, got := p.oracle.do(args...), p.node().do(args...)
	if p.sameShape(want, got, args); want.raw == got.raw {
		return
	}
	all, seen := zsetScoresIn(p.oracle.do("ZRANGE", key, "0", "-1", "WITHSCORES")), map[string]bool{}
	for entry := range slices.Chunk(zsetScalars(got), max(len(options), 1)) {
		score, known := all[entry[0]]
		if len(entry) == 2 {
			given, _ := strconv.ParseFloat(entry[1], 64)
			known = known && given == score
		}
		p.expect(known && (!seen[entry[0]] || options[0][0] == '-'), got, args...)
		seen[entry[0]] = true
	}
}

// sameZsetScan compares whole scans. Scores count as numbers, since how Redis prints
// them here depends on how it has stored the set.
func (p *pair) sameZsetScan(key string, options ...string) {
	p.t.Helper()
	args := append([]string{"ZSCAN", key, "0"}, options...)
	scan := func(next func() *client) (last reply, scores map[string]float64) {
		scores = map[string]float64{}
		for {
			if last = next().do(args...); last.isError() {
				return last, nil
			}
			maps.Copy(scores, zsetScoresIn(last.elements[1]))
			if args[2] = last.elements[0].text; args[2] == "0" {
				return last, scores
			}
		}
	}
	wantLast, want := scan(func() *client { return p.oracle })
	gotLast, got := scan(p.node)
	if p.sameShape(wantLast, gotLast, args); !gotLast.isError() {
		p.expect(maps.Equal(want, got), gotLast, args...)
	}
}
