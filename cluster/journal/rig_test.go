package journal

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/etcdspace"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/mirror"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/test/harness"
)

// rig runs journals on a real etcd and a clock that stands still. They write only when a test flushes them.
type rig struct {
	t      *testing.T
	etcd   *harness.Etcd
	client *clientv3.Client
	second atomic.Int64
}

// etcdFault stands between a journal and each of its unary calls to etcd.
type etcdFault func(request any, send func() error) error

type node struct {
	*Journal
	rig   *rig
	fault atomic.Pointer[etcdFault]
	stop  func()
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t, etcd: harness.StartEtcd(t, 1)}
	r.client = r.etcd.Client(t)
	r.second.Store(time.Date(2030, 1, 1, 12, 30, 0, 0, time.UTC).Unix())
	return r
}

func (r *rig) now() time.Time { return time.Unix(r.second.Load(), 0) }

// newNode has yet to follow etcd.
func (r *rig) newNode() *node {
	n := &node{rig: r}
	client, err := clientv3.New(clientv3.Config{
		Endpoints: r.etcd.Endpoints(), Logger: zap.NewNop(), DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(n.intercept)},
	})
	require.NoError(r.t, err)
	r.t.Cleanup(func() { client.Close() })
	log := slog.New(slog.NewTextHandler(r.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	n.Journal = New(Config{
		Etcd: client, Mirror: mirror.New(client, layout.Cluster, n, log), Run: rand.Text(), Admitting: &sync.Mutex{},
		Now: r.now, Log: log,
		Space: func() etcdspace.Space { return etcdspace.Space{Quota: etcdspace.DefaultQuota} },
	})
	n.writeRate.SetLimit(rate.Inf)
	return n
}

func (r *rig) start() *node { return r.follow(r.newNode()) }

func (r *rig) follow(n *node) *node {
	ctx, cancel := context.WithCancel(r.t.Context())
	ended := make(chan error, 1)
	go func() { ended <- n.config.Mirror.Run(ctx) }()
	select {
	case <-n.config.Mirror.Loaded():
	case err := <-ended:
		r.t.Fatal(err)
	}
	n.stop = sync.OnceFunc(func() { cancel(); require.NoError(r.t, <-ended) })
	r.t.Cleanup(n.stop)
	return n
}

// share brings everything that the nodes have admitted to all of them.
func (r *rig) share(nodes ...*node) {
	for _, n := range nodes {
		require.NoError(r.t, n.Flush(r.t.Context()))
	}
	for _, n := range nodes {
		require.NoError(r.t, n.config.Mirror.Sync(r.t.Context()))
	}
}

// stored is each account's usage as a replica that starts now would load it.
func (r *rig) stored(accounts ...string) (used []int64) {
	n := r.start()
	defer n.stop()
	return n.copyOf(accounts...)
}

func (n *node) take(account string, kind counters.Kind, cost int64) counters.Decision {
	r := request(account, kind, cost)
	decision := n.Table().Decide(&r, n.rig.second.Load())
	return decision
}

func (n *node) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	send := func() error { return invoke(ctx, method, request, reply, conn, options...) }
	if fault := n.fault.Load(); fault != nil {
		return (*fault)(request, send)
	}
	return send()
}

func (r *rig) count(prefix string) int64 {
	response, err := r.client.Get(r.t.Context(), prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
	require.NoError(r.t, err)
	return response.Count
}

func (r *rig) put(key string, value []byte) {
	_, err := r.client.Put(r.t.Context(), key, string(value))
	require.NoError(r.t, err)
}

func (n *node) copyOf(accounts ...string) (used []int64) {
	for _, account := range accounts {
		used = append(used, n.Table().Used(account, n.rig.second.Load()).In(quota.Day))
	}
	return used
}

func request(account string, kind counters.Kind, cost int64) counters.Request {
	return counters.Request{Key: account, Limits: quota.RequestLimits(10, 600, 7200), Kind: kind, Cost: cost}
}

func (n *node) chargeEach(accounts []string) {
	for _, account := range accounts {
		require.True(n.rig.t, n.take(account, counters.Charge, 1).Allowed, account)
	}
}

func names(n int) []string {
	accounts := make([]string, n)
	for i := range accounts {
		accounts[i] = fmt.Sprint("account-", i)
	}
	return accounts
}

func (n *node) inject(fault etcdFault) { n.fault.Store(&fault) }

func each(accounts []string, used int64) []int64 { return slices.Repeat([]int64{used}, len(accounts)) }
