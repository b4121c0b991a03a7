package audit

import (
	"context"
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/tiers"
)

// Prune deletes the entries from before a second.
func (t *Trail) Prune(ctx context.Context, before int64, dryRun bool) (_ *adminv1.PruneAuditResponse, err error) {
	response := &adminv1.PruneAuditResponse{}
	for next := timeName(before - 1); next != ""; {
		if next, err = t.pruneSome(ctx, next, before, dryRun, response); err != nil {
			return nil, tiers.Fail(tiers.ErrUnavailable, "pruning stopped after %d entries (%v); run it again to finish", response.Entries, err)
		}
	}
	if !dryRun {
		if err := t.forgetEmptyRuns(ctx); err != nil {
			return nil, unreadable(err)
		}
	}
	return response, nil
}

// pruneSome deletes one read's worth of batches, and says at which name to go on, if any.
func (t *Trail) pruneSome(ctx context.Context, from string, before int64, dryRun bool, tally *adminv1.PruneAuditResponse) (next string, err error) {
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), etcdclient.LongTimeout)
	defer cancel()
	batches, next, err := t.readLog(ctx, from, "\xff")
	if err != nil {
		return "", err
	}
	var deletes []clientv3.Op
	var count int64
	for _, kv := range batches {
		// An import that began before that second may have gone on past it.
		name := nameOf(kv)
		if name.own < timeName(before-1) {
			continue
		}
		batch := t.decode(kv)
		// A batch goes after its index keys, since only it says which those are.
		keys, _ := indexKeys(name, batch)
		for _, key := range keys {
			deletes = append(deletes, clientv3.OpDelete(key))
		}
		deletes, count = append(deletes, clientv3.OpDelete(string(kv.Key))), count+int64(len(batch.Entries))
	}
	if !dryRun {
		if err := t.deleteAll(ctx, deletes); err != nil {
			return "", err
		}
	}
	tally.Entries += count
	return next, nil
}

func (t *Trail) deleteAll(ctx context.Context, deletes []clientv3.Op) error {
	for some := range slices.Chunk(deletes, operationsAtOnce) {
		if _, err := t.etcd.Txn(ctx).Then(some...).Commit(); err != nil {
			return fmt.Errorf("delete from etcd: %w", err)
		}
	}
	return nil
}
