// Package audit is the trail of changes in etcd: how a write's entries are
// stored, listed and pruned.
package audit

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	auditv1 "example.com/rlsd/gen/rlsd/audit/v1"
	"example.com/rlsd/internal/adminmsg"
	"example.com/rlsd/internal/record"
	"example.com/rlsd/tiers"
)

const (
	auditLogPrefix   = "/rlsd/audit/log/"
	auditIndexPrefix = "/rlsd/audit/accounts/"

	etcdTimeout   = 4 * time.Second
	auditReadSize = 64
	// maxAuditScanned bounds the transactions that one filtered page reads.
	maxAuditScanned = 2048
)

// Trail reads and prunes the entries.
type Trail struct {
	etcd *clientv3.Client
	log  *slog.Logger
}

// NewTrail returns the trail in this etcd.
func NewTrail(etcd *clientv3.Client, log *slog.Logger) *Trail { return &Trail{etcd, log} }

// Write is what the entries of one transaction share.
type Write struct {
	Actor, Action, Reason string
	Second                int64
	// Head is the revision of the write before this one.
	Head int64
}

// auditIndexOf ends in a byte that no id holds, so it covers one account alone.
func auditIndexOf(account string) string {
	return auditIndexPrefix + account + "\x00"
}

// auditTime starts a batch's name. It counts down, because etcd can page only
// in rising order and readers want the newest first.
func auditTime(second int64) string {
	return fmt.Sprintf("%010x", tiers.Never-second)
}

// Operations store the transaction's entries as one batch, and point to it
// from each account that it touches.
func Operations(write Write, entries []*adminv1.AuditEntry) ([]clientv3.Op, error) {
	// The revision orders the writes of one second.
	name := fmt.Sprintf("%s-%016x-%.8s", auditTime(write.Second), math.MaxInt64-write.Head, rand.Text())
	for _, entry := range entries {
		entry.Time, entry.Actor, entry.Action, entry.Reason = adminmsg.Timestamp(write.Second), write.Actor, write.Action, write.Reason
	}
	operations := adminmsg.Each(auditIndexKeys(name, entries), func(key string) clientv3.Op { return clientv3.OpPut(key, "") })
	batch, err := record.Encode(&auditv1.AuditBatch{Entries: entries})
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

// List lists changes, newest first.
func (s *Trail) List(ctx context.Context, request *adminv1.ListAuditRequest) (*adminv1.ListAuditResponse, error) {
	page, err := adminmsg.NewPage(request.PageSize, request.PageToken)
	if err != nil {
		return nil, err
	}
	var check tiers.Checker
	prefix := auditLogPrefix
	if request.Account != "" {
		check.AccountID(request.Account)
		prefix = auditIndexOf(request.Account)
	}
	from, until := adminmsg.ReadSecond(&check, "from", request.From), adminmsg.ReadSecond(&check, "until", request.Until)
	if check.Span(from, until); check.Failed() {
		return nil, check.Err()
	}
	next, end := max(page.Start.Name, auditTime(tiers.EndOf(until)-1)), auditTime(from)+"\xff"

	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), etcdTimeout)
	defer cancel()
	response := &adminv1.ListAuditResponse{}
	for range maxAuditScanned / auditReadSize {
		batches, more, err := s.readAudit(ctx, prefix, next, end)
		if err != nil {
			return nil, tiers.Fail(tiers.ErrUnavailable, "cannot read the audit trail from etcd (%v); check etcd and try again", err)
		}
		for _, kv := range batches {
			name := strings.TrimPrefix(string(kv.Key), auditLogPrefix)
			for index, entry := range s.decodeAudit(kv) {
				if (name == page.Start.Name && index < page.Start.Index) || !auditMatches(entry, request) {
					continue
				}
				if page.Full() {
					response.NextPageToken = adminmsg.Cursor{Name: name, Index: index}.Token()
					return response, nil
				}
				entry.Changes = append(entry.Changes, Differences(entry.Before, entry.After)...)
				adminmsg.AddToPage(page, &response.Entries, entry)
			}
		}
		if next = more; next == "" {
			return response, nil
		}
	}
	response.NextPageToken = adminmsg.Cursor{Name: next}.Token()
	return response, nil
}

// readAudit reads some batches, from the log or through an account's index, and
// says at which name to go on, if any.
func (s *Trail) readAudit(ctx context.Context, prefix, from, end string) (batches []*mvccpb.KeyValue, next string, err error) {
	listed, err := s.etcd.Get(ctx, prefix+from, clientv3.WithRange(prefix+end), clientv3.WithLimit(auditReadSize))
	if err != nil {
		return nil, "", err
	}
	names := adminmsg.Each(listed.Kvs, func(kv *mvccpb.KeyValue) string { return string(kv.Key[len(prefix):]) })
	if listed.More {
		next = names[len(names)-1] + "\x00"
	}
	if prefix == auditLogPrefix {
		return listed.Kvs, next, nil
	}
	fetched, err := s.etcd.Txn(ctx).Then(adminmsg.Each(names, func(name string) clientv3.Op { return clientv3.OpGet(auditLogPrefix + name) })...).Commit()
	if err != nil {
		return nil, "", err
	}
	for _, response := range fetched.Responses {
		batches = append(batches, response.GetResponseRange().Kvs...)
	}
	return batches, next, nil
}

func (s *Trail) decodeAudit(kv *mvccpb.KeyValue) []*adminv1.AuditEntry {
	batch := &auditv1.AuditBatch{}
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
