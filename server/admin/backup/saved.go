package backup

import (
	"context"
	"fmt"
	"time"

	storagev1 "example.com/rlsd/gen/rlsd/storage/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/internal/gauge"
	"example.com/rlsd/internal/wait"
)

// readLastSavedEvery is how soon a replica learns of a backup that was taken through another.
const readLastSavedEvery = time.Minute

// NoteSaved records in etcd that a whole backup is safely stored.
func (s *Service) NoteSaved(ctx context.Context, summary *storagev1.BackupSummary) error {
	// A date far in the future is refused, because it would silence the alert on old backups until that date.
	if summary.GetPartial() || summary.GetTaken() == nil || summary.GetTaken().AsTime().After(s.config.Now().Add(time.Hour)) {
		return fmt.Errorf("%w: its summary is partial, or has no time in the past", ErrBadFile)
	}
	value, err := record.Encode(summary)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, etcdclient.LongTimeout)
	defer cancel()
	if _, err := s.etcd.Put(ctx, layout.LastBackup, string(value)); err != nil {
		return fmt.Errorf("write to etcd: %w", err)
	}
	s.lastSaved.Store(summary.GetTaken().GetSeconds())
	return nil
}

// Run keeps the metric of the last backup current until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	for {
		s.readLastSaved(ctx)
		if !wait.Sleep(ctx, readLastSavedEvery) {
			return nil
		}
	}
}

// readLastSaved keeps the last known time if etcd does not answer, or has lost the key.
func (s *Service) readLastSaved(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, etcdclient.Timeout)
	defer cancel()
	found, err := s.etcd.Get(ctx, layout.LastBackup)
	var summary storagev1.BackupSummary
	if err == nil && len(found.Kvs) > 0 && record.Decode(found.Kvs[0].Value, &summary) == nil {
		s.lastSaved.Store(summary.GetTaken().GetSeconds())
	}
}

func (s *Service) registerMetric() {
	gauge.Number(s.config.Metrics, "rlsd_last_backup_timestamp_seconds", "When the last whole backup was taken, or 0 if none was.", s.lastSaved.Load)
}
