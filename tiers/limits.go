package tiers

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
)

const (
	// MaxLimits is how many limits one plan, contract or key may name.
	MaxLimits = 100
	// MaxMeters is how many meters the plans, contracts and keys may name in all, besides requests.
	MaxMeters = 100
)

// UsualLimits are those of a contract that gives requests a minute, an hour and a day.
// Such a contract also names the second and the month, and lifts any limit on them.
func UsualLimits(minute, hour, day int64) quota.Limits {
	return usualLimits(quota.Unlimited, minute, hour, day, quota.Unlimited)
}

func usualLimits(second, minute, hour, day, month int64) quota.Limits {
	limits := make(quota.Limits, 0, 5)
	for i, amount := range [...]int64{second, minute, hour, day, month} {
		limits = append(limits, quota.Limit{Meter: quota.Requests, Window: quota.Second + quota.Window(i), Amount: amount})
	}
	return limits
}

// IsUsual reports whether a limit is on requests, in a window from the second to the month.
func IsUsual(limit quota.Limit) bool {
	return limit.Meter == quota.Requests && limit.Window <= quota.Month
}

// IsBasic reports whether a limit is on the requests of a minute, an hour or a day. The
// short form of a list of limits has all three of those, or none.
func IsBasic(limit quota.Limit) bool {
	return limit.Meter == quota.Requests && limit.Window >= quota.Minute && limit.Window <= quota.Day
}

// NamesAllUsual reports whether a list names each of the five usual limits.
func NamesAllUsual(limits quota.Limits) bool { return len(limits) >= 5 && IsUsual(limits[4]) }

// PlanLimits are the limits of a stored plan.
func PlanLimits(plan *tiersv1.Plan) quota.Limits {
	return normalPlanLimits(readLimits(plan.GetLimits(), quota.Unlimited))
}

// normalPlanLimits gives equal plans equal lists. An unlimited amount of another
// meter stays, because naming a meter is what makes it counted.
func normalPlanLimits(limits quota.Limits) quota.Limits {
	return without(limits, func(limit quota.Limit) bool { return limit.Meter == quota.Requests && isUnlimited(limit) })
}

// SetPlanLimits is the reverse of PlanLimits.
func SetPlanLimits(plan *tiersv1.Plan, limits quota.Limits) {
	plan.Limits = writeLimits(plan.Limits, limits, quota.Unlimited)
}

// ContractLimits are the limits that a contract names, unlimited ones included.
func ContractLimits(contract *tiersv1.Contract) quota.Limits {
	if contract.GetBoost() {
		return without(readLimits(contract.GetLimits(), 0), isZero)
	}
	return readLimits(contract.GetLimits(), quota.Unlimited)
}

// SetContractLimits is the reverse of ContractLimits. A boost does not keep an amount of 0, which raises nothing.
func SetContractLimits(contract *tiersv1.Contract, limits quota.Limits) {
	switch {
	case contract.Boost:
		contract.Limits = writeLimits(contract.Limits, without(limits, isZero), 0)
	case NamesAllUsual(limits):
		contract.Limits = writeLimits(contract.Limits, limits, quota.Unlimited)
	default:
		contract.Limits = &tiersv1.Limits{List: StoredLimits(limits)}
	}
}

// readLimits reads either stored form: a list, or the short form, which has a field for each usual
// window. The short form may omit the second and the month, whose amount is then leftOut.
func readLimits(stored *tiersv1.Limits, leftOut int64) quota.Limits {
	if len(stored.GetList()) > 0 {
		return LimitsOf(stored.List)
	}
	stored = cmp.Or(stored, &tiersv1.Limits{})
	return usualLimits(*cmp.Or(stored.Second, &leftOut), stored.Minute, stored.Hour, stored.Day, *cmp.Or(stored.Month, &leftOut))
}

// writeLimits is the reverse of readLimits. It uses the short form if that can hold the limits. A
// window that the limits do not name gets the amount leftOut.
func writeLimits(stored *tiersv1.Limits, limits quota.Limits, leftOut int64) *tiersv1.Limits {
	if slices.ContainsFunc(limits, func(limit quota.Limit) bool { return !IsUsual(limit) || limit.Overage != 0 }) {
		return &tiersv1.Limits{List: StoredLimits(limits)}
	}
	amount := func(window quota.Window) int64 {
		if limit, named := limits.Find(quota.Requests, window); named {
			return limit.Amount
		}
		return leftOut
	}
	optional := func(window quota.Window) *int64 {
		if amount(window) == leftOut {
			return nil
		}
		return new(amount(window))
	}
	stored = cmp.Or(stored, &tiersv1.Limits{})
	stored.Minute, stored.Hour, stored.Day = amount(quota.Minute), amount(quota.Hour), amount(quota.Day)
	stored.Second, stored.Month, stored.List = optional(quota.Second), optional(quota.Month), nil
	return stored
}

