package tiers

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/meter"
)

// UnlimitedWord is how people read and write meter.Unlimited.
const UnlimitedWord = "unlimited"

// PlanLimits are the limits of a stored plan.
func PlanLimits(plan *tiersv1.Plan) meter.Limits {
	return readLimits(plan.GetLimits(), meter.Unlimited)
}

// ContractLimits are a contract's limits. A boost's are 0 where it raises nothing.
func ContractLimits(contract *tiersv1.Contract) meter.Limits {
	return readLimits(contract.GetLimits(), LeftOut(contract))
}

// SetPlanLimits is the reverse of PlanLimits.
func SetPlanLimits(plan *tiersv1.Plan, limits meter.Limits) {
	plan.Limits = writeLimits(plan.Limits, limits, meter.Unlimited)
}

// SetContractLimits is the reverse of ContractLimits.
func SetContractLimits(contract *tiersv1.Contract, limits meter.Limits) {
	contract.Limits = writeLimits(contract.Limits, limits, LeftOut(contract))
}

// LeftOut is the limit that stands for a window that a contract does not mention.
func LeftOut(contract *tiersv1.Contract) int64 {
	if contract.GetBoost() {
		return 0
	}
	return meter.Unlimited
}

func readLimits(stored *tiersv1.Limits, leftOut int64) meter.Limits {
	limits := meter.LimitsOf(stored.GetMinute(), stored.GetHour(), stored.GetDay())
	limits[meter.Second], limits[meter.Month] = leftOut, leftOut
	if stored != nil {
		limits[meter.Second], limits[meter.Month] = *cmp.Or(stored.Second, &leftOut), *cmp.Or(stored.Month, &leftOut)
	}
	return limits
}

func writeLimits(stored *tiersv1.Limits, limits meter.Limits, leftOut int64) *tiersv1.Limits {
	optional := func(limit int64) *int64 {
		if limit == leftOut {
			return nil
		}
		return &limit
	}
	stored = cmp.Or(stored, &tiersv1.Limits{})
	stored.Minute, stored.Hour, stored.Day = limits[meter.Minute], limits[meter.Hour], limits[meter.Day]
	stored.Second, stored.Month = optional(limits[meter.Second]), optional(limits[meter.Month])
	return stored
}

// PerWindow is "a minute", "an hour" and so on.
func PerWindow(window meter.Window) string {
	if window == meter.Hour {
		return "an hour"
	}
	return "a " + window.String()
}

// describeCuts names the windows in which after is lower, and is empty if there are none.
func describeCuts(before, after meter.Limits) string {
	var cuts []string
	for window := range meter.Windows {
		if after[window] < before[window] {
			from := strconv.FormatInt(before[window], 10)
			if before[window] == meter.Unlimited {
				from = UnlimitedWord
			}
			cuts = append(cuts, fmt.Sprintf("%s to %d %s", from, after[window], PerWindow(window)))
		}
	}
	return strings.Join(cuts, ", ")
}

// raised has the higher of the two limits in each window.
func raised(limits, boost meter.Limits) meter.Limits {
	for window := range limits {
		limits[window] = max(limits[window], boost[window])
	}
	return limits
}
