package counters

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/quota"
)

// found describes the thresholds that a table has found since the last call.
func found(table *Table) (all []string) {
	for _, t := range table.DrainThresholds(nil) {
		what := fmt.Sprintf("%d%%", t.Percent)
		if t.CutOff {
			what = "cut off"
		}
		all = append(all, fmt.Sprintf("%s %s at %d of %s from day %d", t.Key, what, t.Used, t.Limit, (t.Period.Start-newYear)/day))
	}
	return all
}

func TestThresholdsAreReportedOnceForEachDayAndMonth(t *testing.T) {
	table, limits := NewTable(Config{}), per(quota.Day, 10).With(per(quota.Month, 20)...)
	charge(table, "acme", limits, 7, noon)
	require.Empty(t, found(table))
	for range 5 {
		charge(table, "acme", limits, 1, noon)
	}
	require.Equal(t, []string{"acme 80% at 8 of 10/day from day 10", "acme 100% at 10 of 10/day from day 10", "acme cut off at 10 of 10/day from day 10"}, found(table))

	charge(table, "acme", limits, 10, noon+day)
	require.Equal(t, []string{
		"acme 80% at 10 of 10/day from day 11", "acme 100% at 10 of 10/day from day 11",
		"acme 80% at 20 of 20/month from day 0", "acme 100% at 20 of 20/month from day 0",
	}, found(table))
	charge(table, "acme", limits, 1, noon+2*day)
	charge(table, "acme", limits, 1, noon+3*day)
	require.Equal(t, []string{"acme cut off at 20 of 20/month from day 0"}, found(table))

	request := Request{Key: "undone", Limits: limits, Cost: 9}
	table.Decide(new(request.Undoing(new(table.Decide(&request, noon)))), noon)
	require.Empty(t, found(table))
}

func TestACostlyCallIsCutOffShortOfEveryShare(t *testing.T) {
	table := NewTable(Config{})
	for range 4 {
		charge(table, "acme", per(quota.Day, 100), 35, noon)
	}
	require.Equal(t, []string{"acme cut off at 70 of 100/day from day 10"}, found(table))
}

func TestAResetLetsThresholdsBeReachedAgain(t *testing.T) {
	table := NewTable(Config{Shares: func() []int { return []int{50} }})
	for range 2 {
		charge(table, "acme", per(quota.Day, 100), 60, noon)
		require.Equal(t, []string{"acme 50% at 60 of 100/day from day 10"}, found(table))
		table.Decide(&Request{Key: "acme", Kind: Reset}, noon)
	}
}

func TestAnUndecidedChargeReachesAThresholdOnlyOnceItIsKept(t *testing.T) {
	table, decisions := NewTable(Config{}), make([]Decision, 1)
	requests := []Request{{Key: "acme", Limits: per(quota.Day, 1000), Cost: 900}}
	table.DecideGroup(requests, decisions, noon, false)
	require.Empty(t, found(table))
	table.Conclude(requests, decisions, false, noon)
	require.Empty(t, found(table))

	table.DecideGroup(requests, decisions, noon, false)
	table.Conclude(requests, decisions, true, noon)
	require.Equal(t, []string{"acme 80% at 900 of 1000/day from day 10"}, found(table))
}

func TestASweepFindsOwnedAccountsNearAnyLimit(t *testing.T) {
	table := NewTable(Config{Account: func(string) Account { return Account{Limits: launch(), Registered: true} }})
	for account, used := range map[string]int64{"near": 7000, "far": 5000, "another's": 7000} {
		table.Add(noon, Delta{Key: account, Second: noon - 2*hour, Amount: used})
		table.Add(noon, Delta{Key: account, Second: noon, Amount: 1})
	}
	require.Equal(t, 1, table.Sweep(noon, func(account string) bool { return account != "another's" }))
	require.Equal(t, []string{"near 80% at 7001 of 7200/day from day 10"}, found(table))
}
