package cluster

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"

	"example.com/rlsd/cluster/journal"
	"example.com/rlsd/cluster/ownership"
	"example.com/rlsd/cluster/peer"
	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/internal/wait"
)

// Register serves the other replicas. It must be serving before Run.
func (c *Cluster) Register(server grpc.ServiceRegistrar) {
	peerv1.RegisterPeerServiceServer(server, c.service)
}

// forPeers is what this replica does for the others. It implements peer.Replica.
type forPeers struct{ *Cluster }

func (c forPeers) DecideNow(g *peer.Group) (peer.Outcome, bool) {
	switch {
	case g.Once != 0 && c.once.add(g.Once, time.Now()):
		return peer.Repeated, true
	case g.Once != 0, c.decideAsOwner(g.Requests, g.Decisions, c.config.Now().Unix(), g.Whole):
		return peer.Decided, true
	default:
		// After a freeze, the call may have been answered elsewhere long ago. The peer resends one that it still wants.
		return peer.Retry, c.wasFrozen() || c.view.Load().Role == ownership.Syncing
	}
}

func (c forPeers) TakeBack(g *peer.Group, verdict peer.Verdict) {
	c.takeBackHere(g.Requests, g.Decisions, verdict)
}

func (c forPeers) Route(g *peer.Group) (peer.Outcome, func(peer.Verdict)) {
	// It gives up a little early, so that its caller still hears why.
	r := c.newRound(len(g.Requests), g.Hops, g.Expiry.Add(-time.Until(g.Expiry)/8))
	call := &meter.Call{Requests: g.Requests, Decisions: g.Decisions}
	r.add(call, g.Whole, false, c.config.Now().Unix())
	r.await(c.running)
	settle := func(verdict peer.Verdict) {
		for _, p := range r.decided {
			r.settle(p, verdict)
		}
		r.close()
	}
	if call.Err == nil {
		r.copyDecisions()
		return peer.Decided, settle
	}

	outcome := peer.Retry
	if errors.Is(call.Err, meter.ErrOverloaded) {
		outcome = peer.Overloaded
	} else if len(r.decided) > 0 || r.inDoubt {
		outcome = peer.Lost // a refund may have been applied
	}
	settle(peer.TakeBackAll)
	return outcome, func(peer.Verdict) {}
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
	return c.whileEtcdAnswers(ctx, c.config.PeerTimeout, c.journal.FlushIfWorking)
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
	c.mu.Lock()
	to := c.remotes[caller]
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
		return meter.ErrUnavailable
	}
	for _, r := range records {
		if err := c.journal.Adopt(r); err != nil {
			return err
		}
	}
	return nil
}
