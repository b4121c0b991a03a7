package replica

import (
	"context"
	"fmt"
	"time"

	storagev1 "example.com/rlsd/gen/rlsd/storage/v1"
	"example.com/rlsd/server/admin/backup"
	"example.com/rlsd/tiers/audit"
	"example.com/rlsd/tiers/rules/stored"
	"example.com/rlsd/tiers/store"
)

const reloadTimeout, reloadCheckEvery = 2 * time.Minute, 100 * time.Millisecond

func (r *Replica) newBackups() *backup.Service {
	backups := backup.New(backup.Config{Fence: r.fence, Space: r.space, Replica: backupPart{r}, Now: r.config.Now, Metrics: r.metrics})
	r.runAfter(r.fence.Opened(), backups.Run)
	return backups
}

// backupPart is the replica as backup.Replica.
type backupPart struct{ *Replica }

func (r backupPart) HasAccountsOrRules() bool {
	for range stored.Domains.All(r.tiers.State()) {
		return true
	}
	return r.tiers.Accounts() > 0
}

func (r backupPart) SaveUsage(ctx context.Context) error { return r.cluster.SaveAllUsage(ctx) }

func (r backupPart) VisitUsage(ctx context.Context, visit backup.Visitor) error {
	return r.cluster.BackupUsage(ctx, visit)
}

func (r backupPart) VisitTiers(visit backup.Visitor) error {
	for key, value := range r.tiers.State().Records() {
		if err := visit(key, []byte(value)); err != nil {
			return err
		}
	}
	return nil
}

func (r backupPart) Restored(ctx context.Context, summary *storagev1.BackupSummary, reason string) error {
	ctx, cancel := context.WithTimeout(ctx, reloadTimeout)
	defer cancel()
	for !r.isReady() || r.tiers.Mirror().Sync(ctx) != nil || r.cluster.Sync(ctx) != nil {
		select {
		case <-ctx.Done():
			return fmt.Errorf("the backup was restored, but this replica has not loaded it yet; see its log: %w", ctx.Err())
		case <-time.After(reloadCheckEvery):
		}
	}
	change := fmt.Sprintf("+ the backup of %s (accounts: %d, partial: %t)", summary.GetTaken().AsTime().Format(time.RFC3339), summary.GetAccounts(), summary.GetPartial())
	_, err := r.tiers.Write(ctx, store.Intent{Action: "backup.restore", Reason: reason, Urgent: true}, func(tx *store.Tx) error {
		tx.Audit(audit.Lines("", change))
		return nil
	})
	if err != nil {
		return fmt.Errorf("the backup was restored, but the audit trail may not say so: %w", err)
	}
	return nil
}
