package main

import (
	"context"
	"fmt"

	"dynonode/test/cluster"
)

const repairBytes = "dynonode_repair_sent_bytes_total"

// repairOneField has a node miss one HSET. With no hints and no reads, only
// anti-entropy can mend it.
func (o collectionsOptions) repairOneField(ctx context.Context, c *cluster.Cluster) (string, error) {
	if err := o.missOneField(ctx, c); err != nil {
		return "", err
	}
	progress("repairing one field")
	// The counters start from zero.
	if err := restartAll(c, "--repair-interval=1s"); err != nil {
		return "", err
	}
	if err := awaitCopy(ctx, c.Nodes[2], "changed", "HGET", "hash", element(o.size/2)); err != nil {
		return "", err
	}
	if err := awaitRounds(c); err != nil {
		return "", err
	}
	sent, err := c.Total(repairBytes)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%v\nTarget: under 100 kB. This is all that the three nodes sent for repair, from their start until a round after the mend.\n", table{
		{"Fields of the hash", "Sent to repair one"},
		{fmt.Sprint(o.size), fmt.Sprintf("%.1f kB", sent/1000)},
	}), nil
}

func (o collectionsOptions) missOneField(ctx context.Context, c *cluster.Cluster) error {
	if err := restartAll(c, "--enable-hinted-handoff=false", "--repair-interval=1s"); err != nil {
		return err
	}
	via := newPipeliner(c.Nodes[0])
	defer via.Close()
	if err := via.fill(ctx, hashes, "hash", o.size); err != nil {
		return err
	}
	for _, node := range c.Nodes {
		if err := awaitCopy(ctx, node, o.size, "HLEN", "hash"); err != nil {
			return err
		}
	}
	if err := c.Nodes[2].Stop(); err != nil {
		return err
	}
	// Setting it twice does no harm, so a refusal while the steward changes is tried again.
	return cluster.Await(func() error { return via.HSet(ctx, "hash", element(o.size/2), "changed").Err() })
}

// restartAll stops every node, and then starts them with more flags.
func restartAll(c *cluster.Cluster, flags ...string) error {
	for _, node := range c.Nodes {
		node.Flags = append(node.Flags, flags...)
		if !node.Running() {
			continue
		}
		if err := node.Stop(); err != nil {
			return err
		}
	}
	return c.Start()
}

// awaitCopy waits for a reply from a node's own copy, which repairs nothing.
func awaitCopy(ctx context.Context, node *cluster.Node, want any, command ...any) error {
	via := newPipeliner(node)
	defer via.Close()
	return cluster.Await(func() error {
		reply := via.Do(ctx, append([]any{"DYNO.LOCAL"}, command...)...)
		if !is(want)(reply.Val()) {
			return fmt.Errorf("node %s: want %v from %v", node.Name, want, reply)
		}
		return nil
	})
}

// awaitRounds waits until each node has ended a further round of anti-entropy.
func awaitRounds(c *cluster.Cluster) error {
	const rounds = "dynonode_repair_rounds_total"
	for _, node := range c.Nodes {
		before, err := node.Metric(rounds)
		if err != nil {
			return err
		}
		err = cluster.Await(func() error {
			now, err := node.Metric(rounds)
			if err == nil && now == before {
				err = fmt.Errorf("node %s has ended no round of repair", node.Name)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
