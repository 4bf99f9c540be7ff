//go:build pebble

package engine

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestSyncOnAFullDiskWritesBackTheManifest(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cfg := Config{Kind: Pebble, Path: t.TempDir(), MemoryBytes: 1 << 20, Logger: slog.New(slog.DiscardHandler)}
	earlier, err := Open(cfg, ReadWrite)
	must(err)
	must(earlier.Close())
	manifest := filepath.Join(cfg.Path, "MANIFEST-000001")
	longAgo := time.Unix(1, 0)
	must(os.Chtimes(manifest, longAgo, longAgo))

	p := &pebbleDir{cfg: cfg, path: cfg.Path, cramped: true} // as openPebble leaves it on a full disk
	must(p.open(ReadOnly))
	defer p.Close()
	must(p.Sync())
	info, err := os.Stat(manifest)
	must(err)
	if info.ModTime().Equal(longAgo) {
		t.Error("the manifest has not been written")
	}
}
