package tiers

import (
	"context"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// PruneAudit deletes the audit entries from before a time. It is recorded
// first, so that the trail has no gap without an explanation.
func (s *Store) PruneAudit(ctx context.Context, request *adminv1.PruneAuditRequest) (*adminv1.PruneAuditResponse, error) {
	var check checker
	before := check.second("before", request.Before)
	if request.Before == nil || before > s.now().Unix() {
		check.fault("before", "give a time that has passed")
	}
	if check.failed() {
		return nil, check.err()
	}
	_, err := s.write(ctx, "audit.prune", intentOf(request), func(tx *transaction) error {
		tx.addAudit(&adminv1.AuditEntry{Changes: []string{"- audit entries before " + formatSecond(before)}})
		return nil
	})
	if err != nil {
		return nil, err
	}
	response := &adminv1.PruneAuditResponse{}
	for next := auditTime(before - 1); next != ""; {
		if next, err = s.pruneSome(ctx, next, request.DryRun, response); err != nil {
			return nil, fail(ErrUnavailable, "pruning stopped after %d entries (%v); run it again to finish", response.Entries, err)
		}
	}
	return response, nil
}

// pruneSome deletes one read's worth of batches, each together with its index
// keys, and says at which name to go on, if any.
func (s *Store) pruneSome(ctx context.Context, from string, dryRun bool, tally *adminv1.PruneAuditResponse) (next string, err error) {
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
		// One more batch adds at most batchCompares+1 keys, which etcd still takes.
		if len(deletes) < batchCompares && i < len(batches)-1 {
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
