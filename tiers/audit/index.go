package audit

import (
	"context"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	auditv1 "example.com/rlsd/gen/rlsd/audit/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/server/admin/adminmsg"
)

// An account's entries are found through an index key for each of its batches.
// For a large import those keys would be as many as the accounts, and would
// double etcd's memory. So such an import writes its accounts in order, as a run
// of batches, and each batch has one key that names its last account. Finding an
// account then takes one small read for each run.

// operationsAtOnce keeps a transaction within the 128 that etcd takes.
const operationsAtOnce = 100

// indexOf ends in a byte that no id holds, so it covers one account alone.
func indexOf(account string) string { return layout.AuditAccounts + account + "\x00" }

func rangesOf(run string) string { return layout.AuditRanges + run + "/" }

// indexKeys are the keys that point to a batch, and the value of each.
func indexKeys(name batchName, batch *auditv1.AuditBatch) (keys []string, value string) {
	if batch.Run != "" {
		return []string{rangesOf(batch.Run) + lastAccount(batch.Entries)}, name.String()
	}
	for _, entry := range batch.Entries {
		if entry.Account != "" {
			keys = append(keys, indexOf(entry.Account)+name.own)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys), name.importID
}

func lastAccount(entries []*adminv1.AuditEntry) string {
	if len(entries) == 0 {
		return ""
	}
	return entries[len(entries)-1].Account
}

// inOrder is true if every entry has an account, and those rise.
func inOrder(entries []*adminv1.AuditEntry) bool {
	var previous string
	for _, entry := range entries {
		if entry.Account <= previous {
			return false
		}
		previous = entry.Account
	}
	return true
}

// firstInRuns lists the runs, and for each the batch that would hold the account, or nil if the run ends before it.
func (t *Trail) firstInRuns(ctx context.Context, account string) (runs []*mvccpb.KeyValue, found [][]*mvccpb.KeyValue, err error) {
	listed, err := t.etcd.Get(ctx, layout.AuditImports, clientv3.WithPrefix())
	if err != nil {
		return nil, nil, err
	}
	found, err = t.getAll(ctx, adminmsg.Each(listed.Kvs, func(run *mvccpb.KeyValue) clientv3.Op {
		ranges := rangesOf(strings.TrimPrefix(string(run.Key), layout.AuditImports))
		return clientv3.OpGet(ranges+account, clientv3.WithRange(clientv3.GetPrefixRangeEnd(ranges)), clientv3.WithLimit(1))
	}))
	return listed.Kvs, found, err
}

func (t *Trail) getAll(ctx context.Context, gets []clientv3.Op) (found [][]*mvccpb.KeyValue, err error) {
	for some := range slices.Chunk(gets, operationsAtOnce) {
		fetched, err := t.etcd.Txn(ctx).Then(some...).Commit()
		if err != nil {
			return nil, err
		}
		for _, response := range fetched.Responses {
			found = append(found, response.GetResponseRange().Kvs)
		}
	}
	return found, nil
}

// readAccount is readLog for the batches that may hold an account, by their own names.
func (t *Trail) readAccount(ctx context.Context, account, from, end string) (batches []*mvccpb.KeyValue, next string, err error) {
	prefix := indexOf(account)
	listed, err := t.etcd.Get(ctx, prefix+from, clientv3.WithRange(prefix+end), clientv3.WithLimit(readSize+1))
	if err != nil {
		return nil, "", err
	}
	names := adminmsg.Each(listed.Kvs, func(kv *mvccpb.KeyValue) batchName { return batchName{string(kv.Value), string(kv.Key[len(prefix):])} })
	_, inRuns, err := t.firstInRuns(ctx, account)
	if err != nil {
		return nil, "", err
	}
	for _, kv := range slices.Concat(inRuns...) {
		if name := parseName(string(kv.Value)); name.own >= from && name.own < end {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b batchName) int { return strings.Compare(a.own, b.own) })
	if len(names) > readSize {
		names, next = names[:readSize], names[readSize].own
	}
	found, err := t.getAll(ctx, adminmsg.Each(names, func(name batchName) clientv3.Op { return clientv3.OpGet(layout.AuditLog + name.String()) }))
	return slices.Concat(found...), next, err
}

// forgetEmptyRuns deletes the runs whose batches have all been pruned.
func (t *Trail) forgetEmptyRuns(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), etcdclient.LongTimeout)
	defer cancel()
	runs, first, err := t.firstInRuns(ctx, "")
	var deletes []clientv3.Op
	for i := range first {
		if len(first[i]) == 0 {
			deletes = append(deletes, clientv3.OpDelete(string(runs[i].Key)))
		}
	}
	if err != nil {
		return err
	}
	return t.deleteAll(ctx, deletes)
}
