package etcdspace

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

func (m *Monitor) registerMetrics() {
	gauge := func(name, help string, value func() float64) {
		promauto.With(m.config.Metrics).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value)
	}
	flag := func(name, help string, holds func() bool) {
		gauge(name, help, func() float64 {
			if holds() {
				return 1
			}
			return 0
		})
	}
	gauge("rlsd_etcd_size_bytes", "Size of etcd's database file.", func() float64 { return float64(m.Space().Bytes) })
	gauge("rlsd_etcd_in_use_bytes", "The part of etcd's database that holds data or history.", func() float64 { return float64(m.Space().InUse) })
	gauge("rlsd_etcd_quota_bytes", "etcd's quota.", func() float64 { return float64(m.Space().Quota) })
	if m.embedded() {
		gauge("rlsd_disk_free_bytes", "Free space on the disk under the embedded etcd.", func() float64 { return float64(m.Space().DiskFree) })
	}
	gauge("rlsd_etcd_uncompacted_seconds", "For how long etcd's history has grown without being compacted, by anybody.",
		func() float64 { return time.Duration(m.history.age.Load()).Seconds() })
	flag("rlsd_etcd_full", "1 while etcd or its disk is so full that ordinary changes are refused.", func() bool { return m.Space().Full() })
	flag("rlsd_etcd_alarm", "1 while etcd's NOSPACE alarm is raised.", func() bool { return m.Space().Alarm })
	flag("rlsd_etcd_shared", "1 if etcd holds another program's keys, or rlsd may not look.", func() bool { return m.Space().Shared })
}
