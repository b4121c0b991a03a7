// Package admintest runs the admin API's methods on a store in a real etcd, for tests.
package admintest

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
	"example.com/rlsd/gen/rlsd/admin/v1/adminv1connect"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/test/etcdtest"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

// Day is for dates, and the others are for waiting on a condition.
const (
	Day      = 24 * time.Hour
	Patience = 30 * time.Second
	Poll     = 5 * time.Millisecond
)

// Epoch is where every fixture's clock starts.
func Epoch() time.Time { return time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC) }

// Fixture is a running store on a real etcd, with a clock that the test moves.
type Fixture struct {
	*store.Store
	adminv1connect.AdminServiceHandler
	// Etcd is the store's client.
	Etcd *clientv3.Client
	t    testing.TB
	// Ctx is the test's context, with an admin named "ada" as the caller.
	Ctx      context.Context
	elapsed  atomic.Int64
	Logged   lockedBuffer
	registry *prometheus.Registry
	// aroundCommit, when set, is used once in place of the next commit.
	aroundCommit atomic.Pointer[func(commit func() error) error]
}

// Start marks the test parallel, and gives it an etcd of its own.
func Start(t *testing.T) *Fixture {
	t.Parallel()
	return StartOn(t, etcdtest.Start(t))
}

// StartOn is Start on a given etcd.
func StartOn(t testing.TB, etcd *clientv3.Client) *Fixture {
	f := &Fixture{t: t, registry: prometheus.NewRegistry(), Ctx: As(t, "ada", tiers.Admin)}
	client := clientv3.NewCtxClient(t.Context())
	client.KV, client.Watcher, client.Lease = interceptedKV{etcd.KV, f}, etcd.Watcher, etcd.Lease
	f.Store = store.New(store.Config{
		Etcd: client, Log: slog.New(slog.NewTextHandler(&f.Logged, nil)), Metrics: f.registry,
		Now: func() time.Time { return Epoch().Add(time.Duration(f.elapsed.Load())) },
	})
	f.Etcd, f.AdminServiceHandler = client, admin.New(admin.Config{Tiers: f.Store}).Methods()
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

// As names a caller.
func As(t testing.TB, name string, role tiers.Role) context.Context {
	return tiers.WithCaller(t.Context(), tiers.Caller{Name: name, Role: role})
}

// Replica is another store on the same etcd.
func (f *Fixture) Replica() *Fixture {
	client := clientv3.NewCtxClient(f.t.Context())
	client.KV, client.Watcher, client.Lease = f.Etcd.KV.(interceptedKV).KV, f.Etcd.Watcher, f.Etcd.Lease
	return StartOn(f.t, client)
}

// Token is the named token that has this secret, or nil.
func (f *Fixture) Token(secret string) *tiersv1.Token {
	hash := tiers.HashSecret(secret)
	name, _ := f.State().TokenWithHash(hash[:])
	return f.State().Tokens()[name]
}

// Advance moves the clock.
func (f *Fixture) Advance(span time.Duration) { f.elapsed.Add(int64(span)) }

// In is a time so far from now.
func (f *Fixture) In(span time.Duration) *timestamppb.Timestamp {
	return timestamppb.New(f.Now().Add(span))
}

// PerMinute is the limit that a decision would use now.
func (f *Fixture) PerMinute(account string) int64 {
	return f.Grant(account, f.Now()).Limits.Amount(quota.Requests, quota.Minute)
}

// Authenticate finds the account of an API key that is in force.
func (f *Fixture) Authenticate(secret string, now time.Time) (account string, ok bool) {
	var key tiers.KeyGrant
	ok = f.ReadKey(&key, secret, now)
	return key.Account, ok
}

// PutOn subscribes an account from now.
func (f *Fixture) PutOn(account, product, plan string) *adminv1.AccountChange {
	return Must(f.Subscribe(f.Ctx, &adminv1.SubscribeRequest{Account: account, Product: product, Plan: plan})).Change
}

// Sign adds a contract and returns its id.
func (f *Fixture) Sign(account string, perMinute int64, from, until *timestamppb.Timestamp) string {
	return Must(f.AddContract(f.Ctx, &adminv1.AddContractRequest{Account: account, Limits: Limits(perMinute), From: from, Until: until})).Contract.Id
}

// Show explains an account.
func (f *Fixture) Show(account string) *adminv1.AccountView {
	return Must(f.GetAccount(f.Ctx, &adminv1.GetAccountRequest{Account: account})).View
}

// Exported is the whole state.
func (f *Fixture) Exported() *adminv1.State {
	return Must(f.Export(f.Ctx, &adminv1.ExportRequest{})).State
}

// ImportAccounts imports rows.
func (f *Fixture) ImportAccounts(accounts ...*adminv1.Account) *adminv1.ImportResponse {
	return Must(f.Import(f.Ctx, &adminv1.ImportRequest{State: &adminv1.State{Accounts: accounts}}))
}

// Entries reads every page of the audit trail.
func (f *Fixture) Entries(request *adminv1.ListAuditRequest) (entries []*adminv1.AuditEntry) {
	for {
		page := Must(f.ListAudit(f.Ctx, request))
		entries = append(entries, page.Entries...)
		request.PageToken = page.NextPageToken
		if request.PageToken == "" {
			return entries
		}
	}
}

// EtcdRevision moves with every write. It waits until the stores have released
// the pins of their first listings, since that is a write too.
func (f *Fixture) EtcdRevision() (revision int64) {
	require.Eventually(f.t, func() bool {
		pins := Must(f.Etcd.Get(f.Ctx, layout.Readers, clientv3.WithPrefix(), clientv3.WithCountOnly()))
		revision = pins.Header.Revision
		return pins.Count == 0
	}, Patience, Poll)
	return revision
}

// Gauges are the values of one metric, in order of label.
func (f *Fixture) Gauges(name string) (values []float64) {
	for _, family := range Must(f.registry.Gather()) {
		for _, metric := range family.Metric {
			if family.GetName() == name {
				values = append(values, metric.Gauge.GetValue())
			}
		}
	}
	return values
}

// BeforeNextCommit puts another writer between a write's read and its commit.
func (f *Fixture) BeforeNextCommit(other func()) {
	f.aroundCommit.Store(new(func(commit func() error) error {
		other()
		return commit()
	}))
}

// LoseAnswer lets some commits pass, then applies one but reports a timeout.
func (f *Fixture) LoseAnswer(after int) {
	f.aroundCommit.Store(new(func(commit func() error) error {
		if after > 0 {
			f.LoseAnswer(after - 1)
			return commit()
		}
		return cmp.Or(commit(), context.DeadlineExceeded)
	}))
}

type interceptedKV struct {
	clientv3.KV
	fixture *Fixture
}

func (kv interceptedKV) Txn(ctx context.Context) clientv3.Txn {
	return &interceptedTxn{kv.KV.Txn(ctx), kv.fixture}
}

type interceptedTxn struct {
	clientv3.Txn
	fixture *Fixture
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

// Limits has the given minute, and room in the other windows.
func Limits(perMinute int64) *adminv1.Limits {
	return adminmsg.Limits(quota.RequestLimits(perMinute, 100_000, quota.Unlimited))
}

// Must panics on an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// ErrOf drops a result.
func ErrOf[T any](_ T, err error) error { return err }

// RequireFails checks an error's kind and text.
func RequireFails(t *testing.T, err, kind error, cause string) {
	t.Helper()
	require.ErrorIs(t, err, kind)
	require.ErrorContains(t, err, cause)
}

// RequireSame compares messages.
func RequireSame(t *testing.T, want, got proto.Message) {
	t.Helper()
	require.JSONEq(t, protojson.Format(want), protojson.Format(got))
}
