package meter

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const midnight = 20_000 * daySeconds

func launch() Limits { return Limits{10, 600, 7200} }

func decide(t require.TestingT, table *Table, kind Kind, limits Limits, cost, now int64) Decision {
	decision, ok := table.Decide(&Request{Account: "acme", Limits: limits, Kind: kind, Cost: cost}, now)
	require.True(t, ok)
	return decision
}

func randomHistory(t *rapid.T, table *Table) (now int64) {
	now = midnight - 100
	limits := Limits{20, 40, 60}
	for range rapid.IntRange(0, 80).Draw(t, "steps") {
		now += rapid.SampledFrom([]int64{0, 0, 1, 7, 59, 60, 1800, 3599, -5}).Draw(t, "step")
		kind := rapid.SampledFrom([]Kind{Charge, Charge, Charge, Refund}).Draw(t, "kind")
		decide(t, table, kind, limits, rapid.Int64Range(1, 9).Draw(t, "cost"), now)
	}
	return now
}

func requireSameUsage(t *rapid.T, want, got *Table, now int64) {
	// Both copies see the same second last, whatever the clock did before.
	for now += 400; now < midnight+2*daySeconds; now += 1 + (now-midnight+600)/2 {
		require.Equal(t, want.Summary("acme", now).Used, got.Summary("acme", now).Used)
	}
}

func TestDrainedDeltasAddUpInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		owner, replica := NewTable(), NewTable()
		now := randomHistory(t, owner)
		for _, delta := range rapid.Permutation(owner.Drain(nil)).Draw(t, "order") {
			replica.Add(delta)
		}
		require.Empty(t, replica.Drain(nil))
		now = decide(t, owner, Look, launch(), 1, now).Second
		require.Equal(t, owner.LastMinute("acme", now), replica.LastMinute("acme", now))
		require.Equal(t, owner.Summary("acme", now).Used, replica.Summary("acme", now).Used)
		requireSameUsage(t, owner, replica, now)
	})
}

func TestExportRebuildsTheTable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		original, rebuilt := NewTable(), NewTable()
		now := decide(t, original, Look, launch(), 1, randomHistory(t, original)).Second
		original.Export(now, func(deltas []Delta) {
			require.LessOrEqual(t, len(deltas), minuteSeconds+2)
			for _, delta := range deltas {
				rebuilt.Add(delta)
			}
		})
		require.Equal(t, original.LastMinute("acme", now), rebuilt.LastMinute("acme", now))
		require.Equal(t, original.Summary("acme", now).Used, rebuilt.Summary("acme", now).Used)
		requireSameUsage(t, original, rebuilt, now)
	})
}

func TestSweepsChangeNoDecision(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		swept, untouched, now := NewTable(), NewTable(), int64(midnight-200)
		for range 300 {
			now += rapid.SampledFrom([]int64{0, 0, 1, 1, 1, 1, 1, 1, 2, 45}).Draw(t, "step")
			// Enough ids that some share a shard.
			for id := range rapid.IntRange(1, 40).Draw(t, "accounts") {
				request := &Request{Account: strconv.Itoa(id), Limits: Limits{50, 200, 7200}, Cost: 1}
				want, _ := untouched.Decide(request, now)
				if got, _ := swept.Decide(request, now); got != want {
					t.Fatalf("account %d: %+v, want %+v", id, got, want)
				}
			}
			if now%7 == 0 {
				swept.Sweep(now, func(string) bool { return true })
			}
		}
	})
}

func TestUndoTakesBackItsOwnSecond(t *testing.T) {
	table := NewTable()
	first := decide(t, table, Charge, launch(), 4, midnight)
	decide(t, table, Charge, launch(), 3, midnight+30)
	table.Decide(&Request{Account: "acme", Limits: launch(), Kind: Undo, Cost: 4, Second: first.Second}, midnight+31)
	require.Equal(t, [Windows]int64{3, 3, 3}, table.Summary("acme", midnight+70).Used)
}

func TestNoSumWrapsAround(t *testing.T) {
	table := NewTable()
	for range 1000 {
		table.Add(Delta{"acme", midnight, Unlimited})
	}
	require.False(t, decide(t, table, Charge, Limits{MaxLimit, MaxLimit, MaxLimit}, 1, midnight).Allowed)
	require.True(t, decide(t, table, Charge, Limits{Unlimited, Unlimited, Unlimited}, Unlimited, midnight).Allowed)
	require.Zero(t, decide(t, table, Refund, launch(), Everything, midnight).Used)
}

