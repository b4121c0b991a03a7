// Package backup copies all of rlsd's data to a file and back, while the service runs.
//
// A backup is etcd's keys and values as they are, so it holds every kind of record
// without knowing any. When etcd cannot give them, a partial backup takes what the
// replica has in memory.
package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/types/known/timestamppb"

	storagev1 "example.com/rlsd/gen/rlsd/storage/v1"
	"example.com/rlsd/internal/etcd/etcdspace"
	"example.com/rlsd/internal/etcd/fence"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/mirror"
	"example.com/rlsd/internal/etcd/record"
)

// The kinds of failure that are the caller's to mend. Any other is etcd's.
var (
	// ErrBadFile is a file that is damaged, cut, or no backup.
	ErrBadFile = errors.New("the file is not a whole backup")
	// ErrRefused is a good file that cannot be restored here.
	ErrRefused = errors.New("nothing was restored")
	// ErrNotEmpty is a restore that would overwrite accounts or rules, and was not told to.
	ErrNotEmpty = errors.New("nothing was restored: the service has accounts or rules, and the restore was not told to replace them")
	// ErrOnlyPartial is a backup that had to be whole, at a time when etcd cannot give its data.
	ErrOnlyPartial = errors.New("no backup was taken, since only a partial one is possible")
)

// Visitor takes one of etcd's keys and its value. It may keep both.
type Visitor = func(key string, value []byte) error

// Config is what a Service needs.
type Config struct {
	Fence   *fence.Fence
	Space   *etcdspace.Monitor
	Replica Replica
	Now     func() time.Time
	Metrics prometheus.Registerer
}

// Replica is the running replica's part in a backup and a restore.
type Replica interface {
	// HasAccountsOrRules reports whether its copy of etcd has any of either.
	HasAccountsOrRules() bool
	// SaveUsage writes every replica's usage to etcd. If it fails, VisitUsage gives what etcd lacks too.
	SaveUsage(context.Context) error
	// VisitUsage gives, from memory, the keys that layout.Usage lists.
	VisitUsage(context.Context, Visitor) error
	// VisitTiers gives, from memory, the other keys that inMemory lists.
	VisitTiers(Visitor) error
	// Restored returns once the replica enforces the restored data, and has recorded the restore.
	Restored(ctx context.Context, summary *storagev1.BackupSummary, reason string) error
}

// inMemory lists the prefixes that a partial backup holds, and its restore replaces.
func inMemory() []string { return append(layout.Usage(), layout.Tiers) }

// Service takes and restores backups.
type Service struct {
	config Config
	etcd   *clientv3.Client
	local  []string
	// lastSaved is the Unix second of the last whole backup, as last read from etcd.
	lastSaved atomic.Int64
}

// New returns a service.
func New(config Config) *Service {
	s := &Service{config: config, etcd: config.Fence.Client(), local: layout.Local()}
	s.registerMetric()
	return s
}

// Take writes a backup's file to out, and keeps summary up to date as it goes.
func (s *Service) Take(ctx context.Context, out io.Writer, summary *storagev1.BackupSummary, allowPartial bool) error {
	etcdLacksUsage := s.config.Replica.SaveUsage(ctx) != nil
	listing, unpin, err := mirror.Pin(ctx, s.etcd)
	if err == nil {
		defer unpin()
	} else if !allowPartial {
		return fmt.Errorf("%w: %w", ErrOnlyPartial, err)
	}
	summary.Taken, summary.Format = timestamppb.New(s.config.Now()), record.Version
	summary.Partial, summary.Dataset = err != nil, s.config.Fence.ID()

	file, err := newWriter(out, summary)
	if err != nil {
		return err
	}
	add := skipping(s.local, file.add)
	replica := s.config.Replica
	switch {
	case summary.GetPartial():
		err = errors.Join(replica.VisitTiers(add), replica.VisitUsage(ctx, add))
	case etcdLacksUsage:
		err = errors.Join(replica.VisitUsage(ctx, add), visitEtcd(ctx, listing, skipping(layout.Usage(), add)))
	default:
		err = visitEtcd(ctx, listing, add)
	}
	if err != nil {
		return fmt.Errorf("the backup was not finished: %w", err)
	}
	return file.finish()
}

// skipping returns a visitor that passes over the keys with these prefixes.
func skipping(prefixes []string, visit Visitor) Visitor {
	return func(key string, value []byte) error {
		if hasAnyPrefix(key, prefixes) {
			return nil
		}
		return visit(key, value)
	}
}

func hasAnyPrefix(key string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}
