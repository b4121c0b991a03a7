package cluster

import (
	"context"
	"sync"
	"time"

	"example.com/rlsd/cluster/history"
	"example.com/rlsd/internal/meter"
)

// saveWithin lets a replica give up on etcd, and then hand its usage off.
const saveWithin = 5 * time.Second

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

// SaveAllUsage has every replica write what it has admitted, even into etcd's last free
// space. If it fails, then this replica's memory holds what etcd lacks.
func (c *Cluster) SaveAllUsage(ctx context.Context) error {
	asking, cancel := context.WithTimeout(ctx, c.config.PeerTimeout+saveWithin)
	defer cancel()
	var peers sync.WaitGroup
	for _, link := range c.view.Load().links {
		if link == nil {
			continue
		}
		peers.Go(func() {
			if err := link.Save(asking); err != nil {
				c.log.Warn("a backup may lack another replica's latest usage", "error", err)
			}
		})
	}
	peers.Wait()
	ctx, cancel = context.WithTimeout(ctx, saveWithin)
	defer cancel()
	err := c.whileEtcdAnswers(ctx, c.config.PeerTimeout, c.journal.Flush)
	if err != nil {
		// Peers may have written where this replica could not. If etcd is down, there is nothing more to read.
		_ = c.whileEtcdAnswers(ctx, 0, c.mirror.Sync)
	}
	return err
}

// BackupUsage visits etcd keys and values that reproduce this replica's counters and open days, from memory.
func (c *Cluster) BackupUsage(_ context.Context, visit func(key string, value []byte) error) error {
	return c.journal.Backup(visit)
}
