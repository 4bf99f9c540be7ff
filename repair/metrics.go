package repair

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	floorDesc = prometheus.NewDesc("dynonode_purge_floor_timestamp_seconds",
		"The time before which tombstones are purged, or 0.", nil, nil)
	waitingDesc = prometheus.NewDesc("dynonode_purge_waiting",
		"1 if the purge of tombstones waits for the member.", []string{"peer"}, nil)
	repairedDesc = prometheus.NewDesc("dynonode_repair_last_timestamp_seconds",
		"When the node last compared all its slots with all their replicas, or 0.", nil, nil)
	streamingDesc = prometheus.NewDesc("dynonode_streaming_remaining_ratio",
		"The part of the streaming to this node that is yet to do, or 0.", nil, nil)
)

// collector gives the metrics that are worked out when they are asked for.
type collector struct{ s *Service }

func (collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{floorDesc, waitingDesc, repairedDesc, streamingDesc} {
		descs <- desc
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	emit := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	p, _ := c.s.Streaming()
	emit(streamingDesc, float64(p.Total-min(p.Done, p.Total))/float64(max(p.Total, 1)))
	emit(repairedDesc, float64(c.s.repaired.Load())/1e9)
	view := c.s.cfg.Members.View()
	if view == nil {
		return
	}
	emit(floorDesc, float64(view.Purge.Floor)/1e9)
	awaited := PurgeWaitsFor(view)
	for _, node := range view.Nodes {
		waiting := 0.0
		if slices.Contains(awaited, node.Name) {
			waiting = 1
		}
		emit(waitingDesc, waiting, node.Name)
	}
}
