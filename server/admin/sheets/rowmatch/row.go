package rowmatch

import (
	"slices"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
)

// missingAmount stands for the amount of a limit that a row needs and does not give. checkTerm refuses it.
const missingAmount = -1

// Row is a term as a file writes it. From is 0 if it gives no start, and Limits has just the amounts that it gives.
type Row struct {
	Term
	// Overages has a limit for each overage that the row gives. Its Amount is the overage.
	Overages quota.Limits
	// GivesBasicLimit is set if the row has per_minute, per_hour or per_day, which go together.
	GivesBasicLimit bool
	// GivesProduct is false if the product is only the default.
	GivesProduct bool
	// GivesKind is false if the row does not say whether it is a trial or a boost.
	GivesKind bool

	Columns Columns
	Line    int32
	// Paired is for a sheet's row that has a plan beside its limits. That becomes two Rows, a
	// subscription and a contract, and both are Paired. The plan is only what the account falls back on.
	Paired bool
	// MayRepeatDates lets the row have the same dates as another such row, which is otherwise refused as a mistake.
	MayRepeatDates bool
	// FromExport is set on a term from a whole export. It is restored as it stands, with Origin.
	FromExport bool
	Origin     tiersv1.Origin
}

func (r Row) givesLimits() bool { return len(r.Limits)+len(r.Overages) > 0 }

// completedFrom returns the row as a whole term. The id, and the fields that the row has no
// columns for, come from base, which is the previous row or the term that the row was matched to.
func (r Row) completedFrom(base Term) Term {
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
		term.IsTrialOrBoost = base.IsTrialOrBoost
	}
	if r.IsContract {
		if base.IsTrialOrBoost != term.IsTrialOrBoost {
			// A boost inherits no limits from a contract, nor a contract from a boost.
			base = Term{}
		}
		term.Limits = r.completedLimits(base, term.IsTrialOrBoost)
		return term
	}
	omitsProduct := r.Columns.NoProduct || (!r.Columns.InSheet && !r.GivesProduct)
	if r.ID != "" && base.Product != "" && omitsProduct {
		term.Product = base.Product
	}
	return term
}

// keepsKindOf reports whether a row stays a trial or a boost though its sheet has no column for that.
// A row with no id must also agree in its dates. Otherwise it is more likely the paid plan
// that follows the trial, or the contract beneath the boost.
func (r Row) keepsKindOf(base Term) bool {
	if !r.IsContract {
		datesAgree := r.sameDates(base) || (r.From != 0 && r.From == base.From)
		return r.Columns.NoTrial && (r.ID != "" || (datesAgree && r.Plan == base.Plan))
	}
	datesAgree := r.Until == base.Until && (r.Columns.NoFrom || r.From == base.From)
	isNew := func(limit quota.Limit) bool { return !hasLimit(base.Limits, limit) }
	return r.Columns.NoBoost && (r.ID != "" || (datesAgree && !slices.ContainsFunc(r.Limits, isNew)))
}

// completedLimits joins the row's amounts, its overages, and what it inherits from base.
func (r Row) completedLimits(base Term, isBoost bool) quota.Limits {
	limits := r.Limits.With(r.inheritedLimits(base)...)
	if !isBoost && (r.needsUsualLimits(base) || len(limits)+len(r.Overages) == 0) {
		limits = tiers.UsualLimits(missingAmount, missingAmount, missingAmount).With(limits...)
	}
	for _, overage := range r.Overages {
		limit, found := limits.Find(overage.Meter, overage.Window)
		if !found {
			limit.Amount = missingAmount
		}
		limit.Overage = overage.Amount
		limits = limits.With(limit)
	}
	if isBoost {
		addsNothing := func(limit quota.Limit) bool { return limit.Amount == 0 && limit.Overage == 0 }
		return slices.DeleteFunc(slices.Clone(limits), addsNothing)
	}
	return limits
}

// inheritedLimits lists the limits that take their amount or their overage from base, because the row has no column for it.
func (r Row) inheritedLimits(base Term) (inherited []quota.Limit) {
	for _, old := range base.Limits {
		limit, given := r.Limits.Find(old.Meter, old.Window)
		if !given && r.Columns.coversAmount(old, base) {
			// The row has a cell for this limit and leaves it empty, which removes the limit.
			continue
		}
		if !given {
			limit.Amount = old.Amount
		}
		if limit.Amount != quota.Unlimited && !r.Columns.coversOverage(old) {
			limit.Overage = old.Overage
		}
		if !given || limit.Overage != 0 {
			inherited = append(inherited, limit)
		}
	}
	return inherited
}

// needsUsualLimits reports whether the completed contract must name all of tiers.UsualLimits,
// and so must have an amount for each of the minute, the hour and the day.
func (r Row) needsUsualLimits(base Term) bool {
	if !tiers.NamesAllUsual(base.Limits) {
		// A contract that names only the minute may be edited through per_minute, and needs no hour or day then.
		isNewBasic := func(limit quota.Limit) bool { return tiers.IsBasic(limit) && !hasLimit(base.Limits, limit) }
		return r.GivesBasicLimit && slices.ContainsFunc(r.Limits, isNewBasic)
	}
	isInheritedBasic := func(old quota.Limit) bool {
		return tiers.IsBasic(old) && !hasLimit(r.Limits, old) && !r.Columns.coversAmount(old, base)
	}
	return r.GivesBasicLimit || slices.ContainsFunc(base.Limits, isInheritedBasic)
}

// onlyGivenFields returns the row as if it had columns for only the fields that it gives.
// A sheet's row is returned as it is, since it has real columns.
func (r Row) onlyGivenFields() Row {
	if !r.Columns.InSheet {
		r.Columns = Columns{
			NoFrom: r.From == 0, NoUntil: r.Until == 0, NoNote: r.Note == "", NoTrial: !r.GivesKind, NoBoost: !r.GivesKind,
			Amounts: &LimitColumns{}, Overages: &LimitColumns{},
		}
	}
	return r
}

// withoutImpliedPlans drops the paired plans that add nothing. A plan beside a contract's limits gives
// way to a row of its own for that product, and counts once however many contracts repeat it.
func withoutImpliedPlans(rows []Row) []Row {
	if !slices.ContainsFunc(rows, func(r Row) bool { return r.Paired }) {
		return rows
	}
	productHasOwnRow := map[string]bool{}
	for _, r := range rows {
		if !r.IsContract && !r.Paired {
			productHasOwnRow[r.Product] = true
		}
	}
	type productPlan struct{ product, plan string }
	seen := map[productPlan]bool{}
	var kept []Row
	for _, r := range rows {
		if r.Paired && !r.IsContract {
			plan := productPlan{r.Product, r.Plan}
			if productHasOwnRow[r.Product] || seen[plan] {
				continue
			}
			seen[plan] = true
		}
		kept = append(kept, r)
	}
	return kept
}
