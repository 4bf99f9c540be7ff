package coordinator

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics is the coordinator's counters and gauges.
type Metrics struct {
	Retries, Hedges, ReadRepairs, Claims, StandIns prometheus.Counter
	AwaitedKeys                                    prometheus.Gauge

	requests [EachSafeQuorum + 1]prometheus.Counter
	reaped   prometheus.Counter
	// expired is reaped without the keys that had been renewed or deleted meanwhile.
	expired atomic.Int64
}

func newMetrics(registry prometheus.Registerer) *Metrics {
	f := promauto.With(registry)
	counter := func(name, help string) prometheus.Counter {
		return f.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	m := &Metrics{
		Retries:     counter("dynonode_retries_total", "Batches of requests that were sent again, because a replica refused them or was silent."),
		Hedges:      counter("dynonode_hedges_total", "Rounds that asked another replica because one was late."),
		ReadRepairs: counter("dynonode_read_repairs_total", "Keys that a request found to differ between replicas."),
		Claims:      counter("dynonode_steward_claims_total", "Times that this node has become the steward of a group."),
		StandIns:    counter("dynonode_puts_on_hints_total", "Puts and flushes whose quorum counted a hint in place of a replica."),
		reaped:      counter("dynonode_expired_keys_total", "Keys that this node found expired, and had their steward delete unless they had been renewed."),
	}
	m.AwaitedKeys = f.NewGauge(prometheus.GaugeOpts{
		Name: "dynonode_awaited_keys", Help: "Keys for which this node's stewards keep a queue of blocked clients.",
	})
	requests := f.NewCounterVec(prometheus.CounterOpts{
		Name: "dynonode_requests_total", Help: "Requests that this node has coordinated, by level. MGET, MSET and DEL count once for each key.",
	}, []string{"level"})
	for level := One; level <= EachSafeQuorum; level++ {
		m.requests[level] = requests.WithLabelValues(level.String())
	}
	return m
}

// Count counts requests.
func (m *Metrics) Count(requests []*Request) {
	var counts [EachSafeQuorum + 1]int
	for _, r := range requests {
		if r.Spec.Splits() {
			counts[r.Level] += r.Spec.KeyCount(r.Args)
		} else {
			counts[r.Level]++
		}
	}
	for level, count := range counts {
		if count > 0 {
			m.requests[level].Add(float64(count))
		}
	}
}
