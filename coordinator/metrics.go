package coordinator

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	requests                                               [len(levelNames)]prometheus.Counter
	retries, hedges, readRepairs, claims, reaped, standIns prometheus.Counter
}

func newMetrics(registry prometheus.Registerer) *metrics {
	f := promauto.With(registry)
	counter := func(name, help string) prometheus.Counter {
		return f.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	m := &metrics{
		retries:     counter("dynonode_retries_total", "Requests routed again because a replica did not run them."),
		hedges:      counter("dynonode_hedges_total", "Rounds that asked another replica because one was late."),
		readRepairs: counter("dynonode_read_repairs_total", "Keys that a read found to differ between replicas."),
		claims:      counter("dynonode_steward_claims_total", "Slots that this node has become the steward of."),
		standIns:    counter("dynonode_puts_on_hints_total", "Puts and flushed slots whose quorum counted a hint in place of a replica."),
		reaped:      counter("dynonode_expired_keys_total", "Keys that this node found expired, and had their steward bury unless they had been renewed."),
	}
	requests := f.NewCounterVec(prometheus.CounterOpts{
		Name: "dynonode_requests_total", Help: "Requests that this node has coordinated, by level. MGET, MSET and DEL count once for each key.",
	}, []string{"level"})
	for level := One; level <= EachSafeQuorum; level++ {
		m.requests[level] = requests.WithLabelValues(level.String())
	}
	return m
}

func (m *metrics) count(requests []*Request) {
	var counts [len(levelNames)]int
	for _, r := range requests {
		counts[r.Level]++
	}
	for level, count := range counts {
		if count > 0 {
			m.requests[level].Add(float64(count))
		}
	}
}
