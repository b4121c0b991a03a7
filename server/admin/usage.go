package admin

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"connectrpc.com/connect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/adminmsg"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

const (
	defaultTopCount = 10
	maxTopCount     = 1000
	clusterTimeout  = 2 * time.Second
)

func (m *methods) GetUsage(ctx context.Context, request *adminv1.GetUsageRequest) (*adminv1.GetUsageResponse, error) {
	account, err := m.accountView(request.Account, m.now().Unix())
	if err != nil {
		return nil, err
	}
	usage, err := m.usage(ctx, request.Account)
	return &adminv1.GetUsageResponse{Usage: usage, InForce: account.InForce}, err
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
		tx.Audit(&adminv1.AuditEntry{Account: request.Account, Changes: []string{cleared}})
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

func (m *methods) TopUsage(ctx context.Context, request *adminv1.TopUsageRequest) (*adminv1.TopUsageResponse, error) {
	count := cmp.Or(int(request.Count), defaultTopCount)
	if count < 0 || count > maxTopCount {
		return nil, tiers.Invalid("count", "give 1 to %d", maxTopCount)
	}
	var ranked []meter.Summary
	switch request.By {
	case adminv1.Ranking_RANKING_UNSPECIFIED, adminv1.Ranking_RANKING_MINUTE:
		ranked = m.cluster.Busiest(meter.Minute, count)
	case adminv1.Ranking_RANKING_HOUR:
		ranked = m.cluster.Busiest(meter.Hour, count)
	case adminv1.Ranking_RANKING_DAY:
		ranked = m.cluster.Busiest(meter.Day, count)
	case adminv1.Ranking_RANKING_DENIED:
	default:
		return nil, tiers.Invalid("by", "choose minute, hour, day or denied")
	}
	response := &adminv1.TopUsageResponse{}
	for _, account := range ranked {
		grant := m.store.Limits(account.Key, m.now())
		response.Accounts = append(response.Accounts, &adminv1.RankedAccount{
			Account: account.Key, Used: counts(account.Used), Plan: grant.Plan, Limits: adminmsg.Limits(grant.Limits),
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
	limits := m.store.Limits(account, m.now()).Limits
	var remaining meter.Limits
	for window := range meter.Windows {
		remaining[window] = limits.Remaining(window, used[window])
	}
	lastMinute := m.cluster.LastMinute(account)
	return &adminv1.Usage{Used: counts(used), Limits: adminmsg.Limits(limits), Remaining: adminmsg.Limits(remaining), LastMinute: lastMinute[:]}, nil
}

func counts(used [meter.Windows]int64) *adminv1.Counts {
	return &adminv1.Counts{Minute: used[meter.Minute], Hour: used[meter.Hour], Day: used[meter.Day]}
}
