package adminmsg

import (
	"cmp"
	"math"

	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/tiers"
)

// This file reads requests. It reports what cannot be read to the checker, and
// leaves the model's own checks to the model.

// missing stands for a limit that must be given.
const missing = math.MinInt64

// ReadSecond is 0 for no time.
func ReadSecond(check *tiers.Checker, field string, moment *timestamppb.Timestamp) int64 {
	if moment != nil && (moment.Seconds < 1 || moment.Seconds > tiers.MaxSecond) {
		check.Fault(field, "the time is out of range: give one after 1970-01-01 and before the year 10000")
		return 0
	}
	return moment.GetSeconds()
}

// ReadLimits reads the limits of a plan or a contract, which need the minute, the hour and the day.
func ReadLimits(check *tiers.Checker, given *adminv1.Limits) meter.Limits {
	return ReadLimitsOver(check, given, meter.LimitsOf(missing, missing, missing))
}

// ReadLimitsOver keeps the limits that are not given.
func ReadLimitsOver(check *tiers.Checker, given *adminv1.Limits, limits meter.Limits) meter.Limits {
	for window := range meter.Windows {
		if value := LimitIn(given, window); value != nil || limits[window] == missing {
			var err error
			if limits[window], err = limitOf(value); err != nil {
				check.Fault(LimitField(window), "%v", err)
			}
		}
	}
	return limits
}

// ReadSubscription leaves the origin to the caller.
func ReadSubscription(check *tiers.Checker, given *adminv1.Subscription) *tiersv1.Subscription {
	return &tiersv1.Subscription{
		Id: given.Id, Product: given.Product, Plan: given.Plan, Trial: given.GetTrial(), Note: given.Note,
		From: ReadSecond(check, "from", given.From), Until: ReadSecond(check, "until", given.Until),
	}
}

// ReadContract leaves the origin to the caller.
func ReadContract(check *tiers.Checker, given *adminv1.Contract) *tiersv1.Contract {
	contract := &tiersv1.Contract{Id: given.Id, Boost: given.GetBoost(), Note: given.Note}
	if contract.Boost {
		tiers.SetContractLimits(contract, ReadLimitsOver(check, given.Limits, meter.Limits{}))
	} else {
		tiers.SetContractLimits(contract, ReadLimits(check, given.Limits))
	}
	contract.From, contract.Until = ReadSecond(check, "from", given.From), ReadSecond(check, "until", given.Until)
	return contract
}

// ReadSettings changes the stored settings to the texts that are given. One that
// is the default is stored as none.
func ReadSettings(given *adminv1.Settings, stored *tiersv1.Settings) {
	set := func(stored, given *string, standard string) {
		if *stored = *cmp.Or(given, stored); *stored == standard {
			*stored = ""
		}
	}
	defaults := tiers.DefaultSettings()
	set(&stored.DefaultPlan, given.DefaultPlan, defaults.DefaultPlan)
	set(&stored.DefaultProduct, given.DefaultProduct, defaults.DefaultProduct)
	set(&stored.Message, given.Message, defaults.Message)
	set(&stored.DocUrl, given.DocUrl, defaults.DocURL)
}
