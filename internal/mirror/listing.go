package mirror

import (
	"context"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const pageTimeout = 30 * time.Second

// Listing reads etcd as it was at one revision.
type Listing struct {
	Client   *clientv3.Client
	Revision int64
	skip     string
}

// Each visits the keys under prefix in order, pageSize at a time. etcd counts
// all the remaining keys for every page, so pages of small values should be large.
func (l Listing) Each(ctx context.Context, prefix string, pageSize int64, visit func(*mvccpb.KeyValue) error) error {
	from, end := prefix, clientv3.GetPrefixRangeEnd(prefix)
	for {
		pageCtx, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := l.Client.Get(pageCtx, from, clientv3.WithRange(end), clientv3.WithRev(l.Revision), clientv3.WithLimit(pageSize))
		cancel()
		if err != nil {
			return fmt.Errorf("list %s: %w", prefix, err)
		}
		for _, kv := range page.Kvs {
			if string(kv.Key) == l.skip {
				continue
			}
			if err := visit(kv); err != nil {
				return err
			}
		}
		if !page.More {
			return nil
		}
		from = string(page.Kvs[len(page.Kvs)-1].Key) + "\x00"
	}
}
