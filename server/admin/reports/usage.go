package reports

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/limiter"
	"example.com/rlsd/tiers"
)

// survey is a call with one request for each counter of an account and of its API keys.
type survey struct {
	counters.Call
	// keys has, for each request, the ids of the API keys that share its counter. The account's own have none.
	keys [][]string
}

// meters lists those that an account may have used, with requests first. This replica's
// copy of the counters lags a little, so the list also has every meter that a limit names.
func (r Reports) meters(account string) []string {
	meters := append(r.Store.State().Meters(), r.Counters.Table().MetersOf(account, r.Now.Unix())...)
	slices.SortFunc(meters, quota.CompareMeters)
	return slices.Compact(meters)
}

// survey asks for one more unit of everything, at no cost. The first request is about the account's requests.
func (r Reports) survey(account string, grant tiers.Grant) *survey {
	s, now := &survey{}, r.Now.Unix()
	periods, lifetime := grant.Calendar.Periods(now), r.Store.Settings().SlotLifetime
	ask := func(counter, keyID string, limits quota.Limits) {
		at := slices.IndexFunc(s.Requests, func(request counters.Request) bool { return request.Key == counter })
		if at < 0 {
			at = len(s.Requests)
			s.Requests = append(s.Requests, counters.Request{Key: counter, Limits: limits, Periods: periods, Kind: counters.Look, Cost: 1})
			s.keys = append(s.keys, nil)
		}
		if keyID != "" {
			s.keys[at] = append(s.keys[at], keyID)
		}
	}
	askSlots := func(key *tiers.KeyGrant, limits quota.Limits, meter string) {
		if limit, _ := limits.Find(meter, quota.Concurrent); limit.Limited() {
			ask(counters.SlotsKey(account, key.Line, meter, uint32(lifetime/time.Second)), key.ID, quota.Limits{limit})
		}
	}

	for _, meter := range r.meters(account) {
		ask(counters.MeterKey(account, "", meter), "", grant.Limits.EveryWindow(meter))
		askSlots(&tiers.KeyGrant{}, grant.Limits, meter)
	}
	stored, _ := r.Store.State().Account(account)
	for _, storedKey := range stored.GetKeys() {
		var key tiers.KeyGrant
		if !r.Store.ReadKeyByID(&key, account, storedKey.Id, r.Now) {
			continue
		}
		for _, meter := range key.Limits.Meters() {
			if limits := key.Limits.Of(meter); len(limits) > 0 {
				ask(counters.MeterKey(account, key.Line, meter), key.ID, limits)
			}
			askSlots(&key, key.Limits, meter)
		}
	}
	return s
}

// one is the decided call for a single request.
func (s *survey) one(i int) *counters.Call {
	return &counters.Call{Requests: s.Requests[i : i+1], Decisions: s.Decisions[i : i+1], Denied: !s.Decisions[i].Allowed}
}

// byHolder files the windows that describe gives for each request under the account, or under its keys.
func (s *survey) byHolder(describe func(i int) []*adminv1.WindowUsage) (own []*adminv1.WindowUsage, ofKeys []*adminv1.KeyUsage) {
	for i, ids := range s.keys {
		windows := describe(i)
		if len(ids) == 0 {
			own = append(own, windows...)
		}
		for _, id := range ids {
			at := slices.IndexFunc(ofKeys, func(key *adminv1.KeyUsage) bool { return key.Key == id })
			if at >= 0 {
				ofKeys[at].Windows = append(ofKeys[at].Windows, windows...)
			} else if len(windows) > 0 {
				ofKeys = append(ofKeys, &adminv1.KeyUsage{Key: id, Windows: slices.Clone(windows)})
			}
		}
	}
	return own, ofKeys
}

// windows describes each limit of a decided request.
func (s *survey) windows(i int, now time.Time) (windows []*adminv1.WindowUsage) {
	request := &s.Requests[i]
	for at, limit := range request.Limits {
		used := s.Decisions[i].Usage[at].Used
		window := &adminv1.WindowUsage{
			Meter: limit.Meter, Window: limit.Window.String(), Used: used,
			Included: adminmsg.AmountValue(limit.Amount), Remaining: adminmsg.AmountValue(limit.Remaining(used)),
		}
		if limit.Overage > 0 {
			window.OverageAllowed = adminmsg.AmountValue(limit.Overage)
		}
		if limit.Window.FollowsCalendar() {
			period := request.Periods.Of(limit.Window, now.Unix())
			window.From, window.Until = timestamp(period.Start), timestamp(period.End)
		}
		windows = append(windows, window)
	}
	return windows
}

// matters reports whether a request is about a meter that has been used or has a limit.
func (s *survey) matters(i int) bool {
	for at, limit := range s.Requests[i].Limits {
		if limit.Amount != quota.Unlimited || s.Decisions[i].Usage[at].Used > 0 {
			return true
		}
	}
	return false
}

func timestamp(second int64) *timestamppb.Timestamp { return &timestamppb.Timestamp{Seconds: second} }

// Account asks an account's owner what it has used, at no cost to it.
func (r Reports) Account(ctx context.Context, account string) (*adminv1.Usage, error) {
	account = counters.AccountKey(account)
	grant := r.grant(account)
	s := r.survey(account, grant)
	if err := r.Counters.Decide(ctx, &s.Call, r.Now); err != nil {
		return nil, err
	}
	lastMinute := r.Counters.Table().LastMinute(account, r.Now.Unix())
	today := r.today(r.Counters.Ledger(), account, quota.Requests, grant.Calendar)
	usage := &adminv1.Usage{Limits: adminmsg.Limits(grant.Limits), LastMinute: lastMinute[:], Denied: today.Denied, ShadowDenied: today.ShadowDenied}
	usage.Windows, usage.Keys = s.byHolder(func(i int) []*adminv1.WindowUsage {
		if i > 0 && !s.matters(i) {
			return nil
		}
		windows := s.windows(i, r.Now)
		for at, limit := range s.Requests[i].Limits {
			if limit.Remaining(windows[at].Used) == 0 {
				windows[at].RetryAfterSeconds = limiter.WaitFor(ctx, r.Store, r.Counters, s.one(i), limit.Window, r.Now)
			}
		}
		return windows
	})

	var used, waits counters.Totals
	remaining := slices.Clone(grant.Limits)
	for i, window := range usage.Windows {
		if i < len(used) {
			used[i], waits[i] = window.Used, window.RetryAfterSeconds
		}
		for at, limit := range grant.Limits {
			if limit.Meter == window.Meter && limit.Window.String() == window.Window {
				remaining[at].Amount, remaining[at].Overage = limit.Remaining(window.Used), 0
			}
		}
	}
	// A scheduled change can keep a request waiting after each window alone would have let it pass.
	if decision := &s.Decisions[0]; !decision.Allowed {
		longest := slices.Index(waits[:], slices.Max(waits[:]))
		waits[longest] = limiter.Wait(ctx, r.Store, r.Counters, s.one(0), r.Now)
	}
	usage.Used, usage.Remaining, usage.RetryAfterSeconds = adminmsg.Counts(used), adminmsg.Limits(remaining), adminmsg.Counts(waits)
	return usage, nil
}
