package cluster

import (
	"cmp"
	"context"
	"slices"

	"example.com/rlsd/internal/meter"
)

// Table is this replica's copy of every counter, for reading.
func (c *Cluster) Table() *meter.Table { return c.journal.Table() }

// NoteDenial counts a call in an account's history as denied, or as let through only by shadow mode.
func (c *Cluster) NoteDenial(account string, shadow bool, now int64) {
	c.journal.Table().NoteDenial(account, shadow, now)
}

// Usage asks a counter's owner what it has used of each window.
func (c *Cluster) Usage(ctx context.Context, key string) ([meter.Windows]int64, error) {
	decision, err := c.decideOne(ctx, meter.Request{Key: key, Limits: meter.NoLimits(), Kind: meter.Look})
	return decision.Used, err
}

// Reset gives back all of a counter's usage. When it returns, this replica and the
// owner enforce that; the others do within the journal's lag.
func (c *Cluster) Reset(ctx context.Context, key string) error {
	_, err := c.decideOne(ctx, meter.Request{Key: key, Limits: meter.NoLimits(), Kind: meter.Reset})
	return err
}

func (c *Cluster) decideOne(ctx context.Context, request meter.Request) (meter.Decision, error) {
	if !meter.ValidKey(request.Key) {
		request.Key = meter.AccountKey(request.Key)
	}
	call := meter.Call{Requests: []meter.Request{request}}
	if err := c.Decide(ctx, &call, c.config.Now()); err != nil {
		return meter.Decision{}, err
	}
	return call.Decisions[0], nil
}

// LastMinute is what the account used in each of the last 60 seconds, oldest first, by this replica's copy.
func (c *Cluster) LastMinute(account string) [60]int64 {
	return c.Table().LastMinute(account, c.config.Now().Unix())
}

// Busiest lists the n accounts that have used most of a window, by this replica's copy.
func (c *Cluster) Busiest(window meter.Window, n int) (ranked []meter.Summary) {
	c.Table().EachAccount(c.config.Now().Unix(), func(s meter.Summary) {
		if s.Used[window] > 0 {
			ranked = append(ranked, s)
		}
	})
	slices.SortFunc(ranked, func(a, b meter.Summary) int {
		return cmp.Or(cmp.Compare(b.Used[window], a.Used[window]), cmp.Compare(a.Key, b.Key))
	})
	return ranked[:min(n, len(ranked))]
}
