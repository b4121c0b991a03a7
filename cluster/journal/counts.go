package journal

import (
	"example.com/rlsd/cluster/history"
	"example.com/rlsd/internal/counters"
)

// counts is what deltas add up to: the counters, and the open days of history.
type counts struct {
	table  *counters.Table
	ledger *history.Ledger
}

func (j *Journal) newCounts() *counts {
	return &counts{counters.NewTable(j.config.Counters), j.newLedger()}
}

func (j *Journal) newLedger() *history.Ledger {
	return history.NewLedger(j.config.Counters.Registered)
}

func (c *counts) add(now int64, deltas []counters.Delta) {
	c.table.Add(now, deltas...)
	c.ledger.Add(deltas...)
}

// export passes on the fewest deltas that add up to the counts.
func (c *counts) export(now int64, visit func([]counters.Delta)) {
	c.table.Export(now, visit)
	c.ledger.Export(visit)
}
