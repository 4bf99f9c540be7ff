package transfer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	table "dynonode/internal/command"
	"dynonode/internal/rdb"
	"dynonode/internal/record"
	"dynonode/internal/resp"
)

// These tests follow one Redis into another, which can be made to fail at exact points.
// test/e2e follows into a cluster.

func followedPair(t *testing.T, sourceArgs ...string) (from, to redis) {
	return pair(t, append(sourceArgs, "--repl-diskless-sync-delay", "0")...)
}

// following is a Follow under way.
type following struct {
	t         *testing.T
	said      notes
	interrupt context.CancelFunc
	done      chan struct{}
	report    Report
	err       error
}

func follow(t *testing.T, from, to Endpoint) *following {
	ctx, interrupt := context.WithCancel(context.Background())
	f := &following{t: t, interrupt: interrupt, done: make(chan struct{})}
	go func() {
		defer close(f.done)
		f.report, f.err = Follow(ctx, from, to, &f.said)
	}()
	t.Cleanup(func() {
		interrupt()
		<-f.done
	})
	f.await("caught up")
	return f
}

func (f *following) await(note string) {
	f.t.Helper()
	eventually(f.t, note, func() bool {
		select {
		case <-f.done:
			f.t.Fatalf("the follow has ended with %v, after:\n%s", f.err, &f.said)
		default:
		}
		return strings.Contains(f.said.String(), note)
	})
}

func (f *following) finish(problems int64) {
	f.t.Helper()
	f.interrupt()
	<-f.done
	if f.err != nil || f.report.Problems != problems {
		f.t.Fatalf("got %+v, %v, after:\n%s", f.report, f.err, &f.said)
	}
}

// settle waits until the source has been told that all of its writes are applied.
func (r redis) settle() { r.run("SET settled 1", "DEL settled", "WAIT 1 50000") }

// valve can hold back all that goes to a server.
type valve struct{ sync.RWMutex }

func (v *valve) meddle(_ string, forward func() []byte) []byte {
	v.RLock()
	defer v.RUnlock()
	return forward()
}

func TestNoWriteIsLostOrRepeated(t *testing.T) {
	// Without DUMP no key could be copied again, which would hide a write that ran twice.
	from, to := followedPair(t)
	var execs atomic.Int32
	flaky := to.through(func(line string, forward func() []byte) []byte {
		if line != "[EXEC]" {
			return forward()
		}
		switch execs.Add(1) % 5 {
		case 1:
			forward()
			return nil
		case 2:
			return nil
		case 3:
			forward()
			return resp.AppendError(nil, "UNCERTAIN maybe")
		}
		return forward()
	})
	from.repeat(30000, "'RPUSH', 'snapshot', i")
	f := follow(t, from.as("+@all -dump"), flaky)
	for i := range 20 {
		from.run("INCR n", "MULTI", "RPUSH list x", "SELECT 3", "APPEND text y", "SELECT 0", "EXEC", "PUBLISH news z")
		if i%7 == 3 {
			from.run("CLIENT KILL TYPE replica", "INCR n")
		}
		from.settle()
	}
	f.interrupt()
	<-f.done
	from.wantSame(to)
	if stats := string(from.run("INFO stats").Text); f.err != nil || !strings.Contains(stats, "sync_full:1\r") || !strings.Contains(stats, "sync_partial_ok:3\r") {
		t.Errorf("got %v after:\n%s\n%s", f.err, &f.said, stats)
	}
}

func TestATransactionThatIsStillOnItsWayRunsOnce(t *testing.T) {
	from, to := followedPair(t)
	// The first try loses its connection before EXEC. Another connection then stands in for that,
	// and runs it at the last moment: after the follower has found the marker unchanged.
	var first []command
	var tries atomic.Int32
	slow := to.throughLines(func(line command, forward func() []byte) []byte {
		switch name := string(line[0]); {
		case name == "INCR":
			tries.Add(1)
		case name == "EXEC" && tries.Load() == 1:
			return nil
		case name == "SET" && tries.Load() == 1:
			first = []command{words("MULTI"), words("INCR", "n"), words("SELECT", "15"), line, words("SELECT", "0"), words("EXEC")}
		case name == "EXEC" && tries.CompareAndSwap(2, 3):
			to.ask(first...)
		}
		return forward()
	})
	f := follow(t, from.as("+@all -dump"), slow)
	from.run("INCR n")
	f.interrupt()
	<-f.done
	if n := to.run("GET n").Int(); n != 1 || tries.Load() != 3 {
		t.Errorf("n is %d, and the tries are at %d", n, tries.Load())
	}
}

