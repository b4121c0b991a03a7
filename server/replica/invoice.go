package replica

import (
	"context"
	"time"

	"example.com/rlsd/cluster/history"
	"example.com/rlsd/internal/logging"
	"example.com/rlsd/internal/wait"
	"example.com/rlsd/server/admin/reports"
)

const (
	recordTermsEvery   = 30 * time.Second
	recordTermsTimeout = 3 * time.Minute
)

// wireInvoice keeps the plans and limits that accounts had when their billing months ended.
func (r *Replica) wireInvoice(context.Context) error {
	r.terms = &history.Recorder{
		Archive: r.cluster.Archive(), Clock: r.clock,
		Accounts: func(ctx context.Context) (history.Accounts, error) { return reports.Accounts(ctx, r.tiers) },
	}
	r.runAfter(r.ready, func(ctx context.Context) error {
		failures := logging.NewFailureLog(r.log, "cannot record the terms of billing months that have ended; will retry")
		for wait.Sleep(ctx, recordTermsEvery) {
			if !r.cluster.Leads() || r.checkWrite(ctx, false) != nil {
				continue
			}
			attempt, cancel := context.WithTimeout(ctx, recordTermsTimeout)
			err := r.terms.CatchUp(attempt)
			if ctx.Err() == nil {
				failures.Report(err)
			}
			cancel()
		}
		return nil
	})
	return nil
}

// recordTerms lets the store call r.terms, which does not exist yet when the store is wired.
func (r *Replica) recordTerms(ctx context.Context) error { return r.terms.BeforeEdit(ctx) }
