package differential

import "slices"

var typesGrammar = commonWords.with(grammar{
	"command": "make|make|string|string|generic|transfer|transfer",
	"make": `HSET key f value g 1|HINCRBY key g 2|SADD key f g|ZADD key 1.5 f 0.1 g|ZINCRBY key 0.25 f|RPUSH key value value|LPUSH key x|
		SETBIT key 7 1|INCR key|HDEL key f g|SREM key f g|ZREM key f g|LPOP key 9|DEL key`,
	"string": `GET key|SET key value|SET key value GET|SET key 1 NX|SET key 1 XX KEEPTTL|SET key 1 GET EX seconds|SETNX key value|
		GETSET key value|GETDEL key|GETEX key|GETEX key EX seconds|MGET key key key|MGET key|MSET key 1 key 2|MSETNX key 1 key 2|
		APPEND key value|STRLEN key|SETRANGE key offset value|GETRANGE key index index|LCS key key|INCRBY key integer|DECR key|
		INCRBYFLOAT key step|BITCOUNT key|BITOP OR key key|PFCOUNT key`,
	"generic":  "TYPE key|EXISTS key key|UNLINK key|EXPIRE key seconds|EXPIRE key seconds|PERSIST key|TTL key",
	"transfer": "RENAME key key|RENAMENX key key|COPY key key copying|COPY key key copying copying|MOVE key db",
	"copying":  "|REPLACE|REPLACE|DB db",
	"db":       "0|1|0|1|0|1|16|-1|x|99999999999",
})

// checkTypes runs the commands for strings and for any key on keys of every type.
func checkTypes(p *pair) {
	g := p.generator()
	for round := range *steps / 10 {
		p.derived(g, typesGrammar, 30)
		for _, key := range typesGrammar.derive(g, "key key") {
			p.pipeline([]string{"TTL", key}, []string{"GET", key}, []string{"HMGET", key, "f", "g"}, []string{"SMISMEMBER", key, "f", "g"},
				[]string{"ZRANGE", key, "0", "-1", "WITHSCORES"}, []string{"LRANGE", key, "0", "-1"})
		}
		if round%4 == 3 {
			p.everywhere("SELECT", g.pick("0", "1"))
		}
	}
	checkScanByType(p)
}

func checkScanByType(p *pair) {
	p.script(`
		HSET hash f 1
		SADD set f
		ZADD zset 1 f
		RPUSH list f
		SETBIT bitmap 1 1
		PFADD hll
		RPUSH emptied f
		LPOP emptied`)
	for _, name := range []string{"string", "hash", "set", "zset", "list", "none"} {
		want, got := scanAll(func() *client { return p.oracle }, "TYPE", name), scanAll(p.node, "TYPE", name)
		if !slices.Equal(slices.Compact(want), got) {
			p.t.Fatalf("SCAN TYPE %s\nredis:    %q\ndynonode: %q", name, want, got)
		}
	}
}
