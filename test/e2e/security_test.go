package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"dynonode/internal/access"
	"dynonode/test/cluster"
)

func TestScriptsStayWithinTheirUser(t *testing.T) {
	hash, err := access.Hash("pw", 1)
	must(t, err)
	cl := start(t, 2, "--replicas=1", "--config", writeFile(t, "users:\n- app write "+hash+" ~*:app\n- viewer read "+hash+"\n"))
	for _, node := range cl.Nodes { // one is the steward, and one is not
		app := connectWith(t, redis.Options{Addr: node.Addr, Username: "app", Password: "pw"})
		viewer := connectWith(t, redis.Options{Addr: node.Addr, Username: "viewer", Password: "pw"})
		const set = "EVAL return(redis.call('set',ARGV[1],1)) 1 {t}:app "
		app.expect(set+"{t}2:app", "OK")
		app.expect(set+"{t}:other", "-NOPERM")
		app.expect("EVAL return(redis.call('publish','c','m')) 0", "-NOPERM")
		app.expect("EVAL return(redis.call('sort',KEYS[1],'get','{t}*')) 1 {t}:app", "-ERR GET option of SORT denied")
		replies := app.pipeline([][]string{{"MULTI"}, strings.Fields(set + "{t}:other"), {"EXEC"}})
		contains(t, replies[2], "NOPERM")
		viewer.expect("EVAL_RO return(redis.call('publish','c','m')) 0", "-NOPERM")
		viewer.expect("EVAL_RO return(redis.call('exists','{t}:other')) 1 {t}", "0")
	}
}

func TestAnExportSaysThatItsUserSeesOnlySomeKeys(t *testing.T) {
	hash, err := access.Hash("pw", 1)
	must(t, err)
	node := start(t, 1, "--config", writeFile(t, "users:\n- app write "+hash+" ~*:app\n")).Nodes[0]
	connectWith(t, redis.Options{Addr: node.Addr, Username: "app", Password: "pw"}).expect("SET k:app v", "OK")
	file := filepath.Join(t.TempDir(), "dump.rdb")
	runs(t, nil, []string{"export", "--from", "redis://app:pw@" + node.Addr, "--to", file}, 1, "may read only some keys")
}

func TestSecretsAndDataStayPrivate(t *testing.T) {
	hasher, err := cluster.Dynonode(nil, "hash-password")
	must(t, err)
	if hasher.Wait() == nil {
		t.Error("an empty password was hashed")
	}
	hash, err := access.Hash("hunter2-app", 1)
	must(t, err)
	token := writeFile(t, "hunter2-of-the-admin\n")
	cl := start(t, 3, "--log-level=debug", "--slowlog-threshold=1us", "--requirepass=hunter2", "--users=app write "+hash,
		"--cluster-secret-file", writeFile(t, "hunter2-of-the-cluster\n"), "--admin-token-file", token)
	a, _, c := three(cl)
	stop(t, cl, c)

	root := connectWith(t, redis.Options{Addr: a.Addr, Password: "hunter2"})
	connectWith(t, redis.Options{Addr: a.Addr, Username: "app", Password: "hunter2-app"}).expect("SET k v", "OK")
	root.expect("AUTH hunter2-wrong", "-WRONGPASS")
	root.expect("AUTH hunter2 app", "-WRONGPASS")
	shown := map[string]string{"EXEC": fmt.Sprint(root.pipeline([][]string{{"MULTI"}, {"AUTH", "hunter2"}, {"GET", "k"}, {"EXEC"}}))}
	for line, word := range map[string]string{
		"INFO everything": "redis_version", "CONFIG GET *": "admin-token-file", "SLOWLOG GET -1": "SET", "CLIENT LIST": "user=app",
	} {
		shown[line] = root.do(strings.Fields(line)...)
		contains(t, shown[line], word)
	}
	for _, route := range []string{"/status", "/metrics", "/debug/pprof/goroutine?debug=1"} {
		body, err := a.Get(route)
		must(t, err)
		shown[route] = string(body)
	}
	for _, line := range []string{
		"serve -requirepass=hunter2", "serve ---requirepass=hunter2", "serve --requirepas=hunter2", "serve requirepass=hunter2",
		"serve --requirepass my hunter2", "serve --listen --requirepass=hunter2", "hash-password hunter2",
		"config --requirepass=hunter2", "config --requirepass my hunter2", "config -requirepass=hunter2",
	} {
		run, err := cluster.Dynonode(nil, strings.Fields(line)...)
		must(t, err)
		_ = run.Wait() // most of them fail
		shown[line] = run.Output()
	}
	shown["the logs"] = cl.Logs()
	for where, text := range shown {
		if text == "" || strings.Contains(text, "hunter2") || strings.Contains(text, hash) {
			t.Errorf("%s shows %q", where, text)
		}
	}

	eventually(t, func() error {
		hints, err := filepath.Glob(filepath.Join(a.DataDir, "hints", "*.hints"))
		others, _ := filepath.Glob(filepath.Join(cl.Nodes[1].DataDir, "hints", "*.hints"))
		must(t, err)
		return equal("some hints", len(hints)+len(others) > 0, true)
	})
	for _, node := range cl.Nodes[:2] {
		must(t, node.Stop())
		must(t, filepath.WalkDir(node.DataDir, func(path string, _ fs.DirEntry, _ error) error {
			info, err := os.Stat(path)
			if err == nil && info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s has mode %v", path, info.Mode())
			}
			return err
		}))
	}
}

func TestAnOpenListenerStopsTheStart(t *testing.T) {
	a := plan(t, 1, "--listen=192.0.2.1:6379").Nodes[0]
	refusesToStart(t, a, "--listen 192.0.2.1:6379", "--requirepass-file", "--insecure")
}
