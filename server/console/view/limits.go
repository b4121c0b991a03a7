package view

import (
	"cmp"
	"slices"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
)

// worthShowing leaves out the unlimited second and month that most contracts name.
func worthShowing(limit quota.Limit) bool {
	return limit.Limited() || limit.Overage > 0 || limit.Meter != quota.Requests || tiers.IsBasic(limit)
}

// finiteLimits lists the limits of a plan or a key, or those in force, where what is not listed is unlimited.
func finiteLimits(message *adminv1.Limits) quota.Limits {
	return slices.DeleteFunc(adminmsg.LimitsOf(message), func(limit quota.Limit) bool { return limit.Amount == quota.Unlimited })
}

// termLimits lists the limits of a term. An unlimited one stays, because it lifts the plan's.
func termLimits(message *adminv1.Limits) quota.Limits {
	all := adminmsg.LimitsOf(message)
	if !slices.ContainsFunc(all, worthShowing) {
		return all
	}
	return slices.DeleteFunc(all, func(limit quota.Limit) bool { return !worthShowing(limit) })
}

// LimitLabel names a limit without its amount: "Per minute", "Tokens per month" or "In flight".
func LimitLabel(limit quota.Limit) string {
	label := "per " + limit.Window.String()
	if limit.Window == quota.Concurrent {
		label = limit.Window.Per()
	}
	if limit.Meter != quota.Requests {
		label = limit.Meter + " " + label
	}
	return capital(label)
}

// SourcedLimit is a limit in force, with where it comes from.
type SourcedLimit struct {
	quota.Limit
	// Contract is empty for a limit of the plan, and Boost for one that no boost raises.
	Contract, Boost string
	ToppedUp        int64
}

func sourcedLimits(inForce *adminv1.InForce) (limits []SourcedLimit) {
	for _, source := range inForce.GetSources() {
		limit := SourcedLimit{Limit: limitOf(source.Limit), Contract: source.Contract, Boost: source.Boost, ToppedUp: int64(source.ToppedUp.GetNumberValue())}
		if worthShowing(limit.Limit) {
			limits = append(limits, limit)
		}
	}
	return limits
}

// origins lists the ids of the contracts that give the limits in force, and then "" if the plan gives any.
func origins(inForce *adminv1.InForce) []string {
	var ids []string
	for _, source := range inForce.GetSources() {
		ids = append(ids, source.Contract)
	}
	if len(ids) == 0 {
		return []string{inForce.GetContract().GetId()}
	}
	slices.Sort(ids)
	slices.Reverse(ids)
	return slices.Compact(ids)
}

func limitOf(message *adminv1.Limit) quota.Limit {
	limit := quota.Limit{Meter: cmp.Or(message.GetMeter(), quota.Requests), Window: quota.WindowNamed(message.GetWindow()), Amount: adminmsg.AmountOf(message.GetAmount())}
	if message.GetOverage() != nil {
		limit.Overage = adminmsg.AmountOf(message.Overage)
	}
	return limit
}
