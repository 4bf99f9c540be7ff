// Package servertest has a cluster of one map, to test the server and the
// commands with no replication under them.
package servertest

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"dynonode/coordinator"
	"dynonode/internal/command"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/ring"
)

// Cluster is a server.Cluster in memory. It keeps only what the deltas carry,
// as a replica would, and ignores levels.
type Cluster struct {
	clock *record.Clock

	mu  sync.Mutex
	dbs [record.Databases]map[string]*command.Entry
}

// NewCluster returns an empty Cluster.
func NewCluster() *Cluster {
	c := &Cluster{clock: record.NewClock(time.Now, 1)}
	for db := range c.dbs {
		c.dbs[db] = map[string]*command.Entry{}
	}
	return c
}

// Do runs the requests one after another.
func (c *Cluster) Do(reqs []*coordinator.Request) {
	for _, req := range reqs {
		c.Local(req)
	}
}

// Await tries a blocking command again and again.
func (c *Cluster) Await(req *coordinator.Request, stop <-chan struct{}) (stopped bool) {
	for start, timeout := time.Now(), req.Timeout; len(req.Retry) > 0 && (timeout == 0 || time.Since(start) < timeout); {
		select {
		case <-stop:
			return true
		case <-time.After(time.Millisecond):
			req.Args = req.Retry
			c.Local(req)
		}
	}
	return false
}

// Local runs one request.
func (c *Cluster) Local(req *coordinator.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entries := map[[2]string]*command.Entry{}
	open := func(db uint8, name []byte) *command.Entry {
		id := [2]string{string(rune(db)), string(name)}
		if entries[id] == nil {
			entries[id] = &command.Entry{Writer: 1}
			if stored := c.dbs[db][id[1]]; stored != nil && req.Spec.KindOf(req.Args) != command.Put {
				entries[id].Record, entries[id].Elements = stored.Record, stored.Elements.Draft()
			}
		}
		return entries[id]
	}
	call := command.Call{
		Args: req.Args, DB: req.DB, Now: c.now(), Stamp: c.clock.Next(), RESP3: req.RESP3, Reply: req.Reply[:0], Scripts: req.Scripts,
		Other: func(key record.Key) *command.Entry { return open(key.Pos.DB(), key.Name) },
	}
	for _, key := range req.Spec.AppendKeys(nil, req.DB, req.Args) {
		call.Entries = append(call.Entries, open(key.Pos.DB(), key.Name))
	}
	req.Spec.Run(&call)
	if req.Reply, req.Sequel = call.Reply, call.Sequel; call.Aborted {
		return
	}
	for id, entry := range entries {
		if db := c.dbs[id[0][0]]; !entry.Delta.IsZero() {
			d := record.ReadDelta(wire.NewReader(record.Delta{Record: entry.Delta, Elements: entry.Changed}.Append(nil)))
			db[id[1]] = cmp.Or(db[id[1]], new(command.Entry))
			db[id[1]].Absorb(d.Record, d.Elements)
		}
	}
}

func (c *Cluster) exists(e *command.Entry) bool {
	return e.Type() != record.None && !e.Record.Expired(c.now())
}

func (c *Cluster) now() int64 { return c.clock.Wall().UnixMilli() }

// Scan is LocalScan.
func (c *Cluster) Scan(_ coordinator.Level, db uint8, cursor uint64, count int) ([]coordinator.Listed, uint64, error) {
	return c.LocalScan(db, cursor, count)
}

// LocalScan lists keys in the order of their positions.
func (c *Cluster) LocalScan(db uint8, cursor uint64, count int) ([]coordinator.Listed, uint64, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var found []coordinator.Listed
	for name, r := range c.dbs[db] {
		if key := record.NewKey(db, []byte(name)); cursorOf(key) >= cursor && c.exists(r) {
			found = append(found, coordinator.Listed{Key: key, Type: r.Type().String()})
		}
	}
	slices.SortFunc(found, func(a, b coordinator.Listed) int { return a.Key.Compare(b.Key) })
	if len(found) <= count {
		return found, 0, nil
	}
	return found[:count], cursorOf(found[count].Key), nil
}

func cursorOf(key record.Key) uint64 { return uint64(key.Pos) >> (64 - 53) }

// Census is LocalCensus.
func (c *Cluster) Census(coordinator.Level) ([record.Databases]coordinator.Census, error) {
	return c.LocalCensus(), nil
}

// LocalCensus counts the keys that a client can see.
func (c *Cluster) LocalCensus() (census [record.Databases]coordinator.Census) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for db, records := range c.dbs {
		for _, r := range records {
			if !c.exists(r) {
				continue
			}
			census[db].Keys++
			if r.Record.Expiry.At != 0 {
				census[db].Expiring++
			}
		}
	}
	return census
}

// Flush empties dbs.
func (c *Cluster) Flush(_ coordinator.Level, dbs record.DBSet) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for db, records := range c.dbs {
		if dbs.Has(uint8(db)) {
			clear(records)
		}
	}
	return nil
}

// AskPeers finds none.
func (c *Cluster) AskPeers(peer.Op, []byte, coordinator.Reach) coordinator.Answers {
	return coordinator.Answers{}
}

// Topology has the only node, with every slot.
func (c *Cluster) Topology() (coordinator.Topology, error) {
	return coordinator.Topology{Epoch: 1, Shards: []coordinator.Shard{{
		ID: strings.Repeat("0", 40), Address: "memory:6379", Self: true, Up: true, Ranges: []coordinator.SlotRange{{Last: ring.Slots - 1}},
	}}}, nil
}

// Copies counts the only one.
func (c *Cluster) Copies(*coordinator.Request) int { return 1 }

// Replicas names the only node.
func (c *Cluster) Replicas([]byte) []string { return []string{"memory"} }
