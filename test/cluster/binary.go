package cluster

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

var (
	binary    = sync.OnceValues(build)
	binaryDir string
)

// Race reports whether this program, and so the dynonode that it builds, has the
// race detector.
func Race() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Dynonode starts the program with any arguments. The first call builds it from the
// module that holds the working directory.
func Dynonode(env []string, args ...string) (*Process, error) {
	path, err := binary()
	if err != nil {
		return nil, err
	}
	return Spawn(path, env, args...)
}

// RemoveBinary deletes what Dynonode has built. Call it last.
func RemoveBinary() { _ = os.RemoveAll(binaryDir) } // at worst a temporary file stays

func build() (string, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env: %w", err)
	}
	if binaryDir, err = os.MkdirTemp("", "dynonode-binary-"); err != nil {
		return "", err
	}
	path := filepath.Join(binaryDir, "dynonode")
	cmd := exec.Command("go", "build", fmt.Sprint("-race=", Race()), "-buildvcs=false", "-o", path, "./cmd/dynonode")
	cmd.Dir = filepath.Dir(strings.TrimSpace(string(module)))
	if said, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building dynonode: %w:\n%s", err, said)
	}
	return path, visitSources(cmd.Dir)
}

// visitSources lists the module's directories. `go test` notices that, and so does
// not reuse a cached result once the program has changed.
func visitSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return nil
	})
}
