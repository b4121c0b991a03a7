package history

import (
	"context"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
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
	parts, err := a.parts(ctx, 0, lastDay)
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

// Prune deletes the oldest days while there are more than KeptDays, or they pass
// the budget. Of days that are too old by the clock alone it deletes one for each
// call, so that a clock that is years ahead does not take all of them at once.
func (a *Archive) Prune(ctx context.Context, today Day) error {
	days, bytes, err := a.days(ctx)
	if err != nil {
		return err
	}
	// Until etcd has told its size, the quota is only a guess.
	quotaKnown := a.config.Space().Bytes > 0
	for i, oldest := range days {
		expired := len(days)-i > KeptDays || i == 0 && oldest.day < today-KeptDays
		if !expired && (bytes <= a.budget() || !quotaKnown) {
			break
		}
		for parts := range slices.Chunk(oldest.parts, batchOps/2) {
			var deletes []clientv3.Op
			for _, p := range parts {
				deletes = append(deletes, clientv3.OpDelete(p.key), clientv3.OpDelete(p.chunks, clientv3.WithPrefix()))
			}
			if _, err := a.config.Etcd.Txn(ctx).Then(deletes...).Commit(); err != nil {
				return err
			}
		}
		if bytes -= oldest.bytes; !expired {
			a.config.Log.Warn("deleted a day of usage history early, since history has passed a quarter of etcd's quota; raise the quota", "day", oldest.day.String())
		}
	}
	return nil
}