func TestFullTableRefusesOnlyNewUnregisteredAccounts(t *testing.T) {
	table := NewTable()
	table.SetCapacity(1)
	decide(t, table, Charge, launch(), 1, midnight)
	_, ok := table.Decide(&Request{Account: "stranger", Limits: launch(), Cost: 1}, midnight)
	require.False(t, ok)
	_, ok = table.Decide(&Request{Account: "customer", Limits: launch(), Cost: 1, Registered: true}, midnight)
	require.True(t, ok)
	require.EqualValues(t, 2, decide(t, table, Charge, launch(), 1, midnight).Used[Day])
}

func TestSweepDropsACounterOnlyWhenItsDayAndMinuteAreOver(t *testing.T) {
	table, all := NewTable(), func(string) bool { return true }
	for i := range 2000 {
		table.Add(Delta{strconv.Itoa(i), midnight - 100 + int64(i%2)*99, 1})
	}
	decide(t, table, Charge, launch(), 8, midnight-1)
	require.Equal(t, 1, table.Sweep(midnight-1, all), "accounts near a limit")
	require.Equal(t, 2001, table.Len())
	table.Sweep(midnight, all)
	require.Equal(t, 1001, table.Len())
	require.Equal(t, [Windows]int64{1, 0, 0}, table.Summary("1999", midnight).Used)
	table.Sweep(midnight+59, all)
	require.Zero(t, table.Len())
}

func TestRankingsAgreeWithSorting(t *testing.T) {
	table, amounts := NewTable(), rand.New(rand.NewPCG(1, 2)).Perm(3000)
	for i, amount := range amounts {
		table.Add(Delta{strconv.Itoa(i), midnight, int64(amount)})
	}
	busiest := table.Busiest(Hour, 10, midnight+61)
	require.Len(t, busiest, 10)
	for rank, summary := range busiest {
		require.Equal(t, strconv.Itoa(slices.Index(amounts, 2999-rank)), summary.Account)
	}
	require.Empty(t, table.Busiest(Minute, 10, midnight+61))

	for range 13 {
		decide(t, table, Charge, launch(), 1, midnight+61)
	}
	require.Equal(t, []Summary{{"acme", [Windows]int64{10, 10, 10}, 3}}, table.MostDenied(5, midnight+61))
	require.Empty(t, table.MostDenied(5, midnight+daySeconds))
}

func TestDecidingForAKnownAccountAllocatesNothing(t *testing.T) {
	table, now := NewTable(), int64(midnight)
	request := &Request{Account: "acme", Limits: Limits{1000, Unlimited, Unlimited}, Cost: 1}
	var drained []Delta
	second := func() {
		now++
		for range 30 {
			table.Decide(request, now)
			table.DenySpent(request, now)
		}
		drained = table.Drain(drained[:0])
	}
	for range 200 {
		second()
	}
	require.Zero(t, testing.AllocsPerRun(200, second))
}

func BenchmarkDecide(b *testing.B) {
	for _, accounts := range []int{10_000, 1_000_000} {
		b.Run(strconv.Itoa(accounts), func(b *testing.B) {
			table, ids := NewTable(), make([]string, accounts)
			for i := range ids {
				ids[i] = "account-" + strconv.Itoa(i)
			}
			var drained []Delta
			for i := 0; b.Loop(); i++ {
				table.Decide(&Request{Account: ids[i*7919%accounts], Limits: launch(), Cost: 1}, midnight+int64(i/100_000))
				if i%10_000 == 0 {
					drained = table.Drain(drained[:0])
				}
			}
		})
	}
}

// BenchmarkLaunchCounterSize fills the minute of each account, one request a second.
func BenchmarkLaunchCounterSize(b *testing.B) {
	const accounts = 100_000
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for b.Loop() {
		before, table := heap(), NewTable()
		for i := range accounts * 10 {
			table.Add(Delta{"account-" + strconv.Itoa(i%accounts), midnight + int64(i/accounts), 1})
		}
		table.Sweep(midnight+10, nil)
		b.ReportMetric((heap()-before)/float64(table.Len()), "bytes/account")
		runtime.KeepAlive(table)
	}
}
