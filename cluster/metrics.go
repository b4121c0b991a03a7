package cluster

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"example.com/rlsd/cluster/ownership"
	"example.com/rlsd/internal/gauge"
)

type metrics struct {
	forwarded, ownerless prometheus.Counter
}

func newMetrics(c *Cluster) *metrics {
	factory := promauto.With(c.config.Metrics)
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	registry := c.config.Metrics
	gauge.Number(registry, "rlsd_cluster_owners", "Replicas that own accounts, as this one sees it.",
		func() int { return len(c.view.Load().Candidates) })
	gauge.Flag(registry, "rlsd_cluster_owning", "1 while this replica admits for its own share of the accounts.",
		func() bool { return c.view.Load().Role == ownership.Owning })
	gauge.Number(registry, "rlsd_clock_error_seconds", "How far this replica's clock is ahead of its peers', or 0 if they agree within 5 s.",
		func() float64 { return forPeers{c}.Heartbeat("").ClockError.Seconds() })
	return &metrics{
		forwarded: counter("rlsd_forwarded_calls_total", "Calls sent to an owner. One with several owners counts for each."),
		ownerless: counter("rlsd_ownerless_decisions_total", "Calls decided from the local copy because an owner had stopped answering."),
	}
}
