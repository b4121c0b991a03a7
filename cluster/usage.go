package cluster

import (
	"context"
	"sync"
	"time"

	"example.com/rlsd/cluster/history"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
)

// saveWithin is long enough for a replica to give up on etcd, and then to hand its usage to a peer.
const saveWithin = 5 * time.Second

// Table is this replica's copy of every counter, for reading.
func (c *Cluster) Table() *counters.Table { return c.journal.Table() }

// Note adds to an account's history what no counter holds. See counters.Table.Note.
func (c *Cluster) Note(note counters.Delta, now int64) {
	c.journal.Table().Note(note, now)
}

// NoteUse records that a credential is in use today. See counters.Table.NoteUse.
func (c *Cluster) NoteUse(account, id string, now int64) { c.journal.Table().NoteUse(account, id, now) }

// Usage asks a meter's owner what it has used of each window. Here and in Look and
// Reset, key is a counter's key or an account's id.
func (c *Cluster) Usage(ctx context.Context, key string) (used counters.Totals, err error) {
	key = counterKey(key)
	decision, err := c.Look(ctx, key, quota.Limits(nil).EveryWindow(counters.MeterOf(key)))
	for i := range used {
		used[i] = decision.Usage[i].Used
	}
	return used, err
}

// Look asks a counter's owner how it would answer one more request.
func (c *Cluster) Look(ctx context.Context, key string, limits quota.Limits) (counters.Decision, error) {
	return c.decideOne(ctx, counters.Request{Key: counterKey(key), Limits: limits, Kind: counters.Look, Cost: 1})
}

// Reset gives back a counter's usage in some windows, or with none in all. When it returns,
// this replica and the owner enforce that; the others do within the journal's lag.
func (c *Cluster) Reset(ctx context.Context, key string, windows ...quota.Window) error {
	_, err := c.decideOne(ctx, counters.Request{Key: counterKey(key), Kind: counters.Reset, Windows: counters.WindowsOf(windows...)})
	return err
}

func counterKey(keyOrAccount string) string {
	if counters.ValidKey(keyOrAccount) {
		return keyOrAccount
	}
	return counters.AccountKey(keyOrAccount)
}

func (c *Cluster) decideOne(ctx context.Context, request counters.Request) (counters.Decision, error) {
	// No second lies in these periods, so the owner looks up the account's own.
	request.Periods = &quota.Periods{}
	call := counters.Call{Requests: []counters.Request{request}}
	if err := c.Decide(ctx, &call, c.config.Now()); err != nil {
		return counters.Decision{}, err
	}
	return call.Decisions[0], nil
}

// LastMinute is a meter's usage in each of the last 60 seconds, oldest first, by this replica's copy.
func (c *Cluster) LastMinute(key string) [quota.MinuteSeconds]int64 {
	return c.Table().LastMinute(key, c.config.Now().Unix())
}

// Archive is the closed days of history.
func (c *Cluster) Archive() *history.Archive { return c.journal.Archive() }

// Ledger is the open days of history, with denials at other replicas up to a few seconds ago.
func (c *Cluster) Ledger() *history.Ledger { return c.journal.Ledger() }

// History visits the rows of usage history that a query chooses. It needs etcd only for closed days.
func (c *Cluster) History(ctx context.Context, query history.Query, visit func(history.Row) error) error {
	return c.journal.History(ctx, query, visit)
}

// SaveAllUsage has every replica write what it has admitted, even while the journal
// otherwise yields. If it fails, then this replica's memory holds what etcd lacks.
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
		// The peers may have written their usage although this replica could not, so it reads
		// what they wrote. If that fails too, etcd is down, and nobody has written anything.
		_ = c.whileEtcdAnswers(ctx, 0, c.mirror.Sync)
	}
	return err
}

// BackupUsage visits etcd keys and values that reproduce this replica's counters and open days, from memory.
func (c *Cluster) BackupUsage(_ context.Context, visit func(key string, value []byte) error) error {
	return c.journal.Backup(visit)
}
