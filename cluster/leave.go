package cluster

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"example.com/rlsd/cluster/ownership"
)

// Leave hands this replica's counters to the others; it then forwards every call.
// Its last counts go to etcd, or to its peers if etcd does not take them. It fails
// if neither has by the time ctx ends.
func (c *Cluster) Leave(ctx context.Context) error {
	c.mu.Lock()
	stopDuties := c.stopDuties
	c.mu.Unlock()
	stopDuties()

	c.step(ownership.Stop{})
	for v := c.view.Load(); v.Role != ownership.Left; v = c.view.Load() {
		select {
		case <-v.changed:
		case <-ctx.Done():
			c.step(ownership.StopTimedOut{})
			return fmt.Errorf("neither etcd nor the other replicas took this one's usage: %w", ctx.Err())
		}
	}
	return nil
}

// Flush saves everything admitted so far, as the replica's last act. If the replica has left
// through its peers, that goes to them. Otherwise it goes to etcd, as far as there is space.
func (c *Cluster) Flush(ctx context.Context) error {
	// A peer may be handing records to this replica right now. Taking the lock waits for those,
	// so that they are saved too. No more can come, since a replica that has left adopts none.
	c.adopting.Lock()
	handedOff := forPeers{c}.Heartbeat("").HandedOff
	c.adopting.Unlock()
	if handedOff && c.handOffRest(ctx) {
		return nil
	}
	return c.journal.FlushLast(ctx)
}

// handOffRest gives the peers the usage that was counted after Leave. It reports whether
// any peer took it, since one is enough to write it to etcd later.
func (c *Cluster) handOffRest(ctx context.Context) bool {
	records := c.journal.Unwritten()
	var taken atomic.Bool
	var sending sync.WaitGroup
	for _, link := range c.view.Load().links {
		sending.Go(func() {
			if _, err := link.HandOff(ctx, records); err == nil {
				taken.Store(true)
			}
		})
	}
	sending.Wait()
	return taken.Load()
}
