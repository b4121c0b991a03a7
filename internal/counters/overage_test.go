package counters

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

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

// Whenever the costs are settled, and by whichever copy of the counter, an ended period's overage is what its final usage says.
func TestSettlingAfterAPeriodsEndBillsThatPeriod(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		calendar := quota.NewCalendar(quota.Era{Day: rapid.SampledFrom([]int{1, 17}).Draw(t, "billing day")})
		config := Config{Account: func(string) Account { return Account{Calendar: calendar} }}
		limit := quota.Limit{Meter: quota.Requests, Window: rapid.SampledFrom([]quota.Window{quota.Month, quota.Year}).Draw(t, "window"), Amount: 100, Overage: 80}
		ended := calendar.Period(limit.Window, noon)
		table, now := NewTable(config), ended.End-1
		var journal []Delta
		decide := func(kind Kind, cost int64, receipt Receipt) Receipt {
			d := table.Decide(&Request{Key: "acme", Limits: quota.Limits{limit}, Periods: calendar.Periods(now), Kind: kind, Cost: cost, Receipt: receipt}, now)
			journal = table.Drain(journal)
			return d.Receipt
		}
		var receipts []Receipt
		for _, estimate := range rapid.SliceOfN(rapid.Int64Range(0, 45), 4, 4).Draw(t, "estimates") {
			receipts = append(receipts, decide(Reserve, estimate, Receipt{}))
		}

		var used int64
		for _, receipt := range rapid.Permutation(receipts).Draw(t, "order") {
			now += rapid.SampledFrom([]int64{0, 1, 100, 899}).Draw(t, "wait")
			if now >= ended.End && rapid.Bool().Draw(t, "charge in the next period") {
				decide(Charge, 110, Receipt{})
			}
			table = disturb(t, table, config, journal, now)
			cost := rapid.Int64Range(0, 70).Draw(t, "cost")
			decide(Settle, cost, receipt)
			used += cost
		}
		billed := slices.DeleteFunc(journal, func(d Delta) bool { return !ended.Contains(d.Second) })
		require.Equal(t, []int64{used, limit.OverageOf(used)}, []int64{sum(billed, Used), sum(billed, Overage)})
	})
}

func TestOverageThatWasRefundedIsNotGivenBackAgainAfterTheMonthsEnd(t *testing.T) {
	table, limits := NewTable(Config{}), monthly(100, 20)
	charge(table, "acme", limits, 90, newYear-1)
	reserved := table.Decide(&Request{Key: "acme", Limits: limits, Kind: Reserve, Cost: 20}, newYear-1)
	table.Decide(&Request{Key: "acme", Limits: limits, Kind: Refund, Cost: 10}, newYear-1)
	table.Decide(&Request{Key: "acme", Limits: limits, Kind: Settle, Receipt: reserved.Receipt}, newYear)
	require.Zero(t, sum(table.Drain(nil), Overage))
}

func TestAnEndedMonthIsForgottenOnceNothingCanSettleInIt(t *testing.T) {
	table := NewTable(Config{})
	charge(table, "acme", nil, 1, newYear-1)
	charge(table, "acme", nil, 1, newYear)
	table.Drain(nil)
	table.Export(newYear+2*hour, func(deltas []Delta) {
		require.False(t, slices.ContainsFunc(deltas, func(d Delta) bool { return d.Second < newYear }))
	})
}

func TestTheLimitOfAnEndedMonthFindsNoThresholdInTheNext(t *testing.T) {
	table, ended := NewTable(Config{}), monthly(100, 20)
	reserved := table.Decide(&Request{Key: "acme", Limits: ended, Kind: Reserve, Cost: 20}, newYear-1)
	charge(table, "acme", monthly(1000, 0), 100, newYear)
	table.Decide(&Request{Key: "acme", Limits: ended, Kind: Settle, Cost: 30, Receipt: reserved.Receipt}, newYear)
	require.Empty(t, table.DrainThresholds(nil))
}

func TestALowerCostFirstGivesBackWhatLayPastTheOverage(t *testing.T) {
	sold, toppedUp := monthly(100, 20), monthly(200, 20)
	for name, test := range map[string]struct {
		earlier       []Request
		billedEarlier int64
	}{
		"at first":       {[]Request{{Limits: sold, Cost: 100}}, 0},
		"after a reset":  {[]Request{{Limits: sold, Cost: 110}, {Limits: sold, Kind: Reset}, {Limits: sold, Cost: 100}}, 10},
		"after a top-up": {[]Request{{Limits: sold, Cost: 110}, {Limits: toppedUp, Cost: 90}}, 10},
	} {
		t.Run(name, func(t *testing.T) {
			table, limits := NewTable(Config{}), test.earlier[len(test.earlier)-1].Limits
			for _, request := range test.earlier {
				request.Key = "acme"
				table.Decide(&request, noon)
			}
			reserved := table.Decide(&Request{Key: "acme", Limits: limits, Kind: Reserve, Cost: 10}, noon)
			table.Decide(&Request{Key: "acme", Limits: limits, Kind: ChargeLate, Cost: 17}, noon)
			table.Decide(&Request{Key: "acme", Limits: limits, Kind: Settle, Receipt: reserved.Receipt}, noon)
			require.Equal(t, test.billedEarlier+17, sum(table.Drain(nil), Overage))
		})
	}
}

