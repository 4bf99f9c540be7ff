package gossip

import (
	"strings"
	"time"
)

// maxSummaryText keeps a heartbeat within one packet.
const maxSummaryText = 96

// Summary is what a node tells of itself in each heartbeat, so that any node can
// describe the cluster without asking. It is for operators: no decision rests on it.
type Summary struct {
	Version  string    `json:"version"`
	Keys     int64     `json:"keys,omitempty"`
	Hints    int64     `json:"hints,omitempty"`
	Repaired time.Time `json:"repaired,omitzero"`
	// Storage is why the node does not store all that it is sent, if it does not.
	Storage string `json:"storage,omitempty"`
	// Unreached counts the members that the node cannot reach.
	Unreached int `json:"unreached,omitempty"`

	// Streaming is set while slots are moving to the node, and the rest says how that goes.
	Streaming bool    `json:"streaming,omitempty"`
	Percent   float64 `json:"percent,omitempty"`
	Records   uint64  `json:"records,omitempty"`
	Trouble   string  `json:"trouble,omitempty"`
}

// Announce sets the Summary of the heartbeats to come. They do not ask for it
// themselves, as a slow disk would then delay them.
func (s *Service) Announce(summary Summary) {
	for _, text := range []*string{&summary.Version, &summary.Storage, &summary.Trouble} {
		if len(*text) > maxSummaryText {
			*text = strings.ToValidUTF8((*text)[:maxSummaryText], "") + "…"
		}
	}
	s.summary.Store(&summary)
}
