// Package inprocess_test runs whole replicas inside the test's process, so that
// `make race` sees how their parts work together.
package inprocess_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
	"example.com/rlsd/test/replicatest"
)

// midday is a clock that runs from noon, so that no day ends during a test.
func midday() func() time.Time {
	began := time.Now()
	return func() time.Time { return time.Date(2031, 5, 14, 12, 0, 0, 0, time.UTC).Add(time.Since(began)) }
}

func limitPerDay(t *testing.T, replica *harness.Rlsd, account, limit string) {
	replica.Run(t, "contract", "add", account, "--minute", "unlimited", "--hour", "unlimited", "--day", limit)
}

// keepBusy calls a replica and reads its metrics until stop is called, so that whatever
// else happens meanwhile has something to race with. Failures are for the test's own calls to find.
func keepBusy(t *testing.T, replica *harness.Rlsd) (stop func()) {
	done := make(chan struct{})
	var calling sync.WaitGroup
	calling.Go(func() {
		for i := 0; ; i++ {
			select {
			case <-done:
				return
			case <-time.After(20 * time.Millisecond):
			}
			_, _ = replica.RateLimit().ShouldRateLimit(t.Context(), harness.Request(fmt.Sprint("passer-by-", i%50)))
			if response, err := replica.HTTP.Get(replica.AdminURL + "/metrics"); err == nil {
				response.Body.Close()
			}
		}
	})
	stop = sync.OnceFunc(func() { close(done); calling.Wait() })
	t.Cleanup(stop)
	return stop
}

func TestAReplicaOnTheEmbeddedEtcdRetriesAWebhookUntilItIsDelivered(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var attempts int
	var delivered string
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body) // A cut body fails the test's own check.
		mu.Lock()
		defer mu.Unlock()
		attempts++
		if attempts == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		delivered += string(body)
	}))
	defer receiver.Close()
	replica, _ := replicatest.Start(t, nil, midday())
	defer keepBusy(t, replica)()
	replica.Run(t, "webhook", "add", receiver.URL)
	limitPerDay(t, replica, "acme", "5")
	for range 5 {
		require.True(t, replica.Hit(t, "acme"))
	}
	harness.WaitFor(t, "both events", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return strings.Contains(delivered, "reached 80%") && strings.Contains(delivered, "reached 100%")
	})
}

func TestReplicasRestoreALostEtcdFromMemoryAndThenHandOver(t *testing.T) {
	t.Parallel()
	etcd, now := harness.StartEtcd(t, 1, "--unsafe-no-fsync"), midday()
	a, stopA := replicatest.Start(t, etcd, now)
	b, _ := replicatest.Start(t, etcd, now)
	waitFor := func(metric string, want float64) {
		harness.WaitFor(t, fmt.Sprint(metric, " to be ", want), func() bool { return a.Metric(t, metric) == want && b.Metric(t, metric) == want })
	}
	waitFor("rlsd_cluster_owners", 2)
	defer keepBusy(t, b)()
	limitPerDay(t, a, "acme", "3")
	waitFor("rlsd_registered_accounts", 1)
	require.True(t, a.Hit(t, "acme"))

	etcd.Wipe(t)
	etcd.Start(t)
	waitFor("rlsd_etcd_data_lost", 1)
	require.True(t, b.Hit(t, "acme"))
	file := filepath.Join(t.TempDir(), "memory.backup")
	a.Run(t, "backup", file, "--partial")
	a.Run(t, "restore", file)
	waitFor("rlsd_etcd_data_lost", 0)
	waitFor("rlsd_cluster_owners", 2)

	stopA()
	require.True(t, b.Hit(t, "acme"))
	require.False(t, b.Hit(t, "acme"))
}
