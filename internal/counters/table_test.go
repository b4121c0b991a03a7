package counters

import (
	"math"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/quota"
)

func TestTheWindowWithTheLeastLeftOrTheLongestWaitBinds(t *testing.T) {
	table := NewTable(Config{})
	require.Equal(t, 0, charge(table, "a", launch(), 1, noon).Binding)
	require.Equal(t, 2, charge(table, "b", quota.RequestLimits(5, 100, 5), 1, noon).Binding, "the longer one on a tie")

	limits := quota.RequestLimits(5, 100, 100).With(per(quota.Month, 5)...)
	charge(table, "c", limits, 5, noon)
	denied := charge(table, "c", limits, 1, noon)
	require.Equal(t, quota.Month, limits[denied.Binding].Window)
	require.EqualValues(t, 20*day+12*hour, denied.Wait)
	require.EqualValues(t, 60, denied.Usage[0].Reset)
}

func TestACostThatCanNeverFitWaitsAWholeWindowOrForARuleUntilItsEnd(t *testing.T) {
	table := NewTable(Config{})
	require.EqualValues(t, day, charge(table, "acme", quota.RequestLimits(10, 10, 0), 1, noon).Wait)
	require.EqualValues(t, 12*hour, charge(table, ruleKey("r", quota.Day), per(quota.Day, 0), 1, noon).Wait)
	require.EqualValues(t, 60, charge(table, ruleKey("r", quota.Minute), per(quota.Minute, 3), 4, noon+7).Wait)
}

func TestTheLargestMultiplierDoesNotOverflow(t *testing.T) {
	for unit := quota.Second; unit <= quota.Week; unit++ {
		table, window := NewTable(Config{}), unit.Times(math.MaxUint32)
		require.True(t, charge(table, ruleKey("r", window), per(window, 1), 1, noon).Allowed, unit)
		require.Greater(t, charge(table, ruleKey("r", window), per(window, 1), 1, noon+400*day).Wait, int64(400*day), unit)
	}
}

func TestUndoReversesItsOwnSecondAndNeverGivesExtra(t *testing.T) {
	table, first := NewTable(Config{}), Request{Key: "acme", Limits: launch(), Cost: 4}
	undo := first.Undoing(new(table.Decide(&first, noon)))
	charge(table, "acme", launch(), 3, noon+30)
	table.Decide(&undo, noon+31)
	require.Equal(t, Totals{0, 3, 3, 3, 3, 3}, table.Used("acme", noon+70))

	table.Decide(&Request{Key: "acme", Limits: launch(), Kind: Reset}, noon+70)
	table.Decide(&undo, noon+70)
	require.EqualValues(t, 1, charge(table, "acme", launch(), 1, noon+70).Usage[2].Used)
}

func TestAResetOfOneWindowLeavesTheOthersAndSaysWhatItGaveBack(t *testing.T) {
	table := NewTable(Config{})
	charge(table, "acme", launch(), 4, noon)
	reset := table.Decide(&Request{Key: "acme", Limits: launch(), Kind: Reset, Windows: WindowsOf(quota.Day)}, noon+1)
	require.EqualValues(t, 4, reset.Usage[2].Used)
	require.Equal(t, Totals{0, 4, 4, 0, 4, 4}, table.Used("acme", noon+1))
}

func TestNoSumWrapsAround(t *testing.T) {
	table := NewTable(Config{})
	for range 1000 {
		table.Add(noon, Delta{Key: "acme", Second: noon, Amount: quota.Unlimited})
	}
	require.False(t, charge(table, "acme", per(quota.Day, quota.MaxAmount), 1, noon).Allowed)
	require.True(t, charge(table, "acme", nil, math.MaxInt64, noon).Allowed)
	table.Decide(&Request{Key: "acme", Limits: launch(), Kind: Reset}, noon)
	require.Zero(t, table.Used("acme", noon))
}

func TestAChangeOfCalendarKeepsThePresentPeriodsUsage(t *testing.T) {
	var calendar *quota.Calendar
	config := Config{Account: func(string) Account { return Account{Calendar: calendar} }}
	table := NewTable(config)
	charge(table, "acme", nil, 7, noon)

	// The month that began on 1 January now ends on 5 February, with no request in between.
	calendar = quota.NewCalendar(quota.Era{}, quota.Era{Since: noon + 1, Month: time.March, Day: 5})
	const february = newYear + 31*day
	table.Sweep(february+2*day, nil)
	table = rebuild(table, config, february+2*day)
	require.EqualValues(t, 7, table.Used("acme", february+4*day-1).In(quota.Month))
	require.Zero(t, table.Used("acme", february+4*day).In(quota.Month))
}

func TestAGroupThatNamesACounterTwiceKeepsToItsLimit(t *testing.T) {
	table, request := NewTable(Config{}), Request{Key: "acme", Limits: launch(), Cost: 6}
	require.False(t, table.DecideGroup([]Request{request, request}, make([]Decision, 2), noon, true))
	require.Zero(t, table.Used("acme", noon))
}

func TestAnyOfCountersDoNotRefuseAPartOfACall(t *testing.T) {
	table, decisions := NewTable(Config{}), make([]Decision, 2)
	requests := []Request{{Key: "acme", Limits: launch(), Cost: 1}, {Key: ruleKey("r", quota.Day), Limits: per(quota.Day, 0), Mode: AnyOf, Cost: 1}}
	require.True(t, table.DecideGroup(requests, decisions, noon, false))
	require.True(t, decisions[0].Charged)
	require.False(t, Admitted(requests, decisions))
}

