package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"connectrpc.com/connect"

	"example.com/rlsd/cluster/history"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/reports"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/audit"
	"example.com/rlsd/tiers/store"
)

const clusterTimeout = 2 * time.Second

func (m *methods) reports() reports.Reports {
	return reports.Reports{Counters: m.cluster, Limits: m.store.Limits, Now: m.now()}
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
	if err := tiers.CheckAccountID(request.Account); err != nil {
		return nil, err
	}
	before, err := m.usage(ctx, request.Account)
	if err != nil {
		return nil, err
	}
	_, err = m.store.Write(ctx, intent("usage.reset", request), func(tx *store.Tx) error {
		cleared := fmt.Sprintf("- usage: %d this minute, %d this hour, %d today", before.Used.GetMinute(), before.Used.GetHour(), before.Used.GetDay())
		tx.Audit(audit.Lines(request.Account, cleared))
		return nil
	})
	if err != nil {
		return nil, err
	}
	if !request.DryRun {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), clusterTimeout)
		defer cancel()
		if err := m.cluster.Reset(ctx, request.Account); err != nil {
			return nil, connect.NewError(connect.CodeUnavailable, fmt.Errorf("the reset is in the audit trail but may not have happened; try again: %w", err))
		}
	}
	return &adminv1.ResetUsageResponse{Before: before}, nil
}

func (m *methods) TopUsage(_ context.Context, request *adminv1.TopUsageRequest) (*adminv1.TopUsageResponse, error) {
	return m.reports().Top(request)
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
	return historyError(m.reports().WriteCSV(ctx, request, csvStream{stream}))
}

func historyError(err error) error {
	if errors.Is(err, history.ErrUnreachable) {
		return connect.NewError(connect.CodeUnavailable, err)
	}
	return err
}

// csvStream sends each write as one message.
type csvStream struct {
	*connect.ServerStream[adminv1.ExportUsageHistoryResponse]
}

func (s csvStream) Write(part []byte) (int, error) {
	return len(part), s.Send(&adminv1.ExportUsageHistoryResponse{Csv: part})
}

func (m *methods) usage(ctx context.Context, account string) (*adminv1.Usage, error) {
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	used, err := m.reports().Account(ctx, account)
	if err != nil {
		return nil, connect.NewError(connect.CodeUnavailable, fmt.Errorf("cannot read the account's usage; check the cluster's status: %w", err))
	}
	return used, nil
}
