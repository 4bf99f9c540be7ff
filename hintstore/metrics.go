package hintstore

import (
	"errors"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
)

type metrics struct {
	collectors        []prometheus.Collector
	stored, delivered prometheus.Counter
	// The reasons to drop a hint: four to refuse it, and two to lose a stored one.
	full, noTTL, disk, closed, expired, damaged prometheus.Counter
}

func newMetrics(pending, bytes func() int64) *metrics {
	opts := func(name, help string) prometheus.Opts {
		return prometheus.Opts{Namespace: "dynonode", Subsystem: "hints", Name: name, Help: help}
	}
	gauge := func(name, help string, read func() int64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts(opts(name, help)), func() float64 { return float64(read()) })
	}
	dropped := prometheus.NewCounterVec(prometheus.CounterOpts(
		opts("dropped_total", "Hints that were refused, or lost before delivery.")), []string{"reason"})
	m := &metrics{
		stored:    prometheus.NewCounter(prometheus.CounterOpts(opts("stored_total", "Hints appended to a segment."))),
		delivered: prometheus.NewCounter(prometheus.CounterOpts(opts("delivered_total", "Hints that a peer has acknowledged."))),
		full:      dropped.WithLabelValues("full"),
		noTTL:     dropped.WithLabelValues("no_ttl"),
		disk:      dropped.WithLabelValues("disk"),
		closed:    dropped.WithLabelValues("closed"),
		expired:   dropped.WithLabelValues("expired"),
		damaged:   dropped.WithLabelValues("damaged"),
	}
	m.collectors = []prometheus.Collector{
		m.stored, m.delivered, dropped,
		gauge("pending", "Hints that await delivery.", pending),
		gauge("bytes", "Bytes of the hint store's capacity that are in use.", bytes),
	}
	return m
}

func (m *metrics) register(r prometheus.Registerer) error {
	if r == nil {
		return nil
	}
	for _, c := range m.collectors {
		if err := r.Register(c); err != nil {
			return fmt.Errorf("register the hint metrics: %w", err)
		}
	}
	return nil
}

func (m *metrics) refuse(cause error, hints int) {
	reason := m.disk
	switch {
	case errors.Is(cause, ErrFull):
		reason = m.full
	case errors.Is(cause, ErrNoTTL):
		reason = m.noTTL
	case errors.Is(cause, ErrClosed):
		reason = m.closed
	}
	reason.Add(float64(hints))
}
