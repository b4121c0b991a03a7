package history

import (
	"cmp"
	"slices"
	"time"

	historyv1 "example.com/rlsd/gen/rlsd/history/v1"
	"example.com/rlsd/internal/quota"
)

// statement adds up one account's rows of history into its invoice. It is reused for the next account.
type statement struct {
	query InvoiceQuery
	// pruned is the UTC midnight after the last date that history has deleted.
	pruned int64
	// unregistered holds the terms of the accounts that have none of their own. Its key is the start of the month.
	unregistered    map[int64]*historyv1.Terms
	defaultCalendar *quota.Calendar

	months  []billingMonth
	years   []billingYear
	invoice []InvoiceRow
}

type billingMonth struct {
	// period ends as the row of the latest day says, unless the terms know better.
	period    quota.Period
	latestDay Day
	terms     *historyv1.Terms
	sums      meterSums
	chosen    bool
}

// billingYear is a year in which a meter has an annual limit.
type billingYear struct {
	meter  string
	period quota.Period
}

func (s *statement) add(rows []Row) {
	for i := range rows {
		row := &rows[i]
		if row.terms != nil {
			month := s.month(row.terms.GetMonth().GetStart())
			month.terms, month.period = row.terms, periodOf(row.terms.GetMonth())
			continue
		}
		month := s.month(row.month.Start)
		if month.terms != nil && row.Day > Day(month.terms.LastDate) && row.month.End > month.period.End {
			// The account was deleted, so this row is in a month of the default calendar. One of the
			// account's own months had the same start and has ended. The row must not be added to it.
			row.month.Start = month.period.End
			month = s.month(row.month.Start)
		}
		month.sums.of(row.Meter).add(&row.Tally)
		if month.terms == nil && row.Day >= month.latestDay {
			month.period, month.latestDay = row.month, row.Day
		}
	}
}

// month finds a month by its start, which no change of calendar moves. It adds one if there is none.
func (s *statement) month(start int64) *billingMonth {
	for i := range s.months {
		if s.months[i].period.Start == start {
			return &s.months[i]
		}
	}
	s.months = slices.Grow(s.months, 1)[:len(s.months)+1]
	month := &s.months[len(s.months)-1]
	*month = billingMonth{period: quota.Period{Start: start}, sums: month.sums[:0]}
	return month
}

// choose marks the months and the years that the query asks for, and returns the time that they cover.
func (s *statement) choose() (span quota.Period) {
	for i := range s.months {
		month := &s.months[i]
		if terms := s.unregistered[month.period.Start]; month.terms == nil && terms != nil {
			month.terms, month.period = terms, periodOf(terms.GetMonth())
		}
		first, last := s.datesOf(month)
		if first > s.query.Last || last < s.query.First {
			continue
		}
		month.chosen, span = true, hull(span, month.period)
		if month.terms == nil {
			continue
		}
		year := periodOf(month.terms.GetYear())
		for _, limit := range month.terms.Annual {
			s.chooseYear(limit.GetMeter(), year)
		}
		// An annual limit that ended in this month is not in its terms, but its overage must be billed.
		for _, sum := range month.sums {
			if sum.AnnualOverage != 0 {
				s.chooseYear(sum.meter, year)
			}
		}
	}
	for _, year := range s.years {
		// A later change of calendar may have moved the year's end by up to a year.
		span = hull(span, quota.Period{Start: year.period.Start, End: year.period.End + 366*quota.DaySeconds})
	}
	return span
}

func (s *statement) chooseYear(meter string, period quota.Period) {
	known := slices.ContainsFunc(s.years, func(year billingYear) bool { return year.meter == meter && year.period.Start == period.Start })
	if !known && s.wants(meter) {
		s.years = append(s.years, billingYear{meter, period})
	}
}

func (s *statement) wants(meter string) bool { return s.query.Meter == "" || s.query.Meter == meter }

// datesOf returns those of a month's first and last days. Without terms, the account's
// zone is not known. The dates still come out right if it is within 12 hours of the default zone.
func (s *statement) datesOf(month *billingMonth) (first, last Day) {
	if month.terms != nil {
		return Day(month.terms.FirstDate), Day(month.terms.LastDate)
	}
	_, offset := time.Unix(month.period.Start, 0).In(s.defaultCalendar.Zone(month.period.Start)).Zone()
	toNoon := int64(offset) + quota.DaySeconds/2
	return DayOf(month.period.Start + toNoon), DayOf(month.period.End+toNoon) - 1
}

// finish visits the account's invoice rows, and empties the statement.
func (s *statement) finish(account string, visit func(InvoiceRow) error) error {
	s.invoice = s.invoice[:0]
	for i := range s.months {
		if month := &s.months[i]; month.chosen {
			s.billMonth(month)
		}
	}
	for _, year := range s.years {
		s.billYear(year)
	}
	s.months, s.years = s.months[:0], s.years[:0]

	slices.SortFunc(s.invoice, func(a, b InvoiceRow) int {
		return cmp.Or(quota.CompareMeters(a.Meter, b.Meter), cmp.Compare(a.Start, b.Start), cmp.Compare(a.Window, b.Window))
	})
	for _, row := range s.invoice {
		row.Account, row.Incomplete = account, row.Start <= s.pruned-maxEast
		if account == Others {
			row.HasTerms, row.Plan, row.Included = false, "", 0
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return nil
}

func (s *statement) billMonth(month *billingMonth) {
	limits := month.terms.GetMonthly()
	for _, limit := range limits {
		if s.wants(limit.GetMeter()) {
			month.sums.of(limit.GetMeter()) // What was sold is on the invoice even if none of it was used.
		}
	}
	for _, sum := range month.sums {
		row := newInvoiceRow(sum.meter, quota.Month, month.period, month.terms, limits)
		row.Admitted, row.Overage, row.ShadowDenied = sum.Admitted, sum.Overage, sum.ShadowDenied
		used := row.Admitted != 0 || row.Overage != 0 || row.ShadowDenied != 0
		if used || row.HasTerms && row.Included != quota.Unlimited {
			s.invoice = append(s.invoice, row)
		}
	}
}

// billYear sums a year's months. The last of them has the year's terms and its final end.
func (s *statement) billYear(year billingYear) {
	var last *historyv1.Terms
	for i := range s.months {
		terms := s.months[i].terms
		if terms.GetYear().GetStart() == year.period.Start && terms.GetMonth().GetStart() >= last.GetMonth().GetStart() {
			last = terms
		}
	}
	row := newInvoiceRow(year.meter, quota.Year, periodOf(last.GetYear()), last, last.GetAnnual())
	var total Tally
	for i := range s.months {
		if month := &s.months[i]; row.Contains(month.period.Start) {
			total.add(month.sums.of(year.meter))
		}
	}
	row.Admitted, row.Overage, row.ShadowDenied = total.Admitted, total.AnnualOverage, total.ShadowDenied
	s.invoice = append(s.invoice, row)
}

func newInvoiceRow(meter string, window quota.Window, period quota.Period, terms *historyv1.Terms, limits []*historyv1.Included) InvoiceRow {
	row := InvoiceRow{Meter: meter, Window: window, Period: period}
	if terms == nil {
		return row
	}
	row.HasTerms, row.Plan, row.Included = true, terms.Plan, quota.Unlimited
	for _, limit := range limits {
		if limit.GetMeter() == meter {
			row.Included = limit.GetAmount()
		}
	}
	return row
}
