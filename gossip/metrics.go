package gossip

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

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
