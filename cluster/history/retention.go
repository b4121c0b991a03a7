package history

import (
	"context"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/etcd/layout"
)

const (
	// projectedFrom is how many of the latest days the projection takes as typical.
	projectedFrom = 7
	// lastDay is in the year 9999, so its date sorts after every other.
	lastDay Day = 2_932_000
)

// storedDay is all the parts of one day.
type storedDay struct {
	day   Day
	parts []part
	bytes int64
}

// days lists every archived day, oldest first, and their total size.
func (a *Archive) days(ctx context.Context) (days []storedDay, bytes int64, err error) {
	parts, err := a.dayParts(ctx, 0, lastDay)
	for _, p := range parts {
		if len(days) == 0 || days[len(days)-1].day != p.day {
			days = append(days, storedDay{day: p.day})
		}
		last := &days[len(days)-1]
		last.parts, last.bytes, bytes = append(last.parts, p), last.bytes+p.bytes, bytes+p.bytes
	}
	return days, bytes, err
}

// Measure updates the metrics from which an alert tells, months ahead, that history will outgrow its budget.
func (a *Archive) Measure(ctx context.Context) error {
	days, bytes, err := a.days(ctx)
	if err != nil {
		return err
	}
	var recentBytes int64
	recent := days[max(len(days)-projectedFrom, 0):]
	for _, day := range recent {
		recentBytes += day.bytes
	}
	a.bytes.Set(float64(bytes))
	a.projected.Set(float64(max(bytes, recentBytes*KeptDays/int64(max(len(recent), 1)))))
	return nil
}

// firstNeeded is KeptDays before a second, or earlier if a year with an annual limit began
// earlier and has yet to be billed. A change of billing date can make a year two years long.
func (a *Archive) firstNeeded(ctx context.Context, second int64) (Day, error) {
	first := DayOf(second) - KeptDays
	// Every account has had a month end in this time.
	recent, err := a.parts(ctx, layout.TermsParts, layout.TermsChunks, DayOf(second-longestMonth), lastDay)
	for _, p := range recent {
		if p.annualFrom != 0 {
			first = min(first, DayOf(p.annualFrom))
		}
	}
	return first, err
}

// Prune deletes the days that are no longer needed at horizon, which is a time that
// has surely passed, and the oldest days while history passes its budget.
//
// Once only KeptDays days are left, it deletes one more for its age at each call. So even a
// clock that stays years ahead for long enough to be believed does not take them all at once.
func (a *Archive) Prune(ctx context.Context, horizon time.Time) error {
	days, bytes, err := a.days(ctx)
	if err != nil {
		return err
	}
	// Until etcd has told its size, the quota is only a guess.
	quotaKnown := a.config.Space().Bytes > 0
	firstKept, err := a.firstNeeded(ctx, horizon.Unix())
	if err != nil {
		return err
	}
	for i, oldest := range days {
		expired := oldest.day < firstKept && (i == 0 || len(days)-i > KeptDays)
		if !expired && (bytes <= a.budget() || !quotaKnown) {
			firstKept = min(firstKept, oldest.day)
			break
		}
		if err := a.delete(ctx, oldest); err != nil {
			return err
		}
		bytes -= oldest.bytes
		if !expired {
			a.config.Log.Warn("deleted a day of usage history early, since history has passed a quarter of etcd's quota; raise the quota", "day", oldest.day.String())
		}
	}
	// A month that ended before the first day that is kept has no invoice any more.
	before := max(firstKept, 0).String()
	_, err = a.config.Etcd.Txn(ctx).Then(
		clientv3.OpDelete(layout.TermsParts, clientv3.WithRange(layout.TermsParts+before)),
		clientv3.OpDelete(layout.TermsChunks, clientv3.WithRange(layout.TermsChunks+before)),
	).Commit()
	return err
}

// delete also notes that the day is gone, so that no invoice passes off the rest of its month as the whole.
func (a *Archive) delete(ctx context.Context, day storedDay) error {
	pruned, _, err := a.bound(ctx, layout.HistoryPruned)
	if err != nil {
		return err
	}
	for parts := range slices.Chunk(day.parts, batchOps/2) {
		ops := []clientv3.Op{putBound(layout.HistoryPruned, max(pruned, (day.day+1).second()))}
		for _, p := range parts {
			ops = append(ops, clientv3.OpDelete(p.key), clientv3.OpDelete(p.chunks, clientv3.WithPrefix()))
		}
		if _, err := a.config.Etcd.Txn(ctx).Then(ops...).Commit(); err != nil {
			return err
		}
	}
	return nil
}
