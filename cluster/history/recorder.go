package history

import (
	"cmp"
	"context"
	"errors"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	historyv1 "example.com/rlsd/gen/rlsd/history/v1"
	"example.com/rlsd/internal/clock"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/internal/quota"
)

// recordStep is the least time between the ends of two months. Every zone is a whole
// number of quarter hours from UTC, so the accounts need be looked at no more often.
const recordStep = 15 * quota.MinuteSeconds

// Recorder writes down the terms of the billing months that have ended.
//
// Several replicas may do that at once. No account can be edited until one of them has
// finished, so all of them write the same values under the same keys.
type Recorder struct {
	Archive *Archive
	Clock   *clock.Steady
	// Accounts returns them with every edit that was made before the call.
	Accounts func(context.Context) (Accounts, error)

	// caughtUp is the last second up to which CatchUp found nothing to record.
	caughtUp int64
}

// BeforeEdit must succeed before a plan, an account or a setting is changed. It is
// what keeps that change out of the invoice for a month that has ended.
func (r *Recorder) BeforeEdit(ctx context.Context) error {
	for {
		_, latest := r.Clock.Range()
		if err := r.record(ctx, latest.Unix(), true); !errors.Is(err, etcdclient.ErrRaced) {
			return err
		}
	}
}

// CatchUp records the months that have surely ended, so that the next edit need not wait
// for that. It also discards what a clock that was ahead has recorded too early. One
// goroutine of one replica calls it from time to time.
func (r *Recorder) CatchUp(ctx context.Context) error {
	if err := r.record(ctx, r.Clock.Horizon().Unix(), false); !errors.Is(err, etcdclient.ErrRaced) {
		return err
	}
	return nil
}

// record stores the terms of the months that end by the second until. If no month has ended, it writes
// nothing, unless an edit is about to be made. It then stores how far it has looked, because the edit
// could give an account a month that ends earlier than that.
func (r *Recorder) record(ctx context.Context, until int64, forEdit bool) error {
	until -= until % recordStep
	recorded, revision, err := r.Archive.bound(ctx, layout.TermsRecorded)
	if err != nil {
		return err
	}
	out := &writer{put: func(ctx context.Context, ops ...clientv3.Op) error {
		response, err := r.Archive.config.Etcd.Txn(ctx).If(etcdclient.Unchanged(layout.TermsRecorded, revision)).Then(ops...).Commit()
		if err == nil && !response.Succeeded {
			return etcdclient.ErrRaced
		}
		return err
	}}
	// A replica whose own clocks disagree may be the one that is wrong, so it discards nothing.
	earliest, latest := r.Clock.Range()
	ranAhead := earliest.Equal(latest) && recorded > latest.Add(clock.Tolerance).Unix()
	switch {
	case revision == 0 || ranAhead:
		// The record starts from now, or goes back to now.
		until = latest.Unix() - latest.Unix()%recordStep
	case until <= recorded || !forEdit && until == r.caughtUp:
		return nil
	default:
		accounts, err := r.Accounts(ctx)
		if err != nil {
			return err
		}
		found, err := writeTerms(ctx, out, newUnrecorded(accounts, recorded, until))
		if err != nil {
			return err
		}
		if !found && !forEdit {
			r.caughtUp = until
			return nil
		}
	}
	// What lies beyond was written by a clock that was ahead.
	beyond := termsName(until + 1)
	return out.put(ctx, putBound(layout.TermsRecorded, until),
		clientv3.OpDelete(layout.TermsParts+beyond, clientv3.WithRange(clientv3.GetPrefixRangeEnd(layout.TermsParts))),
		clientv3.OpDelete(layout.TermsChunks+beyond, clientv3.WithRange(clientv3.GetPrefixRangeEnd(layout.TermsChunks))))
}

// termsName names the part for the months that end at a second. Names sort by that time.
func termsName(end int64) string { return time.Unix(end, 0).UTC().Format("2006-01-02/15:04:05") }

// writeTerms writes a part for each moment at which a month has ended, and reports whether there was any.
func writeTerms(ctx context.Context, out *writer, u *unrecorded) (found bool, err error) {
	parts := map[int64]*partWriter{}
	partFor := func(terms *historyv1.Terms) *partWriter {
		end := terms.Month.End
		if parts[end] == nil {
			parts[end] = &partWriter{writer: out, day: DayOf(end), root: layout.TermsChunks, stored: &historyv1.Part{Chunks: termsName(end) + "/"}}
		}
		stored, start := parts[end].stored, terms.Year.Start
		if len(terms.Annual) > 0 {
			stored.AnnualFrom = min(start, cmp.Or(stored.AnnualFrom, start))
		}
		return parts[end]
	}
	for terms := range u.termsOf("", u.now) {
		p := partFor(terms)
		p.stored.Unregistered, p.months = terms, periodOf(terms.Month)
	}
	for account := range u.accounts.IDs("") {
		for terms := range u.termsOf(account, u.now) {
			if err := partFor(terms).add(ctx, Row{Account: account, month: periodOf(terms.Month), terms: terms}); err != nil {
				return false, err
			}
		}
	}
	for end, p := range parts {
		if err := p.endChunk(ctx); err != nil {
			return false, err
		}
		p.stored.Closes = end
		value, err := record.Encode(p.stored)
		if err != nil {
			return false, err
		}
		if err := out.write(ctx, layout.TermsParts+termsName(end), value); err != nil {
			return false, err
		}
	}
	return len(parts) > 0, out.flush(ctx)
}
