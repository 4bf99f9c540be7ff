package admin

import "time"

// Status is the body of /status.
type Status struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Cluster string `json:"cluster"`
	Epoch   uint32 `json:"epoch"`
	Ready   bool   `json:"ready"`
	// Storage is "ok", or why the node does not store all that it is sent.
	Storage      string `json:"storage"`
	Keys         int64  `json:"keys"`
	HintsPending int64  `json:"hints_pending"`
	// LastRepair is when the node last compared all its slots with all their replicas.
	LastRepair time.Time `json:"last_repair,omitzero"`
	// Streaming is set while slots are moving to the node.
	Streaming *Streaming `json:"streaming,omitempty"`
	Purge     Purge      `json:"purge"`
	// Peers includes the node itself.
	Peers []Peer `json:"peers"`
}

// Streaming is how far a node has come with the slots that it is taking on.
type Streaming struct {
	Percent float64 `json:"percent"`
	// Records counts the keys and elements that have arrived.
	Records uint64 `json:"records"`
	// Trouble is why it is held up, if it is.
	Trouble string `json:"trouble,omitempty"`
}

// Purge is the state of the cluster's purge of tombstones.
type Purge struct {
	// Floor is the time before which they are purged.
	Floor time.Time `json:"floor,omitzero"`
	// WaitingFor names the members without which the floor cannot rise.
	WaitingFor []string `json:"waiting_for"`
}

// Peer is a member as the node sees it.
type Peer struct {
	Name         string  `json:"name"`
	DC           string  `json:"dc"`
	Rack         string  `json:"rack"`
	Weight       int     `json:"weight"`
	Lifecycle    string  `json:"lifecycle"`
	State        string  `json:"state"`
	Phi          float64 `json:"phi"`
	SkewSeconds  float64 `json:"clock_skew_seconds"`
	HintsPending int64   `json:"hints_pending"`
}
