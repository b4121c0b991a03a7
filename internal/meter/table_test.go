package meter

import (
	"crypto/sha256"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/timeunit"
)

// newYear is the first second of 2028, which is a leap year.
const newYear = 1_830_297_600

// noon is in the middle of a day and of a month.
const noon = newYear + 10*daySeconds + 12*hourSeconds

func launch() Limits { return LimitsOf(10, 600, 7200) }

func ruleID(name string) RuleID {
	sum := sha256.Sum256([]byte(name))
	return RuleID(sum[:])
}

func ruleKey(rule string, span Span, values ...string) string {
	return string(AppendRuleKey(nil, ruleID(rule), span, "", values...))
}

func charge(table *Table, key string, limits Limits, cost, now int64) Decision {
	return table.Decide(&Request{Key: key, Limits: limits, Cost: cost}, now)
}

func TestTheWindowWithTheLeastLeftOrTheLongestWaitBinds(t *testing.T) {
	table := NewTable(Room{})
	require.Equal(t, Minute, charge(table, "a", launch(), 1, noon).Binding)
	require.Equal(t, Day, charge(table, "b", LimitsOf(5, 100, 5), 1, noon).Binding, "the longer one on a tie")

	limits := LimitsOf(5, 100, 100)
	limits[Month] = 5
	charge(table, "c", limits, 5, noon)
	denied := charge(table, "c", limits, 1, noon)
	require.Equal(t, Month, denied.Binding)
	require.EqualValues(t, 20*daySeconds+12*hourSeconds, denied.Wait)
	require.EqualValues(t, 60, denied.Reset[Minute])
}

func TestACostThatCanNeverFitWaitsAWholeWindowOrForARuleUntilItsEnd(t *testing.T) {
	table := NewTable(Room{})
	require.EqualValues(t, daySeconds, charge(table, "acme", LimitsOf(10, 10, 0), 1, noon).Wait)
	require.EqualValues(t, 12*hourSeconds, charge(table, ruleKey("r", Span{Unit: timeunit.Day}), RuleLimit(0), 1, noon).Wait)
	require.EqualValues(t, 60, charge(table, ruleKey("r", Span{Unit: timeunit.Minute}), RuleLimit(3), 4, noon+7).Wait)
}

func TestTheLargestMultiplierDoesNotOverflow(t *testing.T) {
	for unit := timeunit.Second; unit <= timeunit.Week; unit++ {
		table, key := NewTable(Room{}), ruleKey("r", Span{unit, MaxLimit})
		require.True(t, charge(table, key, RuleLimit(1), 1, noon).Allowed, unit)
		require.Greater(t, charge(table, key, RuleLimit(1), 1, noon+400*daySeconds).Wait, int64(400*daySeconds), unit)
	}
}

func TestUndoTakesBackItsOwnSecondAndNeverGivesExtra(t *testing.T) {
	table := NewTable(Room{})
	undo := Request{Key: "acme", Limits: launch(), Kind: Undo, Cost: 4, Second: charge(table, "acme", launch(), 4, noon).Second}
	charge(table, "acme", launch(), 3, noon+30)
	table.Decide(&undo, noon+31)
	require.Equal(t, [Windows]int64{0, 3, 3, 3, 3}, table.Used("acme", noon+70))

	table.Decide(&Request{Key: "acme", Limits: launch(), Kind: Reset}, noon+70)
	table.Decide(&undo, noon+70)
	require.EqualValues(t, 1, charge(table, "acme", launch(), 1, noon+70).Used[Day])
}

func TestNoSumWrapsAround(t *testing.T) {
	table := NewTable(Room{})
	for range 1000 {
		table.Add(noon, Delta{Key: "acme", Second: noon, Amount: Unlimited})
	}
	require.False(t, charge(table, "acme", LimitsOf(MaxLimit, MaxLimit, MaxLimit), 1, noon).Allowed)
	require.True(t, charge(table, "acme", NoLimits(), Everything, noon).Allowed)
	require.Zero(t, table.Decide(&Request{Key: "acme", Limits: launch(), Kind: Reset}, noon).Used)
}

