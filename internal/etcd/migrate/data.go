package migrate

import (
	"context"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/mirror"
	"example.com/rlsd/internal/etcd/record"
)

// smallRecords is how many records of a few hundred bytes one read asks for.
const smallRecords = 10_000

// data is what a step works on. Its writes reach etcd in batches, in the order in
// which they were made, and all of them before the next step begins.
type data struct {
	etcd *clientv3.Client
	// now is when the conversion began.
	now time.Time

	pending     []clientv3.Op
	pendingKeys map[string]bool
	bytes       int
}

// each visits the records under a prefix in order, with what follows the prefix in
// their keys. It passes over damaged ones, which their usual readers will report.
func each[T any, M interface {
	*T
	proto.Message
}](ctx context.Context, d *data, prefix string, pageSize int64, visit func(name string, message M) error) error {
	return mirror.Listing{Client: d.etcd}.Each(ctx, prefix, pageSize, func(kv *mvccpb.KeyValue) error {
		if message := M(new(T)); record.Decode(kv.Value, message) == nil {
			return visit(string(kv.Key[len(prefix):]), message)
		}
		return nil
	})
}

// put writes a record in the present format.
func (d *data) put(ctx context.Context, key string, message proto.Message) error {
	value, err := record.Encode(message)
	if err != nil {
		return err
	}
	size := len(key) + len(value)
	// etcd refuses a transaction that writes one key twice.
	if d.pendingKeys[key] || len(d.pending) == etcdclient.BatchWrites || d.bytes+size > etcdclient.BatchBytes {
		if err := d.flush(ctx); err != nil {
			return err
		}
	}
	if d.pendingKeys == nil {
		d.pendingKeys = map[string]bool{}
	}
	d.pending = append(d.pending, clientv3.OpPut(key, string(value)))
	d.pendingKeys[key] = true
	d.bytes += size
	return nil
}

func (d *data) flush(ctx context.Context) error {
	batch := d.pending
	d.pending, d.pendingKeys, d.bytes = nil, nil, 0
	return etcdclient.WriteBatch(ctx, d.etcd, batch)
}
