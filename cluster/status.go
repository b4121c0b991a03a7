package cluster

import (
	"slices"
	"strconv"
	"strings"
	"time"

	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
)

// Status is the cluster as this replica sees it.
type Status struct {
	Members                                   []MemberStatus
	EtcdBytes, EtcdBytesInUse, EtcdQuotaBytes int64
	EtcdReachable                             bool
}

// MemberStatus describes one replica.
type MemberStatus struct {
	ID, Address, Version string
	// State is owning, joining, standby or unreachable.
	State string
	Self  bool
	// Share is the fraction of accounts that it owns.
	Share float64
	// Lag is how old its copy of the journal may be.
	Lag     time.Duration
	Started time.Time
}

// Status lists the members by address.
func (c *Cluster) Status() Status {
	space, shares := c.config.Space(), c.view.Load().shares()
	status := Status{
		EtcdBytes: space.Bytes, EtcdBytesInUse: space.InUse, EtcdQuotaBytes: space.Quota,
		EtcdReachable: c.etcdReachable(),
	}
	add := func(address string, member *journalv1.Member, state string, standing *peerv1.Standing) {
		status.Members = append(status.Members, MemberStatus{
			ID: member.Incarnation, Address: address, Version: member.Version, State: state, Self: member == c.self,
			Share: shares[address], Lag: millis(standing.GetLagMillis()), Started: time.Unix(member.StartedUnix, 0),
		})
	}
	own := c.standingFor("")
	add(c.config.Address, c.self, stateOf(true, false, own), own)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.peers {
		add(p.address, p.member, stateOf(p.reachable, p.passedOver, p.standing), p.standing)
	}
	slices.SortFunc(status.Members, func(a, b MemberStatus) int { return strings.Compare(a.Address, b.Address) })
	return status
}

func stateOf(reachable, passedOver bool, standing *peerv1.Standing) string {
	switch {
	case !reachable:
		return "unreachable"
	case standing.GetStandby():
		return "standby"
	case passedOver || standing == nil || standing.Joining:
		return "joining"
	default:
		return "owning"
	}
}

// shares measures each candidate's part of a sample of ids.
func (v *view) shares() map[string]float64 {
	const samples = 4096
	shares := map[string]float64{}
	for i := range samples {
		if owner := v.owner(strconv.Itoa(i)); owner != nil {
			shares[owner.address] += 1.0 / samples
		}
	}
	return shares
}
