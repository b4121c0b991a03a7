package mirror_test

import (
	"context"
	"errors"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/etcd/embedded"
	"example.com/rlsd/internal/etcd/etcdclient"
)

var errCut = errors.New("the link is cut")

// link passes a mirror's calls to etcd, as a connection would.
type link struct {
	mu      sync.Mutex
	etcd    *embedded.Etcd // nil while the link is cut
	watches []*watch
}

type watch struct {
	end   context.CancelFunc
	muted bool
}

func (l *link) connect(etcd *embedded.Etcd) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.etcd = etcd
}

func (l *link) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.etcd = nil
	for _, w := range l.watches {
		w.end()
	}
}

// muteWatches makes those that are open drop their events, and stay open.
func (l *link) muteWatches() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, w := range l.watches {
		w.muted = true
	}
}

// through makes a call, unless the link is cut.
func through[T any](l *link, call func(*clientv3.Client) (T, error)) (none T, err error) {
	l.mu.Lock()
	etcd := l.etcd
	l.mu.Unlock()
	if etcd == nil {
		return none, errCut
	}
	return call(etcd.Client)
}

type linkKV struct {
	clientv3.KV
	link *link
}

func (k linkKV) Get(ctx context.Context, key string, options ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	return through(k.link, func(c *clientv3.Client) (*clientv3.GetResponse, error) { return c.Get(ctx, key, options...) })
}

func (k linkKV) Put(ctx context.Context, key, value string, options ...clientv3.OpOption) (*clientv3.PutResponse, error) {
	return through(k.link, func(c *clientv3.Client) (*clientv3.PutResponse, error) { return c.Put(ctx, key, value, options...) })
}

func (k linkKV) Txn(ctx context.Context) clientv3.Txn {
	txn, err := through(k.link, func(c *clientv3.Client) (clientv3.Txn, error) { return c.Txn(ctx), nil })
	if err != nil {
		return etcdclient.ConditionalKV{Condition: func() (clientv3.Cmp, error) { return clientv3.Cmp{}, err }}.Txn(ctx)
	}
	return txn
}

type linkLease struct {
	clientv3.Lease
	link *link
}

func (l linkLease) Grant(ctx context.Context, seconds int64) (*clientv3.LeaseGrantResponse, error) {
	return through(l.link, func(c *clientv3.Client) (*clientv3.LeaseGrantResponse, error) { return c.Grant(ctx, seconds) })
}

func (l linkLease) Revoke(ctx context.Context, id clientv3.LeaseID) (*clientv3.LeaseRevokeResponse, error) {
	return through(l.link, func(c *clientv3.Client) (*clientv3.LeaseRevokeResponse, error) { return c.Revoke(ctx, id) })
}

func (l linkLease) KeepAliveOnce(ctx context.Context, id clientv3.LeaseID) (*clientv3.LeaseKeepAliveResponse, error) {
	return through(l.link, func(c *clientv3.Client) (*clientv3.LeaseKeepAliveResponse, error) { return c.KeepAliveOnce(ctx, id) })
}

type linkWatcher struct {
	clientv3.Watcher
	link *link
}

// Watch goes to etcd's store, since the client's watch waits on a global channel, which stops synctest's clock.
func (w linkWatcher) Watch(ctx context.Context, key string, options ...clientv3.OpOption) clientv3.WatchChan {
	ctx, end := context.WithCancel(ctx)
	l, opened, passed := w.link, &watch{end: end}, make(chan clientv3.WatchResponse)
	l.mu.Lock()
	etcd := l.etcd
	l.watches = append(l.watches, opened)
	l.mu.Unlock()
	go func() {
		defer close(passed)
		if etcd == nil {
			return
		}
		stream, op := etcd.Server().Watchable().NewWatchStream(), clientv3.OpGet(key, options...)
		defer stream.Close()
		if _, err := stream.Watch(ctx, 0, op.KeyBytes(), op.RangeBytes(), op.Rev()); err != nil {
			return
		}
		for {
			select {
			case response := <-stream.Chan():
				l.pass(ctx, opened, passed, clientv3.WatchResponse{Events: response.Events, CompactRevision: response.CompactRevision})
			case <-ctx.Done():
				return
			}
		}
	}()
	return passed
}

func (l *link) pass(ctx context.Context, from *watch, to chan<- clientv3.WatchResponse, response clientv3.WatchResponse) {
	l.mu.Lock()
	lost := from.muted || ctx.Err() != nil
	l.mu.Unlock()
	if !lost {
		select {
		case to <- response:
		case <-ctx.Done():
		}
	}
}
