package ops_test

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

// startInProcess runs a replica inside the test, under a clock that no real process would take.
// Only the clients of the result work, not its Process. stop is also called when the test ends.
func startInProcess(t *testing.T, etcd *harness.Etcd, now func() time.Time) (_ *harness.Rlsd, stop func()) {
	t.Helper()
	clients := harness.NewRlsd(t, harness.RlsdOptions{})
	listen := func(address string) net.Listener {
		listener, err := net.Listen("tcp", address)
		require.NoError(t, err)
		return listener
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	running, err := replica.Start(ctx, replica.Config{
		Listener: listen(clients.Address), AdminListener: listen(clients.AdminAddress), Advertise: clients.Address,
		Etcd: replica.Etcd{Endpoints: etcd.Endpoints()}, RootToken: harness.AdminToken,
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

func TestSeveralReplicasInOneProcessKeepOneCountByTheGivenClock(t *testing.T) {
	t.Parallel()
	etcd, clock := harness.StartEtcd(t, 1), newClock(time.Date(2031, 5, 1, 12, 0, 0, 0, time.UTC))
	a, stopA := startInProcess(t, etcd, clock.now)
	b, _ := startInProcess(t, etcd, clock.now)
	waitForOwners(t, a, b)
	require.Equal(t, 10, admitted(t, "acme", 12, a, b))
	stopA()
	require.False(t, b.Hit(t, "acme"))
	clock.advance(61 * time.Second)
	require.True(t, b.Hit(t, "acme"))
}

type clock struct {
	mu     sync.Mutex
	moment time.Time
}

func newClock(start time.Time) *clock { return &clock{moment: start} }

func (c *clock) now() time.Time { return c.advance(0) }

func (c *clock) advance(by time.Duration) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.moment = c.moment.Add(by)
	return c.moment
}
