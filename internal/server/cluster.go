package server

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"dynonode/coordinator"
	"dynonode/ring"
)

// The CLUSTER commands show every node as a master with no replicas. Redis Cluster's
// replicas follow one master, and a node here holds a part of every other's slots.

func withTopology(describe func(*conn, coordinator.Topology)) func(*conn, [][]byte) {
	return func(c *conn, _ [][]byte) {
		t, err := c.server.cluster.Topology()
		if err != nil {
			c.failWith(err)
			return
		}
		describe(c, t)
	}
}

func endpoint(shard coordinator.Shard) (host string, port int64) {
	host, digits, _ := net.SplitHostPort(shard.Address)
	port, _ = strconv.ParseInt(digits, 10, 64) // its node has checked the address
	return host, port
}

func (c *conn) clusterSlots(t coordinator.Topology) {
	type stewarded struct {
		coordinator.SlotRange
		shard *coordinator.Shard
	}
	var ranges []stewarded
	for i, shard := range t.Shards {
		for _, r := range shard.Ranges {
			ranges = append(ranges, stewarded{r, &t.Shards[i]})
		}
	}
	slices.SortFunc(ranges, func(a, b stewarded) int { return cmp.Compare(a.First, b.First) })
	c.replyArray(len(ranges))
	for _, r := range ranges {
		host, port := endpoint(*r.shard)
		c.replyArray(3)
		c.replyInt(int64(r.First))
		c.replyInt(int64(r.Last))
		c.replyArray(4)
		c.replyString(host)
		c.replyInt(port)
		c.replyString(r.shard.ID)
		c.replyMap(0)
		c.drainText()
	}
}

// clusterShards leaves out a node with no slots: a client that visits every master
// would go on failing at a dead one, whatever its health says.
func (c *conn) clusterShards(t coordinator.Topology) {
	shards := slices.DeleteFunc(t.Shards, func(s coordinator.Shard) bool { return len(s.Ranges) == 0 })
	c.replyArray(len(shards))
	for _, shard := range shards {
		c.replyMap(2)
		c.replyString("slots")
		c.replyArray(2 * len(shard.Ranges))
		for _, r := range shard.Ranges {
			c.replyInt(int64(r.First))
			c.replyInt(int64(r.Last))
		}
		host, port := endpoint(shard)
		c.replyString("nodes")
		c.replyArray(1)
		c.replyMap(7)
		c.replyField("id", shard.ID)
		c.replyIntField("port", port)
		c.replyField("ip", host)
		c.replyField("endpoint", host)
		c.replyField("role", "master")
		c.replyIntField("replication-offset", 0)
		c.replyField("health", "online")
	}
}

func (c *conn) clusterNodes(t coordinator.Topology) {
	var text strings.Builder
	for _, shard := range t.Shards {
		flags, link := "master", "connected"
		if shard.Self {
			flags = "myself,master"
		} else if !shard.Up {
			flags, link = "master,fail", "disconnected"
		}
		host, port := endpoint(shard)
		fmt.Fprintf(&text, "%s %s:%d@0 %s - 0 0 %d %s", shard.ID, host, port, flags, t.Epoch, link)
		for _, r := range shard.Ranges {
			if fmt.Fprintf(&text, " %d", r.First); r.Last > r.First {
				fmt.Fprintf(&text, "-%d", r.Last)
			}
		}
		text.WriteByte('\n')
	}
	c.replyText(text.String())
}

func (c *conn) clusterInfo(t coordinator.Topology) {
	state, stewards := "ok", int64(0)
	if t.Unserved > 0 {
		state = "fail"
	}
	for _, shard := range t.Shards {
		stewards += int64(min(len(shard.Ranges), 1))
	}
	var r report
	r.text("cluster_state", state)
	r.number("cluster_slots_assigned", ring.Slots)
	r.number("cluster_slots_ok", int64(ring.Slots-t.Unserved))
	r.number("cluster_slots_pfail", 0)
	r.number("cluster_slots_fail", int64(t.Unserved))
	r.number("cluster_known_nodes", int64(len(t.Shards)))
	r.number("cluster_size", stewards)
	r.number("cluster_current_epoch", int64(t.Epoch))
	r.number("cluster_my_epoch", int64(t.Epoch))
	c.replyText(r.String())
}

func (c *conn) clusterMyID(t coordinator.Topology) {
	c.replyString(t.Shards[slices.IndexFunc(t.Shards, func(s coordinator.Shard) bool { return s.Self })].ID)
}

func (c *conn) clusterKeySlot(args [][]byte) { c.replyInt(int64(ring.SlotOf(args[2]))) }

// agree answers a command that asks for what holds already.
func (c *conn) agree([][]byte) { c.replyOK() }
