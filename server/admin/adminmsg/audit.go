package adminmsg

import (
	"cmp"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	auditv1 "example.com/rlsd/gen/rlsd/audit/v1"
	"example.com/rlsd/server/admin/change"
	"example.com/rlsd/tiers"
)

// AuditEntry converts an entry of the audit trail, and works out its details and lines from before and after.
func AuditEntry(stored *auditv1.Entry) *adminv1.AuditEntry {
	entry := &adminv1.AuditEntry{
		Time: stored.Time, Actor: stored.Actor, Action: stored.Action, Account: stored.Account, Reason: stored.Reason,
		Before: auditSubject(stored.Account, stored.Before), After: auditSubject(stored.Account, stored.After),
	}
	if key := stored.After.GetKey(); key != nil {
		entry.Details = change.OfAccount(nil, &adminv1.Account{Keys: []*adminv1.Key{Key(key)}})
	}
	if cmp.Or(stored.After, stored.Before).GetDescription() != nil {
		entry.Details = append(entry.Details, describedChange(stored))
	}
	entry.Details = append(entry.Details, change.Between(entry.Before, entry.After)...)
	entry.Changes = append(append(entry.Changes, stored.Lines...), change.Style{}.Lines(entry.Details)...)
	return entry
}

// ImportSummary converts what an import has done, or nil.
func ImportSummary(s *auditv1.ImportSummary) *adminv1.ImportSummary {
	if s == nil {
		return nil
	}
	return &adminv1.ImportSummary{Created: s.Created, Updated: s.Updated, Removed: s.Removed, Source: s.Source, FileName: s.FileName}
}

// auditSubject is nil for the kinds that the API shows only in an entry's details.
func auditSubject(account string, stored *auditv1.Subject) *adminv1.Subject {
	switch kind := stored.GetKind().(type) {
	case *auditv1.Subject_Account:
		return AccountSubject(account, kind.Account)
	case *auditv1.Subject_Plan:
		return PlanSubject(&tiers.Plan{Name: stored.Name, Limits: tiers.PlanLimits(kind.Plan), Rank: kind.Plan.Rank, Version: stored.Version})
	case *auditv1.Subject_Token:
		return TokenSubject(stored.Name, kind.Token)
	case *auditv1.Subject_Settings:
		return SettingsSubject(tiers.SettingsOf(kind.Settings))
	}
	return nil
}

// describedChange is for a thing that the trail only describes, which is either added or removed.
func describedChange(stored *auditv1.Entry) *adminv1.Change {
	subject := cmp.Or(stored.After, stored.Before)
	described := &adminv1.Change{Kind: subject.GetDescription().Kind, Id: subject.Name, Type: change.Added}
	if stored.After == nil {
		described.Type = change.Removed
	}
	for _, field := range subject.GetDescription().Fields {
		value := change.Text(field.GetText())
		if field.GetTime() != nil {
			value = change.Time(field.GetTime())
		}
		changed := &adminv1.FieldChange{Field: field.Name, After: value}
		if stored.After == nil {
			changed.Before, changed.After = value, nil
		}
		described.Fields = append(described.Fields, changed)
	}
	return described
}
