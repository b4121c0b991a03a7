package cluster

import "context"

// watchForFreezes notices that this process stood still for so long that its
// peers may have taken its accounts.
func (c *Cluster) watchForFreezes(ctx context.Context) {
	for {
		// One reading of the clock, or a freeze between the two uses would go unseen.
		now := c.uptime()
		if int64(now) > c.awakeUntil.Load() {
			c.mu.Lock()
			if c.role.takesAccounts() {
				c.role = waking
				c.publish()
				nudge(c.claimWanted)
			}
			c.mu.Unlock()
		}
		c.awakeUntil.Store(int64(now + c.config.PeerTimeout - pingEvery))
		if !sleep(ctx, pingEvery) {
			return
		}
	}
}

// overslept is true from the first instant after a freeze, when a call may run
// before watchForFreezes does.
func (c *Cluster) overslept() bool { return int64(c.uptime()) > c.awakeUntil.Load() }

// mayHaveSlept means that a call from a peer may have sat in its socket, and
// been answered by someone else long ago. The peer resends one that it still wants.
func (c *Cluster) mayHaveSlept() bool { return c.overslept() || c.view.Load().role == waking }
