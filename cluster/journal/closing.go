package journal

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/cluster/history"
	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	"example.com/rlsd/internal/meter"
)

const (
	// closeAfter is how long a day stays open past its midnight, for refunds within
	// the rolling minute and for replicas whose clocks are behind.
	closeAfter = 2 * time.Minute
	// maxClosedDays keeps the switch of snapshots within etcd's 128 operations a transaction.
	maxClosedDays = 16
)

// lastDayToClose is the latest day that a snapshot taken now would close.
func lastDayToClose(now time.Time) history.Day { return history.DayOf(now.Add(-closeAfter).Unix()) - 1 }

// oldestDay is the oldest day of history that the journal or the snapshot may still hold.
type oldestDay struct {
	mu  sync.Mutex
	day history.Day
}

const noDay history.Day = math.MaxInt64

func (o *oldestDay) get() history.Day {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.day
}

func (o *oldestDay) lowerTo(day history.Day) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.day = min(o.day, day)
}

// take returns the day and forgets it.
func (o *oldestDay) take() (day history.Day) {
	o.mu.Lock()
	defer o.mu.Unlock()
	day, o.day = o.day, noDay
	return day
}

// readStored decodes a record that etcd holds, and notes its oldest day. Only the mirror's goroutine calls it.
func (j *Journal) readStored(value []byte, now int64) ([]meter.Delta, error) {
	deltas, err := j.stored.decoder.decode(value, now)
	j.stored.oldest.lowerTo(slices.Min(append(history.DaysOf(deltas), noDay)))
	return deltas, err
}

// closeDays moves the days that are over from a fold's ledger to the archive, and
// returns the operations that must be committed together with the next snapshot.
func (j *Journal) closeDays(ctx context.Context, f *fold, ledger *history.Ledger, next *journalv1.Snapshot) ([]clientv3.Op, error) {
	last := lastDayToClose(f.now)
	days := slices.DeleteFunc(ledger.Days(), func(day history.Day) bool { return day > last })
	if len(days) > maxClosedDays {
		days = days[:maxClosedDays]
		last = min(last, max(days[len(days)-1], history.Day(f.previous.ClosedThrough)))
	}
	next.ClosedThrough = int64(last)
	commit, err := j.archive.Close(ctx, j.closing(f, next), ledger, days)
	for _, day := range days {
		ledger.Forget(day)
	}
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
func (j *Journal) forgetArchivedDays(ctx context.Context, ledger *history.Ledger) error {
	for _, day := range ledger.Days() {
		if archived, err := j.archive.Has(ctx, day); err != nil {
			return err
		} else if archived {
			ledger.Forget(day)
		}
	}
	return nil
}

// History visits rows of usage history, with everything that this replica has admitted or denied so far.
func (j *Journal) History(ctx context.Context, query history.Query, visit func(history.Day, history.Row) error) error {
	return j.archive.Each(ctx, j.Ledger(), query, visit)
}

// Ledger is the open days of history, with everything that this replica has admitted or denied so far.
func (j *Journal) Ledger() *history.Ledger {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.collect()
	return j.counts.Load().ledger
}
