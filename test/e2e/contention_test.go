package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

func TestConcurrentIncrementsGetDistinctReplies(t *testing.T) {
	const clients, each = 30, 100
	cl := start(t, 3)
	replies := make(chan string, clients*each)
	var running errgroup.Group
	for i := range clients {
		c := connect(t, cl.Nodes[i%3])
		running.Go(func() error {
			for range each {
				replies <- c.do("INCR", "n")
			}
			return nil
		})
	}
	must(t, running.Wait())
	close(replies)

	times := map[string]int{}
	for reply := range replies {
		times[reply]++
	}
	for n := 1; n <= clients*each; n++ {
		must(t, equal(fmt.Sprint("replies of ", n), times[fmt.Sprint(n)], 1))
	}
	awaitCopies(t, data{"n": "3000"}, cl.Nodes...)
}

func TestConcurrentPutsEndEqualOnAllReplicas(t *testing.T) {
	cl := start(t, 3, noRepair)
	var running errgroup.Group
	for i, node := range cl.Nodes {
		c := connect(t, node)
		running.Go(func() error { return c.store(numbered("k", 1000, 10+i)) })
	}
	must(t, running.Wait())

	a, b, c := connect(t, cl.Nodes[0]), connect(t, cl.Nodes[1]), connect(t, cl.Nodes[2])
	for _, node := range cl.Nodes {
		awaitMetric(t, node, "dynonode_keys", 1000)
	}
	for key := range numbered("k", 1000, 0) {
		eventually(t, func() error {
			value := data{key: a.do("DYNO.LOCAL", "GET", key)}
			return errors.Join(equal("the value starts with its key", strings.HasPrefix(value[key], key+"="), true), b.holds(value), c.holds(value))
		})
	}
}
