package audit

import (
	"context"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers"
)

// pruneBatch keeps the deletes of one transaction within what etcd takes.
const pruneBatch = 50

// Prune deletes the entries from before a second.
func (s *Trail) Prune(ctx context.Context, before int64, dryRun bool) (_ *adminv1.PruneAuditResponse, err error) {
	response := &adminv1.PruneAuditResponse{}
	for next := auditTime(before - 1); next != ""; {
		if next, err = s.pruneSome(ctx, next, dryRun, response); err != nil {
			return nil, tiers.Fail(tiers.ErrUnavailable, "pruning stopped after %d entries (%v); run it again to finish", response.Entries, err)
		}
	}
	return response, nil
}

// pruneSome deletes one read's worth of batches, each together with its index
// keys, and says at which name to go on, if any.
func (s *Trail) pruneSome(ctx context.Context, from string, dryRun bool, tally *adminv1.PruneAuditResponse) (next string, err error) {
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), etcdTimeout)
	defer cancel()
	batches, next, err := s.readAudit(ctx, auditLogPrefix, from, "\xff")
	if err != nil {
		return "", err
	}
	var deletes []clientv3.Op
	var pending int64
	for i, kv := range batches {
		entries := s.decodeAudit(kv)
		for _, key := range auditIndexKeys(string(kv.Key[len(auditLogPrefix):]), entries) {
			deletes = append(deletes, clientv3.OpDelete(key))
		}
		deletes, pending = append(deletes, clientv3.OpDelete(string(kv.Key))), pending+int64(len(entries))
		// One more batch adds at most 63 keys, which etcd still takes.
		if len(deletes) < pruneBatch && i < len(batches)-1 {
			continue
		}
		if !dryRun {
			if _, err := s.etcd.Txn(ctx).Then(deletes...).Commit(); err != nil {
				return "", fmt.Errorf("delete from etcd: %w", err)
			}
		}
		tally.Entries += pending
		deletes, pending = nil, 0
	}
	return next, nil
}
