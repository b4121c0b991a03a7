package mirror

import (
	"context"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
)

// Listing reads etcd as it was at one revision.
type Listing struct {
	Client   *clientv3.Client
	Revision int64
	keep     func(*mvccpb.KeyValue) bool
}

// Pin returns a listing of the present, which rlsd does not compact away until unpin is called.
func Pin(ctx context.Context, client *clientv3.Client) (listing Listing, unpin func(), err error) {
	// An empty transaction costs etcd no write, and fails if the client is fenced off.
	readCtx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), etcdclient.Timeout)
	defer cancel()
	present, err := client.Txn(readCtx).Commit()
	if err != nil {
		return Listing{}, nil, fmt.Errorf("read from etcd: %w", err)
	}
	pin, err := etcdclient.PutLeased(ctx, client, layout.Readers, "")
	if errors.Is(err, rpctypes.ErrNoSpace) {
		// Nobody else can write either, so the present stays the present.
		return Listing{Client: client, Revision: present.Header.Revision}, func() {}, nil
	} else if err != nil {
		return Listing{}, nil, fmt.Errorf("write to etcd: %w", err)
	}
	return Listing{Client: client, Revision: pin.Revision}, pin.Release, nil
}

// Each visits the keys under prefix in order, pageSize at a time. etcd counts
// all the remaining keys for every page, so pages of small values should be large.
func (l Listing) Each(ctx context.Context, prefix string, pageSize int64, visit func(*mvccpb.KeyValue) error) error {
	// The next page is read while this one is visited.
	pages := make(chan []*mvccpb.KeyValue)
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		defer close(pages)
		return l.readPages(ctx, prefix, pageSize, pages)
	})
	tasks.Go(func() error {
		for page := range pages {
			for _, kv := range page {
				if l.keep != nil && !l.keep(kv) {
					continue
				}
				if err := visit(kv); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return tasks.Wait()
}

func (l Listing) readPages(ctx context.Context, prefix string, pageSize int64, pages chan<- []*mvccpb.KeyValue) error {
	for from, end := prefix, clientv3.GetPrefixRangeEnd(prefix); ; {
		pageCtx, cancel := context.WithTimeout(ctx, etcdclient.PageTimeout)
		page, err := l.Client.Get(pageCtx, from, clientv3.WithRange(end), clientv3.WithRev(l.Revision), clientv3.WithLimit(pageSize))
		cancel()
		if err != nil {
			return fmt.Errorf("list %s: %w", prefix, err)
		}
		select {
		case pages <- page.Kvs:
		case <-ctx.Done():
			return ctx.Err()
		}
		if !page.More {
			return nil
		}
		from = etcdclient.After(string(page.Kvs[len(page.Kvs)-1].Key))
	}
}
