package cluster

import (
	"context"

	"example.com/rlsd/cluster/history"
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
	decision, err := c.Look(ctx, key, meter.NoLimits())
	return decision.Used, err
}

// Look asks a counter's owner how it would answer one more request.
func (c *Cluster) Look(ctx context.Context, key string, limits meter.Limits) (meter.Decision, error) {
	return c.decideOne(ctx, meter.Request{Key: key, Limits: limits, Kind: meter.Look, Cost: 1})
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

// Ledger is the open days of history, with denials at other replicas up to a few seconds ago.
func (c *Cluster) Ledger() *history.Ledger { return c.journal.Ledger() }

// History visits the rows of usage history that a query chooses. It needs etcd only for closed days.
func (c *Cluster) History(ctx context.Context, query history.Query, visit func(history.Day, history.Row) error) error {
	return c.journal.History(ctx, query, visit)
}

// BackupUsage visits etcd keys and values that reproduce this replica's counters and open days, from memory.
func (c *Cluster) BackupUsage(_ context.Context, visit func(key string, value []byte) error) error {
	return c.journal.Backup(visit)
}