// LimitsOf reads a stored list. It passes over a window that only a later release knows.
func LimitsOf(stored []*tiersv1.Limit) quota.Limits {
	limits := make([]quota.Limit, 0, len(stored))
	for _, limit := range stored {
		if window, err := quota.ParseWindow(limit.Window); err == nil && len(limit.Meter) <= quota.MaxMeterBytes {
			limits = append(limits, quota.Limit{Meter: cmp.Or(limit.Meter, quota.Requests), Window: window, Amount: limit.Amount, Overage: limit.Overage})
		}
	}
	return quota.NewLimits(limits...)
}

// StoredLimits is the reverse of LimitsOf.
func StoredLimits(limits quota.Limits) (stored []*tiersv1.Limit) {
	for _, limit := range limits {
		if limit.Meter == quota.Requests {
			limit.Meter = ""
		}
		stored = append(stored, &tiersv1.Limit{Meter: limit.Meter, Window: limit.Window.String(), Amount: limit.Amount, Overage: limit.Overage})
	}
	return stored
}

// MetersOf lists the meters other than requests that an account's contracts, top-ups and keys name.
func MetersOf(account *tiersv1.Account) (meters []string) {
	add := func(limits []*tiersv1.Limit) {
		for _, limit := range limits {
			if limit.Meter != "" && !slices.Contains(meters, limit.Meter) {
				meters = append(meters, limit.Meter)
			}
		}
	}
	for _, contract := range account.GetContracts() {
		add(contract.Limits.GetList())
	}
	for _, topUp := range account.GetTopUps() {
		add(topUp.Limits)
	}
	for _, key := range account.GetKeys() {
		add(key.Limits)
	}
	return meters
}

// Limits checks the limits of a plan or a contract.
func (c *Checker) Limits(limits quota.Limits) {
	if len(limits) > MaxLimits {
		c.Fault("limits", "there are %d limits, and the most is %d", len(limits), MaxLimits)
	}
	for _, limit := range limits {
		switch {
		case limit.Overage == 0:
		case limit.Window != quota.Month && limit.Window != quota.Year:
			c.Fault("limits", "%s cannot have an overage: only a month or a year can", limit)
		case isUnlimited(limit):
			c.Fault("limits", "%s cannot have an overage: give it an amount first", limit)
		}
	}
}

// LimitsWithoutOverage checks the limits of a boost, a top-up or a key. holder says which.
func (c *Checker) LimitsWithoutOverage(holder string, limits quota.Limits) {
	if slices.ContainsFunc(limits, func(limit quota.Limit) bool { return limit.Overage != 0 }) {
		c.Fault("limits", "a %s cannot have an overage: put it on the plan or the contract", holder)
		return
	}
	c.Limits(limits)
}

func isUnlimited(limit quota.Limit) bool { return limit.Amount == quota.Unlimited }

func isZero(limit quota.Limit) bool { return limit.Amount == 0 && limit.Overage == 0 }

func without(limits quota.Limits, unwanted func(quota.Limit) bool) quota.Limits {
	return slices.DeleteFunc(slices.Clone(limits), unwanted)
}

// namedBy counts the limits of one list that another also names.
func namedBy(limits, other quota.Limits) (count int) {
	for _, limit := range limits {
		if _, named := other.Find(limit.Meter, limit.Window); named {
			count++
		}
	}
	return count
}

// sideBySide yields what two lists have for each meter and window that either names.
func sideBySide(a, b quota.Limits) iter.Seq2[quota.Limit, quota.Limit] {
	return func(yield func(inA, inB quota.Limit) bool) {
		for a, b := a, b; len(a)+len(b) > 0; {
			var inA, inB quota.Limit
			switch {
			case len(b) == 0 || len(a) > 0 && quota.Compare(a[0], b[0]) < 0:
				inA, inB, a = a[0], lifted(a[0]), a[1:]
			case len(a) == 0 || quota.Compare(a[0], b[0]) > 0:
				inA, inB, b = lifted(b[0]), b[0], b[1:]
			default:
				inA, inB, a, b = a[0], b[0], a[1:], b[1:]
			}
			if !yield(inA, inB) {
				return
			}
		}
	}
}

func lifted(limit quota.Limit) quota.Limit {
	return quota.Limit{Meter: limit.Meter, Window: limit.Window, Amount: quota.Unlimited}
}

// lowers reports whether describeCuts would find any.
func lowers(before, after quota.Limits) bool {
	for was, is := range sideBySide(before, after) {
		if is.Amount < was.Amount || is.Enforced() < was.Enforced() {
			return true
		}
	}
	return false
}

// describeCuts names each limit that is lower in after, and is empty if none is.
func describeCuts(before, after quota.Limits) string {
	var cuts []string
	for was, is := range sideBySide(before, after) {
		if is.Amount < was.Amount {
			cuts = append(cuts, quota.AmountWords(was.Amount)+" to "+is.Words())
		} else if is.Enforced() < was.Enforced() {
			cuts = append(cuts, fmt.Sprintf("%s to %s", was.Words(), is.Words()))
		}
	}
	return strings.Join(cuts, ", ")
}
