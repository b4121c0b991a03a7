package reports

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"example.com/rlsd/cluster/history"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/internal/rank"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/limiter"
	"example.com/rlsd/tiers"
)

const (
	usualTopCount = 10
	maxTopCount   = 1000
	// maxTopPage is large because each page of a ranking of accounts goes through all of them.
	maxTopPage = 10_000
)

// TopCount checks how long a ranking is asked to be, where 0 means the usual length.
func TopCount(requested int32) (int, error) {
	return pageSize("count", requested, usualTopCount, maxTopCount)
}

// scored is an account's place in a ranking.
type scored struct {
	account string
	score   float64
}

func highestFirst(a, b scored) int {
	return cmp.Or(cmp.Compare(b.score, a.score), strings.Compare(a.account, b.account))
}

// windowOf returns the window that a ranking is by, if it is by one.
func windowOf(by adminv1.Ranking) (quota.Window, bool) {
	window, found := map[adminv1.Ranking]quota.Window{
		adminv1.Ranking_RANKING_SECOND: quota.Second, adminv1.Ranking_RANKING_MINUTE: quota.Minute, adminv1.Ranking_RANKING_HOUR: quota.Hour,
		adminv1.Ranking_RANKING_DAY: quota.Day, adminv1.Ranking_RANKING_MONTH: quota.Month, adminv1.Ranking_RANKING_YEAR: quota.Year,
	}[by]
	return window, found
}

// Top lists a page of a ranking, by this replica's copy of the counters.
func (r Reports) Top(ctx context.Context, request *adminv1.TopUsageRequest) (*adminv1.TopUsageResponse, error) {
	count, err := pageSize("count", request.Count, usualTopCount, maxTopPage)
	if err != nil {
		return nil, err
	}
	meter, err := readMeter(request.Meter)
	if err != nil {
		return nil, err
	}
	after := scored{score: math.Inf(1)}
	if request.PageToken != "" {
		after.score, after.account, err = readPageToken(request.PageToken, func(text string) (float64, error) { return strconv.ParseFloat(text, 64) })
		if err != nil {
			return nil, err
		}
	}
	response, page, search := &adminv1.TopUsageResponse{}, rank.NewFirst(count+1, highestFirst), strings.ToLower(request.Search)
	wanted := func(account string) bool { return search == "" || strings.Contains(strings.ToLower(account), search) }
	err = r.score(request, meter, wanted, func(s scored) {
		if s.score <= 0 || !wanted(s.account) || request.UnregisteredOnly && r.grant(s.account).Registered {
			return
		}
		response.Total++
		if highestFirst(after, s) < 0 {
			page.Add(s)
		}
	})
	if err != nil {
		return nil, err
	}
	// Taking the ledger drains the counters under the journal's lock, so it is taken once for the page.
	ranked, ledger := page.Sorted(), r.Counters.Ledger()
	var size int
	for i, s := range ranked {
		if i == count || size >= adminmsg.MaxPageBytes {
			response.NextPageToken = pageToken(strconv.FormatFloat(ranked[i-1].score, 'g', -1, 64), ranked[i-1].account)
			break
		}
		response.Accounts = append(response.Accounts, r.Describe(ctx, ledger, s.account, meter, request.By))
		size += proto.Size(response.Accounts[i])
	}
	return response, nil
}

