package admin

import (
	"context"

	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	auditv1 "example.com/rlsd/gen/rlsd/audit/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/oldformat"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/audit"
	"example.com/rlsd/tiers/store"
)

func (m *methods) ListAudit(ctx context.Context, request *adminv1.ListAuditRequest) (*adminv1.ListAuditResponse, error) {
	response, err := m.listAudit(ctx, request)
	if err != nil || request.Account == "" || len(response.Entries) > 0 || response.NextPageToken != "" {
		return response, err
	}
	// Ids that differ in letter case are different accounts. So the id is tried in another case only
	// if nothing is found for it as it was given.
	id, found := m.store.State().AccountInAnyCase(request.Account)
	if !found || id == request.Account {
		return response, nil
	}
	respelt := proto.CloneOf(request)
	respelt.Account = id
	return m.listAudit(ctx, respelt)
}

func (m *methods) listAudit(ctx context.Context, request *adminv1.ListAuditRequest) (*adminv1.ListAuditResponse, error) {
	page, err := adminmsg.NewPage(request.PageSize, request.PageToken)
	if err != nil {
		return nil, err
	}
	query, err := auditQuery(request)
	if err != nil {
		return nil, err
	}
	query.Start = audit.Position{Batch: page.Start.Name, Index: page.Start.Index}
	response, state := &adminv1.ListAuditResponse{}, m.store.State()
	next, err := m.store.Trail().List(ctx, query, func(listed audit.Listed) bool {
		if page.Full() {
			return false
		}
		entry := adminmsg.AuditEntry(listed.Entry)
		oldformat.CompleteAuditEntry(entry, listed.Entry)
		entry.ImportId, entry.Import = listed.ImportID, adminmsg.ImportSummary(listed.Import)
		if entry.Account != "" {
			account, _ := state.Account(entry.Account)
			entry.TimeZone = adminmsg.ZoneOf(state.Catalog, account)
		}
		adminmsg.AddToPage(page, &response.Entries, entry)
		return true
	})
	if next != nil {
		response.NextPageToken = adminmsg.Cursor{Name: next.Batch, Index: next.Index}.Token()
	}
	return response, err
}

func auditQuery(request *adminv1.ListAuditRequest) (audit.Query, error) {
	var check tiers.Checker
	query := audit.Query{
		Account: request.Account, Actor: request.Actor, Action: request.Action, ImportID: request.ImportId, FoldImports: request.FoldImports,
		From: adminmsg.ReadSecond(&check, "from", request.From), Until: adminmsg.ReadSecond(&check, "until", request.Until),
	}
	check.Span(query.From, query.Until)
	if request.Account != "" {
		check.AccountID(request.Account)
	} else if request.ImportId != "" {
		check.Name("import_id", request.ImportId)
	}
	return query, check.Err()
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
		pruned := &auditv1.Field{Name: "entries before", Value: &auditv1.Field_Time{Time: request.Before}}
		tx.Audit(&auditv1.Entry{Before: audit.Described("audit", "", pruned)})
		return nil
	})
	if err != nil {
		return nil, err
	}
	pruned, err := m.store.Trail().Prune(ctx, before, request.DryRun)
	return &adminv1.PruneAuditResponse{Entries: pruned}, err
}
