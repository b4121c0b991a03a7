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
