package etcdclient

import (
	"context"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// BatchWrites and BatchBytes bound a batch. By default etcd takes 1.5 MiB in a
	// transaction, so a record that is larger than BatchBytes needs a batch to itself.
	BatchWrites, BatchBytes = 2048, 512 << 10

	// etcd takes 128 operations in a transaction, counted along each path through
	// nested ones. So a batch goes as several nested transactions of this many.
	writesPerGroup = 64
)

// WriteBatch commits many writes, each to a different key, in one transaction.
func WriteBatch(ctx context.Context, kv clientv3.KV, writes []clientv3.Op) error {
	if len(writes) == 0 {
		return nil
	}
	var groups []clientv3.Op
	for group := range slices.Chunk(writes, writesPerGroup) {
		groups = append(groups, clientv3.OpTxn(nil, group, nil))
	}
	ctx, cancel := context.WithTimeout(ctx, PageTimeout)
	defer cancel()
	_, err := kv.Txn(ctx).Then(groups...).Commit()
	return err
}
