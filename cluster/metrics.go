package cluster

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	forwarded, ownerless, shared                 prometheus.Counter
	journalWrites, journalBytes, journalFailures prometheus.Counter
	snapshots, damaged                           prometheus.Counter
	nearLimit                                    prometheus.Gauge
}

func newMetrics(c *Cluster) *metrics {
	factory := promauto.With(c.config.Metrics)
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	gauge := func(name, help string, value func() float64) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value)
	}
	gauge("rlsd_counters", "Accounts that have a counter in memory.",
		func() float64 { return float64(c.table.Load().Len()) })
	gauge("rlsd_cluster_owners", "Replicas that own accounts, as this one sees it.",
		func() float64 { return float64(len(c.view.Load().candidates)) })
	gauge("rlsd_cluster_owning", "1 while this replica admits for its own share of the accounts.",
		func() float64 { return float64(number(c.view.Load().role == owning)) })
	gauge("rlsd_journal_lag_seconds", "Time since this replica's copy of the journal was last known to be current.",
		func() float64 { return c.mirror.Health().Staleness.Seconds() })
	gauge("rlsd_journal_unwritten_seconds", "Time since everything that this replica had admitted was last in etcd.",
		func() float64 { return (c.uptime() - time.Duration(c.journal.flushed.Load())).Seconds() })
	gauge("rlsd_journal_yielding", "1 while the journal writes nothing because etcd is near its quota.",
		func() float64 { return float64(number(c.space.Load().nearQuota())) })
	gauge("rlsd_etcd_size_bytes", "Size of etcd's database file.",
		func() float64 { return float64(c.space.Load().bytes) })
	gauge("rlsd_etcd_in_use_bytes", "The part of etcd's database that holds data or history.",
		func() float64 { return float64(c.space.Load().inUse) })
	gauge("rlsd_etcd_quota_bytes", "etcd's quota.",
		func() float64 { return float64(c.space.Load().quota) })
	return &metrics{
		forwarded:       counter("rlsd_forwarded_calls_total", "Calls sent to their account's owner."),
		ownerless:       counter("rlsd_ownerless_decisions_total", "Calls decided from the local copy because no owner answered in time."),
		shared:          counter("rlsd_overflow_calls_total", "Calls of unregistered accounts that went to the shared counter because the table was full."),
		journalWrites:   counter("rlsd_journal_writes_total", "Journal records written."),
		journalBytes:    counter("rlsd_journal_written_bytes_total", "Size of the journal records written."),
		journalFailures: counter("rlsd_journal_write_failures_total", "Journal writes that failed, and will be sent again."),
		snapshots:       counter("rlsd_snapshots_total", "Snapshots that this replica completed."),
		damaged:         counter("rlsd_damaged_cluster_records_total", "Journal, snapshot and member records that could not be read."),
		nearLimit: factory.NewGauge(prometheus.GaugeOpts{
			Name: "rlsd_accounts_near_limit", Help: "Active accounts of this owner that have used 80% of a limit or more.",
		}),
	}
}