func TestALowerCostAfterAChangeOfLimit(t *testing.T) {
	sold, toppedUp, capped := monthly(100, 50), monthly(200, 50), monthly(100, 25)
	late := func(limits quota.Limits, cost int64) Request {
		return Request{Limits: limits, Kind: ChargeLate, Cost: cost}
	}
	// In each case an estimate of 20 is reserved under the limits of the last earlier request, and then settled at 0.
	for name, test := range map[string]struct {
		earlier, meanwhile []Request
		final              quota.Limits
		overage            int64
	}{
		"a lower limit":                     {[]Request{late(sold, 100)}, nil, monthly(50, 50), 0},
		"a lower overage":                   {[]Request{late(sold, 100)}, nil, monthly(100, 5), 0},
		"no overage any more":               {[]Request{late(sold, 100)}, nil, nil, 0},
		"a boost that came and went":        {[]Request{late(sold, 100)}, []Request{late(toppedUp, 70)}, sold, 0},
		"excess under a lower overage":      {[]Request{late(sold, 100)}, []Request{late(capped, 20)}, capped, 20},
		"excess and then a top-up":          {[]Request{late(sold, 100)}, []Request{late(sold, 45)}, toppedUp, 45},
		"excess from before a top-up":       {[]Request{late(sold, 165), late(toppedUp, 35)}, nil, sold, 50},
		"an included estimate, a lower cap": {[]Request{late(sold, 80)}, []Request{late(sold, 50)}, capped, 30},
		"excess far past a lower overage":   {[]Request{late(sold, 100)}, []Request{late(monthly(100, 5), 20)}, monthly(100, 5), 5},
		"excess after a boost has ended":    {[]Request{late(toppedUp, 200)}, []Request{late(sold, 20)}, sold, 0},
		"excess and then a reset":           {[]Request{late(sold, 100)}, []Request{late(sold, 45), {Kind: Reset}}, sold, 45},
		"a reset and a lower limit":         {[]Request{late(sold, 130), late(monthly(1000, 50), 10)}, []Request{{Kind: Reset}}, sold, 30},
		"a reset and a higher limit":        {[]Request{late(sold, 80)}, []Request{late(sold, 30), {Kind: Reset}}, toppedUp, 10},
		"a reset and then excess":           {[]Request{late(sold, 100)}, []Request{{Kind: Reset}, late(sold, 170)}, sold, 50},
		"an estimate that a boost included": {[]Request{late(sold, 150), late(toppedUp, 0)}, nil, sold, 50},
		"an included estimate, no limit":    {[]Request{late(sold, 110), late(toppedUp, 0)}, nil, nil, 10},
	} {
		t.Run(name, func(t *testing.T) {
			table := NewTable(Config{})
			var journal []Delta
			decide := func(requests ...Request) (last Receipt) {
				for _, request := range requests {
					request.Key = "acme"
					last = table.Decide(&request, noon).Receipt
					journal = table.Drain(journal)
					table = rebuild(table, Config{}, noon)
				}
				return last
			}
			decide(test.earlier...)
			receipt := decide(Request{Limits: test.earlier[len(test.earlier)-1].Limits, Kind: Reserve, Cost: 20})
			require.EqualValues(t, 20, receipt.Amount)
			decide(test.meanwhile...)
			decide(Request{Limits: test.final, Kind: Settle, Receipt: receipt})
			require.Equal(t, test.overage, sum(journal, Overage))
		})
	}
}

func TestALateCostIsBilledInAMonthThatANewBillingDateMadeLonger(t *testing.T) {
	for name, meanwhile := range map[string]func(*Table, int64){
		"nothing": func(*Table, int64) {},
		"a sweep": func(table *Table, now int64) { table.Sweep(now, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			var calendar *quota.Calendar
			table, limits := NewTable(Config{Account: func(string) Account { return Account{Calendar: calendar} }}), monthly(100, 50)
			charge(table, "acme", limits, 100, noon)
			calendar = quota.NewCalendar(quota.Era{}, quota.Era{Since: noon + 9*day, Month: time.January, Day: 17})
			end := calendar.Period(quota.Month, noon).End
			meanwhile(table, end+200)
			table.Decide(&Request{Key: "acme", Limits: limits, Periods: calendar.Periods(end + 300), Kind: Settle, Cost: 30, Receipt: Receipt{Second: end - 60}}, end+300)
			journal := table.Drain(nil)
			require.Equal(t, []int64{130, 30}, []int64{sum(journal, Used), sum(journal, Overage)})
		})
	}
}

func TestTwoLowerCostsDoNotGiveBackTheSameOverage(t *testing.T) {
	table, toppedUp := NewTable(Config{}), monthly(200, 50)
	decide := func(kind Kind, cost int64, receipt Receipt) Receipt {
		return table.Decide(&Request{Key: "acme", Limits: toppedUp, Kind: kind, Cost: cost, Receipt: receipt}, noon).Receipt
	}
	charge(table, "acme", monthly(100, 50), 130, noon)
	included, billed := decide(Reserve, 70, Receipt{}), decide(Reserve, 20, Receipt{})
	decide(Settle, 0, included)
	decide(Settle, 0, billed)
	require.EqualValues(t, 30, sum(table.Drain(nil), Overage))
}

func TestAnEstimatesOverageGoesBackAfterTheOverageIsRemoved(t *testing.T) {
	table := NewTable(Config{})
	decide := func(limits quota.Limits, kind Kind, cost int64, receipt Receipt) Receipt {
		return table.Decide(&Request{Key: "acme", Limits: limits, Kind: kind, Cost: cost, Receipt: receipt}, noon).Receipt
	}
	included, billed := decide(monthly(100, 50), Reserve, 100, Receipt{}), decide(monthly(100, 50), Reserve, 20, Receipt{})
	decide(monthly(100, 0), Settle, 50, included)
	decide(monthly(100, 0), Settle, 0, billed)
	require.Zero(t, sum(table.Drain(nil), Overage))
}
