package history

import (
	"context"
	"slices"
	"time"

	historyv1 "example.com/rlsd/gen/rlsd/history/v1"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/quota"
)

// InvoiceQuery chooses the billing months that have a day from First to Last, and the
// years of those months that have an annual limit.
type InvoiceQuery struct {
	// Account is empty for all accounts, and Meter for all meters.
	Account, Meter string
	First, Last    Day
	// From passes over the accounts before this one.
	From string
	Now  time.Time
}

// InvoiceRow is what an account used of one meter in one billing period.
type InvoiceRow struct {
	Account, Meter string
	// Window is the month or the year.
	Window quota.Window
	quota.Period
	// HasTerms says that Plan and Included are known. They are as of the period's end, or of now.
	HasTerms bool
	Plan     string
	Included int64

	Admitted, Overage, ShadowDenied int64
	// Incomplete says that the period's first days are no longer kept, so these figures may be too low.
	Incomplete bool
}

// DeletedError refuses an invoice for days that history has deleted, since it would lack whole periods.
type DeletedError struct{ FirstKept Day }

func (e DeletedError) Error() string {
	return "history no longer has the days before " + e.FirstKept.String() + "; start on that date or later"
}

// Invoice visits invoice rows in the order of their account, their meter and their start, with
// a year after the month that starts with it. An account has one for each meter that it
// used in a period, or that it had a limit on for such a period.
func (a *Archive) Invoice(ctx context.Context, ledger *Ledger, accounts Accounts, q InvoiceQuery, visit func(InvoiceRow) error) error {
	pruned, _, err := a.bound(ctx, layout.HistoryPruned)
	if err != nil {
		return err
	}
	if q.First < DayOf(pruned) {
		return DeletedError{DayOf(pruned)}
	}
	now := q.Now.Unix()
	_, _, calendar := accounts.At("", now)
	s := &statement{query: q, pruned: pruned, defaultCalendar: calendar}
	r := &reader{etcd: a.config.Etcd, account: q.Account, meter: q.Meter}
	sources, err := a.daySources(ctx, r, ledger, DayOf(pruned), LatestDay(now))
	if err != nil {
		return err
	}
	termsSources, err := a.termsSources(ctx, r, accounts, s)
	if err != nil {
		return err
	}

	// In any zone, a month that has one of the dates ends after the first of these seconds,
	// and starts before the second. Only the sources with such months are read whole.
	ends, starts := (q.First+1).second()-maxEast, q.Last.second()+maxWest
	var whole, onDemand []*source
	for _, source := range append(sources, termsSources...) {
		if source.months.End >= ends && source.months.Start <= starts {
			whole = append(whole, source)
		} else {
			onDemand = append(onDemand, source)
		}
	}
	// Most accounts have the same few periods, so it is worth remembering which sources each needs.
	needed := map[quota.Period][]*source{}
	return r.merge(ctx, whole, q.From, s.add, func(account string) error {
		span := s.choose()
		further, known := needed[span]
		if !known {
			further = slices.DeleteFunc(slices.Clone(onDemand), func(source *source) bool { return !overlap(source.months, span) })
			needed[span] = further
			if err := r.start(ctx, further, account); err != nil {
				return err
			}
		}
		for _, source := range further {
			if _, err := source.seek(ctx, account); err != nil {
				return err
			}
			s.add(source.take(account))
		}
		return s.finish(account, visit)
	})
}

// termsSources returns those of the registered accounts' terms, and gives the statement those of the others.
func (a *Archive) termsSources(ctx context.Context, r *reader, accounts Accounts, s *statement) (sources []*source, err error) {
	// The caller took the accounts before this is read. So no edit in them is later than the end of an unrecorded month.
	recorded, revision, err := a.bound(ctx, layout.TermsRecorded)
	if err != nil {
		return nil, err
	}
	now := s.query.Now.Unix()
	if revision == 0 || recorded > now {
		recorded = now
	}
	parts, err := a.parts(ctx, layout.TermsParts, layout.TermsChunks, s.query.First-1, DayOf(recorded))
	if err != nil {
		return nil, err
	}
	s.unregistered = map[int64]*historyv1.Terms{}
	for _, p := range parts {
		if p.closes > recorded {
			continue
		}
		sources = append(sources, r.partSource(p))
		if p.unregistered != nil {
			s.unregistered[p.unregistered.GetMonth().GetStart()] = p.unregistered
		}
	}
	later := newUnrecorded(accounts, recorded, now)
	for terms := range later.termsOf("", Never) {
		s.unregistered[terms.Month.Start] = terms
	}
	return append(sources, later.source(s.query.Account)), nil
}
