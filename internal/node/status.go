package node

import (
	"time"

	"dynonode/internal/admin"
	"dynonode/repair"
	"dynonode/storage"
)

// Status describes the node and its view of the cluster.
func (n *Node) Status() admin.Status {
	status := admin.Status{Name: n.cfg.Name, Version: Version(), Ready: n.Ready(), Storage: "ok", LastRepair: n.repair.LastRepair()}
	status.Purge.WaitingFor = []string{}
	if view := n.members.View(); view != nil {
		status.Cluster, status.Epoch = view.Cluster, view.Epoch
		status.Purge.WaitingFor = append(status.Purge.WaitingFor, repair.PurgeWaitsFor(view)...)
		if view.Purge.Floor > 0 {
			status.Purge.Floor = time.Unix(0, int64(view.Purge.Floor))
		}
	}
	if p, ok := n.repair.Streaming(); ok {
		status.Streaming = &admin.Streaming{Percent: float64(100 * p.Done / max(p.Total, 1)), Records: p.Fetched, Trouble: p.Trouble}
	}
	if err := n.store.Err(); err != nil {
		status.Storage = err.Error()
	} else if n.store.Full() {
		status.Storage = storage.ErrFull.Error()
	}
	for _, count := range n.store.Census() {
		status.Keys += count.Keys
	}
	hints := n.hints.Load()
	for _, m := range n.members.Statuses() {
		peer := admin.Peer{
			Name: m.Name, DC: m.DC, Rack: m.Rack, Weight: m.Weight, Lifecycle: string(m.Lifecycle),
			State: m.State.String(), Phi: m.Phi, SkewSeconds: m.Skew.Seconds(),
		}
		if hints != nil {
			peer.HintsPending = hints.PendingFor(m.ID)
		}
		status.Peers, status.HintsPending = append(status.Peers, peer), status.HintsPending+peer.HintsPending
	}
	return status
}
