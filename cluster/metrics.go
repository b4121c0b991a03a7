package cluster

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	forwarded, ownerless, shared prometheus.Counter
}

func newMetrics(c *Cluster) *metrics {
	factory := promauto.With(c.config.Metrics)
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	gauge := func(name, help string, value func() float64) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value)
	}
	gauge("rlsd_cluster_owners", "Replicas that own accounts, as this one sees it.",
		func() float64 { return float64(len(c.view.Load().candidates)) })
	gauge("rlsd_cluster_owning", "1 while this replica admits for its own share of the accounts.",
		func() float64 { return float64(number(c.view.Load().role == owning)) })
	return &metrics{
		forwarded: counter("rlsd_forwarded_calls_total", "Calls sent to their account's owner."),
		ownerless: counter("rlsd_ownerless_decisions_total", "Calls decided from the local copy because no owner answered in time."),
		shared:    counter("rlsd_overflow_calls_total", "Calls of unregistered accounts that went to the shared counter because the table was full."),
	}
}
