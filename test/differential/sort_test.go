package differential

// Redis leaves two orders open: that of an unsorted set, and that of ties under
// ALPHA BY. So only "set" is ever a set, and ALPHA BY has a script of its own.
var sortGrammar = grammar{
	"command": `change|change|verb ordered options|verb ordered options|verb ordered options BY nosort|verb set options|
		verb ordered by numeric|verb set by numeric|SORT set STORE out BY nosort options|LRANGE out 0 -1|TTL out`,
	"change": `RPUSH list member member|LPOP list 3|RPUSH words word|LPOP words 2|SADD set member|SREM set member|ZADD zset member member|
		ZREM zset member|SET weight number|SET weight number|INCR weight|DEL weight|HSET hash f number|HINCRBY hash f 2|DEL hash|
		EXPIRE out 100000|SET out x`,
	"verb":    "SORT|SORT|SORT_RO",
	"ordered": "list|list|zset|zset|words|out|none|w_1",
	"member":  "1|2|3|10|-4|2.5",
	"word":    "member|pear|Apple|1e1|number",
	"number":  "member|member|member|member|member|7|7|0x10|inf|-inf|+.5|odd",
	"odd":     "0e-999|nan|1_0|0x|0x1p-2|1e|value",
	"weight":  "w_1|w_2|w_3|w_10|w_-4|w_1->",
	"hash":    "h_1|h_2|h_10|h_2.5",
	"by":      "BY w_*|BY w_*|BY h_*->f|BY h_*|BY w_*->|BY w_*->f|BY none*",
	"options": "numeric|numeric ALPHA",
	"numeric": "|option|option option|option option option",
	"option":  "ASC|DESC|DESC|LIMIT bound bound|LIMIT bound bound|GET #|GET w_*|GET h_*->f|GET h_*->g|GET w_1|STORE out",
	"bound":   "0|1|2|3|5|-1|100|9223372036854775807|index",
}

func checkSort(p *pair) {
	g := p.generator()
	for range *steps / 6 {
		p.derived(g, sortGrammar, 24)
	}
	p.script(`
		RPUSH names c a d b
		MSET n_a z n_b 10 n_c 9
		SORT names BY n_* ALPHA
		SORT names BY n_* ALPHA DESC GET n_* GET #
		SORT names BY n_* ALPHA GET n_* STORE names
		LRANGE names 0 -1
		SORT names STORE a STORE b ALPHA
		TYPE b`)
	p.pipeline([]string{"RPUSH", "spaces", " 2", "", "1\x00x"}, []string{"SORT", "spaces"},
		[]string{"RPUSH", "spaces", "3 "}, []string{"SORT", "spaces"})
	// These come last: after a number out of range, Redis's next sorts can fail too.
	p.script(`
		RPUSH tiny 1e-999
		SORT tiny
		RPUSH huge 1e999
		SORT huge`)
}
