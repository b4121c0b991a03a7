package counters

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/quota"
)

func monthly(amount, overage int64) quota.Limits {
	return quota.Limits{{Meter: quota.Requests, Window: quota.Month, Amount: amount, Overage: overage}}
}

func TestOverageIsCountedAsItHappens(t *testing.T) {
	type step struct {
		kind          Kind
		cost          int64
		limits        quota.Limits
		billedOverage int64
	}
	sold := monthly(100, 20)
	for name, steps := range map[string][]step{
		"only the part past the limit":        {{Charge, 90, sold, 0}, {Charge, 15, sold, 5}, {Charge, 16, sold, 0}, {Charge, 15, sold, 15}},
		"a boost that ends changes no past":   {{Charge, 110, monthly(200, 20), 0}, {Charge, 1, sold, 1}},
		"a late cost only within the overage": {{ChargeLate, 500, sold, 20}, {ChargeLate, 1, sold, 0}},
		"a late cost past a hard limit":       {{ChargeLate, 500, monthly(100, 0), 0}},
		"a refund takes overage back first":   {{Charge, 110, sold, 10}, {Refund, 4, sold, -4}, {Refund, 50, sold, -6}, {Refund, 1, sold, 0}},
		"a reset leaves what was billed":      {{Charge, 110, sold, 10}, {Reset, 0, sold, 0}, {Charge, 101, sold, 1}},
		"unlimited overage":                   {{Charge, 1000, monthly(100, quota.Unlimited), 900}},
	} {
		t.Run(name, func(t *testing.T) {
			table := NewTable(Config{})
			for i, step := range steps {
				table.Decide(&Request{Key: "acme", Limits: step.limits, Kind: step.kind, Cost: step.cost}, noon)
				require.Equal(t, step.billedOverage, sum(table.Drain(nil), Overage), "step %d", i)
				table = rebuild(table, Config{}, noon)
			}
		})
	}
}

func TestSettlingCorrectsTheOverageOfAnEstimate(t *testing.T) {
	for cost, overage := range map[int64]int64{0: 0, 5: 0, 14: 4, 25: 15, 500: 20} {
		table, limits := NewTable(Config{}), monthly(100, 20)
		charge(table, "acme", limits, 90, noon)
		reserved := table.Decide(&Request{Key: "acme", Limits: limits, Kind: Reserve, Cost: 20}, noon)
		table.Decide(&Request{Key: "acme", Limits: limits, Kind: Settle, Cost: cost, Receipt: reserved.Receipt}, noon+5)
		require.Equal(t, overage, sum(table.Drain(nil), Overage), "at a cost of %d", cost)
	}
}
