package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc"

	"example.com/rlsd/cluster/journal"
	"example.com/rlsd/cluster/ownership"
	"example.com/rlsd/cluster/peer"
	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/wait"
)

// Register serves the other replicas. It must be serving before Run.
func (c *Cluster) Register(server grpc.ServiceRegistrar) {
	peerv1.RegisterPeerServiceServer(server, c.service)
}

// forPeers is what this replica does for the others. It implements peer.Replica.
type forPeers struct{ *Cluster }

func (c forPeers) DecideNow(g *peer.Group) (peer.Result, bool) {
	if g.WaitUntil.IsZero() && c.decideAsOwner(g, c.config.Now().Unix()) {
		return peer.Decided, true
	}
	// A replica that has been frozen sends the group back rather than routing it. The call may
	// have been answered elsewhere long ago, and the peer sends it again if it still wants it.
	return peer.Retry, c.wasFrozen() || c.view.Load().Role == ownership.Syncing
}

func (c forPeers) Conclude(g *peer.Group, keep bool) { c.concludeHere(g, keep) }

func (c forPeers) Route(g *peer.Group) (peer.Result, func(keep bool)) {
	r, now := c.newRound(c.running, len(g.Requests)), c.config.Now().Unix()
	// The round gives up a little early, so that its caller still hears why.
	r.hops, r.waitUntil, r.expiry = g.Hops, g.WaitUntil, g.Expiry.Add(-time.Until(g.Expiry)/8)
	call := &counters.Call{Requests: g.Requests, Decisions: g.Decisions}
	if g.WaitUntil.IsZero() {
		r.add(call, g.Partial, now)
		r.await()
	} else {
		r.goInTurn(r.take(call, g.Partial, now))
	}
	conclude := func(keep bool) {
		for i := range r.decided {
			r.concludePart(&r.decided[i], keep)
		}
		r.close()
	}
	if call.Err == nil {
		r.copyDecisions()
		return peer.Decided, conclude
	}

	result := peer.Retry
	switch {
	case errors.Is(call.Err, counters.ErrOverloaded):
		result = peer.Overloaded
	case errors.Is(call.Err, errNotUnderstood):
		result = peer.NotUnderstood
	case r.inDoubt, slices.ContainsFunc(r.decided, func(p part) bool { return !p.deniable }):
		result = peer.Lost // a refund may have been applied
	}
	conclude(false)
	return result, func(bool) {}
}

func (c forPeers) Heartbeat(caller string) ownership.Heartbeat {
	health := c.mirror.Health()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.machine.Heartbeat(caller, health)
}

// GrantClaim waits until this replica knows the claimant and hears from it.
func (c forPeers) GrantClaim(ctx context.Context, caller string, number uint64) error {
	waiting, cancel := context.WithTimeout(ctx, c.config.PeerTimeout)
	defer cancel()
	for !c.step(ownership.ClaimReceived{Run: caller, Claim: number}) {
		if !wait.Sleep(waiting, shortestPause) {
			return errors.New("it does not know this replica, or cannot reach it")
		}
	}
	c.awaitVerdicts(ctx)
	err := c.whileEtcdAnswers(ctx, c.config.PeerTimeout, c.journal.FlushIfWorking)
	if errors.Is(err, journal.ErrNoSpace) {
		return c.handOffTo(ctx, caller)
	}
	return err
}

func (c forPeers) Adopt(ctx context.Context, records []journal.Record) (caughtUp bool, err error) {
	if err := c.adopt(records); err != nil {
		return false, err
	}
	return c.whileEtcdAnswers(ctx, 0, c.mirror.Sync) == nil, nil
}

func (c forPeers) Save(ctx context.Context, caller string) error {
	if c.whileEtcdAnswers(ctx, c.config.PeerTimeout, c.journal.FlushIfWorking) == nil {
		return nil
	}
	return c.handOffTo(ctx, caller)
}

// handOffTo gives a peer the usage that etcd has not taken.
func (c forPeers) handOffTo(ctx context.Context, run string) error {
	c.mu.Lock()
	to := c.remotes[run]
	c.mu.Unlock()
	if to == nil {
		return errors.New("it can write nothing to etcd, and does not know this replica")
	}
	_, err := to.link.HandOff(ctx, c.journal.Unwritten())
	return err
}

func (c forPeers) Ask(ctx context.Context, topic string, question []byte) ([]byte, error) {
	return c.answerHere(ctx, topic, question)
}

func (c *Cluster) adopt(records []journal.Record) error {
	c.adopting.Lock()
	defer c.adopting.Unlock()
	if role := c.view.Load().Role; role == ownership.Starting || role == ownership.Left {
		return counters.ErrUnavailable
	}
	for _, r := range records {
		if err := c.journal.Adopt(r); err != nil {
			return err
		}
	}
	return nil
}
