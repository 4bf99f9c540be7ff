package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"dynonode/test/cluster"
)

var freeze = flag.String("freeze", "", "write this version's data and backup to a new `file` in testdata")

type frozenKey struct{ write, read, want string }

// frozen is what each archive in testdata was given. The key's name starts with "folded" in
// the data file, and with "logged" in the log alone.
var frozen = []frozenKey{
	{"SET @string v EXAT 32503680000", "EXPIRETIME @string", "32503680000"},
	{"SET @gone v; DEL @gone", "EXISTS @gone", "0"},
	{"SET @counter 40; INCRBY @counter 2", "GET @counter", "42"},
	{"INCRBYFLOAT @float 0.25", "GET @float", "0.25"},
	{"SET @" + strings.Repeat("n", 2000) + " long", "GET @" + strings.Repeat("n", 2000), "long"},
	{"HSET @hash a 1 b 2; HDEL @hash a; HINCRBY @hash b 3", "HMGET @hash a b", "[<nil> 5]"},
	{"SADD @set a b; SREM @set b", "SMEMBERS @set", "[a]"},
	{"ZADD @zset 2 a 1 b; ZINCRBY @zset 5 b", "ZRANGE @zset 0 -1", "[a b]"},
	{"RPUSH @list a c; LINSERT @list BEFORE c b; LPUSH @list z", "LRANGE @list 0 -1", "[z a b c]"},
	{"SETBIT @bits 100000 1", "BITPOS @bits 1", "100000"},
	{"PFADD @hll a b c", "PFCOUNT @hll", "3"},
	{"XADD @stream 1-1 f v; XGROUP CREATE @stream g 0; XREADGROUP GROUP g c STREAMS @stream >", "XPENDING @stream g", "[1 1-1 1-1 [[c 1]]]"},
}

// frozenSinceFormat2 has cuts of each form, loose scores of each trend, chunks, a long name, pieces and the expiry of a field.
var frozenSinceFormat2 = []frozenKey{
	{"RPUSH @trimmed a b c d; LTRIM @trimmed 1 2", "LRANGE @trimmed 0 -1", "[b c]"},
	{"SETRANGE @chunks 16382 across; APPEND @chunks !", "GETRANGE @chunks 16382 -1", "across!"},
	{"HSET @fields f v; HEXPIREAT @fields 32503680000 FIELDS 1 f", "HEXPIRETIME @fields FIELDS 1 f", "[32503680000]"},
	{"SETRANGE @sparse 100000 x", "GETRANGE @sparse 99999 -1", "\x00x"},
	{"ZADD @moved 1 up 9 down 5 back; ZADD @moved 7 up 3 down; ZREM @moved back; ZADD @moved 4 back", "ZRANGE @moved 0 -1", "[down back up]"},
	{"ZADD @ends " + numberedMembers(300) + "; ZPOPMIN @ends 150; ZPOPMAX @ends 148", "ZRANGE @ends 0 -1", "[m150 m151]"},
	{"ZADD @middle " + numberedMembers(300) + "; ZREMRANGEBYRANK @middle 1 -2", "ZRANGE @middle 0 -1", "[m0 m299]"},
	{"XADD @capped 1-1 f v; XADD @capped 2-1 f v; XGROUP CREATE @capped g 0; XREADGROUP GROUP g c STREAMS @capped >; XADD @capped MAXLEN 1 3-1 f v",
		"XLEN @capped", "1"},
	{"HSET @longfield " + strings.Repeat("f", 9000) + " v", "HGET @longfield " + strings.Repeat("f", 9000), "v"},
	{"SADD @large " + numberedMembers(2200) + "; RENAME @large @pieces", "SCARD @pieces", "4400"},
}

// frozenLibrary is in every archive since format 2.
const frozenLibrary = "#!lua name=frozen\nredis.register_function('seven', function() return 7 end)"

// numberedMembers returns "0 m0 1 m1" and so on.
func numberedMembers(count int) string {
	var words []string
	for i := range count {
		words = append(words, fmt.Sprintf("%d m%d", i, i))
	}
	return strings.Join(words, " ")
}

