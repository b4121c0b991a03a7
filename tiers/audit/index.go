package audit

import (
	"context"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	auditv1 "example.com/rlsd/gen/rlsd/audit/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
)

// An account's entries are found through an index key for each of its batches.
// For a large import those keys would be as many as the accounts, and would
// double etcd's memory. So such an import writes its accounts in order, as a series
// of batches, and each batch has one key that names its last account. Finding an
// account then takes one small read for each series.

// operationsAtOnce keeps a transaction within the 128 that etcd takes.
const operationsAtOnce = 100

// indexOf is the prefix of an account's index keys. It ends in a byte that no id holds,
// so that it does not cover an account whose id merely begins with this one's.
func indexOf(account string) string { return layout.AuditAccounts + account + "\x00" }

func rangesOf(series string) string { return layout.AuditRanges + series + "/" }

// indexKeys are the keys that point to a batch, and the value of each.
func indexKeys(name batchName, batch *auditv1.AuditBatch) (keys []string, value string) {
	if batch.Series != "" {
		return []string{rangesOf(batch.Series) + lastAccount(batch.Entries)}, name.String()
	}
	for _, entry := range batch.Entries {
		if entry.Account != "" {
			keys = append(keys, indexOf(entry.Account)+name.own)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys), name.importID
}

func lastAccount(entries []*auditv1.Entry) string {
	if len(entries) == 0 {
		return ""
	}
	return entries[len(entries)-1].Account
}

// inOrder is true if every entry has an account, and those rise.
func inOrder(entries []*auditv1.Entry) bool {
	var previous string
	for _, entry := range entries {
		if entry.Account <= previous {
			return false
		}
		previous = entry.Account
	}
	return true
}

// firstInEachSeries lists the series, and for each the batch that would hold the account, or nil if the series ends before it.
func (t *Trail) firstInEachSeries(ctx context.Context, account string) (allSeries []*mvccpb.KeyValue, found [][]*mvccpb.KeyValue, err error) {
	listed, err := t.etcd.Get(ctx, layout.AuditSeries, clientv3.WithPrefix())
	if err != nil {
		return nil, nil, err
	}
	var gets []clientv3.Op
	for _, series := range listed.Kvs {
		ranges := rangesOf(strings.TrimPrefix(string(series.Key), layout.AuditSeries))
		gets = append(gets, clientv3.OpGet(ranges+account, clientv3.WithRange(clientv3.GetPrefixRangeEnd(ranges)), clientv3.WithLimit(1)))
	}
	found, err = t.getAll(ctx, gets)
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
	var names []batchName
	for _, kv := range listed.Kvs {
		names = append(names, batchName{string(kv.Value), string(kv.Key[len(prefix):])})
	}
	_, inSeries, err := t.firstInEachSeries(ctx, account)
	if err != nil {
		return nil, "", err
	}
	for _, kv := range slices.Concat(inSeries...) {
		if name := parseName(string(kv.Value)); name.own >= from && name.own < end {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b batchName) int { return strings.Compare(a.own, b.own) })
	if len(names) > readSize {
		names, next = names[:readSize], names[readSize].own
	}
	var gets []clientv3.Op
	for _, name := range names {
		gets = append(gets, clientv3.OpGet(layout.AuditLog+name.String()))
	}
	found, err := t.getAll(ctx, gets)
	return slices.Concat(found...), next, err
}

// forgetEmptySeries deletes the series whose batches have all been pruned.
func (t *Trail) forgetEmptySeries(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), etcdclient.LongTimeout)
	defer cancel()
	allSeries, first, err := t.firstInEachSeries(ctx, "")
	var deletes []clientv3.Op
	for i := range first {
		if len(first[i]) == 0 {
			deletes = append(deletes, clientv3.OpDelete(string(allSeries[i].Key)))
		}
	}
	if err != nil {
		return err
	}
	return t.deleteAll(ctx, deletes)
}
