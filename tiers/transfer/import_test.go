package transfer

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/etcdtest"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/merge"
	"example.com/rlsd/tiers/store"
)

func startStore(t *testing.T) (*store.Store, Sender) {
	store := store.New(store.Config{Etcd: etcdtest.Start(t), Log: slog.New(slog.DiscardHandler), Metrics: prometheus.NewRegistry(), Now: time.Now})
	ctx, stop := context.WithCancel(tiers.WithCaller(context.Background(), tiers.Caller{Name: "root", Role: tiers.Admin}))
	stopped := make(chan error)
	go func() { stopped <- store.Run(ctx) }()
	t.Cleanup(func() {
		stop()
		require.NoError(t, <-stopped)
	})
	<-store.Ready()
	return store, func(request *adminv1.ImportRequest) (*adminv1.ImportResponse, error) {
		return merge.Import(ctx, store, request, func(int, int) error { return nil })
	}
}

func TestFileLargerThanOneRequestActsAsOne(t *testing.T) {
	const text = `
plans: [{name: scale, limits: {per_minute: 1, per_hour: 2, per_day: 3}}]
accounts:
  - {id: b, subscriptions: [{plan: scale}]}
  - {id: a, subscriptions: [{plan: growth}]}
  - {id: c, subscriptions: [{plan: scale}]}
  - {id: b, shadow: true}
`
	store, send := startStore(t)
	importInParts := func(text string, dryRun bool) (*adminv1.ImportResponse, error) {
		file := mustRead(t, text, Options{Format: YAML})
		parts := splitAccounts(file.State.GetAccounts(), 1)
		require.Len(t, parts, 3)
		return file.importParts(parts, &adminv1.ImportRequest{DryRun: dryRun}, send)
	}
	counts := func(r *adminv1.ImportResponse) []int32 {
		return []int32{r.GetCreated(), r.GetUpdated(), r.GetUnchanged()}
	}

	_, err := importInParts(strings.Replace(text, "c, subscriptions: [{plan: scale", "c, subscriptions: [{plan: nope", 1), false)
	require.ErrorContains(t, err, "line 6, column 36 (plan)")
	require.Zero(t, store.Accounts(), "a fault in the last part must stop the first")

	for _, dryRun := range []bool{true, false} {
		result, err := importInParts(text, dryRun)
		require.NoError(t, err)
		require.Equal(t, []int32{4, 0, 0}, counts(result))
		require.Len(t, result.GetDifferences(), 4)
	}
	require.Equal(t, "scale", store.Limits("c", time.Now()).Plan)

	result, err := importInParts(text, false)
	require.NoError(t, err)
	require.Equal(t, []int32{0, 0, 4}, counts(result))
}

func TestUnreadableFieldIsReportedOnce(t *testing.T) {
	store, send := startStore(t)
	file, err := Read(strings.NewReader(`
plans:
  - name: scale
    limits:
      per_minute: lots
      per_hour: 2
      per_day: 3
accounts:
  - id: a
    contracts:
      - limits: {per_minute: 1, per_hour: x, per_day: 3}
  - id: b
    subscriptions: [{plan: scale}]
`), Options{Format: YAML})
	require.NoError(t, err)
	_, err = file.Import(&adminv1.ImportRequest{}, send)
	require.Equal(t, file.Problems, err)
	require.Len(t, file.Problems, 2)
	require.Zero(t, store.Accounts())
}
