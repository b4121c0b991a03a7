package adminmsg

import (
	"time"

	"cmp"

	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
)

// This file reads requests. It reports what cannot be read to the checker, and
// leaves the model's own checks to the model.

// ReadSecond is 0 for no time.
func ReadSecond(check *tiers.Checker, field string, moment *timestamppb.Timestamp) int64 {
	if moment != nil && (moment.Seconds < 1 || moment.Seconds > tiers.MaxSecond) {
		check.Fault(field, "the time is out of range: give one after 1970-01-01 and before the year 10000")
		return 0
	}
	return moment.GetSeconds()
}

// ReadStart is ReadSecond, unless a date is given too. It is then the first second of that day in the account's zone.
func ReadStart(check *tiers.Checker, calendar *quota.Calendar, field string, moment *timestamppb.Timestamp, date string) int64 {
	return readDate(check, calendar, field, moment, date, 0)
}

// ReadEnd is ReadStart for "until", where a date includes its whole day.
func ReadEnd(check *tiers.Checker, calendar *quota.Calendar, moment *timestamppb.Timestamp, date string) int64 {
	return readDate(check, calendar, "until", moment, date, 1)
}

func readDate(check *tiers.Checker, calendar *quota.Calendar, field string, moment *timestamppb.Timestamp, date string, daysLater int) int64 {
	if date == "" {
		return ReadSecond(check, field, moment)
	}
	day, err := time.Parse(time.DateOnly, date)
	if err != nil {
		check.Fault(field+"_date", "%.40q is not a date: write it as 2027-03-31", date)
		return 0
	}
	midnight := calendar.Midnight(day.Year(), day.Month(), day.Day()+daysLater)
	return ReadSecond(check, field, &timestamppb.Timestamp{Seconds: min(midnight, tiers.MaxSecond)})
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
		tiers.SetContractLimits(contract, ReadLimitsOver(check, given.Limits, nil))
	} else {
		tiers.SetContractLimits(contract, ReadLimits(check, given.Limits))
	}
	contract.From, contract.Until = ReadSecond(check, "from", given.From), ReadSecond(check, "until", given.Until)
	return contract
}

// ReadSettings changes the stored settings to those that are given. One that is the
// default is stored as none. The shadow switch and the zone are left to the caller.
func ReadSettings(given *adminv1.Settings, stored *tiersv1.Settings) {
	defaults := tiers.DefaultSettings()
	setSetting(&stored.DefaultPlan, given.DefaultPlan, defaults.DefaultPlan)
	setSetting(&stored.DefaultProduct, given.DefaultProduct, defaults.DefaultProduct)
	setSetting(&stored.Message, given.Message, defaults.Message)
	setSetting(&stored.DocUrl, given.DocUrl, defaults.DocURL)
	setSetting(&stored.SlotLifetimeSeconds, given.SlotLifetimeSeconds, int32(defaults.SlotLifetime.Seconds()))
	setSetting(&stored.Ipv6Prefix, given.Ipv6Prefix, int32(defaults.IPv6Prefix))
}

func setSetting[T comparable](stored, given *T, standard T) {
	*stored = *cmp.Or(given, stored)
	if *stored == standard {
		var none T
		*stored = none
	}
}
