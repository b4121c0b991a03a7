package change

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
)

// amount is one number of a list of limits, under a name such as "per_minute",
// "tokens_per_month", "tokens_per_month_overage" or "concurrent".
type amount struct {
	name  string
	value *structpb.Value
}

// amountsOf gives a limit the same name whether it is in the short form or in the list.
func amountsOf(limits *adminv1.Limits) []amount {
	amounts := []amount{
		{"per_minute", limits.GetPerMinute()}, {"per_hour", limits.GetPerHour()}, {"per_day", limits.GetPerDay()},
		{"per_second", limits.GetPerSecond()}, {"per_month", limits.GetPerMonth()},
	}
	for _, limit := range limits.GetList() {
		name := limit.Window
		if name != quota.Concurrent.String() {
			name = "per_" + name
		}
		if cmp.Or(limit.Meter, quota.Requests) != quota.Requests {
			name = limit.Meter + "_" + name
		}
		amounts = append(amounts, amount{name, limit.Amount}, amount{name + "_overage", limit.Overage})
	}
	return slices.DeleteFunc(amounts, func(a amount) bool { return a.value == nil })
}

func appendLimits(changes []*adminv1.FieldChange, before, after *adminv1.Limits) []*adminv1.FieldChange {
	old, next := amountsOf(before), amountsOf(after)
	seen := map[string]bool{}
	for _, a := range slices.Concat(next, old) {
		if was, is := valueNamed(old, a.name), valueNamed(next, a.name); !seen[a.name] && !proto.Equal(was, is) {
			changes = append(changes, &adminv1.FieldChange{Field: a.name, Before: was, After: is})
		}
		seen[a.name] = true
	}
	return changes
}

func valueNamed(amounts []amount, name string) *adminv1.FieldValue {
	for _, a := range amounts {
		if a.name == name {
			return &adminv1.FieldValue{Kind: &adminv1.FieldValue_Limit{Limit: a.value}}
		}
	}
	return nil
}
