package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"example.com/rlsd/cluster/ownership"
	"example.com/rlsd/internal/clock"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/test/harness"
)

// Every replica that a test stops must leave no goroutine behind.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig runs replicas in this process, on a real etcd and a clock that stands still.
type rig struct {
	t      testing.TB
	etcd   *harness.Etcd
	client *clientv3.Client
	second atomic.Int64
	// configure changes the replicas that start from then on.
	configure func(*Config)
	// boundsVerdictWait keeps longestVerdictWait in force. It is lifted otherwise, so that a slow machine fails no test.
	boundsVerdictWait bool
}

type node struct {
	*Cluster
	rig          *rig
	journalFails atomic.Bool
	// crash stops it with no handover and no flush.
	crash func()
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return newSerialRig(t)
}

func newSerialRig(t testing.TB, etcdFlags ...string) *rig {
	r := &rig{t: t, etcd: harness.StartEtcd(t, 1, etcdFlags...), configure: func(*Config) {}}
	r.client = r.etcd.Client(t)
	r.second.Store(time.Date(2030, 1, 1, 12, 30, 0, 0, time.UTC).Unix())
	return r
}

func (r *rig) now() time.Time { return time.Unix(r.second.Load(), 0) }

// newNode serves its peers, and has yet to run.
func (r *rig) newNode() *node {
	n := &node{rig: r}
	listener, err := net.Listen("tcp", harness.FreeAddress(r.t))
	require.NoError(r.t, err)
	client, err := clientv3.New(clientv3.Config{
		Endpoints: r.etcd.Endpoints(), Logger: zap.NewNop(), DialOptions: append(etcdclient.ReconnectQuickly(), grpc.WithChainUnaryInterceptor(n.intercept)),
	})
	require.NoError(r.t, err)
	config := Config{
		Etcd: client, Address: listener.Addr().String(), PeerTimeout: 20 * time.Second,
		DialOptions: []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())},
		Counters:    counters.Config{Clock: clock.Trusting(r.now)}, Now: r.now, Metrics: prometheus.NewRegistry(),
		Log: slog.New(slog.NewTextHandler(r.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	r.configure(&config)
	n.Cluster = New(config)
	if !r.boundsVerdictWait {
		n.verdictWait = config.PeerTimeout / 2
	}
	server := grpc.NewServer(grpc.WaitForHandlers(true))
	n.Register(server)
	go func() { _ = server.Serve(listener) }() // it ends with Stop
	n.crash = sync.OnceFunc(func() { server.Stop(); client.Close() })
	r.t.Cleanup(func() { n.crash() })
	return n
}

// intercept stands between a replica and etcd, and fails its journal's writes when told to.
func (n *node) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	txn, _ := request.(*etcdserverpb.TxnRequest)
	if n.journalFails.Load() && len(txn.GetCompare()) == 1 && bytes.HasPrefix(txn.Compare[0].Key, []byte("/rlsd/writers/")) {
		return errors.New("injected fault")
	}
	return invoke(ctx, method, request, reply, conn, options...)
}

// holdCalls leaves a replica in the middle of a handover, until release. It answers pings, and decides nothing.
func (n *node) holdCalls() (release func()) {
	// The machine thinks that it has woken from a freeze, and waits for a task that nobody has started.
	n.mu.Lock()
	tasks := n.machine.Step(n.uptime()+time.Hour, n.mirror.Health(), ownership.Tick{})
	n.mu.Unlock()
	n.step(ownership.Tick{})
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.startTask(tasks[0])
	}
}

// metric reads one of the replica's counters or gauges.
func (n *node) metric(name string) float64 {
	families, err := n.config.Metrics.(*prometheus.Registry).Gather()
	require.NoError(n.rig.t, err)
	for _, family := range families {
		if family.GetName() == name {
			return family.Metric[0].GetCounter().GetValue() + family.Metric[0].GetGauge().GetValue()
		}
	}
	n.rig.t.Fatalf("no metric is named %s", name)
	return 0
}

func (r *rig) start() *node {
	n := r.newNode()
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := n.Run(ctx); err != nil {
			r.t.Error(err)
		}
	})
	disconnect := n.crash
	n.crash = func() { cancel(); running.Wait(); disconnect() }
	select {
	case <-n.Ready():
	case <-n.running.Done():
	}
	require.Equal(r.t, ownership.Owning, n.view.Load().Role)
	return n
}

func (r *rig) startThree() []*node { return []*node{r.start(), r.start(), r.start()} }

// share brings everything that the nodes have admitted to all of them.
func (r *rig) share(nodes ...*node) {
	for _, n := range nodes {
		require.NoError(r.t, n.Flush(r.t.Context()))
	}
	for _, n := range nodes {
		require.NoError(r.t, n.mirror.Sync(r.t.Context()))
	}
}

func (r *rig) put(key string, value []byte) {
	_, err := r.client.Put(r.t.Context(), key, string(value))
	require.NoError(r.t, err)
}

// stored is each account's usage as a replica that starts now would load it.
func (r *rig) stored(accounts ...string) (used []int64) {
	n := r.newNode()
	defer n.crash()
	defer n.shutDown()
	ctx, cancel := context.WithCancel(r.t.Context())
	var loading sync.WaitGroup
	defer loading.Wait()
	defer cancel()
	loading.Go(func() { _ = n.mirror.Run(ctx) }) // an error shows as a timeout below
	<-n.mirror.Loaded()
	return n.copyOf(accounts...)
}

// copyOf is each account's usage today, by this replica's own table.
func (n *node) copyOf(accounts ...string) (used []int64) {
	for _, account := range accounts {
		used = append(used, n.journal.Table().Used(account, n.rig.second.Load()).In(quota.Day))
	}
	return used
}

// day is the place of the day among a request's limits.
const day = 2

func noLimits() quota.Limits {
	return quota.RequestLimits(quota.Unlimited, quota.Unlimited, quota.Unlimited)
}

func request(account string, kind counters.Kind, cost int64) counters.Request {
	return counters.Request{Key: account, Limits: quota.RequestLimits(10, 600, 7200), Kind: kind, Cost: cost}
}

func callOf(requests ...counters.Request) *counters.Call { return &counters.Call{Requests: requests} }

// once is an idempotency key that lasts for a minute.
func (r *rig) once(id int) counters.Once {
	return counters.Once{ID: uint64(id), Until: r.second.Load() + 60}
}

// awaitVerdicts returns once the owners have heard that the calls so far were admitted, which their clients do not wait for.
func awaitVerdicts(nodes ...*node) {
	for slices.ContainsFunc(nodes, func(n *node) bool { return n.Undecided() > 0 }) {
		time.Sleep(20 * time.Microsecond)
	}
}

func (n *node) take(account string, kind counters.Kind, cost int64) counters.Decision {
	call := counters.Call{Requests: []counters.Request{request(account, kind, cost)}}
	require.NoError(n.rig.t, n.Decide(n.rig.t.Context(), &call, n.rig.now()))
	return call.Decisions[0]
}

func (n *node) chargeEach(accounts []string, cost int64) {
	for _, account := range accounts {
		require.True(n.rig.t, n.take(account, counters.Charge, cost).Allowed, account)
	}
}

// owned returns an account that this replica owns.
func (n *node) owned() string {
	accounts := names(200)
	return accounts[slices.IndexFunc(accounts, n.Owns)]
}

func names(n int) []string {
	accounts := make([]string, n)
	for i := range accounts {
		accounts[i] = fmt.Sprint("account-", i)
	}
	return accounts
}

func each(accounts []string, used int64) []int64 { return slices.Repeat([]int64{used}, len(accounts)) }
