package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"dynonode/test/cluster"
	"dynonode/test/linear"
)

// data is keys and their values. A key that must be absent has linear.Nil.
type data map[string]string

// numbered returns n keys, each with a value of its own of at least size bytes.
func numbered(prefix string, n, size int) data {
	d := data{}
	for i := range n {
		key := fmt.Sprint(prefix, i)
		d[key] = key + strings.Repeat("=", max(size-len(key), 1))
	}
	return d
}

func (d data) keys() []string { return slices.Sorted(maps.Keys(d)) }

func (d data) deleted() data {
	gone := data{}
	for key := range d {
		gone[key] = linear.Nil
	}
	return gone
}

// each sends one command a key, in pipelines, and compares the replies.
func (c client) each(d data, step func(key string) (args []string, want string)) error {
	for keys := range slices.Chunk(d.keys(), 500) {
		commands, wants := make([][]string, len(keys)), make([]string, len(keys))
		for i, key := range keys {
			commands[i], wants[i] = step(key)
		}
		for i, got := range c.pipeline(commands) {
			if got != wants[i] {
				return equal(fmt.Sprintf("%.40q at %s", commands[i], c.Options().Addr), got, wants[i])
			}
		}
	}
	return nil
}

// store sets the keys, and deletes those that must be absent.
func (c client) store(d data, options ...string) error {
	return c.each(d, func(key string) ([]string, string) {
		if d[key] == linear.Nil {
			return []string{"DEL", key}, "1"
		}
		return append([]string{"SET", key, d[key]}, options...), "OK"
	})
}

// reads checks what a client sees.
func (c client) reads(d data) error {
	return c.each(d, func(key string) ([]string, string) { return []string{"GET", key}, d[key] })
}

// holds checks the node's own copy, and repairs nothing.
func (c client) holds(d data) error {
	return c.each(d, func(key string) ([]string, string) { return []string{"DYNO.LOCAL", "GET", key}, d[key] })
}

func awaitCopies(t *testing.T, d data, nodes ...*cluster.Node) {
	t.Helper()
	for _, node := range nodes {
		c := connect(t, node)
		eventually(t, func() error { return c.holds(d) })
	}
}

// share returns the part of d that node is a replica of.
func share(t *testing.T, d data, node *cluster.Node) data {
	t.Helper()
	c, own := connect(t, node), data{}
	for key, value := range d {
		replicas, err := c.Do(t.Context(), "DYNO.REPLICAS", key).StringSlice()
		must(t, err)
		must(t, equal("replicas of "+key, len(replicas), 3))
		if slices.Contains(replicas, node.Name) {
			own[key] = value
		}
	}
	if len(own) == 0 {
		t.Fatalf("%s is a replica of none of %d keys", node.Name, len(d))
	}
	return own
}
