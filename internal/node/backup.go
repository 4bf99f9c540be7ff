package node

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"dynonode/coordinator"
	"dynonode/gossip"
	"dynonode/internal/admin"
	"dynonode/internal/progress"
	"dynonode/internal/server"
	"dynonode/internal/transfer"
	"dynonode/ring"
)

// backup is the operation that sends a backup of the whole cluster.
func (n *Node) backup(ctx context.Context, _ url.Values, caller *admin.Caller) (string, error) {
	if !n.Ready() {
		return "", errors.New("the node is not ready: wait, or back up through another")
	}
	header := transfer.Header{Cluster: n.members.Cluster(), Node: n.cfg.Name, Version: Version(), Began: n.env.Now().UTC()}
	if err := n.gather(ctx, caller); err != nil {
		return "", err
	}
	level, err := n.backupLevel(caller)
	if err != nil {
		return "", err
	}
	header.Level = level.String()

	// A server of its own needs no password and takes no client's place.
	private := server.New(server.Config{Logger: n.env.Logger, Now: n.env.Now}, n.coordinator)
	defer private.Shutdown()
	self := transfer.Endpoint{Addr: "node " + n.cfg.Name, Level: level, Dial: private.Pipe}
	return "", transfer.WriteBackup(ctx, self, header, caller, caller)
}

// gather fetches what any other replica has of this node's slots. A majority may lack
// a write that was acknowledged at DC_ONE, or with the help of a hint.
func (n *Node) gather(ctx context.Context, caller *admin.Caller) error {
	view := n.members.View()
	for i, other := range view.Nodes {
		caller.Update(progress.State{Stage: "comparing replicas", Unit: "nodes", Done: int64(i), Total: int64(len(view.Nodes))})
		if other == view.Self {
			continue
		}
		shared := new(ring.SlotSet)
		for slot := range ring.Slot(ring.Slots) {
			if owns(view, view.Self, slot) && owns(view, other, slot) {
				shared.Add(slot)
			}
		}
		err := errors.New("it cannot be reached")
		if other.Reachable() {
			err = n.repair.Pull(ctx, other, shared)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			caller.Note(fmt.Sprintf("warning: the backup lacks any write that only node %q has: %v", other.Name, err))
		}
	}
	return nil
}

func owns(view *gossip.View, node *gossip.Node, slot ring.Slot) bool {
	return slices.Contains(view.Ring.Owners(slot, node.DC), node.ID)
}

func ownsAll(view *gossip.View) bool {
	for slot := range ring.Slot(ring.Slots) {
		if !owns(view, view.Self, slot) {
			return false
		}
	}
	return true
}

// backupLevel returns the level that sees the most writes, of those that can be met. If
// this node has gathered every slot, that is DC_QUORUM, which reads its own copy.
func (n *Node) backupLevel(caller *admin.Caller) (coordinator.Level, error) {
	view := n.members.View()
	if slices.ContainsFunc(view.Nodes, func(other *gossip.Node) bool { return other.DC != view.Self.DC }) {
		if _, err := n.coordinator.Census(coordinator.EachSafeQuorum); err != nil {
			caller.Note(fmt.Sprintf("warning: the backup may lack writes that have not reached data centre %q: %v", view.Self.DC, err))
		} else if !ownsAll(view) {
			return coordinator.EachSafeQuorum, nil
		}
	}
	_, err := n.coordinator.Census(coordinator.Quorum)
	return coordinator.Quorum, err
}
