package tiers

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/etcdtest"
	"example.com/rlsd/internal/meter"
)

const (
	patience = 30 * time.Second
	poll     = 5 * time.Millisecond
)

func epoch() time.Time { return time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC) }

// fixture is a running store on a real etcd, with a clock that the test moves.
type fixture struct {
	*Store
	t        testing.TB
	ctx      context.Context
	elapsed  atomic.Int64
	logged   lockedBuffer
	registry *prometheus.Registry
	// aroundCommit, when set, is used once in place of the next commit.
	aroundCommit atomic.Pointer[func(commit func() error) error]
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	return startOn(t, etcdtest.Start(t))
}

func startOn(t testing.TB, etcd *clientv3.Client) *fixture {
	f := &fixture{t: t, registry: prometheus.NewRegistry(), ctx: as(t, "ada", adminv1.Role_ROLE_ADMIN)}
	client := clientv3.NewCtxClient(t.Context())
	client.KV, client.Watcher = interceptedKV{etcd.KV, f}, etcd.Watcher
	f.Store = New(Config{
		Etcd: client, Log: slog.New(slog.NewTextHandler(&f.logged, nil)), Metrics: f.registry,
		Now: func() time.Time { return epoch().Add(time.Duration(f.elapsed.Load())) },
	})
	stopped := make(chan error, 1)
	go func() { stopped <- f.Run(t.Context()) }()
	select {
	case <-f.Ready():
	case err := <-stopped:
		require.FailNow(t, "the store stopped", "%v", err)
	}
	t.Cleanup(func() { require.NoError(t, <-stopped) })
	return f
}

func as(t testing.TB, name string, role adminv1.Role) context.Context {
	return WithCaller(t.Context(), Caller{name, role})
}

// replica is another store on the same etcd.
func (f *fixture) replica() *fixture {
	client := clientv3.NewCtxClient(f.t.Context())
	client.KV, client.Watcher = f.etcd.KV.(interceptedKV).KV, f.etcd.Watcher
	return startOn(f.t, client)
}

func (f *fixture) advance(span time.Duration) { f.elapsed.Add(int64(span)) }

func (f *fixture) in(span time.Duration) *timestamppb.Timestamp {
	return timestamppb.New(f.now().Add(span))
}

func (f *fixture) perMinute(account string) int64 {
	return f.Limits(account, f.now()).Limits[meter.Minute]
}

func (f *fixture) subscribe(account, product, plan string) *adminv1.AccountChange {
	return must(f.Subscribe(f.ctx, &adminv1.SubscribeRequest{Account: account, Product: product, Plan: plan})).Change
}

func (f *fixture) addContract(account string, perMinute int64, from, until *timestamppb.Timestamp) string {
	return must(f.AddContract(f.ctx, &adminv1.AddContractRequest{Account: account, Limits: limits(perMinute), From: from, Until: until})).Contract.Id
}

func (f *fixture) show(account string) *adminv1.AccountView {
	return must(f.GetAccount(f.ctx, &adminv1.GetAccountRequest{Account: account})).View
}

func (f *fixture) export() *adminv1.State {
	return must(f.Export(f.ctx, &adminv1.ExportRequest{})).State
}

func (f *fixture) importAccounts(accounts ...*adminv1.Account) *adminv1.ImportResponse {
	return must(f.Import(f.ctx, &adminv1.ImportRequest{State: &adminv1.State{Accounts: accounts}}))
}

func (f *fixture) audit(request *adminv1.ListAuditRequest) (entries []*adminv1.AuditEntry) {
	for {
		page := must(f.ListAudit(f.ctx, request))
		entries = append(entries, page.Entries...)
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			return entries
		}
	}
}

func (f *fixture) etcdRevision() int64 {
	return must(f.etcd.Get(f.ctx, "/")).Header.Revision
}

// gauges are the values of one metric, in order of label.
func (f *fixture) gauges(name string) (values []float64) {
	for _, family := range must(f.registry.Gather()) {
		for _, metric := range family.Metric {
			if family.GetName() == name {
				values = append(values, metric.Gauge.GetValue())
			}
		}
	}
	return values
}

// beforeNextCommit puts another writer between a write's read and its commit.
func (f *fixture) beforeNextCommit(other func()) {
	f.aroundCommit.Store(new(func(commit func() error) error {
		other()
		return commit()
	}))
}

// loseAnswer lets some commits pass, then applies one but reports a timeout.
func (f *fixture) loseAnswer(after int) {
	f.aroundCommit.Store(new(func(commit func() error) error {
		if after > 0 {
			f.loseAnswer(after - 1)
			return commit()
		}
		return cmp.Or(commit(), context.DeadlineExceeded)
	}))
}

type interceptedKV struct {
	clientv3.KV
	fixture *fixture
}

func (kv interceptedKV) Txn(ctx context.Context) clientv3.Txn {
	return &interceptedTxn{kv.KV.Txn(ctx), kv.fixture}
}

type interceptedTxn struct {
	clientv3.Txn
	fixture *fixture
}

func (txn *interceptedTxn) If(compares ...clientv3.Cmp) clientv3.Txn {
	txn.Txn = txn.Txn.If(compares...)
	return txn
}

func (txn *interceptedTxn) Then(operations ...clientv3.Op) clientv3.Txn {
	txn.Txn = txn.Txn.Then(operations...)
	return txn
}

func (txn *interceptedTxn) Commit() (response *clientv3.TxnResponse, err error) {
	around := txn.fixture.aroundCommit.Swap(nil)
	if around == nil {
		return txn.Txn.Commit()
	}
	err = (*around)(func() error {
		response, err = txn.Txn.Commit()
		return err
	})
	return response, err
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(text []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(text)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

func limits(perMinute int64) *adminv1.Limits {
	return LimitsMessage(meter.Limits{perMinute, 100_000, meter.Unlimited})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

func requireFails(t *testing.T, err, kind error, cause string) {
	t.Helper()
	require.ErrorIs(t, err, kind)
	require.ErrorContains(t, err, cause)
}

func requireSame(t *testing.T, want, got proto.Message) {
	t.Helper()
	require.JSONEq(t, protojson.Format(want), protojson.Format(got))
}
