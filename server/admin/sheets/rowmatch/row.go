package rowmatch

import (
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
)

// Blank stands for a limit that a row does not give.
const Blank = -1

// Row is a term as a file writes it. From is 0 if it gives no start.
type Row struct {
	Term
	Line int32
	// Paired is set on both halves of a sheet's row that has a plan beside its
	// limits. The plan is only what the account falls back on.
	Paired bool
	// Copy is set on a term from a whole export, which is restored as it stands, with Origin.
	Copy   bool
	Origin tiersv1.Origin
}

// Absent names the columns that a sheet lacks. An empty cell clears a field,
// but a missing column leaves it as it is.
type Absent struct {
	From, Until, Note, Product, Trial, Boost bool
	Limits                                   [len(Amounts{})]bool
}

// over completes a row from the term or the earlier row that it stands for. Without an id, a
// row is known by its dates and its kind, so then it takes none of those from base.
func (r Row) over(base Term, absent Absent) Term {
	term, byID := r.Term, r.ID != ""
	term.ID = base.ID
	if absent.Note {
		term.Note = base.Note
	}
	if absent.From && byID {
		term.From = base.From
	}
	if absent.Until && byID {
		term.Until = base.Until
	}
	if !r.IsContract {
		if absent.Product && byID && base.Product != "" {
			term.Product = base.Product
		}
		if absent.Trial && (byID || (term.sameDates(base) && term.Plan == base.Plan)) {
			term.Special = base.Special
		}
		return term
	}
	if absent.Boost && byID {
		term.Special = base.Special
	}
	for window, limit := range term.Limits {
		switch optional := window == 0 || window == len(term.Limits)-1; {
		case limit != Blank:
		case absent.Limits[window] && base.IsContract && base.Special == term.Special && (byID || optional):
			term.Limits[window] = base.Limits[window]
		case term.Special:
			term.Limits[window] = 0
		case optional:
			term.Limits[window] = quota.Unlimited
		}
	}
	return term
}

// withoutImpliedPlans settles the plans named on contracts' rows. Such a plan
// yields to a row of its own for that product, and counts once however many contracts repeat it.
func withoutImpliedPlans(rows []Row) []Row {
	if !slices.ContainsFunc(rows, func(r Row) bool { return r.Paired }) {
		return rows
	}
	seen := map[Entitlement]bool{}
	for _, r := range rows {
		if !r.IsContract && !r.Paired {
			seen[Entitlement{Product: r.Product}] = true
		}
	}
	var kept []Row
	for _, r := range rows {
		if r.IsContract || !r.Paired {
			kept = append(kept, r)
		} else if !seen[Entitlement{Product: r.Product}] && !seen[r.Entitlement] {
			kept, seen[r.Entitlement] = append(kept, r), true
		}
	}
	return kept
}

// checkRow checks a row as it was written, once it is complete.
func (m *merge) checkRow(r *entry) bool {
	check, problemsBefore := &m.Check, len(m.Check.Problems)
	check.Line = r.Line
	if !r.IsContract {
		check.Subscription(r.written.intoSubscription(&tiersv1.Subscription{}), m.Catalog, m.Now)
		return len(check.Problems) == problemsBefore
	}
	for _, limit := range r.written.Limits.limits() {
		if limit.Amount == Blank {
			check.Fault("per_"+limit.Window.String(), `the limit is missing: give a whole number, or %q`, quota.UnlimitedWord)
		}
	}
	check.Contract(r.written.intoContract(&tiersv1.Contract{}), m.Now)
	return len(check.Problems) == problemsBefore
}
