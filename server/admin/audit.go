package admin

import (
	"context"

	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/audit/change"
	"example.com/rlsd/tiers/store"
)

func (m *methods) ListAudit(ctx context.Context, request *adminv1.ListAuditRequest) (*adminv1.ListAuditResponse, error) {
	response, err := m.store.Trail().List(ctx, request)
	if err != nil || request.Account == "" || len(response.Entries) > 0 || response.NextPageToken != "" {
		return response, err
	}
	// Ids that differ in case are different accounts, so another case is tried only for an id that means nothing as it is.
	id, found := m.store.State().AccountInAnyCase(request.Account)
	if !found || id == request.Account {
		return response, nil
	}
	respelt := proto.CloneOf(request)
	respelt.Account = id
	return m.store.Trail().List(ctx, respelt)
}

// PruneAudit is recorded first, so that the trail has no gap without an explanation.
func (m *methods) PruneAudit(ctx context.Context, request *adminv1.PruneAuditRequest) (*adminv1.PruneAuditResponse, error) {
	var check tiers.Checker
	before := adminmsg.ReadSecond(&check, "before", request.Before)
	if request.Before == nil || before > m.now().Unix() {
		check.Fault("before", "give a time that has passed")
	}
	if check.Failed() {
		return nil, check.Err()
	}
	urgent := intent("audit.prune", request)
	urgent.Urgent = true
	_, err := m.store.Write(ctx, urgent, func(tx *store.Tx) error {
		pruned := &adminv1.FieldChange{Field: "entries before", Before: change.Time(request.Before)}
		tx.Audit(&adminv1.AuditEntry{Details: []*adminv1.Change{{Kind: "audit", Type: change.Removed, Fields: []*adminv1.FieldChange{pruned}}}})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return m.store.Trail().Prune(ctx, before, request.DryRun)
}
