//go:build compose

package compose

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"dynonode/test/cluster"
)

// serviceOverride keeps a service's build, and its search for an absent seed's name, on the machine.
// It also puts off the purge: each of its steps raises the epoch, and recreateNode expects that to stay the same.
const serviceOverride = `  %s:
    build: {network: none}
    dns: 127.0.0.1
    environment: {DYNONODE_PURGE_INTERVAL: 24h}
`

// project is a Compose file, running under a name and on ports of its own.
type project struct {
	name    string
	command []string
	env     []string
	nodes   []*node
}

// node is a service. Of cluster.Node it has the addresses, and no process.
type node struct {
	*cluster.Node
	client *redis.Client
}

// up builds and starts a Compose file, and waits until its cluster is whole.
func up(t *testing.T, file string, services ...string) *project {
	t.Helper()
	command := findCompose(t)
	must(t, importGo())
	ports, err := cluster.ReservePorts(2 * len(services))
	must(t, err)
	t.Cleanup(ports.Release)

	p := &project{name: runID + "-" + strings.ToLower(t.Name()), env: []string{"GO_IMAGE=" + goImage, "VERSION=" + imageVersion, "DYNONODE_REQUIREPASS="}}
	override := "services:\n"
	for i, name := range services {
		n := &node{Node: &cluster.Node{Name: name, Addr: ports.Addr(2 * i), AdminAddr: ports.Addr(2*i + 1)}}
		n.client = redis.NewClient(&redis.Options{Addr: n.Addr, MaxRetries: -1})
		t.Cleanup(func() { n.client.Close() })
		p.nodes = append(p.nodes, n)
		p.env = append(p.env,
			fmt.Sprintf("%s_PORT=%d", strings.ToUpper(name), ports.First+2*i),
			fmt.Sprintf("%s_ADMIN_PORT=%d", strings.ToUpper(name), ports.First+2*i+1))
		override += fmt.Sprintf(serviceOverride, name)
	}
	overrideFile := filepath.Join(t.TempDir(), "override.yml")
	must(t, os.WriteFile(overrideFile, []byte(override), 0o600))
	p.command = append(command, "--project-name", p.name, "--file", file, "--file", overrideFile)

	t.Cleanup(func() { p.down(t) })
	p.compose(t, "up", "--detach", "--build")
	p.awaitWhole(t)
	return p
}

// findCompose returns the command line of whichever Compose is installed.
func findCompose(t *testing.T) []string {
	t.Helper()
	cluster.Need(t, "docker")
	if _, err := run(nil, "docker", "info"); err != nil {
		cluster.Missing(t, "the Docker daemon does not answer")
	}
	if _, err := run(nil, "docker", "compose", "version"); err == nil {
		return []string{"docker", "compose"}
	}
	return []string{cluster.Need(t, "docker-compose")}
}

func (p *project) down(t *testing.T) {
	if t.Failed() {
		logs, err := run(p.env, slices.Concat(p.command, []string{"logs", "--no-color", "--tail", "40"})...)
		t.Logf("logs (error: %v):\n%s", err, logs)
	}
	p.compose(t, "down", "--volumes", "--rmi", "local")
}

func (p *project) compose(t *testing.T, args ...string) string {
	t.Helper()
	out, err := run(p.env, slices.Concat(p.command, args)...)
	must(t, err)
	return out
}

func (p *project) network() string { return p.name + "_default" }

func (p *project) container(t *testing.T, n *node) string {
	t.Helper()
	return p.compose(t, "ps", "-q", n.Name)
}

// awaitWhole waits until every node is ready, and sees every node as Normal.
func (p *project) awaitWhole(t *testing.T) {
	t.Helper()
	for _, n := range p.nodes {
		must(t, cluster.Await(func() error {
			_, err := n.Get("/readyz")
			return err
		}))
		for _, peer := range p.nodes {
			must(t, cluster.Await(func() error { return n.Sees("Normal", peer.Node) }))
		}
	}
}

func docker(t *testing.T, args ...string) string {
	t.Helper()
	out, err := run(nil, append([]string{"docker"}, args...)...)
	must(t, err)
	return out
}

func inspect(t *testing.T, container, format string) string {
	t.Helper()
	return docker(t, "inspect", "--format", format, container)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
