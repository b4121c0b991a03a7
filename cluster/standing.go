package cluster

import (
	"context"
	"sync"
	"time"

	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
	"example.com/rlsd/internal/logging"
)

const (
	// etcdLostAfter is the silence from which etcd counts as out of reach.
	etcdLostAfter = time.Second
	// etcdSteadyAfter outlasts the differences among replicas in reconnecting
	// after an outage, so that the slowest does not think itself cut off.
	etcdSteadyAfter = 4 * time.Second
)

// keepStanding moves this replica between owning and standing by.
func (c *Cluster) keepStanding(ctx context.Context) {
	markReady := sync.OnceFunc(func() { close(c.ready) })
	problem := logging.NewProblem(c.log, "cannot reach etcd, nor hand over to the other replicas; still owning")
	for {
		wanted := false
		select {
		case <-ctx.Done():
			return
		case <-c.claimWanted:
			wanted = true
		case <-time.After(2 * pingEvery):
		}
		health := c.mirror.Health()
		current := health.Staleness < etcdLostAfter
		if !current || c.config.Space().NearQuota() {
			c.distrustCopy() // no refund can reach it
		}
		switch v := c.view.Load(); {
		case v.role == standby:
			// A claim while etcd is still shaky might not get the peers' latest counts.
			if current && (health.Steady > etcdSteadyAfter || len(v.candidates) == 0) {
				c.claim(ctx)
			}
		case wanted:
			c.claim(ctx)
			markReady()
		}
		if c.view.Load().role == owning && c.cutOff() {
			problem.Report(c.standBy(ctx))
		}
	}
}

// claim takes up this replica's accounts: when it joins, wakes, or was passed
// over. Each peer stops admitting for them and flushes; then the copy is whole.
func (c *Cluster) claim(ctx context.Context) {
	c.changeRole(standby, waking)
	catchUp := func() bool {
		ctx, cancel := context.WithTimeout(ctx, c.config.PeerTimeout)
		defer cancel()
		return c.mirror.Sync(ctx) == nil
	}
	// The first catch-up learns who the members are by now.
	current := catchUp()
	// An owner may have counts that only it knows, so one slow answer from etcd
	// must not unseat it. That is for cutOff to decide.
	wasOwning := c.view.Load().role == owning
	if !c.mayOwn(current) {
		c.changeRole(waking, standby)
		return
	}

	c.setRole(claiming)
	request := &peerv1.ClaimRequest{Claims: c.claims.Add(1)}
	claimCtx, cancel := context.WithTimeout(ctx, c.config.PeerTimeout)
	defer cancel()
	var claims sync.WaitGroup
	for _, p := range c.reachablePeers() {
		claims.Go(func() {
			if _, err := p.client.Claim(c.toPeer(claimCtx, p), request); err != nil && !p.isRetired() {
				c.log.Warn("a replica did not hand over its latest counts", "peer", p.address, "error", err)
			}
		})
	}
	claims.Wait()
	// After a freeze in between, the role is waking again and another claim is due.
	if c.mayOwn(current && catchUp()) || wasOwning {
		c.changeRole(claiming, owning)
	} else {
		c.changeRole(claiming, standby)
	}
}

// mayOwn says whether to own accounts. Without a current copy the answer is
// still yes if no peer has one either: then etcd is down, and nobody knows better.
func (c *Cluster) mayOwn(current bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if current {
		return c.listed || len(c.peers) == 0
	}
	for _, p := range c.peers {
		if p.standing != nil && !p.standing.Standby && millis(p.standing.EtcdSilenceMillis) < etcdLostAfter {
			return false
		}
	}
	return true
}

// handOver lets a claimant own again, and writes what was admitted in its place.
func (c *Cluster) handOver(ctx context.Context, claimant string, claims uint64) error {
	for {
		c.mu.Lock()
		p, changed := c.peerByIncarnation(claimant), c.view.Load().changed
		if p != nil && p.reachable {
			p.passedOver, p.claims = false, max(p.claims, claims)
			c.publish()
			c.mu.Unlock()
			return c.journal.FlushIfWorking(ctx)
		}
		c.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// cutOff reports whether a peer has kept reaching etcd well after this replica last did.
func (c *Cluster) cutOff() bool {
	silence := c.mirror.Health().Silence
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.peers {
		if p.standing != nil && millis(p.standing.EtcdSteadyMillis) > etcdSteadyAfter &&
			silence-millis(p.standing.EtcdSilenceMillis) > max(etcdLostAfter, c.config.PeerTimeout) {
			return true
		}
	}
	return false
}

func (c *Cluster) standingFor(caller string) *peerv1.Standing {
	health := c.mirror.Health()
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.peerByIncarnation(caller)
	return &peerv1.Standing{
		Standby:           c.role == standby,
		Claims:            c.claims.Load(),
		Joining:           c.role < owning,
		AwaitsClaim:       p != nil && p.reachable && p.passedOver,
		EtcdSilenceMillis: health.Silence.Milliseconds(),
		EtcdSteadyMillis:  health.Steady.Milliseconds(),
		LagMillis:         health.Staleness.Milliseconds(),
	}
}

func millis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }
