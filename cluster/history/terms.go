package history

import (
	"context"
	"iter"

	historyv1 "example.com/rlsd/gen/rlsd/history/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/quota"
)

// An account's terms for a billing month are its plan, and its limits for the month and
// the year, in that month's last second. They can be worked out from the accounts as
// they stand, but only until somebody edits those. So before any edit, the terms of the
// months that have ended since the last one are written to etcd (see Recorder). The
// invoice reads the stored terms of those months, and works out the terms of later ones.

// Accounts is the accounts as they stood at one moment. It never changes.
type Accounts interface {
	// IDs yields those of the registered accounts in order, from an id on.
	IDs(from string) iter.Seq[string]
	// At is what an account has at a second. The empty id stands for all that are not registered.
	At(account string, second int64) (plan string, limits quota.Limits, calendar *quota.Calendar)
	// AnnualMeters lists those on which an account has an annual limit at any second of a period.
	AnnualMeters(account string, during quota.Period) []string
}

// unrecorded works out the terms of the billing months that end after a second, and have begun by now.
type unrecorded struct {
	accounts   Accounts
	after, now int64
	// months holds the dates of those months for each calendar, which many accounts share.
	months map[*quota.Calendar][]*historyv1.Terms
}

func newUnrecorded(accounts Accounts, after, now int64) *unrecorded {
	after = max(after, now-KeptDays*quota.DaySeconds)
	return &unrecorded{accounts: accounts, after: after, now: now, months: map[*quota.Calendar][]*historyv1.Terms{}}
}

func (u *unrecorded) monthsOf(calendar *quota.Calendar) []*historyv1.Terms {
	months, known := u.months[calendar]
	if known {
		return months
	}
	for second := min(u.after, u.now); second <= u.now; {
		month := calendar.Period(quota.Month, second)
		months = append(months, &historyv1.Terms{
			Month: storedPeriod(month), Year: storedPeriod(calendar.Period(quota.Year, second)),
			FirstDate: int64(DayIn(calendar, month.Start)), LastDate: int64(DayIn(calendar, month.End-1)),
		})
		second = month.End
	}
	u.months[calendar] = months
	return months
}

// termsOf yields an account's terms for each of the months that end by a second, oldest first.
func (u *unrecorded) termsOf(account string, endingBy int64) iter.Seq[*historyv1.Terms] {
	return func(yield func(*historyv1.Terms) bool) {
		presentPlan, presentLimits, calendar := u.accounts.At(account, u.now)
		for _, dates := range u.monthsOf(calendar) {
			end, plan, limits := dates.Month.End, presentPlan, presentLimits
			if end > endingBy {
				return
			}
			if end <= u.now {
				plan, limits, _ = u.accounts.At(account, end-1)
			}
			terms := &historyv1.Terms{
				Month: dates.Month, Year: dates.Year, FirstDate: dates.FirstDate, LastDate: dates.LastDate,
				Plan: plan, Monthly: included(limits, quota.Month), Annual: included(limits, quota.Year),
			}
			// A year is billed when it ends, so it must stay on the invoice if its limit ends sooner.
			for _, meter := range u.accounts.AnnualMeters(account, quota.Period{Start: dates.Year.Start, End: min(end, u.now+1)}) {
				if limits.Amount(meter, quota.Year) == quota.Unlimited {
					terms.Annual = append(terms.Annual, &historyv1.Included{Meter: meter, Amount: quota.Unlimited})
				}
			}
			if !yield(terms) {
				return
			}
		}
	}
}

func included(limits quota.Limits, window quota.Window) (list []*historyv1.Included) {
	for _, limit := range limits {
		if limit.Window == window && limit.Amount != quota.Unlimited {
			list = append(list, &historyv1.Included{Meter: limit.Meter, Amount: limit.Amount})
		}
	}
	return list
}

// source gives the terms of every registered account, or of only one.
func (u *unrecorded) source(only string) *source {
	months := quota.Period{Start: u.after - longestMonth, End: u.now + longestMonth}
	return &source{months: months, load: func(ctx context.Context, s *source) error {
		s.done = true
		for account := range u.accounts.IDs(s.from) {
			if only != "" && account != only {
				break
			}
			for terms := range u.termsOf(account, Never) {
				s.rows = append(s.rows, Row{Account: account, terms: terms})
			}
			if len(s.rows) >= chunkRows {
				s.from, s.done = etcdclient.After(account), false
				break
			}
		}
		return ctx.Err()
	}}
}
