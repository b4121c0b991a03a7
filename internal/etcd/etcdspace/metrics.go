package etcdspace

import (
	"time"

	"example.com/rlsd/internal/gauge"
)

func (m *Monitor) registerMetrics() {
	registry := m.config.Metrics
	gauge.Number(registry, "rlsd_etcd_size_bytes", "Size of etcd's database file.", func() int64 { return m.Space().Bytes })
	gauge.Number(registry, "rlsd_etcd_in_use_bytes", "The part of etcd's database that holds data or history.", func() int64 { return m.Space().InUse })
	gauge.Number(registry, "rlsd_etcd_quota_bytes", "etcd's quota.", func() int64 { return m.Space().Quota })
	if m.embedded() {
		gauge.Number(registry, "rlsd_disk_free_bytes", "Free space on the disk under the embedded etcd.", func() int64 { return m.Space().DiskFree })
	}
	gauge.Number(registry, "rlsd_etcd_uncompacted_seconds", "For how long etcd's history has grown without being compacted, by anybody.",
		func() float64 { return time.Duration(m.history.age.Load()).Seconds() })
	gauge.Flag(registry, "rlsd_etcd_full", "1 while etcd or its disk is so full that ordinary changes are refused.", func() bool { return m.Space().Full() })
	gauge.Flag(registry, "rlsd_etcd_alarm", "1 while etcd's NOSPACE alarm is raised.", func() bool { return m.Space().Alarm })
	gauge.Flag(registry, "rlsd_etcd_shared", "1 if etcd holds another program's keys, or rlsd may not look.", func() bool { return m.Space().Shared })
}
