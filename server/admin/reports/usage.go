// Package reports answers the admin API's questions about accounts' usage: where
// one stands, who is busiest or throttled, and what past days were like.
package reports

import (
	"context"
	"encoding/base64"
	"strings"
	"time"

	"example.com/rlsd/cluster/history"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
)

// Counters is where usage is read.
type Counters interface {
	// Table is this replica's copy of the counters, and Ledger of today's history.
	Table() *meter.Table
	Ledger() *history.Ledger
	// Look asks a counter's owner.
	Look(ctx context.Context, key string, limits meter.Limits) (meter.Decision, error)
	History(ctx context.Context, query history.Query, visit func(history.Day, history.Row) error) error
}

// Reports answers as of one instant.
type Reports struct {
	Counters Counters
	Limits   func(account string, at time.Time) tiers.Grant
	Now      time.Time
}

func (r Reports) today() history.Day { return history.DayOf(r.Now.Unix()) }

// Account asks an account's owner what it has used, at no cost to it.
func (r Reports) Account(ctx context.Context, account string) (*adminv1.Usage, error) {
	limits := meter.FromQuota(r.Limits(account, r.Now).Limits)
	next, err := r.Counters.Look(ctx, account, limits)
	if err != nil {
		return nil, err
	}
	var remaining meter.Limits
	var waits [meter.Windows]int64
	for window := range meter.Windows {
		if remaining[window] = limits.Remaining(window, next.Used[window]); remaining[window] == 0 {
			waits[window] = next.Reset[window]
		}
	}
	lastMinute := r.Counters.Table().LastMinute(account, r.Now.Unix())
	today := r.Counters.Ledger().Tally(r.today(), account)
	return &adminv1.Usage{
		Used: adminmsg.Counts(next.Used), Limits: adminmsg.Limits(limits.Quota()), Remaining: adminmsg.Limits(remaining.Quota()), LastMinute: lastMinute[:],
		Denied: today.Denied, ShadowDenied: today.ShadowDenied, RetryAfterSeconds: adminmsg.Counts(waits),
	}, nil
}

// A page token is the sort key of the last row listed: some text, and then its account.
func pageToken(position, account string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(position + " " + account))
}

func readPageToken[T any](token string, parse func(string) (T, error)) (position T, account string, err error) {
	decoded, decodeErr := base64.RawURLEncoding.DecodeString(token)
	text, account, _ := strings.Cut(string(decoded), " ")
	if position, err = parse(text); err != nil || decodeErr != nil || account == "" {
		return position, "", tiers.Invalid("page_token", "give the next_page_token of the previous page")
	}
	return position, account, nil
}

// pageSize checks a requested size, of which 0 means the usual one.
func pageSize(field string, requested int32, usual, most int) (int, error) {
	switch size := int(requested); {
	case size < 0 || size > most:
		return 0, tiers.Invalid(field, "give 1 to %d", most)
	case size > 0:
		return size, nil
	}
	return usual, nil
}
