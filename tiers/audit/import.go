package audit

import (
	"cmp"
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	auditv1 "example.com/rlsd/gen/rlsd/audit/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/tiers"
)

// maxImportPause is how long after its last batch an import may still go on.
const maxImportPause = time.Hour

// Import ties together the transactions of one import. Each of its batches holds
// the counts so far, so its newest one can stand for them all.
type Import struct {
	// InSeries asks for the index that suits a large import, for the batches whose accounts are in order.
	InSeries bool
	// pending is what committed becomes if the present transaction commits.
	committed, pending importState
}

type importState struct {
	id                  string
	summary             *auditv1.ImportSummary
	series, lastAccount string
}

// ID is the name of the import's first batch, and is empty until that is committed.
func (i *Import) ID() string { return i.committed.id }

func importAt(state importState) *Import { return &Import{committed: state, pending: state} }

// OpenImport goes on with the import that has this id, or else starts a new one. Only the
// actor who began an import may go on with it, and only within maxImportPause. Otherwise
// anybody could file entries under another person's name, or at an earlier time.
func (t *Trail) OpenImport(ctx context.Context, id string, summary *auditv1.ImportSummary, now time.Time) (*Import, error) {
	fresh := importAt(importState{summary: summary})
	if id == "" {
		return fresh, nil
	}
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), etcdclient.LongTimeout)
	defer cancel()
	newest, err := t.etcd.Get(ctx, layout.AuditLog+id+"/", clientv3.WithPrefix(), clientv3.WithLimit(1))
	if err != nil {
		return nil, unreadable(err)
	}
	for _, kv := range newest.Kvs {
		batch := t.decode(kv)
		if len(batch.Entries) > 0 && batch.Import != nil && batch.Entries[0].Actor == tiers.CallerOf(ctx).Name && now.Sub(batch.Entries[0].Time.AsTime()) < maxImportPause {
			return importAt(stateAfter(id, batch)), nil
		}
	}
	return fresh, nil
}

// add makes a batch the import's next, and returns the import's id.
func (i *Import) add(name string, batch *auditv1.AuditBatch) string {
	batch.Import = proto.CloneOf(i.committed.summary)
	for _, entry := range batch.Entries {
		switch {
		case Creates(entry):
			batch.Import.Created++
		case removes(entry):
			batch.Import.Removed++
		default:
			batch.Import.Updated++
		}
	}
	if i.InSeries && inOrder(batch.Entries) {
		batch.Series = i.committed.series
		if batch.Series == "" || batch.Entries[0].Account <= i.committed.lastAccount {
			batch.Series = name
		}
	}
	i.pending = stateAfter(cmp.Or(i.committed.id, name), batch)
	return i.pending.id
}

func stateAfter(id string, batch *auditv1.AuditBatch) importState {
	return importState{id, batch.Import, batch.Series, lastAccount(batch.Entries)}
}

// Committed says that the last transaction was written.
func (i *Import) Committed() { i.committed = i.pending }

// Abandon forgets a batch that was built and not written.
func (i *Import) Abandon() { i.pending = i.committed }

// pastImport is the first name after those of an import's batches.
func pastImport(id string) string { return id + string(rune('/'+1)) }
