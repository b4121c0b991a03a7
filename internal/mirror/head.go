package mirror

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// SyncHead is Sync, and also gives the revision of the last write.
func (m *Mirror) SyncHead(ctx context.Context) (revision int64, err error) {
	head, _, err := m.readHead(ctx)
	if err != nil {
		return 0, err
	}
	return head.ModRevision, m.WaitFor(ctx, head.ModRevision)
}

// StillAt holds in a transaction if the write at revision is still the last.
func (m *Mirror) StillAt(revision int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(m.prefix+headName), "=", revision)
}
