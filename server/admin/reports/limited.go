package reports

import (
	"cmp"
	"context"
	"strings"

	"example.com/rlsd/cluster/history"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/internal/rank"
)

const (
	usualRecentDays  = 7
	maxRecentDays    = 31
	usualLimitedDays = 3
)

// OftenLimited lists the accounts that were denied, or would have been, on several recent days.
func (r Reports) OftenLimited(ctx context.Context, request *adminv1.ListOftenLimitedRequest) (*adminv1.ListOftenLimitedResponse, error) {
	days, err := pageSize("days", request.Days, usualRecentDays, maxRecentDays)
	if err != nil {
		return nil, err
	}
	minDays, err := pageSize("min_days", request.MinDays, min(usualLimitedDays, days), days)
	if err != nil {
		return nil, err
	}
	count, err := TopCount(request.Count)
	if err != nil {
		return nil, err
	}
	limited := map[string]*adminv1.LimitedAccount{}
	q := history.Query{First: history.DayOf(r.Now.Unix()) - history.Day(days) + 1, Last: history.LatestDay(r.Now.Unix()), OnlyDenied: true}
	var previous history.Row
	err = r.Counters.Archive().Each(ctx, r.Counters.Ledger(), q, func(row history.Row) error {
		if limited[row.Account] == nil {
			limited[row.Account] = &adminv1.LimitedAccount{Account: row.Account}
		}
		account := limited[row.Account]
		if row.Day != previous.Day || row.Account != previous.Account {
			account.Days++
		}
		// The row for requests counts every denied call, whichever meter denied it.
		if row.Meter == quota.Requests {
			account.Denied += row.Denied
			account.ShadowDenied += row.ShadowDenied
		}
		previous = row
		return nil
	})
	if err != nil {
		return nil, err
	}
	worst := rank.NewFirst(count, func(a, b *adminv1.LimitedAccount) int {
		return cmp.Or(cmp.Compare(b.Days, a.Days), cmp.Compare(b.Denied+b.ShadowDenied, a.Denied+a.ShadowDenied), strings.Compare(a.Account, b.Account))
	})
	for id, account := range limited {
		if int(account.Days) >= minDays && id != history.Others {
			worst.Add(account)
		}
	}
	response := &adminv1.ListOftenLimitedResponse{Accounts: worst.Sorted()}
	for _, account := range response.Accounts {
		account.Plan = r.grant(account.Account).Plan
	}
	return response, nil
}