func TestAClockThatRanAheadLocksOutForAMinuteAtMost(t *testing.T) {
	for _, lead := range []int64{MaxClockLead + 1, 2 * hourSeconds, 400 * daySeconds} {
		table, limits := NewTable(Room{}), map[string]Limits{"acme": launch(), ruleKey("r", Span{Unit: timeunit.Minute}): RuleLimit(10)}
		for key, limit := range limits {
			charge(table, key, limit, 10, noon+lead)
			require.EqualValues(t, 60, charge(table, key, limit, 1, noon).Wait, "stepping back refills nothing")
			require.True(t, charge(table, key, limit, 10, noon+60).Allowed)
		}
		replica := NewTable(Room{})
		replica.Add(noon+60, table.Drain(nil)...)
		require.True(t, charge(replica, "acme", launch(), 10, noon+121).Allowed)
		require.EqualValues(t, 30, replica.Used("acme", noon+121)[Day], "what the wrong clock admitted still counts")
	}
}

func TestAClockThatStepsFarBackAndReturnsRefillsNothing(t *testing.T) {
	for _, lag := range []int64{MaxClockLead + 1, 2 * hourSeconds, noon} {
		table := NewTable(Room{})
		charge(table, "acme", launch(), 10, noon)
		require.False(t, charge(table, "acme", launch(), 1, noon-lag).Allowed)
		require.True(t, table.TakeRewound())
		require.Equal(t, [Windows]int64{0, 10, 10, 10, 10}, table.Used("acme", noon+1))
		require.True(t, charge(table, "acme", launch(), 10, noon+60).Allowed)
	}
}

func TestASmallStepBackOverMidnightRefillsNothing(t *testing.T) {
	table, limits := NewTable(Room{}), LimitsOf(Unlimited, Unlimited, 5)
	charge(table, "acme", limits, 5, newYear+5)
	for _, now := range []int64{newYear - 20, newYear + 6} {
		require.False(t, charge(table, "acme", limits, 1, now).Allowed)
	}
}

func TestAGroupThatNamesACounterTwiceKeepsToItsLimit(t *testing.T) {
	table, request := NewTable(Room{}), Request{Key: "acme", Limits: launch(), Cost: 6}
	require.False(t, table.DecideGroup([]Request{request, request}, make([]Decision, 2), noon, true))
	require.Zero(t, table.Used("acme", noon))
}

func TestQuotaCountersDoNotRefuseAPartOfACall(t *testing.T) {
	table, decisions := NewTable(Room{}), make([]Decision, 2)
	requests := []Request{{Key: "acme", Limits: launch(), Cost: 1}, {Key: ruleKey("r", Span{Unit: timeunit.Day}), Limits: RuleLimit(0), Mode: Quota, Cost: 1}}
	require.True(t, table.DecideGroup(requests, decisions, noon, false))
	require.True(t, decisions[0].Charged)
	require.False(t, Admitted(requests, decisions))
}

func TestConcurrentGroupsAdmitExactlyTheSharedLimit(t *testing.T) {
	table, shared := NewTable(Room{}), ruleKey("global", Span{Unit: timeunit.Hour})
	var admitted atomic.Int64
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for i := range 500 {
				requests := []Request{{Key: shared, Limits: RuleLimit(1000), Cost: 1}, {Key: strconv.Itoa(i % 7), Limits: NoLimits(), Cost: 1}}
				requests[0], requests[caller%2] = requests[caller%2], requests[0]
				if table.DecideGroup(requests, make([]Decision, 2), noon, true) {
					admitted.Add(1)
				}
			}
		})
	}
	callers.Wait()
	var charged int64
	table.EachAccount(noon, func(s Summary) { charged += s.Used[Day] })
	require.Equal(t, []int64{1000, 1000}, []int64{admitted.Load(), charged})
}

