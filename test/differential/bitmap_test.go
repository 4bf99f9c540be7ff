package differential

var bitmapGrammar = commonWords.with(grammar{
	"command": `write|write|read|read|BITFIELD key fields|BITFIELD key fields|BITFIELD_RO key GET width place|whole`,
	"write":   `SETBIT key at bit|SETBIT key at bit|SETBIT key small bit|BITOP operator key sources`,
	"read": `GETBIT key at|BITCOUNT key|BITCOUNT key edge edge unit|BITPOS key bit|BITPOS key bit edge|BITPOS key bit edge edge unit|
		GET key|GET key|STRLEN key|GETRANGE key index index|BITFIELD_RO key fields|TTL key`,
	"whole": `SET key value|SET key ones|SET key small|DEL key|DEL key|APPEND key value|SETRANGE key offset value|INCR key|
		EXPIRE key seconds|COPY key key REPLACE|LPUSH key x|TYPE key|GETSET key 10|MGET key key|LCS key key`,
	"ones":     "\xff|" + "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xfe",
	"bit":      "0|1|0|1|0|1|0|1|1|1|1|2|-1|x",
	"small":    "4|5|6|7|13|14|15",
	"at":       "offset0|offset0|offset0|offset0|small|63|64|127|200|1000|-1|4294967296|x|#1",
	"offset0":  "0|1|2|3|8|9|17|23|24|31|40|77|small",
	"edge":     "index|index|at|-100|0|-1",
	"unit":     "||BIT|bit|BYTE|BIT|WORD",
	"operator": "AND|OR|XOR|NOT|and|NAND",
	"sources":  "key|key key|key key key",
	"fields":   "|field|field|field field|field field field field",
	"field":    "GET width place|overflow SET width place amount|overflow INCRBY width place amount",
	"overflow": "|||OVERFLOW WRAP|OVERFLOW SAT|OVERFLOW sat|OVERFLOW FAIL|OVERFLOW FAIL|OVERFLOW SAT|OVERFLOW mode",
	"mode":     "WRAP|SAT|NONE",
	"width":    "i1|u1|i3|u4|i8|u8|i8|u8|i16|u17|i33|i63|u63|i64|i64|oddwidth",
	"oddwidth": "u64|i65|i0|U8|u|8|u2",
	"place":    "offset0|offset0|offset0|offset0|#0|#1|#3|at",
	"amount":   "1|-1|100|-100|127|128|-128|-129|255|256|70000|4611686018427387904|-4611686018427387904|integer",
})

func checkBitmaps(p *pair) {
	g := p.generator()
	for range *steps / 5 {
		p.derived(g, bitmapGrammar, 24)
	}
	p.script(`
		INCRBY counter 12
		SETBIT counter 7 0
		INCRBY counter 5
		SETBIT counter 15 0
		INCRBYFLOAT counter 0.5
		SET counter 1e2 EX 1000
		SETBIT counter 23 1
		INCRBYFLOAT counter 1
		GET counter
		TTL counter
		SETBIT wide 80000000 1
		SETBIT wide 9 1
		RENAME wide far
		STRLEN far
		BITCOUNT far
		BITPOS far 1 2
		BITPOS far 0 -1
		GETRANGE far -2 -1
		GETBIT far 4294967295
		DEL far`)
}
