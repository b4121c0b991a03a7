package rowmatch

import (
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
)

// Columns says which fields of a term a row can set. An empty cell clears its field, but
// a missing column leaves the field as it is. The zero value, as for YAML, can set them all.
type Columns struct {
	NoFrom, NoUntil, NoNote, NoProduct, NoTrial, NoBoost bool
	// Amounts and Overages are nil if the row can set every limit.
	Amounts, Overages *LimitColumns
	// InSheet is set for a row of a CSV file or a workbook.
	InSheet bool
}

// LimitColumns are the columns that a sheet has for the amounts of limits, or for their overages.
type LimitColumns struct {
	// Single are the limits that have a column to themselves. Only their meters and windows matter.
	Single quota.Limits
	// List is set if there is a column that can list any limits.
	List bool
}

func (c *LimitColumns) hasColumnFor(limit quota.Limit) bool {
	return c == nil || hasLimit(c.Single, limit)
}

// coversAmount reports whether a row has a place for one of a contract's limits. If it
// has, then a row that leaves the limit out takes it away.
func (c Columns) coversAmount(limit quota.Limit, contract Term) bool {
	// An export never puts these limits in the list, because they have columns of their own. If
	// somebody deletes those columns, the list that remains says nothing about them.
	isNeverListed := tiers.IsUsual(limit) && (contract.isBoost() || tiers.NamesAllUsual(contract.Limits))
	return c.Amounts.hasColumnFor(limit) || (c.Amounts.List && !isNeverListed)
}

func (c Columns) coversOverage(limit quota.Limit) bool {
	return c.Overages.hasColumnFor(limit) || c.Overages.List
}

// canClearLimitsOf reports whether a row with no limits says that this contract has none left.
// That takes a place in the row for each of the contract's limits.
func (c Columns) canClearLimitsOf(contract Term) bool {
	coversAny := false
	for _, limit := range contract.Limits {
		// Most sheets have no columns for the requests of a second or a month, so those need none.
		isOptional := tiers.IsUsual(limit) && !tiers.IsBasic(limit)
		if c.coversAmount(limit, contract) {
			coversAny = true
		} else if !isOptional {
			return false
		}
	}
	return coversAny
}

// hasLimit reports whether a list has a limit on the same meter and window, whatever its amount.
func hasLimit(limits quota.Limits, limit quota.Limit) bool {
	_, found := limits.Find(limit.Meter, limit.Window)
	return found
}
