package counters

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCostsThatAreSettledAfterAResetAreBilledByTheUsageBeforeIt(t *testing.T) {
	table := NewTable(Config{})
	decide := func(kind Kind, cost int64, receipt Receipt) Decision {
		return table.Decide(&Request{Key: "acme", Limits: monthly(100, 50), Kind: kind, Cost: cost, Receipt: receipt}, noon)
	}
	first, second := decide(Reserve, 70, Receipt{}), decide(Reserve, 70, Receipt{})
	decide(ChargeLate, 50, Receipt{})
	decide(Reset, 0, Receipt{})
	decide(Charge, 30, Receipt{})
	decide(Settle, 40, second.Receipt)
	last := decide(Settle, 0, first.Receipt)

	journal := table.Drain(nil)
	require.Equal(t, []int64{30, 120, 0}, []int64{last.Usage[0].Used, sum(journal, Used), sum(journal, Overage)})
}

func TestARepeatedChargeCanBeSettledAfterAReset(t *testing.T) {
	table, limits := NewTable(Config{}), monthly(100, 50)
	reserve := Request{Key: "acme", Limits: limits, Kind: Reserve, Cost: 120, Once: Once{ID: 1, Until: noon + 60}}
	table.Decide(&reserve, noon)
	repeated := table.Decide(&reserve, noon)
	table.Decide(&Request{Key: "acme", Kind: Reset}, noon)
	table.Decide(&Request{Key: "acme", Limits: limits, Kind: Settle, Cost: 105, Receipt: repeated.Receipt}, noon)
	require.EqualValues(t, 5, sum(table.Drain(nil), Overage))
}

func TestResetsWithoutOverageTakeNoMoreMemoryThanOne(t *testing.T) {
	keysAfter := func(resets int) int {
		table, keys := NewTable(Config{}), map[string]bool{}
		for range resets {
			charge(table, "acme", monthly(100, 50), 10, noon)
			table.Decide(&Request{Key: "acme", Kind: Reset}, noon)
		}
		for _, delta := range table.Drain(nil) {
			keys[delta.Key] = true
		}
		return len(keys)
	}
	require.Equal(t, keysAfter(1), keysAfter(30))
}