func TestTransactionsStayWhole(t *testing.T) {
	from, to := followedPair(t, "--repl-diskless-sync", "no")
	var balance, torn atomic.Int32
	watched := to.through(func(line string, forward func() []byte) []byte {
		switch {
		case line == "[INCR a]":
			balance.Add(1)
		case line == "[DECR b]":
			balance.Add(-1)
		case line == "[EXEC]" && balance.Load() != 0:
			torn.Add(1)
		}
		return forward()
	})
	f := follow(t, from.Endpoint, watched)
	from.ask(words("EVAL", "for i = 1, 1100 do redis.call('INCR', 'a') end for i = 1, 1100 do redis.call('DECR', 'b') end", "0"))
	f.await("safe to switch")
	wantDifferences(t, Comparison{From: from.Endpoint, To: to.Endpoint})
	from.run("SET late write")
	f.await("do not switch yet")
	f.finish(0)
	from.wantSame(to)
	if torn.Load() > 0 {
		t.Error("a transaction was cut")
	}
}

func TestKeysThatExpireWhileTheClusterIsBehind(t *testing.T) {
	// The source's own keys do not expire here, however slow the machine: time stands still in a script.
	from, to := followedPair(t)
	var v valve
	f := follow(t, from.Endpoint, to.through(v.meddle))
	v.Lock()
	from.ask(words("EVAL", `redis.call('HSET', 'session', 'user', 'ann') redis.call('RPUSH', 'queue', 'a', 'b') redis.call('SET', 'counter', 5)
		for _, key in ipairs{'session', 'queue', 'counter'} do redis.call('PEXPIRE', key, 20) end
		redis.call('HSET', 'session', 'page', 2) redis.call('EXPIRE', 'session', 1000)
		redis.call('LMOVE', 'queue', 'done', 'LEFT', 'RIGHT') redis.call('RENAME', 'done', 'archive')
		redis.call('INCR', 'counter') redis.call('PERSIST', 'counter') redis.call('PERSIST', 'queue')
		redis.call('SET', 'clock', 1, 'PX', 20)`, "0"))
	eventually(t, "the first expiry times", func() bool { return from.run("EXISTS clock").Int() == 0 })
	from.run("CONFIG SET maxmemory 1") // at which it refuses transactions
	v.Unlock()
	f.finish(0)
	from.wantSame(to)
}

func TestOnlyTheSourcesKeysAreFlushedOrSwept(t *testing.T) {
	from, to := followedPair(t, "--repl-backlog-size", "16384")
	to.run("SET foreign x")
	from.run("MSET flushed 1 kept 1")
	f := follow(t, from.Endpoint, to.Endpoint)
	f.await("the cluster is not empty")
	from.run("MULTI", "SET doomed 1", "FLUSHALL", "MSET swept 1 kept 2 swapped 3", "EXEC")
	from.settle()
	wantDifferences(t, Comparison{From: from.Endpoint, To: to.Endpoint, IgnoreExtra: true})

	// More is missed than the source keeps for a replica.
	lines := slices.Repeat([]string{"SET long " + strings.Repeat("x", 10000)}, 100)
	from.run(slices.Concat([]string{"MULTI", "CLIENT KILL TYPE replica", "DEL swept"}, lines, []string{"EXEC"})...)
	f.await("all is copied again")
	from.settle()
	from.run("SWAPDB 0 1", "SET after 1")
	f.finish(0)
	from.run("SET foreign x")
	from.wantSame(to)
}

func TestANewSnapshotDeletesOnlyTheSourcesLibraries(t *testing.T) {
	code := func(name, function string) string {
		return fmt.Sprintf("#!lua name=%s\nredis.register_function('%s', function() return 1 end)", name, function)
	}
	load := func(name, function string) command { return words("FUNCTION", "LOAD", code(name, function)) }
	from, to := followedPair(t, "--repl-backlog-size", "16384")
	to.ask(load("foreign", "a"))
	from.ask(load("kept", "b"), load("old", "moved"), load("reused", "c"))
	f := follow(t, from.Endpoint, to.Endpoint)
	from.ask(load("streamed", "d"), words("FUNCTION", "DELETE", "reused"))
	from.ask(words("FUNCTION", "RESTORE", string(rdb.LibrariesPayload([]string{code("restored", "e")}))))
	from.settle()
	to.ask(load("reused", "c"))

	// More is missed than the source keeps for a replica.
	from.run("MULTI", "CLIENT KILL TYPE replica", "FUNCTION DELETE old", "FUNCTION DELETE streamed", "FUNCTION DELETE restored")
	from.ask(load("new", "moved"))
	from.run(append(slices.Repeat([]string{"SET long " + strings.Repeat("x", 10000)}, 100), "EXEC")...)
	f.await("all is copied again")
	from.settle()
	f.finish(0)
	libraries, err := to.conn.libraries()
	if names := fmt.Sprint(slices.Sorted(maps.Keys(libraries))); err != nil || names != "[foreign kept new reused]" {
		t.Errorf("the cluster has %s: %v", names, err)
	}
}

