package journal

import (
	"context"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/cluster/history"
	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
)

// closeAfter is how long a day stays open once it has surely ended, for refunds within the rolling minute.
const closeAfter = quota.MinuteSeconds

// firstClosing is the earliest second at which a day that the journal or the snapshot holds can be closed.
type firstClosing struct {
	mu     sync.Mutex
	second int64
}

func (c *firstClosing) get() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.second
}

func (c *firstClosing) lowerTo(second int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.second = min(c.second, second)
}

// take returns the second and forgets it.
func (c *firstClosing) take() (second int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	second, c.second = c.second, history.Never
	return second
}

// readStored decodes a record that etcd holds, and notes when its first day can be closed.
// Only the mirror's goroutine calls it.
func (j *Journal) readStored(value []byte, now int64) ([]counters.Delta, error) {
	deltas, err := j.stored.decoder.decode(value, now)
	j.stored.firstClosing.lowerTo(history.FirstClosing(deltas))
	if j.stored.decoder.redated {
		j.stored.misdated.Store(true)
	}
	return deltas, err
}

// closableUntil is the second up to which a snapshot may close days, if the last one closed
// them until closedUntil. It goes by the steady clock, since a wall clock that is ahead
// would close days that are still going on.
//
// A closed day stays closed, although a replica that has just started may not yet be sure
// that it has ended. Only a clock that was wrong for long enough to be believed can have
// closed days that have not begun, and those are opened again.
func (j *Journal) closableUntil(closedUntil int64) int64 {
	clock := j.config.Counters.Clock
	_, latest := clock.Range()
	return max(clock.Horizon().Unix()-closeAfter, min(closedUntil, latest.Unix()))
}

// dayIsOver reports whether a snapshot would close a day.
func (j *Journal) dayIsOver() bool {
	return j.stored.firstClosing.get() <= j.closableUntil(j.counts.Load().ledger.ClosedUntil())
}

// closeDays moves the days that are over from a fold's ledger to the archive, and
// returns the operations that must be committed together with the next snapshot.
func (j *Journal) closeDays(ctx context.Context, f *fold, ledger *history.Ledger, next *journalv1.Snapshot) ([]clientv3.Op, error) {
	closing := j.closing(f, next)
	closing.Until = j.closableUntil(f.previous.ClosedUntil)
	commit, closedUntil, err := j.archive.Close(ctx, closing, ledger)
	next.ClosedUntil = max(closedUntil, min(f.previous.ClosedUntil, closing.Until))
	return commit, err
}

// closing is the fold's attempt to close days, which names where their chunks go.
func (j *Journal) closing(f *fold, next *journalv1.Snapshot) history.Closing {
	return history.Closing{
		Previous: f.previous.Generation, Generation: next.Generation,
		Put: func(ctx context.Context, ops ...clientv3.Op) error {
			_, err := j.commit(ctx, f, ops...)
			return err
		},
	}
}

// forgetArchivedDays keeps a restored snapshot from adding its copy of a day that
// etcd closed after the backup was taken.
func (j *Journal) forgetArchivedDays(ctx context.Context, f *fold, ledger *history.Ledger) error {
	closedUntil, err := j.archive.ForgetClosed(ctx, ledger)
	f.previous.ClosedUntil = max(f.previous.ClosedUntil, closedUntil)
	return err
}

// Archive is the part of history that is in etcd.
func (j *Journal) Archive() *history.Archive { return j.archive }

// History visits rows of usage history, with everything that this replica has admitted or denied so far.
func (j *Journal) History(ctx context.Context, query history.Query, visit func(history.Row) error) error {
	return j.archive.Each(ctx, j.Ledger(), query, visit)
}

// Ledger is the open days of history, with everything that this replica has admitted or denied so far.
func (j *Journal) Ledger() *history.Ledger {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.collect()
	return j.counts.Load().ledger
}
