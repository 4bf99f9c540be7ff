package e2e

import (
	"archive/zip"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"dynonode/test/cluster"
)

var freeze = flag.String("freeze", "", "write this version's data and backup to a new `file` in testdata")

// frozen is what each archive in testdata was given. The key's name starts with "folded" in
// the data file, and with "logged" in the log alone.
var frozen = []struct{ write, read, want string }{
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
			for _, node := range []*cluster.Node{opened, restored} {
				c := connectWith(t, redis.Options{Addr: node.Addr, DB: 3})
				for _, f := range frozen {
					c.expect(strings.ReplaceAll(f.read, "@", "folded"), f.want)
					c.expect(strings.ReplaceAll(f.read, "@", "logged"), f.want)
				}
				c.expect("INCR loggedcounter", "43")
			}
			opened.Kill()
		})
	}
}

func writeArchive(t *testing.T, path string) {
	dir, node := t.TempDir(), cluster.Plan(t, 1, "--write-consistency=DC_SAFE_QUORUM").Nodes[0]
	node.DataDir = filepath.Join(dir, "data")
	for _, prefix := range []string{"folded", "logged"} {
		must(t, node.Restart())
		c := connectWith(t, redis.Options{Addr: node.Addr, DB: 3})
		for _, f := range frozen {
			for line := range strings.SplitSeq(strings.ReplaceAll(f.write, "@", prefix), ";") {
				if reply := c.do(strings.Fields(line)...); strings.HasPrefix(reply, "-") {
					t.Fatal(line, ": ", reply)
				}
			}
		}
	}
	runs(t, nil, []string{"backup", filepath.Join(dir, "backup"), "--admin", node.AdminAddr}, 0, "backed up")
	node.Kill()

	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	must(t, err)
	archive := zip.NewWriter(file)
	must(t, errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), file.Close()))
}