// The two libraries swap their functions, so that it does not matter which one the snapshot lists first.
func TestANewSnapshotMovesFunctionsBetweenLibraries(t *testing.T) {
	load := func(name, function string) command {
		code := fmt.Sprintf("#!lua name=%s\nredis.register_function('%s', function() return 1 end)", name, function)
		return words("FUNCTION", "LOAD", code)
	}
	from, to := followedPair(t, "--repl-backlog-size", "16384")
	from.ask(load("one", "f"), load("other", "g"))
	f := follow(t, from.Endpoint, to.Endpoint)

	// More is missed than the source keeps for a replica.
	from.run("MULTI", "CLIENT KILL TYPE replica", "FUNCTION FLUSH")
	from.ask(load("one", "g"), load("other", "f"))
	from.run(append(slices.Repeat([]string{"SET long " + strings.Repeat("x", 10000)}, 100), "EXEC")...)
	f.await("all is copied again")
	from.settle()
	f.finish(0)
	from.wantSame(to)
}

func TestAWriteDoesNotBuildOnAKeyThatOnlyTheClusterHad(t *testing.T) {
	from, to := followedPair(t)
	to.run("RPUSH jobs done", "SET lock old", "SADD input stale")
	f := follow(t, from.Endpoint, to.Endpoint)
	from.run("RPUSH jobs new", "SET lock new NX", "SADD other m", "SUNIONSTORE union input other")
	from.settle()
	from.run("MULTI", "SWAPDB 0 1", "SELECT 1", "RPUSH jobs swapped", "SELECT 0", "EXEC")
	f.finish(0)
	from.wantSame(to)
}