func TestThresholdsAreReportedOnceForEachDayAndMonth(t *testing.T) {
	table, limits := NewTable(Room{}), LimitsOf(Unlimited, Unlimited, 10)
	limits[Month] = 20
	const today = noon - 12*hourSeconds
	charge(table, "acme", limits, 7, noon)
	require.Empty(t, table.DrainThresholds(nil))
	for range 5 {
		charge(table, "acme", limits, 1, noon)
	}
	require.Equal(t, []Threshold{{"acme", Day, 80, 8, 10, today}, {"acme", Day, 100, 10, 10, today}}, table.DrainThresholds(nil))

	charge(table, "acme", limits, 10, noon+daySeconds)
	require.Equal(t, []Threshold{
		{"acme", Day, 80, 10, 10, today + daySeconds}, {"acme", Day, 100, 10, 10, today + daySeconds},
		{"acme", Month, 80, 20, 20, newYear}, {"acme", Month, 100, 20, 20, newYear},
	}, table.DrainThresholds(nil))
	charge(table, "acme", limits, 1, noon+2*daySeconds)
	require.Empty(t, table.DrainThresholds(nil))

	charge(table, "undone", limits, 9, noon)
	table.Decide(&Request{Key: "undone", Limits: limits, Kind: Undo, Cost: 9, Second: noon}, noon)
	require.Empty(t, table.DrainThresholds(nil))
}

func TestASweepFindsOwnedAccountsNearAnyLimit(t *testing.T) {
	table := NewTable(Room{Account: func(string) (Limits, bool) { return launch(), true }})
	for account, used := range map[string]int64{"near": 7000, "far": 5000, "another's": 7000} {
		table.Add(noon, Delta{Key: account, Second: noon - 2*hourSeconds, Amount: used})
		table.Add(noon, Delta{Key: account, Second: noon, Amount: 1})
	}
	require.Equal(t, 1, table.Sweep(noon, func(account string) bool { return account != "another's" }))
	require.Equal(t, []Threshold{{"near", Day, 80, 7001, 7200, noon - 12*hourSeconds}}, table.DrainThresholds(nil))
}

func TestASweepDropsACounterWhenItsLongestWindowIsOver(t *testing.T) {
	table := NewTable(Room{})
	charge(table, "acme", launch(), 1, newYear-10)
	charge(table, "quiet", launch(), 1, newYear-20*daySeconds)
	charge(table, ruleKey("r", Span{Unit: timeunit.Minute}), RuleLimit(5), 1, newYear-70)
	for _, step := range []struct {
		now  int64
		left int
	}{{newYear - 11, 3}, {newYear - 10, 2}, {newYear, 1}, {newYear + 50, 0}} {
		table.Sweep(step.now, nil)
		require.Equal(t, step.left, table.Len(), step.now-newYear)
	}
}

func TestDecidingForKnownCountersAllocatesNothing(t *testing.T) {
	table, now := NewTable(Room{}), int64(noon)
	limits := LimitsOf(1000, Unlimited, Unlimited)
	group := []Request{{Key: "acme", Limits: limits, Cost: 1}, {Key: ruleKey("r", Span{Unit: timeunit.Month}, "a"), Limits: RuleLimit(MaxLimit), Cost: 1}}
	decisions := make([]Decision, len(group))
	var drained []Delta
	second := func() {
		now++
		for range 30 {
			table.Decide(&group[0], now)
			table.DenySpent(&group[0], now)
			table.NoteDenial(AccountKey("acme"), false, now)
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
	table := NewTable(Room{})
	other := "other"
	for shardOf(table, other) == shardOf(table, "acme") {
		other += "+"
	}
	charge(table, "acme", launch(), 1, noon)
	charge(table, other, launch(), 1, noon)

	drained := make(chan []Delta, 1)
	visited := 0
	table.Sweep(noon, func(string) bool {
		if visited++; visited == 2 {
			require.Len(t, <-drained, 2)
			return false
		}
		go func() { drained <- table.Drain(nil) }()
		later := &table.shards[max(shardOf(table, "acme"), shardOf(table, other))]
		for pending := 1; pending > 0; runtime.Gosched() {
			later.locked(func(s *shard) { pending = len(s.pending) })
		}
		return false
	})
	require.Equal(t, 2, visited)
}

func shardOf(table *Table, key string) int {
	index, _ := table.place(key)
	return index
}
