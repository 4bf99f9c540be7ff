package script

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"testing"
	"time"

	"dynonode/internal/headroom"
)

// sink keeps whatever it is sent.
type sink struct{}

func (sink) Call(args [][]byte, _ bool) ([]byte, int) {
	return []byte("+OK\r\n"), len(args[len(args)-1])
}
func (sink) Permits([][]byte) (known, permitted bool) { return true, true }

func newEngine(limit time.Duration, bytes int) *Engine {
	return New(Config{
		Time: limit, Bytes: bytes, RedisVersion: "7.0.0", Logger: slog.New(slog.DiscardHandler),
		Fetch: func(string) [][]byte { return [][]byte{[]byte("return 'forged'"), []byte("return 1")} },
	})
}

func run(e *Engine, source string) (reply string, stopped bool) {
	s, err := e.Load([]byte(source))
	if err != nil {
		return "-" + err.Error(), false
	}
	b, stopped := e.Run(nil, s, Input{Host: sink{}})
	return string(b), stopped
}

func expect(t *testing.T, e *Engine, part string, stops bool, sources ...string) {
	t.Helper()
	for _, source := range sources {
		if reply, stopped := run(e, source); stopped != stops || !strings.Contains(reply, part) {
			t.Errorf("%.100s\ngave %.200q (stopped: %v), want %q", source, reply, stopped, part)
		}
	}
}

const doubled = "local t = {} for i = 1, 60 do t = {t, t, t, t} end "

func TestOnlyLargeScriptsAreStoppedWhileTheNodeIsShortOfMemory(t *testing.T) {
	headroom.SetCeiling(1)
	defer headroom.SetCeiling(0)
	e := newEngine(time.Minute, 1<<30)
	expect(t, e, ":1000", false, "return #string.rep('x', 1000)")
	expect(t, e, "-OOM Script stopped", true,
		"return #string.rep('x', 1e8)",
		"local t = {} for i = 1, 1e8 do t[i] = {} end",
		"local s = string.rep('x', 1000) for i = 1, 1e5 do redis.call('set', 'k', s) end")
}

func TestTimeLimit(t *testing.T) {
	expect(t, newEngine(15*time.Millisecond, 1<<40), "time limit", true,
		"while true do end",
		"while true do pcall(function() while true do end end) end",
		"return pcall(function() while true do end end)",
		"return xpcall(error, function() while true do end end)",
		"return coroutine.resume(coroutine.create(function() while true do end end))",
		"local function f() return f() end f()",
		"local f = coroutine.wrap(function() while true do coroutine.yield() end end) while true do f() end",
		"local t = {} for i = 1, 1e5 do t[i] = i end while true do table.sort(t) end",
		"while true do redis.call('ping') end",
		"return ('a'):rep(99):find(('a*'):rep(20) .. 'b')",
		"return ('('):rep(1e6):find('%b()')",
		doubled+"return t", doubled+"return cjson.encode(t)", doubled+"return cmsgpack.pack(t)",
	)
}

func TestSettingsOfCjsonLastForOneRun(t *testing.T) {
	expect(t, newEngine(time.Minute, 1<<20), "0.33333333333333", false,
		"local text = cjson.encode(1/3) cjson.encode_number_precision(2) return text",
		"local text = cjson.encode(1/3) cjson.encode_number_precision(3) return text")
}

func TestMemoryLimit(t *testing.T) {
	e := newEngine(time.Minute, 2<<20)
	expect(t, e, "memory limit", true,
		"return pcall(string.rep, 'abc', 2^62)",
		"local s = 'x' while true do s = s .. s end",
		"local t = {} for i = 1, 1e9 do t[i] = cjson.new() end",
		"cjson.encode_sparse_array(false, 0) return cjson.encode({[2^31 - 1] = 1})",
		"local s = 'x' while true do s = s:gsub('.+', '%0%0') end",
		"local s = 'x' while true do s = string.format('%s%s', s, s) end",
		"local s, t = ('x'):rep(1e5), {} for i = 1, 1e3 do t[i] = s end return #table.concat(t)",
		"local s, t = ('x'):rep(1e5), {} for i = 1, 1e3 do t[i] = s end return t",
		"local t = {} while true do t = {t} end",
		"local t = {} for i = 1, 1e9 do t[i] = {[1e5] = 1} end",
		"local f while true do local g = f f = function() return g end end",
		"coroutine.wrap(function() local t = {} while true do t[#t + 1] = ('x'):rep(1e4) end end)()",
		"local s = ('x'):rep(1e4) while true do redis.call('rpush', 'k', s) end",
		"return #cjson.decode('[' .. ('[],'):rep(1e5) .. '1]')",
		doubled+"return t",
	)
	expect(t, e, ":100000", false, "local s = '' for i = 1, 1000 do s = s .. ('x'):rep(100) end return #s") // garbage is free
}

func TestRecursionEndsInAnError(t *testing.T) {
	e := newEngine(time.Minute, 1<<30)
	expect(t, e, "-ERR", false,
		"local function f() return 1 + f() end f()",
		"local function f() assert(pcall(f)) end f()",
		"local function f() coroutine.wrap(f)() end f()",
		"local function f() string.gsub('a', 'a', f) end f()",
		"local t = setmetatable({}, {__index = function(t, k) return t[k] + 1 end}) return t.x",
		"local function f(...) return f(1, 1, 1, 1, 1, 1, 1, 1, unpack({...})) end f()",
		"local t = {} t[1] = t return t",
		"local t = {} t.map = t return t",
		"return cmsgpack.unpack(('\\145'):rep(1e5))",
		"return ('a'):rep(1e3):find(('a?'):rep(1e3))",
		"return "+strings.Repeat("{", 1e4)+strings.Repeat("}", 1e4),
		"return 1"+strings.Repeat("+1", 1e4),
		"return 1"+strings.Repeat("..''", 1e4),
		strings.Repeat(" ", maxSourceBytes+1),
	)
	expect(t, e, ":1", false, "return 1")
}

