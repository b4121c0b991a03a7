package journal

import (
	"context"
	"errors"
	"time"
)

const (
	foldAtBytes = 8 << 20
	// foldAtCounterBytes is about twice what a counter takes in the next snapshot.
	foldAtCounterBytes = 48
	foldAtAge          = 10 * time.Minute
	refoldAfter        = 5 * time.Second
	// redateEvery bounds the work that a replica causes while its clock stays wrong.
	redateEvery = time.Minute
	pruneEvery  = time.Hour
	foldTimeout = 3 * time.Minute
)

// folds is how this replica's attempts at a snapshot have gone.
type folds struct {
	succeeded, ended, pruned, redated time.Time
	err                               error
	// measured is the size that the next snapshot would have, as of when the journal and the last one took measuredFor.
	measured, measuredFor int64
}

// Fold replaces the journal with a snapshot if one is due. One goroutine of the
// replica that does the cluster's maintenance calls it twice a second. It keeps
// its error for a while, since each attempt reads the whole journal.
func (j *Journal) Fold(ctx context.Context) error {
	f := &j.folds
	if f.err != nil && time.Since(f.ended) < refoldAfter {
		return f.err
	}
	now := j.config.Now()
	f.err = nil
	ctx, cancel := context.WithTimeout(ctx, foldTimeout)
	defer cancel()
	due, err := j.foldIsDue(ctx, now)
	if err != nil {
		f.err, f.ended = err, time.Now()
	}
	if due {
		closedBefore := j.counts.Load().ledger.ClosedUntil()
		misdated := j.stored.misdated.Swap(false)
		f.err = errors.Join(j.snapshot(ctx, now), j.dropOldProgress(ctx))
		if f.err == nil {
			f.succeeded = j.config.Now()
		}
		if misdated && f.err == nil {
			f.redated = time.Now()
		} else if misdated {
			j.stored.misdated.Store(true)
		}
		f.ended = time.Now()
		if j.counts.Load().ledger.ClosedUntil() != closedBefore {
			f.pruned = time.Time{}
		}
	}
	if f.err == nil && time.Since(f.pruned) > pruneEvery {
		f.err = j.archive.Prune(ctx, j.config.Counters.Clock.Horizon())
		if f.err == nil {
			f.pruned = time.Now()
		} else {
			f.ended = time.Now()
		}
	}
	return f.err
}

// foldIsDue waits for a journal larger than the snapshot, so that the work of folding stays in
// proportion to the traffic, for a day that is ready to be closed, or for usage that needs a date.
func (j *Journal) foldIsDue(ctx context.Context, now time.Time) (bool, error) {
	journal, snapshot, space := j.stored.journal.Load(), j.stored.snapshot.Load(), j.config.Space()
	if space.NearQuota() {
		return j.foldFreesSpace(ctx, now, journal+snapshot, space.ForLastWrite())
	}
	if j.dayIsOver() && time.Since(j.folds.ended) > refoldAfter {
		return true, nil
	}
	if j.stored.misdated.Load() && time.Since(j.folds.redated) > redateEvery {
		return true, nil
	}
	worthFolding := max(foldAtBytes, foldAtCounterBytes*int64(j.Table().Len()))
	// The last fold may be dated in the future, by a clock that has been put right since.
	age := now.Sub(j.folds.succeeded).Abs()
	return journal > max(snapshot, space.Quota/8) ||
		journal > max(2*snapshot, min(worthFolding, space.Quota/32)) ||
		journal > 0 && age > foldAtAge, nil
}

// foldFreesSpace decides for an etcd that is nearly full. A snapshot takes space before it
// frees any, so it must fit what is free, and be much smaller than the stored bytes that it replaces.
//
// Its size does not follow from theirs, since it keeps only a part of a flood of ids. They may
// even be one snapshot of a whole flood, made by an earlier release or under a larger quota.
func (j *Journal) foldFreesSpace(ctx context.Context, now time.Time, stored, free int64) (bool, error) {
	if free == 0 {
		return false, nil
	}
	f := &j.folds
	// The journal is paused, so this is seldom repeated.
	if f.measuredFor != stored {
		next, err := j.measureSnapshot(ctx, now)
		if err != nil {
			return false, err
		}
		f.measured, f.measuredFor = next, stored
	}
	return f.measured < free && f.measured < stored*3/4, nil
}