// Redis 7 replicates only the effects of a script, so this test hands the applier the stream of an older one.
func TestAKeyThatAScriptDidNotDeclareKeepsItsContents(t *testing.T) {
	from, to := followedPair(t)
	cluster, err := openTarget(t.Context(), to.Endpoint)
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.close()
	f, err := newFence(cluster, "source")
	if err != nil {
		t.Fatal(err)
	}
	a := newApplier(t.Context(), from.Endpoint, f, new(notes))
	defer a.close()
	a.foreignKeys = true

	for _, line := range []command{words("EVAL", "redis.call('HSET', 'h', 'first', 1)", "0"), words("HSET", "h", "second", "2")} {
		from.ask(line)
		if err := a.add(change{commands: []dbCommand{{0, line}}}); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(a.commit(), a.fetchSuspects(), a.commit()); err != nil {
		t.Fatal(err)
	}
	if fields := to.run("HLEN h").Int(); fields != 2 {
		t.Errorf("the hash has %d fields", fields)
	}
}

func TestAStreamsTrimIsAppliedWithoutItsLimit(t *testing.T) {
	for line, want := range map[string]string{
		"XADD s NOMKSTREAM MAXLEN = 5 LIMIT 100 1-1 LIMIT 7": "XADD s NOMKSTREAM MAXLEN = 5 1-1 LIMIT 7",
		"XTRIM s LIMIT 100 MINID = 3-0":                      "XTRIM s MINID = 3-0",
		"XADD s 1-1 LIMIT 7":                                 "XADD s 1-1 LIMIT 7",
		"XTRIM s MAXLEN ~ 5 LIMIT 100":                       "XTRIM s MAXLEN ~ 5 LIMIT 100",
	} {
		if got := bytes.Join(withoutTrimLimit(words(strings.Fields(line)...)), []byte(" ")); string(got) != want {
			t.Errorf("%s became %s", line, got)
		}
	}
}

func TestACommandThatTheClusterRefusesIsMadeUpFor(t *testing.T) {
	t.Parallel()
	from := startRedis(t, "--databases", "20", "--repl-diskless-sync-delay", "0")
	to := startRedis(t, "--rename-command", "SETRANGE", "")
	f := follow(t, from.Endpoint, to.Endpoint)
	from.run("SET text abc", "SETRANGE text 1 X", "PFADD h a", "PFDEBUG TODENSE h", "SET moved 1", "MOVE moved 19")
	from.ask(words("FUNCTION", "LOAD", "#!lua name=lib\nredis.register_function('seven', function() return 7 end)"))
	from.run("SELECT 19", "FLUSHDB", "SELECT 0")
	f.finish(1)
	from.wantSame(to)
	to.run("FCALL seven 0")
}

func TestFollowingStopsRatherThanDoHarm(t *testing.T) {
	from, to := followedPair(t)
	_, err := Follow(t.Context(), from.as("+@all -psync -sync"), to.Endpoint, new(notes))
	wantError(t, err, "does not allow replication")

	from.run("SET k v")
	first := follow(t, from.Endpoint, to.Endpoint)
	second := follow(t, from.Endpoint, to.Endpoint)
	from.run("INCR n")
	<-first.done
	wantError(t, first.err, "another import follows the same source")
	from.settle()

	// The source comes back with another past, and only the keys that have been written since.
	from.run("MULTI", "CLIENT KILL TYPE replica", "FLUSHALL", "DEBUG CHANGE-REPL-ID", "SET since 1", "EXEC")
	<-second.done
	wantError(t, second.err, "may have lost data")
	if keys := fmt.Sprintf("%s", to.run("MGET k n").Texts()); keys != "[v 1]" {
		t.Errorf("the cluster has %s", keys)
	}
}

func TestASpoolGivesBackWhatItGot(t *testing.T) {
	s, err := newSpool(1000)
	if err != nil {
		t.Fatal(err)
	}
	defer s.close(io.EOF)
	sent := make([]byte, 100_000)
	random := rand.NewChaCha8([32]byte{})
	_, _ = random.Read(sent)
	go func() {
		for rest := sent; len(rest) > 0; {
			n, _ := s.Write(rest[:min(len(rest), 1+int(random.Uint64()%1500))])
			rest = rest[n:]
		}
	}()
	got := make([]byte, len(sent))
	for at := 0; at < len(got); at += 625 {
		if _, err := io.ReadFull(s, got[at:at+625]); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(got, sent) {
		t.Error("the bytes differ")
	}
}

func TestASuspectInfectsTheKeysThatItFeeds(t *testing.T) {
	s := newSuspects()
	move := func(from, to string) {
		s.judge(write{keys: []record.Key{record.NewKey(0, []byte(from)), record.NewKey(0, []byte(to))}}, true)
	}
	fetch := func() {
		for key := range s.waiting {
			s.fetched[key] = sample{}
		}
		clear(s.waiting)
	}
	s.add(keyID{0, "a"})
	fetch()
	move("x", "y")
	move("a", "b")
	clear(s.fetched) // a has been stored, but b has had an item of the faulty a
	if len(s.waiting) != 2 {
		t.Fatalf("want a and b to wait, got %v", s.waiting)
	}
	fetch()
	move("b", "a")
	if len(s.waiting) > 0 {
		t.Errorf("keys that were fetched together wait again: %v", s.waiting)
	}
}

func TestTheLedgerKnowsWhenACommandMayMissAKey(t *testing.T) {
	const now = 1000
	for lines, want := range map[string]int64{
		"SET k v,APPEND k x":                                 never,
		"SET k v PXAT 5000,APPEND k x":                       5000,
		"SET k v EX 2,SET k w KEEPTTL,APPEND k x":            3000,
		"SET k v PX 20,SET k w XX":                           1020,
		"SET k v PX 20,SET k w PXAT 9000":                    never,
		"SETEX k 1 v,MSET j 1 k 2,INCR k":                    never,
		"SADD k a,PEXPIREAT k 5000,PEXPIREAT k 9000":         5000,
		"SADD k a,EXPIRE k 4,PERSIST k,SADD k b":             never,
		"SADD k a,EXPIREAT k 4,DEL k,SADD k b":               never,
		"SADD k a,PEXPIRE k 4,RENAME k j,SUNIONSTORE x y j":  1004,
		"SET k v PXAT 5000,COPY k j,RENAME j k,INCR k":       5000,
		"RESTORE k 7000 payload ABSTTL,INCR k":               7000,
		"HSET k f 1,HPEXPIREAT k 5000 FIELDS 1 f,HSET k g 1": 5000,
		"HSETEX k PXAT 5000 FIELDS 1 f 1,HINCRBY k f 1":      5000,
		"HSET k f 1,HPEXPIREAT k 5000 FIELDS 1 f,HDEL k f":   never,
		"EVAL script 1 k":                                    longAgo,
	} {
		l := newLedger()
		var last write
		for line := range strings.SplitSeq(lines, ",") {
			c := dbCommand{0, words(strings.Fields(line)...)}
			last = l.noteWrite(table.Lookup(c.line[0]), c, now)
		}
		if last.soundUntil != want {
			t.Errorf("%s: got %d, want %d", lines, last.soundUntil, want)
		}
	}
}
