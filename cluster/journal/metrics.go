package journal

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"example.com/rlsd/internal/gauge"
)

type metrics struct {
	writes, bytes, failures, snapshots, damaged prometheus.Counter
	nearLimit                                   prometheus.Gauge
}

func newMetrics(j *Journal) *metrics {
	factory := promauto.With(j.config.Metrics)
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	registry := j.config.Metrics
	gauge.Number(registry, "rlsd_counters", "Counters in memory, of accounts and of rules.",
		func() int { return j.Table().Len() })
	gauge.Number(registry, "rlsd_journal_lag_seconds", "Time since this replica's copy of the journal was last known to be current.",
		func() float64 { return j.config.Mirror.Health().Staleness.Seconds() })
	gauge.Number(registry, "rlsd_journal_unwritten_seconds", "Time since everything that this replica had admitted was last in etcd.",
		func() float64 { return j.UnwrittenFor().Seconds() })
	gauge.Flag(registry, "rlsd_journal_yielding", "1 while the journal writes nothing because etcd is near its quota.",
		func() bool { return j.config.Space().NearQuota() })
	for i, kind := range []string{"account", "rule"} {
		factory.NewCounterFunc(prometheus.CounterOpts{
			Name: "rlsd_counters_forgotten_total", Help: "Counters that were dropped for want of memory while their usage still counted against a limit.",
			ConstLabels: prometheus.Labels{"kind": kind},
		}, func() float64 {
			accounts, rules := j.Table().Forgotten()
			return float64([]int64{accounts, rules}[i])
		})
	}
	return &metrics{
		writes:    counter("rlsd_journal_writes_total", "Journal records written."),
		bytes:     counter("rlsd_journal_written_bytes_total", "Size of the journal records written."),
		failures:  counter("rlsd_journal_write_failures_total", "Journal writes that failed, and will be sent again."),
		snapshots: counter("rlsd_snapshots_total", "Snapshots that this replica completed."),
		damaged:   counter("rlsd_damaged_cluster_records_total", "Journal, snapshot and member records that could not be read."),
		nearLimit: factory.NewGauge(prometheus.GaugeOpts{
			Name: "rlsd_accounts_near_limit", Help: "Accounts of this owner that have used 80% or more of their limit in any window.",
		}),
	}
}
