package rowmatch

import (
	"slices"

	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
)

// Columns says which fields of a term a row has a say in. An empty cell clears its field, but
// a missing column leaves the field as it is. The zero value, as for YAML, has a say in all.
type Columns struct {
	NoFrom, NoUntil, NoNote, NoProduct, NoTrial, NoBoost bool
	// Amounts and Overages are nil if the row has a say in every limit.
	Amounts, Overages *LimitColumns

	InSheet bool
}

// LimitColumns are the columns that a sheet has for the amounts of limits, or for their overages.
type LimitColumns struct {
	// Single are the limits that have a column to themselves. Their amounts mean nothing.
	Single quota.Limits
	// List is set if there is a column that can list any limits.
	List bool
}

func (c *LimitColumns) hasOwn(limit quota.Limit) bool { return c == nil || names(c.Single, limit) }

// holdsAmount reports whether a row that leaves out one of a contract's limits takes that limit away.
func (c Columns) holdsAmount(limit quota.Limit, contract Term) bool {
	// An export never lists these limits, because they have columns of their own. If
	// somebody deletes those columns, the list that remains says nothing about them.
	isNeverListed := tiers.IsUsual(limit) && (contract.isBoost() || tiers.NamesAllUsual(contract.Limits))
	return c.Amounts.hasOwn(limit) || (c.Amounts.List && !isNeverListed)
}

func (c Columns) holdsOverage(limit quota.Limit) bool {
	return c.Overages.hasOwn(limit) || c.Overages.List
}

// canEmpty reports whether a row with no limits says that this contract has none left.
// Most sheets have no columns for the requests' second and month, so those need none.
func (c Columns) canEmpty(contract Term) bool {
	isHeld := func(limit quota.Limit) bool { return c.holdsAmount(limit, contract) }
	isLacking := func(limit quota.Limit) bool { return !isHeld(limit) && (!tiers.IsUsual(limit) || tiers.IsBasic(limit)) }
	return slices.ContainsFunc(contract.Limits, isHeld) && !slices.ContainsFunc(contract.Limits, isLacking)
}

func names(limits quota.Limits, limit quota.Limit) bool {
	_, named := limits.Find(limit.Meter, limit.Window)
	return named
}
