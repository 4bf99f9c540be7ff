package node

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"dynonode/coordinator"
	"dynonode/internal/admin"
	"dynonode/internal/server"
	"dynonode/internal/transfer"
)

// backup is the operation that sends a backup of the whole cluster.
func (n *Node) backup(ctx context.Context, _ url.Values, caller *admin.Caller) (string, error) {
	if !n.Ready() {
		return "", errors.New("the node is not ready: wait, or back up through another")
	}
	header := transfer.Header{Cluster: n.members.Cluster(), Node: n.cfg.Name, Version: Version(), Began: n.env.Now().UTC()}
	level, err := n.prepareBackup(ctx, caller)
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

// prepareBackup makes the replicas equal, since a majority may lack a write that was
// acknowledged at DC_ONE, with the help of a hint or in another data centre. It returns
// the level that then sees the most writes, of those that can be met.
func (n *Node) prepareBackup(ctx context.Context, caller *admin.Caller) (coordinator.Level, error) {
	if _, err := n.repair.Repair(ctx, reporter(caller, "comparing replicas")); ctx.Err() != nil {
		return 0, ctx.Err()
	} else if err != nil {
		caller.Note(fmt.Sprintf("warning: the backup may lack writes that only some nodes have: %v", err))
		if _, err := n.coordinator.Census(coordinator.EachSafeQuorum); err == nil {
			return coordinator.EachSafeQuorum, nil
		}
	}
	_, err := n.coordinator.Census(coordinator.Quorum)
	return coordinator.Quorum, err
}
