//go:build compose

package compose

import (
	"errors"
	"fmt"
	"testing"

	"github.com/redis/go-redis/v9"

	"dynonode/test/cluster"
)

// ledger is what the cluster has acknowledged. A deleted key has the empty value.
type ledger map[string]string

// set writes a key through a node, and reads it back.
func (l ledger) set(t *testing.T, via *node, key, value string) {
	t.Helper()
	if err := via.client.Set(t.Context(), key, value, 0).Err(); err != nil {
		t.Fatalf("SET %s through %s: %v", key, via.Name, err)
	}
	l[key] = value
	if got, err := via.client.Get(t.Context(), key).Result(); err != nil || got != value {
		t.Fatalf("GET %s through %s: %q, %v; want %q", key, via.Name, got, err, value)
	}
}

// fill sets enough keys that every node is the steward of some.
func (l ledger) fill(t *testing.T, via *node, prefix, value string) {
	t.Helper()
	for i := range 50 {
		l.set(t, via, fmt.Sprint(prefix, ":", i), value)
	}
}

// erase deletes the keys that hold value.
func (l ledger) erase(t *testing.T, via *node, value string) {
	t.Helper()
	for key := range l {
		if l[key] == value {
			must(t, via.client.Del(t.Context(), key).Err())
			l[key] = ""
		}
	}
}

// compare checks a node's own copy, with reads that repair nothing.
func (l ledger) compare(t *testing.T, n *node) error {
	for key, want := range l {
		got, err := n.client.Do(t.Context(), "DYNO.LOCAL", "GET", key).Text()
		if err != nil && !errors.Is(err, redis.Nil) {
			return fmt.Errorf("%s on %s: %w", key, n.Name, err)
		}
		if got != want {
			return fmt.Errorf("%s holds %s as %q, want %q", n.Name, key, got, want)
		}
	}
	return nil
}

// awaitOn waits until each node's own copy agrees.
func (l ledger) awaitOn(t *testing.T, nodes ...*node) {
	t.Helper()
	for _, n := range nodes {
		must(t, cluster.Await(func() error { return l.compare(t, n) }))
	}
}
