package audit

import (
	"context"
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/tiers"
)

// Prune deletes the entries from before a second, and returns how many those are.
func (t *Trail) Prune(ctx context.Context, before int64, dryRun bool) (pruned int64, err error) {
	for next := timeName(before - 1); next != ""; {
		if next, err = t.pruneSome(ctx, next, before, dryRun, &pruned); err != nil {
			return 0, tiers.Fail(tiers.ErrUnavailable, "pruning stopped after %d entries (%v); run it again to finish", pruned, err)
		}
	}
	if !dryRun {
		if err := t.forgetEmptySeries(ctx); err != nil {
			return 0, unreadable(err)
		}
	}
	return pruned, nil
}

// pruneSome deletes one read's worth of batches, and says at which name to go on, if any.
func (t *Trail) pruneSome(ctx context.Context, from string, before int64, dryRun bool, pruned *int64) (next string, err error) {
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), etcdclient.LongTimeout)
	defer cancel()
	batches, next, err := t.readLog(ctx, from, "\xff")
	if err != nil {
		return "", err
	}
	var deletes []clientv3.Op
	var count int64
	for _, kv := range batches {
		// An import's batches lie together under the time when it began, and its later ones may be too new to prune.
		name := nameOf(kv)
		if name.own < timeName(before-1) {
			continue
		}
		batch := t.decode(kv)
		// The index keys are deleted first. Only the batch says which they are, so if it went
		// first, an interruption would leave them behind for good.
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
	*pruned += count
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
