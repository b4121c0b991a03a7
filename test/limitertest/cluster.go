package limitertest

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"example.com/rlsd/cluster"
	"example.com/rlsd/internal/clock"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/embedded"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/quota"
)

// suite is what Main shares with the tests that it runs. The testing package has no other way to pass it.
var suite struct {
	etcd     *clientv3.Client
	replicas int
}

// Main is the TestMain of a package that uses fixtures. It runs all the tests once for
// each size of cluster. The fixtures share one etcd, each under a prefix of its own.
func Main(m *testing.M, sizes ...int) {
	if err := run(m, sizes); err != nil {
		log.Fatal(err)
	}
}

func run(m *testing.M, sizes []int) error {
	dir, err := os.MkdirTemp("", "limitertest")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	etcd, err := embedded.Start(context.Background(), embedded.Config{DataDir: dir})
	if err != nil {
		return err
	}
	defer etcd.Close()

	// The embedded client would not do. It gives all watchers the same events, and each would cut its prefix off them.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := v3rpc.Server(etcd.Server(), nil, nil)
	defer server.Stop()
	go func() { _ = server.Serve(listener) }() // it ends with Stop
	suite.etcd, err = etcdclient.Dial(etcdclient.Config{Endpoints: []string{listener.Addr().String()}, Transport: insecure.NewCredentials(), Log: slog.Default()})
	if err != nil {
		return err
	}
	defer suite.etcd.Close()

	for _, size := range sizes {
		suite.replicas = size
		if m.Run() != 0 {
			return fmt.Errorf("the tests failed on a cluster of %d", size)
		}
	}
	return nil
}

// replicas is a real cluster in this process. Calls enter through each replica in turn.
type replicas struct {
	// The first replica does whatever has no method here.
	*cluster.Cluster
	all     []*cluster.Cluster
	fixture *Fixture
	calls   atomic.Uint64
}

func startReplicas(t testing.TB, f *Fixture, count int, budget counters.Budget) *replicas {
	require.NotNil(t, suite.etcd, "the package's TestMain must call limitertest.Main")
	etcd := etcdclient.UnderRoot(suite.etcd, etcdclient.RootOf("/"+rand.Text()))
	r := &replicas{fixture: f}
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		replica := cluster.New(cluster.Config{
			// No replica may be taken for lost, however busy the machine is.
			Etcd: etcd, Address: listener.Addr().String(), PeerTimeout: time.Minute,
			DialOptions: []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())},
			Counters:    counters.Config{Budget: budget, Account: f.lookUp, Clock: clock.Trusting(f.now)},
			Now:         f.now, Log: slog.New(slog.DiscardHandler), Metrics: prometheus.NewRegistry(),
		})
		server := grpc.NewServer()
		replica.Register(server)
		var running sync.WaitGroup
		running.Go(func() { _ = server.Serve(listener) })   // it ends with Stop
		running.Go(func() { _ = replica.Run(t.Context()) }) // a new prefix has no data of a newer format
		t.Cleanup(func() { server.Stop(); running.Wait() })
		<-replica.Ready()
		r.all = append(r.all, replica)
	}
	r.Cluster = r.all[0]
	return r
}

func (r *replicas) next() *cluster.Cluster { return r.all[r.calls.Add(1)%uint64(len(r.all))] }

func (r *replicas) Decide(ctx context.Context, call *counters.Call, now time.Time) error {
	if r.refused(call) {
		return call.Err
	}
	defer r.awaitVerdicts()
	return r.next().Decide(ctx, call, now)
}

func (r *replicas) DecideBatch(ctx context.Context, calls []*counters.Call, now time.Time) {
	defer r.awaitVerdicts()
	r.next().DecideBatch(ctx, slices.DeleteFunc(slices.Clone(calls), r.refused), now)
}

func (r *replicas) refused(call *counters.Call) bool {
	if r.fixture.BeforeDecide == nil {
		return false
	}
	call.Err = r.fixture.BeforeDecide(call)
	return call.Err != nil
}

// awaitVerdicts lets the owners hear that a call was admitted, which its client does not wait
// for. A test's next call could otherwise overtake that news, as one over a network cannot.
func (r *replicas) awaitVerdicts() {
	for slices.ContainsFunc(r.all, func(replica *cluster.Cluster) bool { return replica.Undecided() > 0 }) {
		time.Sleep(20 * time.Microsecond)
	}
}

func (r *replicas) Note(note counters.Delta, now int64) {
	r.Cluster.Note(note, now)
	if counters.MeterOf(note.Key) == quota.Requests {
		r.fixture.mu.Lock()
		defer r.fixture.mu.Unlock()
		r.fixture.denials[Denial{Account: note.Key, Shadow: note.Effect == counters.ShadowDenied}] += int(note.Amount)
	}
}

func (f *Fixture) lookUp(account string) counters.Account {
	grant := f.Limits(account, f.now())
	return counters.Account{Limits: grant.Limits, Calendar: grant.Calendar, Registered: grant.Registered}
}

// Cluster returns one of the replicas, once it has all that any of them has counted.
func (f *Fixture) Cluster() *cluster.Cluster {
	for _, replica := range f.replicas.all {
		require.NoError(f.t, replica.Flush(f.t.Context()))
	}
	require.NoError(f.t, f.replicas.Sync(f.t.Context()))
	return f.replicas.Cluster
}

// SetBudget starts again with no usage, on one replica whose memory is bounded. It returns that replica's table.
func (f *Fixture) SetBudget(budget counters.Budget) *counters.Table {
	f.start(1, budget)
	return f.replicas.Table()
}
