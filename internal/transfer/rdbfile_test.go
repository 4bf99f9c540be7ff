package transfer

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dynonode/internal/resp"
)

// asNode returns r in the guise of a dynonode.
func (r redis) asNode() Endpoint {
	return r.through(func(line string, forward func() []byte) []byte {
		if strings.HasPrefix(line, "[DYNO.") {
			return resp.AppendOK(nil)
		}
		return forward()
	})
}

func writeTemp(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "dump.rdb")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantDifferences(t *testing.T, c Comparison, want ...string) {
	t.Helper()
	var got []string
	c.Differs = func(text string) { got = append(got, text) }
	verdict, err := Verify(t.Context(), c, new(notes))
	slices.Sort(got)
	if err != nil || verdict.Problems > 0 || verdict.Differences != int64(len(want)) || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v and\n%s\nwant\n%s", verdict, err, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestAFileComesInAndGoesOutUnchanged(t *testing.T) {
	from, to := pair(t)
	from.fillEveryType()
	from.fillStreams()
	from.run("DEBUG QUICKLIST-PACKED-THRESHOLD 100", "RPUSH plain "+strings.Repeat("y", 200), "SAVE")
	if report, err := ImportFile(t.Context(), from.rdbPath(), to.Endpoint, new(notes)); err != nil || report != (Report{Keys: 1217}) {
		t.Fatalf("got %+v, %v", report, err)
	}
	from.wantSame(to)
	from.wantSameStreams(to)
	wantDifferences(t, Comparison{File: from.rdbPath(), To: to.Endpoint})

	dir := t.TempDir()
	path := filepath.Join(dir, "dump.rdb")
	if report, err := ExportFile(t.Context(), to.asNode(), path, new(notes)); err != nil || report != (Report{Keys: 1217}) {
		t.Fatalf("got %+v, %v", report, err)
	}
	back := startRedis(t, "--dir", dir, "--sanitize-dump-payload", "yes")
	from.wantSame(back)
	from.wantSameStreams(back)
	wantDifferences(t, Comparison{From: from.Endpoint, To: back.Endpoint})

	_, err := ExportFile(t.Context(), to.asNode(), path, new(notes))
	wantError(t, err, "exists")
	if left, _ := os.ReadDir(dir); len(left) != 1 {
		t.Errorf("the directory has %v", left)
	}
}

func TestADamagedFileWritesNothing(t *testing.T) {
	from, to := pair(t)
	from.run("SET a first", "SET b second", "SAVE")
	good, err := os.ReadFile(from.rdbPath())
	if err != nil {
		t.Fatal(err)
	}
	for want, data := range map[string][]byte{
		`in the key "b" of database 0`: good[:bytes.Index(good, []byte("second"))+1],
		"checksum does not match":      bytes.Replace(good, []byte("second"), []byte("sec0nd"), 1),
	} {
		_, err := ImportFile(t.Context(), writeTemp(t, data), to.Endpoint, new(notes))
		wantError(t, err, want)
	}
	if n := to.run("DBSIZE").Int(); n > 0 {
		t.Errorf("%d keys were written", n)
	}
}

func TestWhatAFileHasAndTheTargetLacksIsReported(t *testing.T) {
	t.Parallel()
	to := startRedis(t)
	far := string(binary.LittleEndian.AppendUint64(nil, 1<<45))
	file := "REDIS0012" + "\x07\x01j\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03\x00" + "\x18\x01h" + far + "\x01\x01\x01f\x01v" +
		"\xfc\x01\x00\x00\x00\x00\x00\x00\x00\x00\x03old\x01x" + "\xfe\x14\x00\x03far\x01x" + "\xff\x00\x00\x00\x00\x00\x00\x00\x00"
	var said notes
	report, err := ImportFile(t.Context(), writeTemp(t, []byte(file)), to.Endpoint, &said)
	if err != nil || report != (Report{Keys: 1, Expired: 1, Problems: 3}) {
		t.Errorf("got %+v, %v", report, err)
	}
	for _, want := range []string{`key "j": not copied: dynonode has no type "ReJSON-RL"`, `key "h": copied without the expiry times`, `database 20, key "far": not copied`} {
		wantError(t, fmt.Errorf("%s", &said), want)
	}
}

func TestVerifyNamesEachKindOfDifference(t *testing.T) {
	from, to := pair(t)
	from.run("MSET same 1 missing 1 value 1 type 1 expiry 1", "RPUSH order a b", "HSET swapped a 1 b 2", "ZADD score 1 a", "SADD size a",
		"XADD acked 1-1 f v", "XGROUP CREATE acked g 0", "XREADGROUP GROUP g c STREAMS acked >", "PFADD counted a b", "PFADD miscounted a")
	from.repeat(3000, "'HSET', 'large', i, i")
	mustImport(t, from.Endpoint, to.Endpoint)
	from.ask(words("FUNCTION", "LOAD", "#!lua name=lib\nredis.register_function('f', function() end)"), words("SAVE"))
	to.run("DEL missing type", "SADD type 1", "MSET value 2 extra 1", "PEXPIREAT expiry 99999999999999", "LMOVE order order LEFT RIGHT",
		"HSET swapped a 2 b 1", "ZADD score 2 a", "SADD size b", "XACK acked g 1-1", "HSET large 1500 x", "PFDEBUG TODENSE counted", "PFADD miscounted b")
	var want []string
	for line := range strings.Lines(`"acked": the stream's last id, groups or pending entries differ
		"expiry": it expires never in the source, and at 5138-11-16T09:46:39.999Z in the cluster
		"extra": only the cluster has it
		"large": the hash differs
		"miscounted": the string differs
		"missing": only the source has it
		"order": the list differs
		"score": the sorted set differs
		"size": the set has a size of 1 in the source, and of 2 in the cluster
		"swapped": the hash differs
		"type": a string in the source, and a set in the cluster
		"value": the string differs`) {
		want = append(want, "database 0, key "+strings.TrimSpace(line))
	}
	want = append(want, `library "lib": only the source has it`)
	wantDifferences(t, Comparison{From: from.Endpoint, To: to.Endpoint}, want...)
	wantDifferences(t, Comparison{File: from.rdbPath(), To: to.Endpoint, IgnoreExtra: true}, slices.Delete(want, 2, 3)...)
}

func TestVerifyDoesNotTakeHiddenLibrariesForAbsent(t *testing.T) {
	from, to := pair(t)
	load := words("FUNCTION", "LOAD", "#!lua name=lib\nredis.register_function('f', function() end)")
	from.ask(load)
	to.ask(load)
	c := Comparison{From: from.as("+@read +@connection +info +time"), To: to.Endpoint, Differs: func(text string) { t.Error(text) }}
	if verdict, err := Verify(t.Context(), c, new(notes)); err != nil || verdict.Problems == 0 {
		t.Errorf("got %+v, %v, want a problem", verdict, err)
	}
}

func TestVerifyWaitsForAWriteThatIsOnItsWay(t *testing.T) {
	from, to := pair(t)
	from.run("SET k new")
	to.run("SET k old")
	var reads int
	late := to.through(before("GET k", 2, func() {
		if reads++; reads == 2 {
			to.run("SET k new")
		}
	}))
	wantDifferences(t, Comparison{From: from.Endpoint, To: late})
}
