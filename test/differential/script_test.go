package differential

import (
	"strings"
)

// Each line of these is a script, run with KEYS = {"{t}1", "a"} and ARGV = {"3", "x"}.
const (
	scriptsOfConversions = `
return {1, 2.9, -2.9, 'a', true, false, {}, {{1}}, nil, 5}
return nil
return {KEYS, ARGV, #KEYS}
return {1e100, 2^53, type}
return {ok = 'fine\r\nstill'}
return {err = 'MY fault'}
return {1, {err = 'MY fault'}, {ok = 'a'}}
return {{double = 1.5}, {double = 0.1}, {double = 1/0}, {big_number = '12\n3'}}
return {{map = {a = {1}}}, {set = {a = true}}, {verbatim_string = {format = 'md', string = 'x'}}}
redis.setresp(3) return {true, false}
return {redis.error_reply('MY fault'), redis.error_reply('-MY fault'), redis.error_reply('alone'), redis.status_reply('a')}
return {redis.error_reply(), redis.status_reply(1)}
return {redis.call('set', KEYS[1], 0.1), redis.call('get', KEYS[1]), redis.call('set', 'a', 1e15), redis.call('incr', 'a')}
return {redis.call('get', '{t}none') == false, redis.call('mget', '{t}none', KEYS[1]), redis.call('lpop', '{t}none', 1) == false}
redis.setresp(3) return {redis.call('get', '{t}none') == nil, redis.call('hset', '{t}h', 'f', 'v'), redis.call('hgetall', '{t}h').map.f}
redis.setresp(3) redis.call('zadd', '{t}z', 1.5, 'm') return {redis.call('zscore', '{t}z', 'm'), redis.call('zrange', '{t}z', 0, -1, 'withscores')}
redis.setresp(3) redis.call('sadd', '{t}s', 'm') return {redis.call('smembers', '{t}s'), redis.call('hgetall', '{t}h')}
return {redis.call('hgetall', '{t}h'), redis.call('zscore', '{t}z', 'm')}
redis.call('xgroup', 'create', '{t}x', 'g', 0, 'mkstream') redis.call('xadd', '{t}x', '1-1', 'f', 'v') return redis.call('xreadgroup', 'group', 'g', 'c', 'streams', '{t}x', '>')
return {redis.call('publish', 'nobody', 'm'), redis.call('spublish', 'nobody', 'm'), redis.pcall('xgroup', 'nosuch'), redis.pcall('xgroup', 'create'), redis.pcall('object', 'help') ~= nil}
return {redis.call('ping'), redis.call('ping', 'a'), redis.call('echo', 'b'), #redis.call('time')}
redis.call('select', 1) redis.call('set', KEYS[1], 'one') redis.call('select', 0) return redis.call('get', KEYS[1])
redis.call('select', 1) return redis.call('getdel', KEYS[1])
redis.call('rpush', '{t}l', 3, 1, 2) redis.call('del', 'a') redis.call('lmove', '{t}l', 'a', 'left', 'left') return redis.call('sort', '{t}l')
return {redis.sha1hex(''), redis.sha1hex(12), redis.replicate_commands(), redis.set_repl(redis.REPL_ALL), redis.log(redis.LOG_DEBUG, 'a')}
return {redis.acl_check_cmd('get', KEYS[1]), redis.REDIS_VERSION:sub(1, 3), math.floor(redis.REDIS_VERSION_NUM / 256), _VERSION}`

	scriptsOfErrors = `
redis.call('set', KEYS[1], 'kept') error('boom')
return redis.call('get', KEYS[1])
return redis.call('incr', KEYS[1])
return redis.pcall('incr', KEYS[1])
return {pcall(redis.call, 'incr', KEYS[1])}
return {redis.pcall('nosuch'), redis.pcall('get'), redis.pcall(), redis.pcall('get', {}), redis.pcall('multi'), redis.pcall('eval', '', 0)}
error({err = 'MY fault'})
error('bare', 0)
error(redis.error_reply('MY fault'))
return {pcall(error, 'a', 0)}
return {pcall(function() error('a') end)}
local function f() error('up', 2) end local ok, e = pcall(function() f() end) return e
return {xpcall(function() error({1}) end, function(e) return e[1] + 1 end)}
assert(false, '100%d')
assert(nil)
x = 1
return nosuch
return os
return io
return dofile
redis.call = nil
string.rep = nil
return {(pcall(rawset, _G, 'x', 1)), (pcall(setmetatable, _G, {})), (pcall(rawset, cjson, 'x', 1)), (pcall(table.insert, math, 1))}
return (pcall(function() getmetatable('').__index.len = nil end))
redis.setresp(4)
redis.sha1hex()
redis.log(9, 'a')
redis.acl_check_cmd('nosuch')
return unpack({}, 1, 1e6)
return 'a' .. {}
return table.concat({1, {}})`

	scriptsOfLanguage = `
return {tostring(0.1), tostring(1/3), tostring(1e15), tostring(123456789012345678), tostring(-0.00001), tostring(1e14), tostring(2^31), tostring(1/0)}
return {1/3 .. '', 1e15 .. '|' .. 10, 1700000000123 .. '', 010 .. '', 0x10 .. '', tostring(math.huge), tostring(nil)}
return {tonumber('1e3'), tonumber(' 0x1F '), tonumber('010'), tonumber('ff', 16), tonumber('z', 36), tonumber('1_0') or 'no', tonumber('') or 'no', tonumber({}) or 'no'}
return {ARGV[1] + 1, '1e2' * 2, -ARGV[1], 7 % -3, -7 % 3, 2 ^ 10, math.floor('2.5'), math.max(ARGV[1], 1), math.fmod(-7, 3)}
local n = 0 for i = 1, ARGV[1] do n = n + i end for i = 3, 1, -1 do n = n * i end return n
local a, b = 1, 2 a, b = b, a local t, i = {1, 2}, 1 t[1], t[2] = t[2], t[1] i, t[i] = 2, 9 return {a, b, t, i}
local a, b, c a, b, c = (function() return 1, 2 end)() return {a, b, c == nil}
local n = 0 local function up() n = n + 1 end pcall(error, 'x') up() pcall(function() up() error('y') end) up() return n
local f pcall(function() local v = 7 f = function() return v end error('x') end) local a, b = 1, 2 return f()
local function two() return 'a', 'b' end return {'x' .. two(), (function(...) return 'y' .. ... end)(two())}
local t = setmetatable({}, {__concat = function(a, b) return 'c' end, __tostring = function() return 's' end, __index = function(_, k) return k end}) return {1 .. 2 .. t, t .. 'a', tostring(t), t.k}
return {select('#'), select('#', nil, nil), select(-1, 1, 2), select(2, 'a', 'b', 'c')}
local t = {} for k, v in pairs({5, 6}) do t[#t + 1] = k + v end for i, v in ipairs({7, nil, 8}) do t[#t + 1] = v end return {t, next({}) == nil, unpack(t, '2')}
local t = {3, 1, 2} table.sort(t) table.insert(t, 1, 0) table.insert(t, 9) return {table.remove(t), table.remove(t, 1), table.concat(t, 0.5), table.getn(t), table.maxn({[7.5] = 1}), table.remove({})}
local t = {'b', 'c', 'a', 'd'} t[4] = nil table.sort(t, function(a, b) return a > b end) return t
local t, n = {1, 2}, 4000000 t[n] = 'far' t[n + 1] = 5 t[n + 1] = t[n + 1] + 1 return {#t, t[n], rawget(t, n + 1), table.maxn(t), t, table.concat(t, ',', n, n + 1), unpack(t, n, n + 1)}
local n = 70000 local t = {[n] = 'a', [1] = 'b', x = 'c'} t[n] = nil return {t[n] == nil, getmetatable(t) == nil, (next(t)), table.maxn(t)}
local meta = {__call = function() return 'called' end} meta.__index = function(_, k) return k end local t = {[9000] = 'own'} setmetatable(t, meta) return {t[9000], t[9001], t.x, t(), getmetatable(t) == meta, setmetatable({}, {__index = t})[9000]}
local log = {} local t = setmetatable({[9000] = 1}, {__newindex = function(t, k, v) log[#log + 1] = k rawset(t, k, v) end, __metatable = 'locked'}) for _, k in ipairs({9000, 8000, 8000, 'x'}) do t[k] = 2 end return {log, t[8000], getmetatable(t), (pcall(setmetatable, t, nil))}
local t = {} for i = 1000, 1, -1 do t[i] = i end return {#t, t}
local t, k = {}, 2 local function none() end local function two() return 1, 2 end t[k] = none() t[k - 1] = two() t[k], k = 'a', 3 return {t, k, {[two()] = two()}, (pcall(function() t[none()] = 1 end)), (pcall(function() k[k] = 1 end))}
local t = {} for i = 1, 7000 do t[i] = i end return {#table.concat(t, ','), select('#', unpack(t))}
local co = coroutine.wrap(function(a) local b = coroutine.yield(a .. 1) return b .. 2 end) return {co('a'), co('b')}
local co = coroutine.create(function() pcall(error) coroutine.yield(1) error('x', 0) end) return {{coroutine.resume(co)}, {coroutine.resume(co)}, coroutine.status(co)}
local function depth(n) if n == 0 then return 0 end return 1 + depth(n - 1) end return depth(500)
local function f(a, b) b = tostring(b) .. b b = math.max(1, b) return b end local function g(s) s = s:rep(#s) return s end return {f(1, 2), g('ab')}
local x = 1 local x = function() return x end local function r(n) return n == 0 or r(n - 1) end return {x(), r(2)}
local n = #{1, 2, 3, 4} for k, v in next, {5} do n = n + v end for k in next, {6} do n = n + k end return n
local function two() return 1, 2 end local t = {7, a = two()} return {t, t.a, {two(), b = 1}}
for _, n in ipairs({49, 50, 51, 100}) do for _, last in ipairs({'unpack({1, 2})', 'a = 1, b = {3}'}) do ARGV[#ARGV + 1] = loadstring('return {' .. ('7, '):rep(n) .. last .. '}')() end end return ARGV
local t, n = {1, 2, 3, a = 1, b = 2}, 0 for k in pairs(t) do if k == 3 then table.remove(t) end n = n + 1 end return n
local t, n = {1, 2, [0] = 1, [-1] = 2, [1.5] = 3, [5e9] = 4, a = 1}, 0 for k in pairs(t) do t[k], n = nil, n + 1 end return {n, next(t) == nil}
return {'010' + 0, 20 - '010', -'010', '010' % 4, math.floor('010'), '1' + setmetatable({}, {__add = function() return 5 end}), (pcall(function() return 'a' + 1 end))}
local f for i = 1, 3 do if i == 2 then local j = i f = function() return j end break end end local a, b, c, d, e, g = 9, 9, 9, 9, 9, 9 return f()
local f while true do do local j = 2 f = function() return j end if j then break end end end local a, b, c, d = 9, 9, 9, 9 return f()
local fs, i = {}, 0 repeat local j = i i = i + 1 fs[i] = function() return j end if j == 2 then break end until j == 5 local a, b = 9, 9 return {fs[1](), fs[2](), fs[3]()}
local fs = {} for _, v in ipairs({1, 2, 3}) do if v == 3 then break end fs[v] = function() return v end end local a, b, c, d, e = 9, 9, 9, 9, 9 return {fs[1](), fs[2]()}
return {loadstring('return 1 .. ARGV[2]')(), loadstring('(') == nil}
math.randomseed(7) return {math.random(100), math.random(5, 500), tostring(math.random())}`

	scriptsOfCorners = `
return {tostring(6 % 0.2), tostring(5.5 % -2), tostring(1 % (1/0) ~= 1), math.mod(-5, 3), math.log10(1e15), math.log(8) / math.log(2), tostring(0/0), tostring(-(0/0))}
local t = {} for i = -30, 30 do t[#t + 1] = 10 ^ i == tonumber('1e' .. i) and math.log10(10 ^ i) == i or i == 23 end return t
local t = {} for _, x in ipairs({0.1, 1.1, 2, 7.3, 1e5}) do t[#t + 1] = ('%.17g %.17g %.17g %.17g'):format(x ^ 50, x ^ -0.3, math.exp(x / 999), math.log(x)) end return t
local meta = {__mod = function() return 'mod' end, __pow = function() return 'pow' end} local t = setmetatable({}, meta) return {t % 1, '1' % t, 2 ^ t}
return 1 --[=c
local goto = {goto = 1} function goto:goto() return 2 end return {next(goto), goto:goto()}
return {0x1p4, 1e309 > 1e308, loadstring('return\f1\v')(), loadstring('return 3x') == nil, select(2, loadstring('return 1..2', '=x')), select(2, loadstring('x = "\\300"', '=x'))}
return {select(2, pcall(loadstring('error("x")'))), select(2, pcall(loadstring('error("x")\n', '@file'))), select(2, pcall(loadstring('\nerror("x")')))}
local parts, i = {'return ', 4, '2'}, 0 return {load(function() i = i + 1 return parts[i] end)(), gcinfo() >= 0, type(collectgarbage('count')), (pcall(collectgarbage, 'x'))}
return table.setn({}, 1)
return string.rep()
return {pcall(string.rep)}
return {} < {}
for i = 1, 'x' do end
return cjson.encode_number_precision(15)
local json = cjson.new() json.encode_sparse_array(true) return {json.encode({[99] = 1}), (pcall(cjson.encode, {[99] = 1})), json.null == cjson.null, cjson._VERSION, cmsgpack._NAME}
cjson.encode_sparse_array(true, 1, 1) local text = cjson.encode({[2] = 1}) cjson.encode_sparse_array(false, 2, 10) return text
local co co = coroutine.create(function() return coroutine.running() == co, coroutine.status(co), coroutine.resume(co) end) return {coroutine.running() == nil, {coroutine.resume(co)}, coroutine.resume(co)}
local a, b a = coroutine.create(function() return coroutine.resume(b) end) b = coroutine.create(function() return coroutine.status(a), coroutine.resume(a) end) return {coroutine.resume(a)}
local f = coroutine.wrap(function() error({code = 1}) end) return {select(2, pcall(f)).code, pcall(f)}
return coroutine.wrap(function() error('inner') end)()
return {coroutine.resume(coroutine.create(function() return pcall(function() coroutine.yield(1) end) end))}
return {coroutine.resume(coroutine.create(function() table.sort({1, 2}, function() coroutine.yield() end) end))}
coroutine.yield()
return {redis.acl_check_cmd('multi'), redis.acl_check_cmd('get'), redis.acl_check_cmd('set', 'undeclared', 1), redis.acl_check_cmd('config', 'get')}
redis.call('sadd', 'letters', 'q', 'b', 'z', 'a', 'm', 'c') return {redis.call('sort', 'letters', 'by', 'nosort'), redis.call('sort_ro', 'letters', 'by', 'nosort', 'desc')}`

	scriptsOfStrings = `
return {string.format('%d %5d %-5d| %05d %x %X %o %c %i %u %%', 1.9, '2', 3, -4, 255, 255, 8, 65, 7, 8), string.format('%x', -1)}
return {string.format('%f %.2f %e %g %g %g %10.3f %+.0f %.17g', 1.5, 2.345, 12345.678, 1e20, 0.1, 1234567, 3.14159, 2.5, 0.1), string.format('%f', 1/0)}
return {string.format('%s %s %5s|%-5s|%.2s %q', 1/3, 'a', 'é', 'b', 'xyz', 'a"\n\0\\'), string.format('%d', 2^53)}
return string.format('%y', 1)
return {('hello'):sub(2, -2), ('hello'):sub(-3), ('hello'):sub(0), ('hello'):sub(9), string.sub(12345, '2', 3), ('x'):rep(ARGV[1]), ('x'):rep(-1)}
return {('aB\200é'):upper(), ('aB\200É'):lower(), ('abc'):reverse(), string.len(0.5), string.char(0, 255), ('abc'):byte(), ('abc'):byte(-2, 9)}
return {{('a.b'):find('.', 1, true)}, {('a.b'):find('%.(b)')}, {('abc'):find('', 9)}, {('abc'):find('^b')}, {('abc'):find('b', -2)}}
return {{('k:12:v'):match('^(%a+):(%d+):(.*)$')}, {('  a b '):match('^%s*(.-)%s*$')}, {('abc'):match('()b()')}, {('x'):match('y?')}}
return {('f(a(b))c'):match('%b()'), ('THE (quick) fox'):match('%f[%l]%a+'), ('abab'):match('(ab)%1'), ('a]-^'):match('[]^-]+'), ('a1_'):match('[^%d_]'), ('a$b'):match('a$b')}
local t = {} for k, v in ('a=1, b=2'):gmatch('(%w+)=(%w+)') do t[#t + 1] = k .. v end for w in ('a,,b'):gmatch('[^,]*') do t[#t + 1] = w end return t
return {{('hello'):gsub('l', 'L', 1)}, {('abc'):gsub('', '-')}, {('abc'):gsub('%w', '%0%%%1')}, {('aaa'):gsub('^a', '')}, {('a b'):gsub('%w*', 'x')}}
return {{('$a $b'):gsub('%$(%w)', {a = 0.5})}, {('a b'):gsub('%w', function(c) return c == 'a' and 'A' end)}}
local all, t = '', {} for i = 0, 255 do all = all .. string.char(i) end for c in ('acdlpsuwxzACDLPSUWXZ.'):gmatch('.') do t[#t + 1] = all:gsub('%' .. c, '') end return t
return ('a'):match('[a')
return ('a'):match('(a')
return ('a'):match('a%')
return ('a'):gsub('a', '%2')`

	scriptsOfLibraries = `
return {cjson.encode({1, 'a', true, cjson.null, {}, {k = 1/3}}), cjson.encode('"\\/\n\1\127\200é'), cjson.encode({[3] = 1}), cjson.encode({[0.5] = 1}), cjson.encode(1e15)}
local v = cjson.decode(' {"a": [1, -2.5e1, null, true, "\\u00e9\\ud83d\\ude00\\n\\/ "], "b": {}} ') return {v.a, v.a[3] == cjson.null, cjson.encode(v.b)}
local t = {} for _, s in ipairs({'', '[1,]', '{"a":1,}', '{a:1}', '[1 2]', '"a', '"\\x"', '"\\ud800"', '1 2', 'nul', '12', '[]'}) do t[#t + 1] = pcall(cjson.decode, s) and 1 or 0 end return t
return cjson.decode('')
return cjson.encode({[100] = 1})
return cjson.encode(type)
return cjson.encode({[true] = 1})
local t = {} t[1] = t return cjson.encode(t)
return cjson.decode(('['):rep(2000))
return cmsgpack.pack(0, 127, 128, 256, 65536, 2^32, -1, -32, -33, -128, -129, -32769, -2^31 - 1, 1.5, 0.1, 1/0, true, false, nil, type)
return {cmsgpack.pack('', ('a'):rep(32), ('a'):rep(256)), cmsgpack.pack({}, {1, {2}}, {k = 'v'}, {[2] = 1}, {('a'):rep(16):byte(1, -1)})}
local t = {} t[1] = t return cmsgpack.pack(t)
return {cmsgpack.unpack(cmsgpack.pack(200, -200, 2^40, -2^40, ('a'):rep(300), {1, {2}}, true, -5)), cmsgpack.unpack(cmsgpack.pack({k = 2.5})).k * 2}
return {cmsgpack.unpack(cmsgpack.pack(200, -200, 2^40, -2^40, ('a'):rep(300), {1, {2}}, true, -5))}
local s = cmsgpack.pack(1, 2, 3) return {{cmsgpack.unpack_one(s)}, {cmsgpack.unpack_one(s, 2)}, {cmsgpack.unpack_limit(s, 2)}}
return cmsgpack.unpack('\147\1')
return cmsgpack.unpack('\193')
return {bit.tobit(2^32 + 5), bit.tobit(2^31), bit.bnot(0), bit.band(7, 6, '12'), bit.bor(1, 2), bit.bxor(5, -1), bit.bswap(0x12345678), bit.tobit(2.5)}
return {bit.lshift(1, 33), bit.rshift(-1, 28), bit.arshift(-256, 4), bit.rol(0x80000001, 1), bit.ror(1, 1), bit.tohex(255), bit.tohex(-1, -4), bit.tohex(1, 20)}
return {struct.pack('>bHi3<lfd', -1, 258, -2, 5, 1.5, 0.1), struct.pack('sc2c0x', 'a', 'bcd', 'ef'), struct.pack('!4bi', 1, 2), struct.size('!bdc3')}
return {{struct.unpack('>bBHi3', '\255\255\1\2\255\255\254')}, {struct.unpack('Bc0s', 'x\2abc\0', 2)}, {struct.unpack('d', struct.pack('d', 42))}}
return {(pcall(struct.unpack, 'i', 'a')), (pcall(struct.pack, 'q', 1)), (pcall(struct.size, 's'))}`
)

