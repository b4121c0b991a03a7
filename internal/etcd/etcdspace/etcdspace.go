// Package etcdspace keeps etcd from filling up. It measures etcd, and the disk
// under an embedded one. It refuses ordinary writes while there is still space for urgent
// ones, compacts the history where that harms no other program, and repairs an embedded etcd.
package etcdspace

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/logging"
	"example.com/rlsd/internal/wait"
)

const (
	// DefaultQuota is etcd's own default.
	DefaultQuota = 2 << 30

	measureEvery = time.Second / 2
)

// Compaction says when rlsd discards etcd's history, which belongs to all of etcd's users.
type Compaction int

const (
	// CompactIfAlone compacts while etcd is known to hold nothing but rlsd's keys.
	CompactIfAlone Compaction = iota
	// CompactAlways compacts whatever else etcd holds.
	CompactAlways
	// CompactNever leaves it to etcd's own setting, or to another program.
	CompactNever
)

// Disk is where an embedded etcd keeps its files.
type Disk interface {
	// Free returns the bytes that may still be written.
	Free() (int64, error)
	// KeepReserve sets some space aside while there is plenty, and UseReserve frees it if the disk is full.
	KeepReserve() error
	UseReserve()
}

// Config is what a Monitor needs.
type Config struct {
	// Etcd sees all of etcd's keys, with no prefix added. Root is where rlsd's own are.
	Etcd *clientv3.Client
	Root string
	// Disk is set for an embedded etcd, which is rlsd's alone to defragment and disarm.
	Disk       Disk
	Compaction Compaction
	// Quota is an embedded etcd's, or that of one too old to report its own. 0 means the default.
	Quota   int64
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Monitor follows etcd's size.
type Monitor struct {
	config      Config
	maintenance clientv3.Maintenance
	measured    atomic.Pointer[Space]
	neighbors   atomic.Pointer[neighbors]
	history     history
}

// New returns a monitor that has yet to Run.
func New(config Config) *Monitor {
	config.Quota, config.Root = cmp.Or(config.Quota, DefaultQuota), cmp.Or(config.Root, layout.Root)
	m := &Monitor{config: config, maintenance: config.Etcd.Maintenance}
	if conn := config.Etcd.ActiveConnection(); conn != nil {
		// The client's own Status would dial anew for every call.
		m.maintenance = clientv3.NewMaintenanceFromMaintenanceClient(etcdserverpb.NewMaintenanceClient(conn), config.Etcd)
	}
	m.measured.Store(&Space{Quota: config.Quota})
	m.neighbors.Store(&neighbors{roots: []string{config.Root}})
	m.registerMetrics()
	return m
}

func (m *Monitor) embedded() bool { return m.config.Disk != nil }

// Space is the latest measurement.
func (m *Monitor) Space() Space {
	space := *m.measured.Load()
	space.Shared = m.neighbors.Load().shared
	return space
}

// Run works until ctx ends. It compacts while leads says that this replica does so for all.
func (m *Monitor) Run(ctx context.Context, leads func() bool) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	// Measuring must go on during a compaction, which can take a minute.
	tasks.Go(func() { m.repeat(ctx, "cannot measure etcd's size", m.measure) })
	if m.embedded() {
		tasks.Go(func() {
			m.repeat(ctx, "cannot set disk space aside", func(context.Context) error { return m.config.Disk.KeepReserve() })
		})
	} else {
		tasks.Go(func() { m.repeat(ctx, "cannot tell what else etcd holds", m.surveyIfDue) })
	}
	tasks.Go(func() { m.repeat(ctx, "cannot tell whether etcd is compacted", m.checkHistoryAge) })
	keeper := &compactor{Monitor: m, leads: func() bool { return m.embedded() || leads() }}
	m.repeat(ctx, "cannot keep etcd's size level", keeper.step)
}

func (m *Monitor) repeat(ctx context.Context, failure string, task func(context.Context) error) {
	failures := logging.NewFailureLog(m.config.Log, failure)
	wait.Every(ctx, measureEvery, func() {
		// An etcd that does not answer is reported elsewhere, once.
		if err := task(ctx); ctx.Err() == nil && !etcdclient.Unreachable(err) {
			failures.Report(err)
		}
	})
}

func (m *Monitor) measure(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, etcdclient.Timeout)
	defer cancel()
	status, err := m.maintenance.Status(ctx, "")
	if err != nil {
		return err
	}
	space := &Space{Bytes: status.DbSize, InUse: status.DbSizeInUse, Quota: m.config.Quota, revision: status.Header.Revision}
	if !m.embedded() && status.DbSizeQuota > 0 {
		space.Quota = status.DbSizeQuota
	}
	space.Alarm = slices.ContainsFunc(status.Errors, func(text string) bool { return strings.Contains(text, etcdserverpb.AlarmType_NOSPACE.String()) })
	if m.embedded() {
		space.DiskFree, err = m.config.Disk.Free()
		space.OnDisk = err == nil
	}
	m.measured.Store(space)
	return err
}
