package cluster

import (
	"context"
	"errors"
	"time"

	"example.com/rlsd/cluster/ownership"
	"example.com/rlsd/cluster/peer"
	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	"example.com/rlsd/internal/wait"
)

var errEtcdSilent = errors.New("etcd does not answer")

// view is the ownership machine's view, with the link to each candidate.
type view struct {
	*ownership.View
	links   []*peer.Link // nil for this replica
	alone   bool
	changed chan struct{} // closed when a newer view replaces this one
}

// link returns nil for this replica, and for the owner -1 that stands for none.
func (v *view) link(owner int) *peer.Link {
	if owner < 0 {
		return nil
	}
	return v.links[owner]
}

// remote is another replica.
type remote struct {
	link   *peer.Link
	member *journalv1.Member
}

// step gives the ownership machine an event, and does what it asks. It reports whether that was to grant a claim.
func (c *Cluster) step(event ownership.Event) (granted bool) {
	health := c.mirror.Health()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running.Err() != nil {
		return false
	}
	clockBefore := c.machine.Clock()
	actions := c.machine.Step(c.uptime(), health, event)
	c.logClock(clockBefore, c.machine.Clock())
	for _, action := range actions {
		if action.Kind == ownership.Connect {
			c.connect(action.Peer)
		}
	}
	if next := c.machine.View(); next != c.view.Load().View {
		c.publish(next)
	}
	c.awakeUntil.Store(int64(c.machine.AwakeUntil()))
	c.clockError.Store(int64(c.machine.Clock().Correction()))

	for _, action := range actions {
		switch action.Kind {
		case ownership.Connect:
		case ownership.Disconnect:
			c.log.Info("a replica left", "peer", action.Peer.Address)
			c.remotes[action.Peer.Run].link.Close()
			delete(c.remotes, action.Peer.Run)
		case ownership.Register:
			wait.Wake(c.unlisted)
		case ownership.BecomeReady:
			close(c.ready)
		case ownership.GrantClaim:
			granted = true
		default:
			c.startTask(action)
		}
	}
	return granted
}

// publish puts a view into force. It is called with c.mu held.
func (c *Cluster) publish(next *ownership.View) {
	v := &view{View: next, links: make([]*peer.Link, len(next.Candidates)), alone: len(c.remotes) == 0, changed: make(chan struct{})}
	for i, candidate := range next.Candidates {
		if r := c.remotes[candidate.Run]; r != nil {
			v.links[i] = r.link
		}
	}
	c.admitting.Lock()
	previous := c.view.Swap(v)
	c.admitting.Unlock()
	close(previous.changed)
	if next.Role == ownership.Standby && previous.Role != ownership.Standby && !c.machine.Clock().Outvoted {
		c.log.Warn("this replica cannot keep up with etcd or register there; forwarding to the others")
	}
}

// logClock reports a change in what the peers' clocks say about this replica's.
func (c *Cluster) logClock(before, now ownership.ClockCheck) {
	switch {
	case now.Outvoted && !before.Outvoted:
		c.log.Error("this replica's clock is wrong by most replicas' clocks; forwarding to them until it is set right", "ahead_by", now.Error.Round(time.Second))
	case now.Error != 0 && before.Error == 0:
		c.log.Warn("this replica's clock is far from its peers', and no majority says which is right", "ahead_by", now.Error.Round(time.Second))
	case now.Error == 0 && before.Error != 0:
		c.log.Info("this replica's clock no longer differs from its peers'")
	}
}

// connect is called with c.mu held.
func (c *Cluster) connect(member ownership.Member) {
	c.log.Info("a replica joined", "peer", member.Address)
	r := &remote{member: c.members[member.Address]}
	lost := false // whether the log has said so
	r.link = peer.NewLink(peer.LinkConfig{
		Self: c.identity(), Peer: member, DialOptions: c.config.DialOptions, Timeout: c.config.PeerTimeout, Reopened: c.distrustCounters,
		Heard: func(heartbeat ownership.Heartbeat) {
			if lost {
				lost = false
				c.log.Info("a replica answers again", "peer", member.Address)
			}
			c.step(ownership.PeerHeard{Peer: member, Heartbeat: heartbeat})
		},
		Lost: func(cause error) {
			if !lost {
				lost = true
				c.log.Warn("passing over a replica", "peer", member.Address, "cause", cause)
			}
			c.step(ownership.PeerLost{Peer: member})
		},
	})
	c.remotes[member.Run] = r
	c.tasks.Go(func() { r.link.Run(c.running) })
}

func (c *Cluster) keepTicking(ctx context.Context) {
	wait.Every(ctx, ownership.TickEvery, func() {
		c.step(ownership.Tick{})
		if !c.mirror.Health().Current() || c.config.Space().NearQuota() {
			c.distrustCopy() // the journal may not be bringing refunds
		}
	})
}

// wasFrozen reports whether the process has stood still for so long that its peers may have
// taken its counters. A call must ask, since it may run before the first tick after the freeze.
func (c *Cluster) wasFrozen() bool { return int64(c.uptime()) > c.awakeUntil.Load() }