func checkScripts(p *pair) {
	for _, scripts := range []string{scriptsOfConversions, scriptsOfErrors, scriptsOfLanguage, scriptsOfCorners, scriptsOfStrings, scriptsOfLibraries} {
		for source := range strings.SplitSeq(strings.TrimSpace(scripts), "\n") {
			args := []string{"EVAL", source, "2", "{t}1", "a", "3", "x"}
			if want, got := p.oracle.do(args...), p.node().do(args...); want.raw != got.raw {
				p.t.Errorf("%s\nredis:    %.600q\ndynonode: %.600q", source, want.raw, got.raw)
			}
		}
	}
	p.same("MGET", "{t}1", "a")
	checkScriptCommands(p)
	checkScriptCache(p)
	checkFunctions(p)
	checkLuaExpressions(p)
	checkCommandsInScripts(p)
	checkWakingAtomically(p)
}

func checkScriptCommands(p *pair) {
	const get, set = "return redis.call('get', KEYS[1])", "return redis.call('set', KEYS[1], 'v')"
	for _, source := range []string{
		"", get, set, "\n\nerror('third')", "#!lua\n" + set, "#!lua flags=no-writes\n" + set, "#!lua flags=no-writes,allow-stale\n" + get,
		"#!lua", "#!js\n", "#!lua name=a\n", "#!lua flags=nosuch\n",
	} {
		p.same("EVAL", source, "1", "k")
		p.same("EVAL_RO", source, "1", "k")
	}
	for _, line := range []string{"publish c m", "spublish c m", "sort l store d", "sort_ro l", "bitfield b set u8 0 1", "touch a", "getex a", "ping"} {
		p.same(append([]string{"EVAL_RO", "return {redis.acl_check_cmd(unpack(ARGV)), redis.pcall(unpack(ARGV))}", "0"}, strings.Fields(line)...)...)
	}
	p.script("COMMAND GETKEYS EVAL x 0\nCOMMAND GETKEYS EVALSHA_RO x 5\nCOMMAND GETKEYS FCALL x y")
	for _, count := range []string{"0", "2", "-1", "x"} {
		p.same("EVAL", "return #ARGV", count, "k")
	}
	p.pipeline([]string{"MULTI"}, []string{"SET", "k", "1"}, []string{"EVAL", "return redis.call('incr', KEYS[1])", "1", "k"},
		[]string{"EVAL", "error('x')", "0"}, []string{"EVAL", set, "1", "other"}, []string{"INCR", "k"}, []string{"EXEC"})
	got := p.node().do("EVAL", "return (", "0")
	p.expect(strings.HasPrefix(got.raw, "-ERR Error compiling script (new function): user_script:1: "), got, "EVAL")
	got = p.node().do("SCRIPT", "HELP")
	p.expect(len(got.elements) > 4, got, "SCRIPT", "HELP")
}

func checkScriptCache(p *pair) {
	const one, two = "e0e1f9fabfc9d4800c877a703b823ac0578ff8db", "7f923f79fe76194c868d7e1d0820de36700eb649"
	p.same("SCRIPT", "FLUSH")
	p.same("EVALSHA", one, "0")
	p.same("SCRIPT", "LOAD", "return 1")
	p.same("EVALSHA", strings.ToUpper(one), "0")
	p.same("SCRIPT", "EXISTS", one, two, "short")
	p.same("EVAL", "return 2", "0")
	p.same("EVALSHA_RO", two, "0")
	p.pipeline([]string{"EVALSHA", two, "0"}, []string{"SCRIPT", "FLUSH", "async"}, []string{"EVALSHA", two, "0"})
	p.same("SCRIPT", "EXISTS", one, two)
	p.same("SCRIPT", "FLUSH", "never")
	p.same("SCRIPT", "KILL")
	p.cover("SCRIPT", "KILL") // with nothing to kill, its only reply is an error
}