func TestARulesWindowsAreChargedAllOrNothing(t *testing.T) {
	table, key := NewTable(Config{}), ruleKey("r", quota.Minute)
	limits := quota.Limits{{Window: quota.Minute, Amount: 2}, {Window: quota.Day, Amount: 1000}}
	for range 8 {
		charge(table, key, limits, 1, noon)
	}
	require.EqualValues(t, 2, table.Used(WithWindow(key, quota.Day), noon).In(quota.Day))
}

func TestConcurrentGroupsAdmitExactlyTheSharedLimit(t *testing.T) {
	table, shared := NewTable(Config{}), ruleKey("global", quota.Hour)
	var admitted atomic.Int64
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for i := range 500 {
				requests := []Request{{Key: shared, Limits: per(quota.Hour, 1000), Cost: 1}, {Key: strconv.Itoa(i % 7), Cost: 1}}
				requests[0], requests[caller%2] = requests[caller%2], requests[0]
				if table.DecideGroup(requests, make([]Decision, 2), noon, true) {
					admitted.Add(1)
				}
			}
		})
	}
	callers.Wait()
	var charged int64
	table.EachMeter(noon, func(s Summary) { charged += s.Used.In(quota.Day) })
	require.Equal(t, []int64{1000, 1000}, []int64{admitted.Load(), charged})
}

func TestEachInWindowFollowsTheAccountsCalendar(t *testing.T) {
	tokyo, err := quota.LoadZone("Asia/Tokyo")
	require.NoError(t, err)
	calendar := quota.NewCalendar(quota.Era{Zone: tokyo})
	table := NewTable(Config{Account: func(string) Account { return Account{Calendar: calendar} }})
	midnight := calendar.Period(quota.Day, noon).End
	for _, second := range []int64{midnight - 10, midnight + 10} {
		for _, account := range []string{"acme", "unwanted"} {
			table.Decide(&Request{Key: account, Periods: calendar.Periods(second), Cost: 3}, second)
		}
	}
	for window, want := range map[quota.Window]int64{quota.Second: 0, quota.Minute: 6, quota.Hour: 3, quota.Day: 3} {
		got := map[string]int64{}
		isAcme := func(account string) bool { return account == "acme" }
		table.EachInWindow(quota.Requests, window, midnight+20, isAcme, func(account string, used int64) { got[account] = used })
		require.Equal(t, map[string]int64{"acme": want}, got, window)
	}
}

func TestASweepDropsACounterWhenItsLongestWindowIsOver(t *testing.T) {
	table := NewTable(Config{})
	charge(table, "quiet", launch(), 1, newYear-200*day)
	charge(table, ruleKey("r", quota.Minute), per(quota.Minute, 5), 1, newYear-70)
	for _, step := range []struct {
		now  int64
		left int
	}{{newYear - 11, 2}, {newYear - 10, 1}, {newYear + SettlingSeconds, 1}, {newYear + SettlingSeconds + 2*MaxClockLead, 0}} {
		table.Sweep(step.now, nil)
		require.Equal(t, step.left, table.Len(), step.now-newYear)
	}
}

func TestDecidingForKnownCountersAllocatesNothing(t *testing.T) {
	table, now := NewTable(Config{}), int64(noon)
	limits := per(quota.Minute, 1000)
	group := []Request{
		{Key: "acme", Limits: limits, Cost: 1}, {Key: MeterKey("acme", "", "tokens"), Cost: 1},
		{Key: ruleKey("r", quota.Month, "a"), Limits: per(quota.Month, quota.MaxAmount), Cost: 1},
	}
	decisions := make([]Decision, len(group))
	var drained []Delta
	second := func() {
		now++
		for range 30 {
			table.Decide(&group[0], now)
			table.DenySpent(&group[0], now)
			table.Note(Delta{Key: AccountKey("acme"), Effect: Denied, Amount: 1}, now)
			table.DecideGroup(group, decisions, now, true)
			table.Decide(&Request{Key: "unused", Limits: limits, Kind: Look}, now)
		}
		drained = table.Drain(drained[:0])
	}
	for range 200 {
		second()
	}
	require.Zero(t, testing.AllocsPerRun(200, second))
}

// The journal is written from Drain, and a sweep of a million counters takes seconds.
func TestADrainDoesNotWaitForTheEndOfASweep(t *testing.T) {
	table := NewTable(Config{})
	other := "other"
	for shardOf(table, other) == shardOf(table, "acme") {
		other += "+"
	}
	charge(table, "acme", launch(), 1, noon)
	charge(table, other, launch(), 1, noon)

	drained := make(chan []Delta, 1)
	visited := 0
	table.Sweep(noon, func(string) bool {
		visited++
		if visited == 2 {
			require.Len(t, <-drained, 2)
			return false
		}
		go func() { drained <- table.Drain(nil) }()
		later := table.shards[max(shardOf(table, "acme"), shardOf(table, other)):][:1]
		for pending := 1; pending > 0; runtime.Gosched() {
			glance(later, func(s *shard) { pending = len(s.pending) })
		}
		return false
	})
	require.Equal(t, 2, visited)
}

func shardOf(table *Table, key string) int {
	index, _ := table.place(key)
	return index
}
