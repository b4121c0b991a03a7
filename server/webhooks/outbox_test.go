package webhooks

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/test/etcdtest"
	"example.com/rlsd/tiers/store"
)

// idle is a notifier that does not run, so that a test takes each step itself.
func idle(t *testing.T, now *time.Time) *Notifier {
	etcd := etcdtest.Start(t)
	s := store.New(store.Config{Etcd: etcd})
	stopped := make(chan error, 1)
	go func() { stopped <- s.Run(t.Context()) }()
	t.Cleanup(func() { require.NoError(t, <-stopped) })
	<-s.Ready()
	return New(Config{
		Etcd: etcd, Store: s, Now: func() time.Time { return *now }, Log: slog.New(slog.DiscardHandler), Metrics: prometheus.NewRegistry(),
		Horizon: func() time.Time { return *now }, CheckWrite: func(context.Context) error { return nil },
	})
}

func spent(account string, now time.Time) Event {
	limit := quota.Limit{Meter: quota.Requests, Window: quota.Day, Amount: 5}
	return ThresholdEvent(counters.Threshold{Key: account, Limit: limit, Period: quota.Day.Period(now.Unix()), Used: 5, Percent: 100}, time.UTC, now)
}

func TestTheOutboxTakesAnEventOnceAndIsBounded(t *testing.T) {
	now := time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)
	n := idle(t, &now)
	webhook, err := n.Add(t.Context(), store.Intent{}, Options{URL: "http://127.0.0.1:1/"})
	require.NoError(t, err)
	w := n.currentWorkers()[webhook.ID]
	pending := func() (keys []string) {
		require.NoError(t, w.outbox.list(t.Context(), func(key string) { keys = append(keys, key) }))
		return keys
	}

	require.NoError(t, w.store(t.Context(), []Event{spent("a", now), spent("a", now), spent("b", now)}, 2))
	require.Len(t, pending(), 2)
	require.ErrorIs(t, w.store(t.Context(), []Event{spent("c", now)}, 2), errOutboxFull)

	require.NoError(t, w.outbox.remove(t.Context(), pending()[0]))
	now = now.Add(time.Hour)
	require.NoError(t, n.sweep(t.Context()))
	require.NoError(t, w.store(t.Context(), []Event{spent("a", now), spent("b", now)}, 2))
	require.Len(t, pending(), 1, "a delivered event is not added again")

	for range maxUnstored + 3 {
		n.Publish(spent("c", now))
	}
	require.EqualValues(t, 3, testutil.ToFloat64(n.metrics.deliveries.WithLabelValues(webhook.ID, string(dropped))))

	now = now.Add(giveUpAfter)
	result, err := w.deliver(t.Context(), pending()[0], false)
	require.NoError(t, err)
	require.Equal(t, expired, result)

	require.NoError(t, n.outboxOf("wh-deleted").add(t.Context(), []Event{spent("a", now)}, false, now))
	require.NoError(t, n.sweep(t.Context()))
	left, err := n.config.Etcd.Get(t.Context(), layout.Outboxes, clientv3.WithPrefix())
	require.NoError(t, err)
	require.Empty(t, left.Kvs)
}
