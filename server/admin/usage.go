package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"connectrpc.com/connect"

	"example.com/rlsd/cluster/history"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/denials"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/reports"
	"example.com/rlsd/server/admin/throttling"
	"example.com/rlsd/tiers/audit"
	"example.com/rlsd/tiers/store"
)

const clusterTimeout = 2 * time.Second

func (m *methods) reports() reports.Reports {
	return reports.Reports{Counters: m.cluster, Store: m.store, Now: m.now()}
}

func (m *methods) GetUsage(ctx context.Context, request *adminv1.GetUsageRequest) (*adminv1.GetUsageResponse, error) {
	account, err := m.accountView(request.Account, m.now().Unix())
	if err != nil {
		return nil, err
	}
	used, err := m.usage(ctx, request.Account)
	return &adminv1.GetUsageResponse{Usage: used, InForce: account.InForce}, err
}

// ResetUsage writes the audit entry first, so that no reset goes unrecorded.
func (m *methods) ResetUsage(ctx context.Context, request *adminv1.ResetUsageRequest) (*adminv1.ResetUsageResponse, error) {
	reset, err := m.reports().NewReset(request)
	if err != nil {
		return nil, err
	}
	before, err := m.usage(ctx, request.Account)
	if err != nil {
		return nil, err
	}
	response, err := askOwner(ctx, "cannot read the account's usage; check the cluster's status", reset.Preview)
	if err != nil {
		return nil, err
	}
	_, err = m.store.Write(ctx, intent("usage.reset", request), func(tx *store.Tx) error {
		lines := adminmsg.ClearedLines(response)
		for i := range lines {
			lines[i] = "- usage: " + lines[i]
		}
		tx.Audit(audit.Lines(request.Account, lines...))
		return nil
	})
	if err == nil && !request.DryRun {
		response, err = askOwner(context.WithoutCancel(ctx), "the reset is in the audit trail but may not have happened; try again", reset.Apply)
	}
	if err != nil {
		return nil, err
	}
	response.Before = before
	return response, nil
}

func (m *methods) TopUsage(ctx context.Context, request *adminv1.TopUsageRequest) (*adminv1.TopUsageResponse, error) {
	report := m.reports()
	if request.By != adminv1.Ranking_RANKING_THROTTLED {
		return report.Top(ctx, request)
	}
	records, silent := m.throttling.Records(ctx, denials.Query{})
	report.Denials = throttling.ByAccount(records, request.Meter)
	response, err := report.Top(ctx, request)
	if err != nil {
		return nil, err
	}
	response.SilentReplicas = silent
	for _, account := range response.Accounts {
		account.RecentDenials = m.throttling.Describe(ctx, report.Denials[account.Account])
	}
	return response, nil
}

func (m *methods) GetUsageHistory(ctx context.Context, request *adminv1.GetUsageHistoryRequest) (*adminv1.GetUsageHistoryResponse, error) {
	response, err := m.reports().History(ctx, request)
	return response, historyError(err)
}

func (m *methods) ListOftenLimited(ctx context.Context, request *adminv1.ListOftenLimitedRequest) (*adminv1.ListOftenLimitedResponse, error) {
	response, err := m.reports().OftenLimited(ctx, request)
	return response, historyError(err)
}

func (m *methods) ExportUsageHistory(ctx context.Context, request *adminv1.ExportUsageHistoryRequest, stream *connect.ServerStream[adminv1.ExportUsageHistoryResponse]) error {
	return m.writeUsageHistory(ctx, request, stream.Conn())
}

func (m *methods) writeUsageHistory(ctx context.Context, request *adminv1.ExportUsageHistoryRequest, conn connect.StreamingHandlerConn) error {
	return historyError(m.reports().WriteCSV(ctx, request, csvStream{conn}))
}

func historyError(err error) error {
	if errors.Is(err, history.ErrUnreachable) {
		return connect.NewError(connect.CodeUnavailable, err)
	}
	return err
}

// csvStream sends each write as one message.
type csvStream struct{ connect.StreamingHandlerConn }

func (s csvStream) Write(part []byte) (int, error) {
	return len(part), s.Send(&adminv1.ExportUsageHistoryResponse{Csv: part})
}

func (m *methods) usage(ctx context.Context, account string) (*adminv1.Usage, error) {
	return askOwner(ctx, "cannot read the account's usage; check the cluster's status", func(ctx context.Context) (*adminv1.Usage, error) {
		usage, err := m.reports().Account(ctx, account)
		if err != nil {
			return nil, err
		}
		records, silent := m.throttling.Records(ctx, denials.Query{Account: counters.AccountKey(account)})
		usage.RecentDenials, usage.SilentReplicas = m.throttling.Describe(ctx, records), silent
		return usage, nil
	})
}

// askOwner runs something that needs an account's owner, and words its failure.
func askOwner[Answer any](ctx context.Context, failure string, ask func(context.Context) (*Answer, error)) (*Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	answer, err := ask(ctx)
	if err != nil {
		return nil, connect.NewError(connect.CodeUnavailable, fmt.Errorf("%s: %w", failure, err))
	}
	return answer, nil
}
