package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"connectrpc.com/connect"

	"example.com/rlsd/cluster"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/tiers"
)

const (
	defaultTopCount = 10
	maxTopCount     = 1000
	clusterTimeout  = 2 * time.Second
)

// GetAccount answers without usage rather than not at all.
func (m *methods) GetAccount(ctx context.Context, request *adminv1.GetAccountRequest) (*adminv1.GetAccountResponse, error) {
	response, err := m.Store.GetAccount(ctx, request)
	if err != nil {
		return nil, err
	}
	response.Usage, _ = m.usage(ctx, request.Account)
	return response, nil
}

func (m *methods) GetUsage(ctx context.Context, request *adminv1.GetUsageRequest) (*adminv1.GetUsageResponse, error) {
	account, err := m.Store.GetAccount(ctx, &adminv1.GetAccountRequest{Account: request.Account})
	if err != nil {
		return nil, err
	}
	usage, err := m.usage(ctx, request.Account)
	return &adminv1.GetUsageResponse{Usage: usage, InForce: account.View.InForce}, err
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
	if err := m.RecordReset(ctx, request, before.Used); err != nil {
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

func (m *methods) TopUsage(ctx context.Context, request *adminv1.TopUsageRequest) (*adminv1.TopUsageResponse, error) {
	count := cmp.Or(int(request.Count), defaultTopCount)
	if count < 0 || count > maxTopCount {
		return nil, connect.NewError(connect.CodeInvalidArgument, fmt.Errorf("count: give 1 to %d", maxTopCount))
	}
	var ranked []cluster.Ranked
	switch request.By {
	case adminv1.Ranking_RANKING_UNSPECIFIED, adminv1.Ranking_RANKING_MINUTE:
		ranked = m.cluster.Busiest(meter.Minute, count)
	case adminv1.Ranking_RANKING_HOUR:
		ranked = m.cluster.Busiest(meter.Hour, count)
	case adminv1.Ranking_RANKING_DAY:
		ranked = m.cluster.Busiest(meter.Day, count)
	case adminv1.Ranking_RANKING_DENIED:
		ranked = m.cluster.MostDenied(ctx, count)
	default:
		return nil, connect.NewError(connect.CodeInvalidArgument, errors.New("by: choose minute, hour, day or denied"))
	}
	response := &adminv1.TopUsageResponse{}
	for _, account := range ranked {
		grant := m.Limits(account.Account, m.now())
		response.Accounts = append(response.Accounts, &adminv1.RankedAccount{
			Account: account.Account, Used: counts(account.Used), Denied: account.Denied, Plan: grant.Plan, Limits: tiers.LimitsMessage(grant.Limits),
		})
	}
	return response, nil
}

func (m *methods) usage(ctx context.Context, account string) (*adminv1.Usage, error) {
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	used, err := m.cluster.Usage(ctx, account)
	if err != nil {
		return nil, connect.NewError(connect.CodeUnavailable, fmt.Errorf("cannot read the account's usage; check the cluster's status: %w", err))
	}
	limits := m.Limits(account, m.now()).Limits
	var remaining meter.Limits
	for window := range meter.Windows {
		remaining[window] = limits.Remaining(window, used[window])
	}
	lastMinute := m.cluster.LastMinute(account)
	return &adminv1.Usage{Used: counts(used), Limits: tiers.LimitsMessage(limits), Remaining: tiers.LimitsMessage(remaining), LastMinute: lastMinute[:]}, nil
}

func counts(used [meter.Windows]int64) *adminv1.Counts {
	return &adminv1.Counts{Minute: used[meter.Minute], Hour: used[meter.Hour], Day: used[meter.Day]}
}
