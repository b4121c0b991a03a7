// Package replicatest runs whole replicas inside a test's process, where they can
// follow the test's clock and the race detector can see them.
package replicatest

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/server/answer"
	"example.com/rlsd/server/replica"
	"example.com/rlsd/test/harness"
)

// Start runs a replica on an etcd, or on an embedded one if that is nil, and waits until it is ready.
// Only the clients of the result work, not its Process. stop is also called when the test ends.
func Start(t *testing.T, etcd *harness.Etcd, now func() time.Time) (_ *harness.Rlsd, stop func()) {
	t.Helper()
	clients := harness.NewRlsd(t, harness.RlsdOptions{})
	listen := func(address string) net.Listener {
		listener, err := net.Listen("tcp", address)
		require.NoError(t, err)
		return listener
	}
	storage := replica.Etcd{DataDir: clients.DataDir}
	if etcd != nil {
		storage = replica.Etcd{Endpoints: etcd.Endpoints()}
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	running, err := replica.Start(ctx, replica.Config{
		Listener: listen(clients.Address), AdminListener: listen(clients.AdminAddress), Advertise: clients.Address,
		Etcd: storage, RootToken: harness.AdminToken,
		AccountKey: "account", Headers: answer.IETF, MaxUnregistered: 1000, PeerTimeout: 5 * time.Second,
		Now: now, Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	stop = sync.OnceFunc(func() {
		cancel()
		if err == nil {
			require.NoError(t, running.Wait())
		}
	})
	t.Cleanup(stop)
	require.NoError(t, err)
	harness.WaitFor(t, "the replica to be ready", clients.Ready)
	return clients, stop
}
