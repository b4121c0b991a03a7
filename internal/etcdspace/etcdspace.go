// Package etcdspace measures how full etcd is, and compacts its history.
package etcdspace

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/logging"
)

const (
	// DefaultQuota is etcd's own default.
	DefaultQuota = 2 << 30

	measureEvery   = time.Second / 2
	measureTimeout = 2 * time.Second
	compactEvery   = 10 * time.Second
	compactTimeout = time.Minute
	historyLength  = 3 // compaction leaves this many intervals, for replicas that are listing
)

// Space is the size of etcd's database.
type Space struct {
	Bytes, InUse, Quota int64
}

// NearQuota leaves the last fifth of etcd to contracts.
func (s Space) NearQuota() bool { return s.InUse > s.Quota/5*4 }

// Config is what a Monitor needs.
type Config struct {
	Etcd *clientv3.Client
	// Compact makes the monitor discard etcd's old history.
	Compact bool
	// Quota is assumed when etcd is too old to report its own. 0 means the default.
	Quota int64
	// Reachable spares the monitor from asking an etcd that is known to be down.
	Reachable func() bool
	Log       *slog.Logger
	Metrics   prometheus.Registerer
}

// Monitor follows etcd's size.
type Monitor struct {
	config Config
	space  atomic.Pointer[Space]

	sampled   time.Time
	revisions []int64 // one for each interval, oldest first
	compacted int64
	// compactErr stands until the next attempt, or the log would say "recovered" in between.
	compactErr error
}

// New returns a monitor that has yet to Run.
func New(config Config) *Monitor {
	config.Quota = cmp.Or(config.Quota, DefaultQuota)
	m := &Monitor{config: config}
	m.space.Store(&Space{Quota: config.Quota})
	gauge := func(name, help string, value func() int64) {
		promauto.With(config.Metrics).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) })
	}
	gauge("rlsd_etcd_size_bytes", "Size of etcd's database file.", func() int64 { return m.Space().Bytes })
	gauge("rlsd_etcd_in_use_bytes", "The part of etcd's database that holds data or history.", func() int64 { return m.Space().InUse })
	gauge("rlsd_etcd_quota_bytes", "etcd's quota.", func() int64 { return m.Space().Quota })
	return m
}

// Space is the latest measurement.
func (m *Monitor) Space() Space { return *m.space.Load() }

// Run measures until ctx ends, and compacts while leads says that this replica does the cluster's maintenance.
func (m *Monitor) Run(ctx context.Context, leads func() bool) {
	maintenance := m.config.Etcd.Maintenance
	if conn := m.config.Etcd.ActiveConnection(); conn != nil {
		// The client's own Status would dial anew for every call.
		maintenance = clientv3.NewMaintenanceFromMaintenanceClient(etcdserverpb.NewMaintenanceClient(conn), m.config.Etcd)
	}
	problem := logging.NewProblem(m.config.Log, "cannot keep etcd's size level")
	for tick := time.Tick(measureEvery); ; {
		if m.config.Reachable() {
			err := m.measure(ctx, maintenance)
			if m.config.Compact && leads() {
				err = errors.Join(err, m.compact(ctx))
			}
			if ctx.Err() == nil {
				problem.Report(err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

func (m *Monitor) measure(ctx context.Context, maintenance clientv3.Maintenance) error {
	ctx, cancel := context.WithTimeout(ctx, measureTimeout)
	defer cancel()
	status, err := maintenance.Status(ctx, "")
	if err != nil {
		return err
	}
	m.space.Store(&Space{Bytes: status.DbSize, InUse: status.DbSizeInUse, Quota: cmp.Or(max(status.DbSizeQuota, 0), m.config.Quota)})
	return nil
}

func (m *Monitor) compact(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, compactTimeout)
	defer cancel()
	space := m.Space()
	crowded := space.InUse > space.Quota/2
	if !crowded && time.Since(m.sampled) < compactEvery {
		return m.compactErr
	}
	response, err := m.config.Etcd.Get(ctx, "/rlsd/", clientv3.WithCountOnly())
	if err != nil {
		return err
	}
	// Only a restore of etcd leaves samples from the future.
	m.revisions = slices.DeleteFunc(m.revisions, func(sample int64) bool { return sample > response.Header.Revision })
	// When etcd is crowded the intervals are short, and so is the history.
	m.sampled, m.revisions = time.Now(), append(m.revisions, response.Header.Revision)
	if len(m.revisions) <= historyLength {
		return m.compactErr
	}
	revision := m.revisions[0]
	if m.revisions = m.revisions[1:]; revision == m.compacted {
		return m.compactErr
	}
	if _, err := m.config.Etcd.Compact(ctx, revision); err != nil && !errors.Is(err, rpctypes.ErrCompacted) {
		m.compactErr = err
		return err
	}
	m.compacted, m.compactErr = revision, nil
	return nil
}
