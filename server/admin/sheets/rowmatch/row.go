package rowmatch

import (
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
)

// blank is the amount of a limit that a row needs and does not give.
const blank = -1

// Row is a term as a file writes it. From is 0 if it gives no start, and Limits has just the amounts that it gives.
type Row struct {
	Term
	// Overages has each overage that the row gives as the amount of a limit.
	Overages quota.Limits
	// Short is set if the row has per_minute, per_hour or per_day, which go together.
	Short bool
	// GivesProduct is false if the product is only the default, and GivesKind if trial or boost is left out.
	GivesProduct, GivesKind bool

	Columns Columns
	Line    int32
	// Paired is set on both halves of a sheet's row that has a plan beside its
	// limits. The plan is only what the account falls back on.
	Paired bool
	// MayRepeatDates lets the row have the same dates as another such row, which is otherwise refused as a mistake.
	MayRepeatDates bool
	// Copy is set on a term from a whole export, which is restored as it stands, with Origin.
	Copy   bool
	Origin tiersv1.Origin
}

// over completes a row from base, which is the earlier row or the term that it was matched to.
func (r Row) over(base Term) Term {
	term := r.Term
	term.ID = base.ID
	if r.Columns.NoNote {
		term.Note = base.Note
	}
	if r.Columns.NoFrom {
		term.From = base.From
	}
	if r.Columns.NoUntil {
		term.Until = base.Until
	}
	if r.keepsKindOf(base) {
		term.Special = base.Special
	}
	if r.IsContract {
		if base.Special != term.Special {
			base = Term{}
		}
		term.Limits = r.limitsOver(base, term.Special)
	} else if r.ID != "" && base.Product != "" && (r.Columns.NoProduct || (!r.Columns.InSheet && !r.GivesProduct)) {
		term.Product = base.Product
	}
	return term
}

// keepsKindOf reports whether a row stays a trial or a boost though its sheet has no column for that.
// A row with no id must also agree in its dates. Otherwise it is more likely the paid plan
// that follows the trial, or the contract beneath the boost.
func (r Row) keepsKindOf(base Term) bool {
	if !r.IsContract {
		return r.Columns.NoTrial && (r.ID != "" || (r.Plan == base.Plan && (r.sameDates(base) || (r.From != 0 && r.From == base.From))))
	}
	isNew := func(limit quota.Limit) bool { return !names(base.Limits, limit) }
	return r.Columns.NoBoost && (r.ID != "" || (r.Until == base.Until && (r.Columns.NoFrom || r.From == base.From) && !slices.ContainsFunc(r.Limits, isNew)))
}

func (r Row) limitsOver(base Term, isBoost bool) quota.Limits {
	var kept []quota.Limit
	wasUsual := tiers.NamesAllUsual(base.Limits)
	// A contract that names the minute alone may be edited through per_minute, and stays as it is.
	isUsual := r.Short && (wasUsual || slices.ContainsFunc(r.Limits, func(limit quota.Limit) bool { return tiers.IsBasic(limit) && !names(base.Limits, limit) }))
	for _, old := range base.Limits {
		limit, given := r.Limits.Find(old.Meter, old.Window)
		if !given && r.Columns.holdsAmount(old, base) {
			continue
		}
		if !given {
			limit.Amount, isUsual = old.Amount, isUsual || (wasUsual && tiers.IsBasic(old))
		}
		if limit.Amount != quota.Unlimited && !r.Columns.holdsOverage(old) {
			limit.Overage = old.Overage
		}
		if !given || limit.Overage != 0 {
			kept = append(kept, limit)
		}
	}
	limits := r.Limits.With(kept...)
	if !isBoost && (isUsual || len(limits)+len(r.Overages) == 0) {
		limits = tiers.UsualLimits(blank, blank, blank).With(limits...)
	}
	for _, overage := range r.Overages {
		limit, named := limits.Find(overage.Meter, overage.Window)
		if !named {
			limit.Amount = blank
		}
		limit.Overage = overage.Amount
		limits = limits.With(limit)
	}
	if isBoost {
		return slices.DeleteFunc(slices.Clone(limits), func(limit quota.Limit) bool { return limit.Amount == 0 && limit.Overage == 0 })
	}
	return limits
}

// asGiven is the row with a say in only the fields that it gives. A sheet's row already has its columns.
func (r Row) asGiven() Row {
	if !r.Columns.InSheet {
		r.Columns = Columns{
			NoFrom: r.From == 0, NoUntil: r.Until == 0, NoNote: r.Note == "", NoTrial: !r.GivesKind, NoBoost: !r.GivesKind,
			Amounts: &LimitColumns{}, Overages: &LimitColumns{},
		}
	}
	return r
}

// withoutImpliedPlans drops the plans on contracts' rows that add nothing. Such a plan gives way
// to a row of its own for that product, and counts once however many contracts repeat it.
func withoutImpliedPlans(rows []Row) []Row {
	if !slices.ContainsFunc(rows, func(r Row) bool { return r.Paired }) {
		return rows
	}
	hasOwnRow, seen := map[string]bool{}, map[[2]string]bool{}
	for _, r := range rows {
		if !r.IsContract && !r.Paired {
			hasOwnRow[r.Product] = true
		}
	}
	var kept []Row
	for _, r := range rows {
		plan := [2]string{r.Product, r.Plan}
		if r.IsContract || !r.Paired {
			kept = append(kept, r)
		} else if !hasOwnRow[r.Product] && !seen[plan] {
			kept, seen[plan] = append(kept, r), true
		}
	}
	return kept
}

// checkRow checks a row as it was written, once it is complete.
func (m *matcher) checkRow(r *entry) bool {
	check, faultsBefore := &m.Check, len(m.Check.Faults)
	check.Line = r.Line
	if !r.IsContract {
		check.Subscription(r.written.intoSubscription(&tiersv1.Subscription{}), m.Catalog, m.Now)
		return len(check.Faults) == faultsBefore
	}
	for _, limit := range r.written.Limits {
		switch {
		case limit.Amount != blank:
		case limit.Overage != 0:
			check.Fault("overage", "the overage on %s %s has no limit to go past: give that limit too", limit.Meter, limit.Window.Per())
		default:
			check.Fault("per_"+limit.Window.String(), "the limit is missing: give a whole number, or %q", quota.UnlimitedWord)
		}
	}
	check.Contract(r.written.intoContract(&tiersv1.Contract{}), m.Now)
	return len(check.Faults) == faultsBefore
}
