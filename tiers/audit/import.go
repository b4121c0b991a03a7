package audit

import (
	"cmp"
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers"
)

// maxImportPause is how long after its last batch an import may still go on.
const maxImportPause = time.Hour

// Import ties together the transactions of one import. Each of its batches holds
// the counts so far, so its newest one can stand for them all.
type Import struct {
	// ID is the name of its first batch, and is empty until that is committed.
	ID      string
	summary *adminv1.ImportSummary
	// These are what the two above become if the present transaction commits.
	nextID      string
	nextSummary *adminv1.ImportSummary
}

// OpenImport starts an import, or goes on with the one that has this id. Only its
// own actor can go on with one, and only soon, so nobody can file entries under another time or name.
func (t *Trail) OpenImport(ctx context.Context, id string, summary *adminv1.ImportSummary, now time.Time) (*Import, error) {
	fresh := &Import{summary: summary}
	if id == "" {
		return fresh, nil
	}
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), etcdTimeout)
	defer cancel()
	newest, err := t.etcd.Get(ctx, logPrefix+id+"/", clientv3.WithPrefix(), clientv3.WithLimit(1))
	if err != nil {
		return nil, unreadable(err)
	}
	for _, kv := range newest.Kvs {
		batch := t.decode(kv)
		if len(batch.Entries) > 0 && batch.Import != nil && batch.Entries[0].Actor == tiers.CallerOf(ctx).Name && now.Sub(batch.Entries[0].Time.AsTime()) < maxImportPause {
			return &Import{ID: id, summary: batch.Import}, nil
		}
	}
	return fresh, nil
}

func (i *Import) add(batch string, entries []*adminv1.AuditEntry) (id string, summary *adminv1.ImportSummary) {
	i.nextID, i.nextSummary = cmp.Or(i.ID, batch), proto.CloneOf(i.summary)
	for _, entry := range entries {
		if Creates(entry) {
			i.nextSummary.Created++
		} else {
			i.nextSummary.Updated++
		}
	}
	return i.nextID, i.nextSummary
}

// Committed says that the last transaction was written.
func (i *Import) Committed() {
	i.ID, i.summary = cmp.Or(i.nextID, i.ID), cmp.Or(i.nextSummary, i.summary)
}

// pastImport is the first name after those of an import's batches.
func pastImport(id string) string { return id + string(rune('/'+1)) }
