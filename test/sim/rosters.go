package sim

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"

	"dynonode/gossip/roster"
	"dynonode/internal/disk/disktest"
)

// stateFile is where a node saves a roster, which it does before it acts on it.
const stateFile = "node.json"

// watchedDir is a data directory that shows the cluster each roster that is saved in it.
type watchedDir struct {
	*disktest.Dir
	node *Node
}

// WriteFile implements disk.Dir.
func (d watchedDir) WriteFile(name string, data []byte) error {
	if err := d.Dir.WriteFile(name, data); err != nil || name != stateFile {
		return err
	}
	var file struct {
		State struct{ Roster roster.Roster }
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return err
	}
	if file.State.Roster.Epoch > 0 {
		d.node.c.rosters.add(d.node, file.State.Roster)
	}
	return nil
}

// heldRoster is a roster, and the node that held it first.
type heldRoster struct {
	roster.Roster
	holder *Node
	since  time.Time
	// shared is when a second node first held it. It is zero until then.
	shared time.Time
}

func (h heldRoster) String() string {
	var members []string
	for _, m := range h.Members {
		members = append(members, m.Name+" "+string(m.Lifecycle))
	}
	return fmt.Sprintf("%s has [%s] with %+v", h.holder, strings.Join(members, ", "), h.Purge)
}

// rosters is every roster that any node has ever held.
type rosters struct {
	mu sync.Mutex
	// held is in the order of their first appearance.
	held []heldRoster
	// conflicts has, by epoch, how two nodes have disagreed about it.
	conflicts map[uint32]string
	onNew     func(holder *Node)
}

func (r *rosters) add(holder *Node, held roster.Roster) {
	r.mu.Lock()
	defer r.mu.Unlock()
	this := heldRoster{Roster: held, holder: holder, since: time.Now()}
	for i, first := range r.held {
		if first.Epoch != held.Epoch {
			continue
		}
		if !reflect.DeepEqual(first.Roster, held) {
			r.conflicts[held.Epoch] = fmt.Sprintf("epoch %d has two rosters:\n%s\n%s", held.Epoch, first, this)
		}
		if first.shared.IsZero() && first.holder != holder {
			r.held[i].shared = this.since
		}
		return
	}
	r.held = append(r.held, this)
	if r.onNew != nil {
		r.onNew(holder)
	}
}

// during returns the newest roster that a node could know of when a span began, and those that appeared until its end.
// A roster that only one other node had does not count as known: that node may have died before it told anybody.
func (r *rosters) during(s span, n *Node) (found []roster.Roster) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, h := range r.held {
		known := h.shared
		if h.holder == n {
			known = h.since
		}
		if !known.IsZero() && known.Before(s.start) {
			found = found[:0]
		}
		if !h.since.After(s.end) {
			found = append(found, h.Roster)
		}
	}
	return found
}

// OnNewRoster has react called whenever a node is the first to hold a roster. That is the
// moment when it has been agreed, and no other node knows yet. React may change links,
// but must not wait. It replaces an earlier one, and may be nil.
func (c *Cluster) OnNewRoster(react func(holder *Node)) {
	c.rosters.mu.Lock()
	defer c.rosters.mu.Unlock()
	c.rosters.onNew = react
}

// ExpectOneRosterAnEpoch fails the test if two nodes have ever held different rosters for one epoch.
func (c *Cluster) ExpectOneRosterAnEpoch() {
	c.t.Helper()
	c.rosters.mu.Lock()
	defer c.rosters.mu.Unlock()
	for _, conflict := range c.rosters.conflicts {
		c.t.Error(conflict)
	}
}
