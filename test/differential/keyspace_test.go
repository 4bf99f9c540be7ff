package differential

import (
	"slices"
	"strconv"
	"time"
)

func checkExpiry(p *pair) {
	p.script(`
		SET k v EX 1000
		EXPIRE k 500 GT
		EXPIRE k 2000 GT
		PEXPIRE k 3000000 LT
		PEXPIRE k 1000000 XX LT
		EXPIRE k 1 nonsense
		PERSIST k
		EXPIRE k 1000 GT
		EXPIRE k 1000 LT
		SET lasting v
		INCRBY counter 41
		PEXPIRE counter 30
		SET brief v PX 30`)
	for _, c := range []*client{p.oracle, p.node()} {
		for deadline := time.Now().Add(time.Minute); c.do("EXISTS", "brief", "counter").number() > 0; {
			if time.Now().After(deadline) {
				p.t.Fatal("the keys do not expire")
			}
		}
	}
	p.script(`
		KEYS *
		DBSIZE
		TTL brief
		SET brief again XX
		SET brief again KEEPTTL
		TTL brief
		INCR counter
		TTL counter`)
}

func checkPatterns(p *pair) {
	const alphabet = `aab*?[]^-\`
	g := p.generator()
	mset := []string{"MSET", "", "v"}
	for range 150 {
		mset = append(mset, g.text(alphabet, 4), "v")
	}
	p.same(mset...)
	for range *steps / 6 {
		p.same("KEYS", g.text(alphabet+"**[", 6))
	}
}

// scanAll continues the cursor on whichever connection next returns.
func scanAll(next func() *client, options ...string) []string {
	var found []string
	for cursor := "0"; ; {
		page := next().do(append([]string{"SCAN", cursor}, options...)...)
		found = append(found, page.elements[1].texts()...)
		if cursor = page.elements[0].text; cursor == "0" {
			return sorted(found)
		}
	}
}

func checkScan(p *pair) {
	p.same("RANDOMKEY")
	p.same("SET", "only", "v")
	p.same("RANDOMKEY")
	mset := []string{"MSET", "", "v", "\x00\xff", "v"}
	for i := range 100 {
		mset = append(mset, "k"+strconv.Itoa(i), "v")
	}
	p.same(mset...)
	oracle := func() *client { return p.oracle }
	for _, options := range [][]string{
		{}, {"COUNT", "1"}, {"COUNT", "100000"}, {"MATCH", "k?5", "count", "30"}, {"TYPE", "STRING"}, {"TYPE", "hash"}, {"MATCH", ""},
	} {
		want, got := slices.Compact(scanAll(oracle, options...)), scanAll(p.node, options...)
		if !slices.Equal(want, got) {
			p.t.Fatalf("SCAN %q\nredis:    %q\ndynonode: %q", options, want, got)
		}
	}
	p.cover("SCAN")
	p.script(`
		SCAN x
		SCAN 18446744073709551616
		SCAN 0 COUNT 0
		SCAN 0 COUNT x
		SCAN 0 COUNT
		SCAN 0 MATCH * nonsense 1`)

	all, seen := scanAll(oracle), map[string]bool{}
	for range 30 {
		key := p.node().do("RANDOMKEY")
		p.expect(slices.Contains(all, key.text), key, "RANDOMKEY")
		seen[key.text] = true
	}
	if len(seen) < 5 {
		p.t.Fatalf("30 calls of RANDOMKEY gave only %v", seen)
	}
}

func checkFlush(p *pair) {
	p.script(`
		MSET a 1 b 2
		SELECT 3
		INCR a
		DBSIZE
		FLUSHDB nonsense
		FLUSHDB SYNC ASYNC
		FLUSHDB ASYNC
		DBSIZE
		INCR a
		SELECT 0
		MGET a b
		FLUSHALL sync
		DBSIZE
		SELECT 3
		GET a
		SELECT 0`)
}