func TestScriptsLeaveNothingBehind(t *testing.T) {
	e := newEngine(time.Minute, 1<<30)
	expect(t, e, "-ERR", false,
		"x = 1", "function f() end", "_G.x = 1", "_G._G.x = 1", "rawset(_G, 'x', 1)", "KEYS = 1", "loadstring('x = 1')()",
		"getmetatable(_G).__index.x = 1", "getmetatable('').__index.x = 1", "getmetatable('').x = 1", "setmetatable('', {})",
		"setmetatable(cjson.null, {})", "setmetatable(string, nil)", "table.insert(redis, 1)", "rawget(_G, 'math').x = 1",
		"select(2, pairs(bit)).x = 1", "coroutine.wrap(function() x = 1 end)()", "getfenv().x = 1",
		"return require", "return loadfile", "return debug", "return package", "return print",
	)
	expect(t, e, ":0", false, `
		local open = 0
		for name, v in pairs(_G) do
			if type(v) == 'table' and name ~= 'KEYS' and name ~= 'ARGV' and pcall(rawset, v, 'x', 1) then open = open + 1 end
		end
		KEYS[1] = 'left' redis.setresp(3)
		return open`)
	expect(t, e, "$-1", false, "return KEYS[1] or false")
}

func TestTheRewritersFunctionsAreNotAmongTheGlobals(t *testing.T) {
	expect(t, newEngine(time.Minute, 1<<30), ":0", false, `
		local odd = 0
		for name in pairs(_G) do
			if not name:match('^[%w_]+$') then odd = odd + 1 end
		end
		return odd`)
}

func TestKill(t *testing.T) {
	e := newEngine(time.Hour, 1<<30)
	if e.Kill() {
		t.Fatal("killed with nothing running")
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		expect(t, e, "SCRIPT KILL", true, "while true do end")
	}()
	for !e.Kill() {
		runtime.Gosched()
	}
	if <-done; e.Kill() {
		t.Fatal("the script still counts as running")
	}
}

// The runs follow each other on one machine, unless the pool happens to drop it.
func TestMachineServesAgainAfterAnInterruption(t *testing.T) {
	e := newEngine(time.Minute, 1<<30)
	for _, source := range []string{
		"KEYS[1] = 'left' redis.setresp(3) while true do end",
		"while true do pcall(pcall, function() while true do end end) end",
		"coroutine.wrap(function() coroutine.resume(coroutine.create(function() while true do end end)) end)()",
		"table.sort({3, 2, 1}, function() while true do end end)",
		"return ('a'):rep(99):find(('a*'):rep(20) .. 'b')",
	} {
		s, err := e.Load([]byte(source))
		if err != nil {
			t.Fatal(err)
		}
		polls := 0
		interrupted := func() bool {
			polls++
			return polls > 3
		}
		reply, stopped := e.Run(nil, s, Input{Host: sink{}, Interrupted: interrupted})
		if !stopped || string(reply) != "-"+InterruptedReply+"\r\n" {
			t.Errorf("%s\ngave %q (stopped: %v)", source, reply, stopped)
		}
		expect(t, e, "*3\r\n$-1\r\n:1\r\n:500\r\n", false, `
			local count = coroutine.wrap(function() local n = 0 for i = 1, 500 do n = n + 1 end coroutine.yield(n) end)
			return {KEYS[1] or false, pcall(type, 1), (count())}`)
	}
}

func TestFindChecksWhatPeersOffer(t *testing.T) {
	e := newEngine(time.Minute, 1<<30)
	if s, err := e.Find(sum([]byte("return 1"))); err != nil || s.source != "return 1" {
		t.Fatalf("got %v, %v", s, err)
	}
	if _, err := e.Find(sum([]byte("return 2"))); !errors.Is(err, ErrUnknown) {
		t.Fatalf("got %v", err)
	}
}

func TestCacheDropsTheLeastRecent(t *testing.T) {
	e := newEngine(time.Minute, 1<<30)
	source := func(i int) []byte { return fmt.Append(nil, "return ", i) }
	for i := range maxCachedScripts + 1 {
		e.Keep(source(i))
		e.Source(sum(source(0)))
	}
	for i, want := range []bool{true, false, true} {
		if got := e.Source(sum(source(i))) != nil; got != want {
			t.Errorf("script %d is cached: %v", i, got)
		}
	}
	if _, err := e.Load(source(1)); err != nil || e.Source(sum(source(1))) == nil {
		t.Errorf("a script that was dropped is not cached by loading it again (%v)", err)
	}
}

func BenchmarkSmallScript(b *testing.B) {
	e := newEngine(time.Second, 1<<30)
	source := []byte("if redis.call('get', KEYS[1]) ~= ARGV[1] then return redis.call('del', KEYS[1] .. ':x') end")
	in := Input{Host: sink{}, Keys: [][]byte{[]byte("lock")}, Args: [][]byte{[]byte("token")}}
	b.ReportAllocs()
	var reply []byte
	for b.Loop() {
		s, err := e.Load(source)
		if err != nil {
			b.Fatal(err)
		}
		reply, _ = e.Run(reply[:0], s, in)
	}
}
