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
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/dataset"
	"example.com/rlsd/internal/etcdclient"
	"example.com/rlsd/internal/etcdspace"
	"example.com/rlsd/internal/mirror"
	"example.com/rlsd/internal/record"
)

// The kinds of failure that are the caller's to mend. Any other is etcd's.
var (
	// ErrBadFile is a file that is damaged, cut, or no backup.
	ErrBadFile = errors.New("the file is not a whole backup")
	// ErrRefused is a good file that cannot be restored here.
	ErrRefused = errors.New("nothing was restored")
	// ErrNotEmpty is a restore that would overwrite accounts or rules, and was not told to.
	ErrNotEmpty = errors.New("nothing was restored: the service has accounts or rules, and the restore was not told to replace them")
)

// Visitor takes one of etcd's keys and its value. It may keep both.
type Visitor = func(key string, value []byte) error

// Config is what a Service needs.
type Config struct {
	Dataset *dataset.Dataset
	Space   *etcdspace.Monitor
	Replica Replica
	Now     func() time.Time
}

// Replica is the running replica's part in a backup and a restore.
type Replica interface {
	// HasAccountsOrRules reports whether its copy of etcd has any of either.
	HasAccountsOrRules() bool
	// FlushUsage writes to etcd the usage that is still in memory only.
	FlushUsage(context.Context) error
	// VisitMemory gives the keys under the prefixes that inMemory lists.
	VisitMemory(context.Context, Visitor) error
	// Restored returns once the replica enforces the restored data, and has recorded the restore.
	Restored(ctx context.Context, summary *adminv1.BackupSummary, reason string) error
}

// inMemory lists the prefixes that a partial backup holds, and its restore replaces.
func inMemory() []string {
	return []string{etcdclient.Root + "cluster/", etcdclient.Root + "snapshots/", etcdclient.Root + "tiers/", etcdclient.Root + "writers/"}
}

// Service takes and restores backups.
type Service struct {
	config Config
	etcd   *clientv3.Client
	local  []string
}

// New returns a service.
func New(config Config) *Service {
	return &Service{config: config, etcd: config.Dataset.Client(), local: dataset.Local()}
}

// Take writes a backup's file to out, and keeps summary up to date as it goes.
func (s *Service) Take(ctx context.Context, out io.Writer, summary *adminv1.BackupSummary) error {
	flushCtx, cancel := context.WithTimeout(ctx, etcdclient.Timeout)
	defer cancel()
	_ = s.config.Replica.FlushUsage(flushCtx) // If etcd is down or full, the pin finds that too.
	listing, unpin, err := mirror.Pin(ctx, s.etcd)
	if err == nil {
		defer unpin()
	}
	summary.Taken, summary.Format = timestamppb.New(s.config.Now()), record.Version
	summary.Partial, summary.Dataset = err != nil, s.config.Dataset.ID()

	file, err := newWriter(out, summary)
	if err != nil {
		return err
	}
	add := func(key string, value []byte) error {
		if hasAnyPrefix(key, s.local) {
			return nil
		}
		return file.add(key, value)
	}
	if summary.GetPartial() {
		err = s.config.Replica.VisitMemory(ctx, add)
	} else {
		err = visitEtcd(ctx, listing, add)
	}
	if err != nil {
		return fmt.Errorf("the backup was not finished: %w", err)
	}
	return file.finish()
}

func hasAnyPrefix(key string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}
