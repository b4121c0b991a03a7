package counters

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/quota"
)

func BenchmarkDecide(b *testing.B) {
	for _, accounts := range []int{10_000, 1_000_000} {
		b.Run(strconv.Itoa(accounts), func(b *testing.B) {
			table, ids := NewTable(Config{}), make([]string, accounts)
			for i := range ids {
				ids[i] = "account-" + strconv.Itoa(i)
			}
			var drained []Delta
			for i := 0; b.Loop(); i++ {
				table.Decide(&Request{Key: ids[i*7919%accounts], Limits: launch(), Cost: 1}, noon+int64(i/100_000))
				if i%10_000 == 0 {
					drained = table.Drain(drained[:0])
				}
			}
		})
	}
}

// BenchmarkDecideGroup charges an account, an address and a global rule in each call.
func BenchmarkDecideGroup(b *testing.B) {
	table, groups, decisions := NewTable(Config{}), make([][]Request, 10_000), make([]Decision, 3)
	for i := range groups {
		groups[i] = []Request{
			{Key: "account-" + strconv.Itoa(i), Cost: 1},
			{Key: ruleKey("login", quota.Minute, address(i)), Limits: per(quota.Minute, quota.MaxAmount), Cost: 1},
			{Key: ruleKey("global", quota.Second), Limits: per(quota.Second, quota.MaxAmount), Cost: 1},
		}
	}
	var drained []Delta
	for i := 0; b.Loop(); i++ {
		table.DecideGroup(groups[i*7919%len(groups)], decisions, noon+int64(i/100_000), true)
		if i%10_000 == 0 {
			drained = table.Drain(drained[:0])
		}
	}
}

func address(i int) string { return fmt.Sprintf("203.%d.%d.%d", 100+i>>16, i>>8&255, i&255) }

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkLaunchCounterSize fills the minute of each account, one request a second.
func BenchmarkLaunchCounterSize(b *testing.B) {
	const accounts = 100_000
	for b.Loop() {
		before, table := liveBytes(), NewTable(Config{})
		for i := range accounts * 10 {
			now := noon + int64(i/accounts)
			table.Add(now, Delta{Key: "account-" + strconv.Itoa(i%accounts), Second: now, Amount: 1})
		}
		table.Sweep(noon+10, nil)
		b.ReportMetric((liveBytes()-before)/float64(table.Len()), "bytes/account")
		runtime.KeepAlive(table)
	}
}

// BenchmarkAMillionAddresses brings them under one per-minute rule, in the default budget.
func BenchmarkAMillionAddresses(b *testing.B) {
	const addresses = 1_000_000
	for b.Loop() {
		before, table := liveBytes(), NewTable(Config{Budget: Budget{EachRule: DefaultRuleBytes, AllRules: 2 * DefaultRuleBytes}})
		for i := range addresses {
			charge(table, ruleKey("login", quota.Minute, address(i)), per(quota.Minute, 5), 1, noon+int64(i/20_000))
			if i%2000 == 0 {
				table.Drain(nil)
			}
		}
		table.Drain(nil)
		require.Equal(b, addresses, table.Len())
		b.ReportMetric((liveBytes()-before)/1e6, "MB")
		table.Sweep(noon+50+60, nil)
		require.Zero(b, table.Len())
		b.ReportMetric((liveBytes()-before)/1e6, "MB-a-minute-later")
		runtime.KeepAlive(table)
	}
}
