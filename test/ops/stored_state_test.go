package ops_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/cluster"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/etcdtest"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/internal/record"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

// storedState is all that one release left in etcd. The files in testdata/stored
// are never edited: a change that fails on one would fail on users' data.
type storedState struct {
	// Now is the moment of the copy, at which it is opened again.
	Now time.Time `json:"now"`
	// Secrets were issued for this file alone.
	Key     string `json:"api_key"`
	PassKey string `json:"day_pass_key"`
	Token   string `json:"viewer_token"`

	RevokedKey   string `json:"revoked_api_key"`
	RevokedToken string `json:"revoked_token"`

	Values map[string][]byte `json:"values"`
}

func storedStatePath(format int) string { return fmt.Sprintf("testdata/stored/format-%d.json", format) }

// runParts runs the two parts that store data, under a clock that no real process would take.
func runParts(t *testing.T, etcd *clientv3.Client, now func() time.Time) (*store.Store, *cluster.Cluster, *prometheus.Registry) {
	log, metrics := slog.New(slog.NewTextHandler(t.Output(), nil)), prometheus.NewRegistry()
	store := store.New(store.Config{Etcd: etcd, Log: log, Metrics: metrics, Now: now})
	counts := cluster.New(cluster.Config{
		Etcd: etcd, Exclusive: true, Address: "127.0.0.1:8081", Now: now, Log: log, Metrics: metrics,
	})
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for _, part := range []interface {
		Run(context.Context) error
		Ready() <-chan struct{}
	}{store, counts} {
		ended := make(chan error, 1)
		running.Go(func() { ended <- part.Run(t.Context()) })
		select {
		case <-part.Ready():
		case err := <-ended:
			require.FailNow(t, "the stored state does not open", "%v", err)
		case <-time.After(time.Minute):
			require.FailNow(t, "the stored state is still loading")
		}
	}
	return store, counts, metrics
}

func counterValue(t *testing.T, metrics *prometheus.Registry, name string) float64 {
	families, err := metrics.Gather()
	require.NoError(t, err)
	for _, family := range families {
		if family.GetName() == name {
			return family.GetMetric()[0].GetCounter().GetValue()
		}
	}
	require.FailNow(t, "no such metric", name)
	return 0
}

func TestStoredStateOfEveryFormatOpens(t *testing.T) {
	t.Parallel()
	for format := 1; format <= record.Version; format++ {
		t.Run(filepath.Base(storedStatePath(format)), func(t *testing.T) {
			var state storedState
			require.NoError(t, json.Unmarshal([]byte(readFile(t, storedStatePath(format))), &state))
			etcd := etcdtest.Start(t)
			for key, value := range state.Values {
				_, err := etcd.Put(t.Context(), key, string(value))
				require.NoError(t, err)
			}
			store, counts, metrics := runParts(t, etcd, func() time.Time { return state.Now })
			require.Empty(t, store.Damaged())
			require.Zero(t, counterValue(t, metrics, "rlsd_damaged_cluster_records_total"))
			requireStoredTiers(t, state, store)
			requireStoredUsage(t, state, store, counts)
		})
	}
}

func requireStoredTiers(t *testing.T, state storedState, store *store.Store) {
	const day = 24 * time.Hour
	for _, want := range []struct {
		account string
		after   time.Duration
		plan    string
		limits  meter.Limits
	}{
		{"acme", 0, "growth", meter.LimitsOf(900, meter.Unlimited, 500_000)},
		{"acme", 2 * day, "growth", meter.LimitsOf(100, 5_000, 50_000)},
		{"acme", 400 * day, "growth", meter.LimitsOf(50, 3_000, 36_000)},
		{"müller & söhne/1", 0, "partner", meter.LimitsOf(20, 200, 2_000)},
		{"müller & söhne/1", 15 * day, "launch", meter.LimitsOf(10, 600, 7_200)},
	} {
		grant := store.Limits(want.account, state.Now.Add(want.after))
		require.Equal(t, want.plan, grant.Plan, want)
		require.Equal(t, want.limits, grant.Limits, want)
	}
	require.True(t, store.Limits("anyone", state.Now).Shadow, "the service-wide switch")

	account, _ := store.Authenticate(state.Key, state.Now)
	require.Equal(t, "acme", account)
	pass, _ := store.Authenticate(state.PassKey, state.Now)
	require.Equal(t, "sandbox", store.Limits(pass, state.Now).Plan)
	_, stillValid := store.Authenticate(state.PassKey, state.Now.Add(day))
	require.False(t, stillValid)
	caller, _ := store.Identify(state.Token)
	require.Equal(t, tiers.Caller{Name: "support", Role: tiers.Viewer}, caller)
	_, keyWorks := store.Authenticate(state.RevokedKey, state.Now)
	_, tokenWorks := store.Identify(state.RevokedToken)
	require.False(t, keyWorks || tokenWorks, "a revoked secret works")

	audit, err := store.Trail().List(asRoot(t), &adminv1.ListAuditRequest{Account: "acme"})
	require.NoError(t, err)
	var reasons []string
	for _, entry := range audit.GetEntries() {
		require.Equal(t, tiers.RootName, entry.GetActor())
		require.NotNil(t, entry.GetAfter())
		reasons = append(reasons, entry.GetReason())
	}
	require.Equal(t, "first key, launch week, signed, signed up", strings.Join(reasons, ", "))
}

func requireStoredUsage(t *testing.T, state storedState, store *store.Store, counts *cluster.Cluster) {
	for account, want := range map[string][meter.Windows]int64{"acme": {5, 25, 325}, "never-registered": {9, 9, 9}, "müller & söhne/1": {0, 0, 7}} {
		used, err := counts.Usage(t.Context(), account)
		require.NoError(t, err)
		require.Equal(t, want, used, account)
	}
	require.True(t, charge(t, store, counts, state.Now, "never-registered", meter.Charge, 1))
	require.False(t, charge(t, store, counts, state.Now, "never-registered", meter.Charge, 1))
}

func asRoot(t *testing.T) context.Context {
	return tiers.WithCaller(t.Context(), tiers.Caller{Name: tiers.RootName, Role: tiers.Admin})
}

func charge(t *testing.T, store *store.Store, counts *cluster.Cluster, now time.Time, account string, kind meter.Kind, cost int64) bool {
	request := meter.Request{Key: account, Limits: store.Limits(account, now).Limits, Kind: kind, Cost: cost, Second: now.Unix()}
	decision, err := counts.Take(t.Context(), &request, now)
	require.NoError(t, err)
	return decision.Allowed
}
