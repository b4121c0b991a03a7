package console

import (
	"crypto/sha256"
	"fmt"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// An import takes no expected version, so it is the audit trail that shows
// whether anyone has changed a file's accounts since its dry run.

// auditMark names the newest entry of the audit trail.
func (v *visit) auditMark() (string, error) {
	trail, err := v.api.ListAudit(v.ctx, &adminv1.ListAuditRequest{PageSize: 1})
	if err != nil || len(trail.Entries) == 0 {
		return "", err
	}
	return markOf(trail.Entries[0]), nil
}

func markOf(entry *adminv1.AuditEntry) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%d %q %q %q", entry.Time.GetSeconds(), entry.Actor, entry.Account, entry.Changes)))
}

// changesSince lists the newest few changes to the accounts that came after the mark.
func (v *visit) changesSince(mark string, accounts []*adminv1.Account) (changes []*adminv1.AuditEntry, err error) {
	inFile := make(map[string]bool, len(accounts))
	for _, account := range accounts {
		inFile[account.Id] = true
	}
	for request := (&adminv1.ListAuditRequest{}); ; {
		trail, err := v.api.ListAudit(v.ctx, request)
		if err != nil {
			return nil, err
		}
		for _, entry := range trail.Entries {
			if markOf(entry) == mark || len(changes) == recentChanges {
				return changes, nil
			}
			// A reset of usage changes no record.
			if inFile[entry.Account] && (entry.Before != nil || entry.After != nil) {
				changes = append(changes, entry)
			}
		}
		if request.PageToken = trail.NextPageToken; request.PageToken == "" {
			return changes, nil
		}
	}
}
