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
	pruneEvery         = time.Hour
	foldTimeout        = 3 * time.Minute
)

// folds is how this replica's attempts at a snapshot have gone.
type folds struct {
	succeeded, ended, pruned time.Time
	err                      error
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
	if j.foldIsDue() {
		closedBefore := j.counts.Load().ledger.ClosedUntil()
		f.err = errors.Join(j.snapshot(ctx, now), j.dropOldProgress(ctx))
		if f.err == nil {
			f.succeeded = j.config.Now()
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

// foldIsDue waits for a journal larger than the snapshot, so that the work of
// folding stays in proportion to the traffic, or for a day that is ready to be closed.
func (j *Journal) foldIsDue() bool {
	journal, snapshot, space := j.stored.journal.Load(), j.stored.snapshot.Load(), j.config.Space()
	if space.NearQuota() {
		// A snapshot takes space before it frees any. It keeps only a part of a flood of new keys.
		next := snapshot + min(journal, space.Quota/counterBudgetsPerQuota/2)
		return journal > snapshot && next < space.ForLastWrite()
	}
	if j.dayIsOver() && time.Since(j.folds.ended) > refoldAfter {
		return true
	}
	worthFolding := max(foldAtBytes, foldAtCounterBytes*int64(j.Table().Len()))
	return journal > max(snapshot, space.Quota/8) ||
		journal > max(2*snapshot, min(worthFolding, space.Quota/32)) ||
		journal > 0 && j.config.Now().Sub(j.folds.succeeded) > foldAtAge
}
