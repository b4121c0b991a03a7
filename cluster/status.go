package cluster

import (
	"slices"
	"strings"
	"time"

	"example.com/rlsd/cluster/ownership"
	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
)

// Status is the cluster as this replica sees it.
type Status struct {
	Members                                   []MemberStatus
	EtcdBytes, EtcdBytesInUse, EtcdQuotaBytes int64
	EtcdReachable                             bool
	// Foreign has the addresses of the replicas that speak another version of the peer protocol.
	Foreign []string
	// UnwrittenFor is the time since all of this replica's usage was last in etcd.
	UnwrittenFor time.Duration
}

// MemberStatus describes one replica.
type MemberStatus struct {
	ID, Address, Version string
	// State is owning, joining, standby or unreachable.
	State string
	Self  bool
	// Share is the fraction of counters that it owns.
	Share float64
	// Lag is how old its copy of the journal may be.
	Lag     time.Duration
	Started time.Time
	// ClockError is how far its clock is ahead of its peers', or 0 if they agree.
	ClockError time.Duration
}

// Status lists the members by address.
func (c *Cluster) Status() Status {
	space, shares := c.config.Space(), c.view.Load().Shares()
	status := Status{EtcdBytes: space.Bytes, EtcdBytesInUse: space.InUse, EtcdQuotaBytes: space.Quota, EtcdReachable: c.mirror.Health().Reachable()}
	status.UnwrittenFor = c.journal.UnwrittenFor()
	add := func(p ownership.Peer, member *journalv1.Member) {
		status.Members = append(status.Members, MemberStatus{
			ID: p.Run, Address: p.Address, Version: member.Version, State: stateOf(p), Self: member == c.self,
			Share: shares[p.Address], Lag: p.Heartbeat.Etcd.Staleness, Started: time.Unix(member.StartedUnix, 0), ClockError: p.Heartbeat.ClockError,
		})
	}
	add(ownership.Peer{Member: c.member(), Reachable: true, Heartbeat: forPeers{c}.Heartbeat("")}, c.self)
	c.mu.Lock()
	defer c.mu.Unlock()
	status.Foreign = c.machine.Foreign()
	for _, p := range c.machine.Peers() {
		add(p, c.remotes[p.Run].member)
	}
	slices.SortFunc(status.Members, func(a, b MemberStatus) int { return strings.Compare(a.Address, b.Address) })
	return status
}

func stateOf(p ownership.Peer) string {
	switch {
	case !p.Reachable:
		return "unreachable"
	case p.Heartbeat.Role == ownership.Standby:
		return "standby"
	case p.PassedOver || p.Heartbeat.Role < ownership.Owning:
		return "joining"
	default:
		return "owning"
	}
}
