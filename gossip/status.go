package gossip

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Status is a member as this node sees it at one moment.
type Status struct {
	Member
	State     State
	Reachable bool
	Phi       float64
	// Skew is how far the member's clock is ahead of this node's. Skewed is set if that is too far.
	Skew   time.Duration
	Skewed bool
	// Summary is the latest that the member has sent. The local node has none.
	Summary *Summary
}

// Statuses returns every member, or only the local node if it has no seat yet.
func (s *Service) Statuses() []Status {
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	view := s.View()
	if view == nil {
		return []Status{{Member: s.self, State: Joining, Reachable: true}}
	}
	statuses := make([]Status, len(view.Nodes))
	for i, node := range view.Nodes {
		w := s.watches[node.Name]
		statuses[i] = Status{node.Member, node.State(), view.Reaches(node), w.phi(now), w.skew(), w.skewed, w.summary}
	}
	return statuses
}

// Reaches reports whether node is the local one, or a remote one that is Reachable.
func (v *View) Reaches(node *Node) bool { return node == v.Self || node.Reachable() }

type metrics struct {
	service        *Service
	transitions    *prometheus.CounterVec
	droppedPackets prometheus.Counter
	up, phi, skew  *prometheus.Desc
}

func newMetrics(registry prometheus.Registerer, s *Service) *metrics {
	perPeer := func(name, help string) *prometheus.Desc { return prometheus.NewDesc(name, help, []string{"peer"}, nil) }
	m := &metrics{
		service: s,
		transitions: promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
			Name: "dynonode_peer_transitions_total", Help: "Changes of a member's state, by the new state.",
		}, []string{"peer", "to"}),
		droppedPackets: promauto.With(registry).NewCounter(prometheus.CounterOpts{
			Name: "dynonode_gossip_dropped_packets_total", Help: "Gossip packets that found their queue full.",
		}),
		up:   perPeer("dynonode_peer_up", "0 if the member is Down, else 1."),
		phi:  perPeer("dynonode_peer_phi", "The failure detector's suspicion of the member."),
		skew: perPeer("dynonode_peer_clock_skew_seconds", "How far the member's clock is ahead of this node's."),
	}
	registry.MustRegister(m)
	return m
}

func (m *metrics) Describe(descs chan<- *prometheus.Desc) {
	descs <- m.up
	descs <- m.phi
	descs <- m.skew
}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	for _, status := range m.service.Statuses() {
		up := 0.0
		if status.State != Down {
			up = 1
		}
		for desc, value := range map[*prometheus.Desc]float64{m.up: up, m.phi: status.Phi, m.skew: status.Skew.Seconds()} {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, status.Name)
		}
	}
}
