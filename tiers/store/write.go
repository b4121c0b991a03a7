package store

import (
	"cmp"
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/audit"
)

// Intent is what a write says about itself.
type Intent struct {
	// Action and Reason go into the audit trail.
	Action, Reason string
	// DryRun builds the transaction and does not commit it.
	DryRun bool
	// Urgent marks a write that takes access away or frees space, which must
	// work when ordinary ones are refused for lack of space.
	Urgent bool
	// Import is set if the write is one of an import's.
	Import *audit.Import
}

// Write runs build on the current state and commits the result, again if another
// writer came between. On return this replica enforces it. The revision is 0 if
// nothing was written.
func (s *Store) Write(ctx context.Context, intent Intent, build func(*Tx) error) (revision int64, err error) {
	var check tiers.Checker
	check.Text("reason", intent.Reason)
	if check.Failed() {
		return 0, check.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, etcdclient.LongTimeout)
	defer cancel()
	if s.checkWrite != nil && !intent.DryRun {
		if err := s.checkWrite(ctx, intent.Urgent); err != nil {
			return 0, err
		}
	}
	select {
	case s.writing <- struct{}{}:
		defer func() { <-s.writing }()
	case <-ctx.Done():
		return 0, unreachable(ctx.Err())
	}
	for lost := 0; ; lost++ {
		head, err := s.mirror.SyncHead(ctx)
		if err != nil && lost > 1 {
			return 0, tiers.Fail(tiers.ErrUnavailable, "other writers came first %d times, so nothing was changed; try again", lost)
		} else if err != nil {
			return 0, unreachable(err)
		}
		tx := s.begin()
		if err := cmp.Or(build(tx), tx.err); err != nil || intent.DryRun || !tx.Changed() {
			return 0, err
		}
		if s.beforeEdit != nil && !intent.Urgent {
			if err := s.beforeEdit(ctx); err != nil {
				return 0, tiers.Fail(tiers.ErrUnavailable, "the terms of billing months that have ended could not be saved first, so nothing was changed (%v); try again", err)
			}
		}
		if len(tx.entries) > 0 {
			auditing, err := audit.Operations(audit.Write{
				Actor: tiers.CallerOf(ctx).Name, Action: intent.Action, Reason: intent.Reason, Second: tx.Now, Head: head, Import: intent.Import,
			}, tx.entries)
			if err != nil {
				return 0, err
			}
			tx.operations = append(tx.operations, auditing...)
		}
		if revision, err := s.commit(ctx, tx, head); revision != 0 || err != nil {
			return revision, err
		}
	}
}

func (s *Store) begin() *Tx {
	now := s.now().Unix()
	return &Tx{State: s.State(), Now: now, Horizon: min(s.horizon().Unix(), now)}
}

// commit returns 0 and no error if the transaction lost to another. head is the
// revision of the last write before it began.
func (s *Store) commit(ctx context.Context, tx *Tx, head int64) (int64, error) {
	compares, operations := tx.fitEtcd(s.mirror.StillAt(head))
	response, err := s.etcd.Txn(clientv3.WithRequireLeader(ctx)).If(compares...).Then(append(operations, s.mirror.Touch())...).Commit()
	if err != nil {
		return 0, tiers.Fail(tiers.ErrUnavailable, "etcd did not confirm the change, which may or may not have been saved (%v); send it again, with the same request id if it has one", err)
	}
	if !response.Succeeded {
		return 0, nil
	}
	if err := s.mirror.WaitFor(ctx, response.Header.Revision); err != nil {
		return 0, tiers.Fail(tiers.ErrUnavailable, "the change was saved, but this replica does not enforce it yet (%v); check its link to etcd", err)
	}
	return response.Header.Revision, nil
}

// Sync returns a state that holds every write that finished before the call, on any replica.
func (s *Store) Sync(ctx context.Context) (*State, error) {
	ctx, cancel := context.WithTimeout(ctx, etcdclient.LongTimeout)
	defer cancel()
	if err := s.mirror.Sync(ctx); err != nil {
		return nil, unreachable(err)
	}
	return s.State(), nil
}

func unreachable(err error) error {
	return tiers.Fail(tiers.ErrUnavailable, "etcd did not answer, so nothing was changed (%v); check etcd and try again", err)
}
