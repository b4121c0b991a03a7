// Package history keeps what each account used of each meter on each of its own
// days, and makes the invoice from that.
//
// A day is open until shortly after it ends. Its tallies are then in the journal,
// and in every replica's Ledger. The snapshot that folds them out of the journal
// closes the day, and writes it to the Archive in etcd in the same transaction, so
// that each delta is counted once. No replica holds closed days in memory.
//
// Each row says which billing month it belongs to, and the Archive also keeps the
// plan and the limits that each account had when a month ended. So the invoice for
// a past month does not depend on what the account is like today.
package history

import (
	"cmp"
	"strings"
	"time"

	historyv1 "example.com/rlsd/gen/rlsd/history/v1"
	"example.com/rlsd/internal/quota"
)

const (
	// KeptDays is how many closed days are kept.
	KeptDays = 400
	// Others is the account of the row that sums a day's smallest unregistered ids.
	// It has the form of a hashed key, so no id has it.
	Others = "#sha256:0000000000000000000000000000000000000000000000000000000000000000"
	// OthersName is what to show for Others.
	OthersName = "(other unregistered ids)"

	// longestMonth is that of a month whose calendar was changed at its last moment.
	longestMonth = 63 * quota.DaySeconds

	// maxEast and maxWest are how far a zone's clocks can be from UTC.
	maxEast, maxWest = 14 * quota.HourSeconds, 12 * quota.HourSeconds
)

// Day is a date, counted from 1970. For an account it means its own day of that date, in its time zone.
type Day int64

// DayOf returns the date in UTC at a Unix second.
func DayOf(second int64) Day { return Day(second / quota.DaySeconds) }

// DayIn returns the date at a Unix second for an account with this calendar.
func DayIn(calendar *quota.Calendar, second int64) Day {
	if periods := calendar.Periods(second); periods != nil {
		return Day(periods.Date)
	}
	return DayOf(second)
}

// LatestDay returns the date in the zones that are furthest ahead at a Unix second.
func LatestDay(second int64) Day { return DayOf(second + maxEast) }

// Start is the date's midnight in UTC.
func (d Day) Start() time.Time { return time.Unix(d.second(), 0).UTC() }

func (d Day) String() string { return d.Start().Format(time.DateOnly) }

func (d Day) second() int64 { return int64(d) * quota.DaySeconds }

func (d Day) firstOfMonth() Day { return d - Day(d.Start().Day()-1) }

// Tally is what became of an account's calls.
type Tally struct {
	// Admitted is the cost charged, less refunds.
	Admitted int64
	// Denied counts calls.
	Denied int64
	// ShadowDenied is the cost that only shadow mode let through. It is not in Admitted.
	ShadowDenied int64
	// These are the parts of Admitted that were overage of the month's limit, and of the year's.
	Overage, AnnualOverage int64
}

// figure names one of a Tally's numbers.
type figure uint8

const (
	admitted figure = iota
	denied
	shadowDenied
	overage
	annualOverage
	figures
)

func (t *Tally) figure(f figure) *int64 {
	return [figures]*int64{&t.Admitted, &t.Denied, &t.ShadowDenied, &t.Overage, &t.AnnualOverage}[f]
}

func (t *Tally) add(other *Tally) {
	t.Admitted = sum(t.Admitted, other.Admitted)
	t.Denied = sum(t.Denied, other.Denied)
	t.ShadowDenied = sum(t.ShadowDenied, other.ShadowDenied)
	t.Overage = sum(t.Overage, other.Overage)
	t.AnnualOverage = sum(t.AnnualOverage, other.AnnualOverage)
}

// sum stops far above any limit, so that absurd costs on an unlimited meter cannot wrap around.
func sum(a, b int64) int64 {
	const most = 1 << 61
	return max(-most, min(a+b, most))
}

// size says which tallies are the smallest. A late refund can make one negative.
func (t *Tally) size() int64 { return max(t.Admitted, -t.Admitted) + t.Denied + t.ShadowDenied }

// Row is an account's tally of one meter on one day.
type Row struct {
	Day            Day
	Account, Meter string
	Tally

	// month is the billing month that the day is in. If the account's calendar changed
	// later, the month kept this start and got another end.
	month quota.Period
	// terms is set instead of the meter, the tally and the month in a row that records an account's terms.
	terms *historyv1.Terms
}

func byAccount(a, b Row) int { return strings.Compare(a.Account, b.Account) }

// inStoredOrder compares the rows of one day.
func inStoredOrder(a, b Row) int {
	if order := byAccount(a, b); order != 0 {
		return order
	}
	return cmp.Or(quota.CompareMeters(a.Meter, b.Meter), cmp.Compare(a.month.Start, b.month.Start), cmp.Compare(a.month.End, b.month.End))
}

// sumEqual replaces each run of rows that compare as equal by its sum, in place.
func sumEqual(rows []Row, compare func(a, b Row) int) []Row {
	sums := rows[:0]
	for i := range rows {
		if last := len(sums) - 1; last >= 0 && compare(sums[last], rows[i]) == 0 {
			sums[last].add(&rows[i].Tally)
		} else {
			sums = append(sums, rows[i])
		}
	}
	return sums
}

func overlap(a, b quota.Period) bool { return a.Start < b.End && b.Start < a.End }

// hull is the shortest period that covers both. The zero Period stands for none.
func hull(a, b quota.Period) quota.Period {
	if a == (quota.Period{}) {
		return b
	}
	return quota.Period{Start: min(a.Start, b.Start), End: max(a.End, b.End)}
}

func periodOf(stored *historyv1.Period) quota.Period {
	return quota.Period{Start: stored.GetStart(), End: stored.GetEnd()}
}

func storedPeriod(period quota.Period) *historyv1.Period {
	return &historyv1.Period{Start: period.Start, End: period.End}
}
