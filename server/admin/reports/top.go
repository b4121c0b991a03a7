package reports

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"example.com/rlsd/cluster/history"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/internal/rank"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
)

const (
	usualTopCount = 10
	maxTopCount   = 1000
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
func windowOf(by adminv1.Ranking) (meter.Window, bool) {
	window, found := map[adminv1.Ranking]meter.Window{
		adminv1.Ranking_RANKING_SECOND: meter.Second, adminv1.Ranking_RANKING_MINUTE: meter.Minute, adminv1.Ranking_RANKING_HOUR: meter.Hour,
		adminv1.Ranking_RANKING_DAY: meter.Day, adminv1.Ranking_RANKING_MONTH: meter.Month,
	}[by]
	return window, found
}

// Top lists a page of a ranking, by this replica's copy of the counters.
func (r Reports) Top(request *adminv1.TopUsageRequest) (*adminv1.TopUsageResponse, error) {
	count, err := TopCount(request.Count)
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
	err = r.score(request, func(s scored) {
		if s.score <= 0 || search != "" && !strings.Contains(strings.ToLower(s.account), search) ||
			request.UnregisteredOnly && r.Limits(s.account, r.Now).Registered {
			return
		}
		if response.Total++; highestFirst(after, s) < 0 {
			page.Add(s)
		}
	})
	if err != nil {
		return nil, err
	}
	ranked := page.Sorted()
	if len(ranked) > count {
		ranked = ranked[:count]
		response.NextPageToken = pageToken(strconv.FormatFloat(ranked[count-1].score, 'g', -1, 64), ranked[count-1].account)
	}
	ledger := r.Counters.Ledger()
	for _, s := range ranked {
		response.Accounts = append(response.Accounts, r.describe(s.account, ledger.Tally(r.today(), s.account), request.By))
	}
	return response, nil
}

// score visits the accounts that may be in a ranking. One that scores 0 is not.
func (r Reports) score(request *adminv1.TopUsageRequest, visit func(scored)) error {
	by, over := request.By, request.OverPercent
	if by == adminv1.Ranking_RANKING_UNSPECIFIED && over == 0 {
		by = adminv1.Ranking_RANKING_MINUTE
	}
	window, byWindow := windowOf(by)
	eachCounter := func(score func(meter.Summary) float64) {
		r.Counters.Table().EachAccount(r.Now.Unix(), func(s meter.Summary) { visit(scored{s.Key, score(s)}) })
	}
	eachTally := func(score func(history.Row) int64) {
		r.Counters.Ledger().Each(r.today(), func(row history.Row) {
			if row.Account != history.Others {
				visit(scored{row.Account, float64(score(row))})
			}
		})
	}
	switch {
	case over < 0 || math.IsNaN(over):
		return tiers.Invalid("over_percent", "give a percentage above 0, such as 80")
	case over > 0 && !byWindow && by != adminv1.Ranking_RANKING_UNSPECIFIED:
		return tiers.Invalid("over_percent", "it goes with a window, and not with a ranking by denials")
	case over > 0:
		eachCounter(func(s meter.Summary) float64 {
			if percent := percentUsed(r.Limits(s.Key, r.Now).Limits, s.Used, by); percent >= over {
				return percent
			}
			return 0
		})
	case byWindow:
		eachCounter(func(s meter.Summary) float64 { return float64(s.Used[window]) })
	case by == adminv1.Ranking_RANKING_DENIED:
		eachTally(func(row history.Row) int64 { return row.Denied })
	case by == adminv1.Ranking_RANKING_SHADOW_DENIED:
		eachTally(func(row history.Row) int64 { return row.ShadowDenied })
	case by == adminv1.Ranking_RANKING_THROTTLED:
		eachTally(func(row history.Row) int64 {
			if row.Denied == 0 {
				return 0
			}
			if grant := r.Limits(row.Account, r.Now); grant.Shadow || r.next(row.Account, grant.Limits).Allowed {
				return 0
			}
			return row.Denied
		})
	default:
		return tiers.Invalid("by", "choose a window, denied, shadow_denied or throttled")
	}
	return nil
}

// percentUsed is of the limit in a ranking's window, or else in the account's fullest.
func percentUsed(granted quota.Limits, used [meter.Windows]int64, by adminv1.Ranking) float64 {
	limits := meter.FromQuota(granted)
	window, found := windowOf(by)
	if !found {
		window, _ = limits.Fullest(used)
	}
	// Scaling the whole number first keeps 57 of 100 from coming out a hair under 57%.
	return limits.Share(window, 100*used[window])
}

// next is how this replica's copy would answer an account's next request.
func (r Reports) next(account string, limits quota.Limits) meter.Decision {
	return r.Counters.Table().Decide(&meter.Request{Key: account, Limits: meter.FromQuota(limits), Kind: meter.Look, Cost: 1}, r.Now.Unix())
}

func (r Reports) describe(account string, today history.Tally, by adminv1.Ranking) *adminv1.RankedAccount {
	grant := r.Limits(account, r.Now)
	next := r.next(account, grant.Limits)
	return &adminv1.RankedAccount{
		Account: account, Plan: grant.Plan, Registered: grant.Registered, Limits: adminmsg.Limits(grant.Limits),
		Used: adminmsg.Counts(next.Used), Percent: percentUsed(grant.Limits, next.Used, by), RetryAfterSeconds: next.Wait,
		Denied: today.Denied, ShadowDenied: today.ShadowDenied,
	}
}
