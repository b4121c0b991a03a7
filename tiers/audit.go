package tiers

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/record"
)

const (
	auditReadSize = 64
	// maxAuditScanned bounds the transactions that one filtered page reads.
	maxAuditScanned = 2048
)

// auditTime starts a batch's name. It counts down, because etcd can page only
// in rising order and readers want the newest first.
func auditTime(second int64) string {
	return fmt.Sprintf("%010x", never-second)
}

// auditOperations store the transaction's entries as one batch, and point to it
// from each account that it touches.
func (tx *transaction) auditOperations(actor, action, reason string) ([]clientv3.Op, error) {
	// The revision orders the writes of one second.
	name := fmt.Sprintf("%s-%016x-%.8s", auditTime(tx.now), math.MaxInt64-tx.head, rand.Text())
	for _, entry := range tx.audit {
		entry.Time, entry.Actor, entry.Action, entry.Reason = timestamp(tx.now), actor, action, reason
	}
	operations := mapSlice(auditIndexKeys(name, tx.audit), func(key string) clientv3.Op { return clientv3.OpPut(key, "") })
	batch, err := record.Encode(&tiersv1.AuditBatch{Entries: tx.audit})
	return append(operations, clientv3.OpPut(auditLogPrefix+name, string(batch))), err
}

func auditIndexKeys(batch string, entries []*adminv1.AuditEntry) (keys []string) {
	for _, entry := range entries {
		if entry.Account != "" {
			keys = append(keys, auditIndexOf(entry.Account)+batch)
		}
	}
	return keys
}

// RecordReset enters a reset of usage, which the Store does not hold, in the audit trail.
func (s *Store) RecordReset(ctx context.Context, request *adminv1.ResetUsageRequest, used *adminv1.Counts) error {
	_, err := s.write(ctx, "usage.reset", intentOf(request), func(tx *transaction) error {
		cleared := fmt.Sprintf("- usage: %d this minute, %d this hour, %d today", used.GetMinute(), used.GetHour(), used.GetDay())
		tx.addAudit(&adminv1.AuditEntry{Account: request.Account, Changes: []string{cleared}})
		return CheckAccountID(request.Account)
	})
	return err
}

// ListAudit lists changes, newest first.
func (s *Store) ListAudit(ctx context.Context, request *adminv1.ListAuditRequest) (*adminv1.ListAuditResponse, error) {
	page, err := newPage(request.PageSize, request.PageToken)
	if err != nil {
		return nil, err
	}
	var check checker
	prefix := auditLogPrefix
	if request.Account != "" {
		check.accountID(request.Account)
		prefix = auditIndexOf(request.Account)
	}
	from, until := check.second("from", request.From), check.second("until", request.Until)
	if check.span(from, until); check.failed() {
		return nil, check.err()
	}
	next, end := max(page.start.Name, auditTime(endOf(until)-1)), auditTime(from)+"\xff"

	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), etcdTimeout)
	defer cancel()
	response := &adminv1.ListAuditResponse{}
	for range maxAuditScanned / auditReadSize {
		batches, more, err := s.readAudit(ctx, prefix, next, end)
		if err != nil {
			return nil, fail(ErrUnavailable, "cannot read the audit trail from etcd (%v); check etcd and try again", err)
		}
		for _, kv := range batches {
			name := strings.TrimPrefix(string(kv.Key), auditLogPrefix)
			for index, entry := range s.decodeAudit(kv) {
				if (name == page.start.Name && index < page.start.Index) || !auditMatches(entry, request) {
					continue
				}
				if page.full() {
					response.NextPageToken = cursor{Name: name, Index: index}.token()
					return response, nil
				}
				entry.Changes = append(entry.Changes, differences(entry.Before, entry.After)...)
				addToPage(page, &response.Entries, entry)
			}
		}
		if next = more; next == "" {
			return response, nil
		}
	}
	response.NextPageToken = cursor{Name: next}.token()
	return response, nil
}

// readAudit reads some batches, from the log or through an account's index, and
// says at which name to go on, if any.
func (s *Store) readAudit(ctx context.Context, prefix, from, end string) (batches []*mvccpb.KeyValue, next string, err error) {
	listed, err := s.etcd.Get(ctx, prefix+from, clientv3.WithRange(prefix+end), clientv3.WithLimit(auditReadSize))
	if err != nil {
		return nil, "", err
	}
	names := mapSlice(listed.Kvs, func(kv *mvccpb.KeyValue) string { return string(kv.Key[len(prefix):]) })
	if listed.More {
		next = names[len(names)-1] + "\x00"
	}
	if prefix == auditLogPrefix {
		return listed.Kvs, next, nil
	}
	fetched, err := s.etcd.Txn(ctx).Then(mapSlice(names, func(name string) clientv3.Op { return clientv3.OpGet(auditLogPrefix + name) })...).Commit()
	if err != nil {
		return nil, "", err
	}
	for _, response := range fetched.Responses {
		batches = append(batches, response.GetResponseRange().Kvs...)
	}
	return batches, next, nil
}

func (s *Store) decodeAudit(kv *mvccpb.KeyValue) []*adminv1.AuditEntry {
	batch := &tiersv1.AuditBatch{}
	if err := record.Decode(kv.Value, batch); err != nil {
		s.log.Error("skipping an audit record that cannot be read", "key", string(kv.Key), "error", err)
		return nil
	}
	return batch.Entries
}

func auditMatches(entry *adminv1.AuditEntry, filter *adminv1.ListAuditRequest) bool {
	group, _, _ := strings.Cut(entry.Action, ".")
	return (filter.Account == "" || filter.Account == entry.Account) &&
		(filter.Actor == "" || filter.Actor == entry.Actor) &&
		(filter.Action == "" || filter.Action == entry.Action || filter.Action == group)
}
