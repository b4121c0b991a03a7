package ops_test

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
	"example.com/rlsd/test/replicatest"
)

func TestSeveralReplicasInOneProcessKeepOneCountByTheGivenClock(t *testing.T) {
	t.Parallel()
	etcd, clock := harness.StartEtcd(t, 1), newClock(time.Date(2031, 5, 1, 12, 0, 0, 0, time.UTC))
	a, stopA := replicatest.Start(t, etcd, clock.now)
	b, _ := replicatest.Start(t, etcd, clock.now)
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