func TestDataAndBackupsOfEveryReleaseOpen(t *testing.T) {
	if *freeze != "" {
		writeArchive(t, filepath.Join("testdata", *freeze))
	}
	archives, err := filepath.Glob("testdata/*.zip")
	if must(t, err); len(archives) == 0 {
		t.Fatal("there is no archive")
	}
	for _, path := range archives {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := zip.OpenReader(path)
			must(t, err)
			defer archive.Close()
			dir := t.TempDir()
			must(t, os.CopyFS(dir, archive))

			opened, restored := cluster.Plan(t, 1).Nodes[0], cluster.Start(t, 1).Nodes[0]
			opened.DataDir = filepath.Join(dir, "data")
			must(t, opened.Start())
			runs(t, nil, []string{"restore", filepath.Join(dir, "backup"), "--to", restored.Addr}, 0, "restored")
			keys := frozen
			sinceFormat2 := filepath.Base(path) != "format-1.zip"
			if sinceFormat2 {
				keys = slices.Concat(frozen, frozenSinceFormat2)
			}
			for _, node := range []*cluster.Node{opened, restored} {
				c := connectWith(t, redis.Options{Addr: node.Addr, DB: 3})
				for _, f := range keys {
					c.expect(strings.ReplaceAll(f.read, "@", "folded"), f.want)
					c.expect(strings.ReplaceAll(f.read, "@", "logged"), f.want)
				}
				c.expect("INCR loggedcounter", "43")
				if sinceFormat2 {
					c.expect("FCALL seven 0", "7")
					connectWith(t, redis.Options{Addr: node.Addr, DB: 4}).expect("KEYS *", "[logged]")
				}
			}
			opened.Kill()
			if sinceFormat2 { // format 1 has one node only
				openInterruptedCluster(t, dir)
			}
		})
	}
}

// planFrozenCluster lays out three nodes in dir. Only hints can catch one of them up, and
// those last for decades.
func planFrozenCluster(t *testing.T, dir string) *cluster.Cluster {
	cl := cluster.Plan(t, 3, noRepair, "--hint-ttl-seconds=2000000000", "--gossip-interval=400ms")
	for _, node := range cl.Nodes {
		node.DataDir = filepath.Join(dir, "cluster", node.Name)
	}
	return cl
}

// writeInterruptedCluster leaves pending hints for c, and an entry that only its steward has accepted.
func writeInterruptedCluster(t *testing.T, dir string) {
	cl := planFrozenCluster(t, dir)
	must(t, cl.Start())
	steward, other, c := three(cl)
	stop(t, cl, c)
	connect(t, steward).expect("SET hinted x", "OK")
	for range 3 { // so that no entry which a replica keeps has that key
		connect(t, steward).expect("SET later x", "OK")
	}
	if strings.HasPrefix(connect(t, steward).do("DYNO.REPLICAS", "pending"), "["+other.Name) {
		steward, other = other, steward
	}
	must(t, other.Pause())
	connect(t, steward).expect("INCR pending", "-UNCERTAIN")
	for _, node := range cl.Nodes {
		node.Kill()
		forgetAddresses(t, node)
	}
}

func openInterruptedCluster(t *testing.T, dir string) {
	cl := planFrozenCluster(t, dir)
	a, b, c := three(cl)
	must(t, a.Launch())
	must(t, b.Start())
	connect(t, b).await("GET pending", "1")
	must(t, c.Start())
	awaitCopies(t, data{"hinted": "x"}, c)
	for _, node := range cl.Nodes {
		node.Kill()
	}
}

// forgetAddresses keeps a node that is opened later from dialling ports that are no longer its peers'.
func forgetAddresses(t *testing.T, node *cluster.Node) {
	path := filepath.Join(node.DataDir, "node.json")
	text, err := os.ReadFile(path)
	must(t, err)
	var file struct {
		Format int
		State  json.RawMessage
	}
	must(t, json.Unmarshal(text, &file))
	var compact bytes.Buffer
	must(t, json.Compact(&compact, file.State))
	rest, _, _ := strings.Cut(compact.String(), `"addresses":`) // the last field
	state := []byte(rest + `"addresses":{}}`)
	text = fmt.Appendf(nil, `{"format":%d,"crc32":%d,"state":%s}`, file.Format, crc32.ChecksumIEEE(state), state)
	must(t, os.WriteFile(path, text, 0o600))
}

func writeArchive(t *testing.T, path string) {
	dir, node := t.TempDir(), cluster.Plan(t, 1, "--write-consistency=DC_SAFE_QUORUM").Nodes[0]
	node.DataDir = filepath.Join(dir, "data")
	for _, prefix := range []string{"folded", "logged"} {
		must(t, node.Restart())
		c := connectWith(t, redis.Options{Addr: node.Addr, DB: 3})
		for _, f := range slices.Concat(frozen, frozenSinceFormat2) {
			for line := range strings.SplitSeq(strings.ReplaceAll(f.write, "@", prefix), ";") {
				if reply := c.do(strings.Fields(line)...); strings.HasPrefix(reply, "-") {
					t.Fatal(line, ": ", reply)
				}
			}
		}
		flushed := connectWith(t, redis.Options{Addr: node.Addr, DB: 4})
		flushed.expect("FLUSHDB", "OK")
		flushed.expect("SET "+prefix+" x", "OK")
	}
	if reply := connect(t, node).do("FUNCTION", "LOAD", frozenLibrary); reply != "frozen" {
		t.Fatal(reply)
	}
	runs(t, nil, []string{"backup", filepath.Join(dir, "backup"), "--admin", node.AdminAddr}, 0, "backed up")
	node.Kill()
	writeInterruptedCluster(t, dir)

	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	must(t, err)
	archive := zip.NewWriter(file)
	must(t, errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), file.Close()))
}
