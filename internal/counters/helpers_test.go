package counters

import (
	"crypto/sha256"

	"pgregory.net/rapid"

	"example.com/rlsd/internal/quota"
)

const (
	hour, day = quota.HourSeconds, quota.DaySeconds
	// newYear is the first second of 2028, which is a leap year.
	newYear = 1_830_297_600
	// noon is in the middle of a day and of a month.
	noon = newYear + 10*day + 12*hour
)

func launch() quota.Limits { return quota.RequestLimits(10, 600, 7200) }

func per(window quota.Window, amount int64) quota.Limits {
	return quota.Limits{{Meter: quota.Requests, Window: window, Amount: amount}}
}

func ruleID(name string) RuleID {
	sum := sha256.Sum256([]byte(name))
	return RuleID(sum[:])
}

func ruleKey(rule string, window quota.Window, values ...string) string {
	return string(AppendRuleKey(nil, ruleID(rule), window, "", values...))
}

func charge(table *Table, key string, limits quota.Limits, cost, now int64) Decision {
	return table.Decide(&Request{Key: key, Limits: limits, Cost: cost}, now)
}

// sum adds up the deltas that have an effect.
func sum(deltas []Delta, effect Effect) (total int64) {
	for _, delta := range deltas {
		if delta.Effect == effect {
			total += delta.Amount
		}
	}
	return total
}

// rebuild is what a restart makes of a table: a new one, from its export.
func rebuild(table *Table, config Config, now int64) *Table {
	rebuilt := NewTable(config)
	table.Drain(nil)
	table.Export(now, func(deltas []Delta) { rebuilt.Add(now, deltas...) })
	return rebuilt
}

// disturb draws something that can befall a table between two requests, and returns the table that decides next.
// journal is all that has been drained so far.
func disturb(t *rapid.T, table *Table, config Config, journal []Delta, now int64) *Table {
	switch rapid.SampledFrom([]string{"nothing", "sweep", "snapshot", "failover"}).Draw(t, "meanwhile") {
	case "sweep":
		table.Sweep(now, nil)
	case "snapshot":
		table = rebuild(table, config, now)
	case "failover":
		table = NewTable(config)
		table.Add(now, rapid.Permutation(journal).Draw(t, "journal")...)
	}
	return table
}