// score visits the accounts that may be in a ranking. One that scores 0 is not. It may leave out those that are not wanted.
func (r Reports) score(request *adminv1.TopUsageRequest, meter string, wanted func(account string) bool, visit func(scored)) error {
	by, over := request.By, request.OverPercent
	if by == adminv1.Ranking_RANKING_UNSPECIFIED && over == 0 {
		by = adminv1.Ranking_RANKING_MINUTE
	}
	window, byWindow := windowOf(by)
	var grant tiers.Grant
	// eachDenied visits the accounts that have a denial on their present day, with that day's total.
	eachDenied := func(score func(today history.Tally) int64) {
		ledger, seen := r.Counters.Ledger(), map[string]bool{history.Others: true}
		ledger.EachDenied(func(row history.Row) {
			if row.Meter == meter && !seen[row.Account] {
				seen[row.Account] = true
				r.Store.ReadGrant(&grant, row.Account, r.Now)
				visit(scored{row.Account, float64(score(r.today(ledger, row.Account, meter, grant.Calendar)))})
			}
		})
	}
	switch {
	case over < 0 || math.IsNaN(over):
		return tiers.Invalid("over_percent", "give a percentage above 0, such as 80")
	case over > 0 && !byWindow && by != adminv1.Ranking_RANKING_UNSPECIFIED:
		return tiers.Invalid("over_percent", "it goes with a window, and not with a ranking by denials")
	case over > 0:
		r.Counters.Table().EachMeter(r.Now.Unix(), func(s counters.Summary) {
			if counters.MeterOf(s.Key) != meter {
				return
			}
			account := counters.AccountOf(s.Key)
			r.Store.ReadGrant(&grant, account, r.Now)
			if percent := percentUsed(grant.Limits.Of(meter), s.Used, by); percent >= over {
				visit(scored{account, percent})
			}
		})
	case byWindow:
		r.Counters.Table().EachInWindow(meter, window, r.Now.Unix(), wanted, func(account string, used int64) { visit(scored{account, float64(used)}) })
	case by == adminv1.Ranking_RANKING_DENIED:
		eachDenied(func(today history.Tally) int64 { return today.Denied })
	case by == adminv1.Ranking_RANKING_SHADOW_DENIED:
		eachDenied(func(today history.Tally) int64 { return today.ShadowDenied })
	case by == adminv1.Ranking_RANKING_THROTTLED:
		for account, records := range r.Denials {
			var count int64
			for _, record := range records {
				count += record.Count
			}
			visit(scored{account, float64(count)})
		}
	default:
		return tiers.Invalid("by", "choose a window, denied, shadow_denied or throttled")
	}
	return nil
}

// percentUsed is of what a ranking's window includes, or else the account's fullest.
func percentUsed(limits quota.Limits, used counters.Totals, by adminv1.Ranking) float64 {
	limit, _ := used.Fullest(limits)
	if window, found := windowOf(by); found {
		limit = quota.Limit{Window: window, Amount: quota.Unlimited}
		if at := slices.IndexFunc(limits, func(l quota.Limit) bool { return l.Window == window }); at >= 0 {
			limit = limits[at]
		}
	}
	if limit.Window == 0 {
		return 0
	}
	// Scaling the whole number first keeps 57 of 100 from coming out a hair under 57%.
	return limit.Share(100 * used.In(limit.Window))
}

// next is how this replica's copy would answer an account that asked for one more unit of a meter.
func (r Reports) next(account, meter string, grant tiers.Grant) *counters.Call {
	request := counters.Request{
		Key: counters.MeterKey(account, "", meter), Limits: grant.Limits.Of(meter),
		Periods: grant.Calendar.Periods(r.Now.Unix()), Kind: counters.Look, Cost: 1,
	}
	decision := r.Counters.Table().Decide(&request, r.Now.Unix())
	return &counters.Call{Requests: []counters.Request{request}, Decisions: []counters.Decision{decision}, Denied: !decision.Allowed}
}

// Describe is an account's entry in a ranking of a meter.
func (r Reports) Describe(ctx context.Context, ledger *history.Ledger, account, meter string, by adminv1.Ranking) *adminv1.RankedAccount {
	grant := r.grant(account)
	used := r.Counters.Table().Used(counters.MeterKey(account, "", meter), r.Now.Unix())
	today := r.today(ledger, account, meter, grant.Calendar)
	return &adminv1.RankedAccount{
		Account: account, Plan: grant.Plan, Registered: grant.Registered, Limits: adminmsg.Limits(grant.Limits),
		Used: adminmsg.Counts(used), Percent: percentUsed(grant.Limits.Of(meter), used, by),
		RetryAfterSeconds: limiter.Wait(ctx, r.Store, r.Counters, r.next(account, meter, grant), r.Now),
		Denied:            today.Denied, ShadowDenied: today.ShadowDenied,
	}
}
