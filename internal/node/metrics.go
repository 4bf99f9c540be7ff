package node

import "github.com/prometheus/client_golang/prometheus"

var (
	infoDesc    = prometheus.NewDesc("dynonode_info", "Always 1. Its labels describe the node.", []string{"name", "dc", "rack", "version"}, nil)
	readyDesc   = prometheus.NewDesc("dynonode_ready", "1 if /readyz answers 200.", nil, nil)
	healthyDesc = prometheus.NewDesc("dynonode_healthy", "1 if the node sees no problem in the cluster.", nil, nil)

	wantedDesc = perDC("dynonode_copies_wanted", "The copies of each slot that the data centre should have.")
	placedDesc = perDC("dynonode_copies_placed", "The copies of each slot that the data centre has nodes for.")
	liveDesc   = perDC("dynonode_copies_live", "The fewest copies of any slot that are in reach and whole.")
	shortDesc  = perDC("dynonode_short_slots", "Slots with a copy that is out of reach or refilling.")
)

func perDC(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"dc"}, nil)
}

// collector gives the verdicts of Status as metrics.
type collector struct{ n *Node }

func (collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{infoDesc, readyDesc, healthyDesc, wantedDesc, placedDesc, liveDesc, shortDesc} {
		descs <- desc
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	emit := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	status, cfg := c.n.Status(), c.n.cfg
	emit(infoDesc, 1, cfg.Name, cfg.DC, cfg.Rack, status.Version)
	emit(readyDesc, oneIf(status.Ready))
	emit(healthyDesc, oneIf(status.Healthy))
	for _, copies := range status.Copies {
		emit(wantedDesc, copies.Wanted, copies.DC)
		emit(placedDesc, copies.Placed, copies.DC)
		emit(liveDesc, copies.Live, copies.DC)
		emit(shortDesc, copies.ShortSlots, copies.DC)
	}
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
