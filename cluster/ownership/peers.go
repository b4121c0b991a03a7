package ownership

import (
	"slices"

	"example.com/rlsd/internal/etcd/etcdhealth"
)

// Peer is another replica, as this one sees it.
type Peer struct {
	Member
	Reachable bool
	// PassedOver means that others admit for its counters. It lasts until the peer claims them.
	PassedOver bool
	// Heartbeat is its latest. It is zero before the first, and while the peer is unreachable.
	Heartbeat Heartbeat

	listed bool   // etcd has its member key
	claims uint64 // the number of its latest claim here
}

// Peers lists the other replicas.
func (m *Machine) Peers() []Peer {
	peers := make([]Peer, len(m.peers))
	for i, p := range m.peers {
		peers[i] = *p
	}
	return peers
}

// Foreign lists the addresses of the members that speak another protocol.
func (m *Machine) Foreign() []string { return slices.Clone(m.foreign) }

// Heartbeat answers a ping from the replica with that run.
func (m *Machine) Heartbeat(run string, etcd etcdhealth.Health) Heartbeat {
	p := m.peer(run)
	return Heartbeat{
		Role: m.role, Claims: m.claims, HandedOff: m.handedOff, Etcd: etcd, ClockError: m.clock.Error,
		AwaitsClaim: p != nil && p.Reachable && p.PassedOver,
	}
}

func (m *Machine) peer(run string) *Peer {
	for _, p := range m.peers {
		if p.Run == run {
			return p
		}
	}
	return nil
}

func (m *Machine) peersThat(match func(*Peer) bool) (members []Member) {
	for _, p := range m.peers {
		if match(p) {
			members = append(members, p.Member)
		}
	}
	return members
}

func (e MemberChanged) apply(m *Machine) {
	if e.Address == m.self.Address {
		m.listed = e.Member == m.self
		if !m.listed {
			m.emit(Action{Kind: Register})
		}
		return
	}
	gone := e.Run == ""
	m.noteForeign(e.Address, e.Foreign && !gone && !e.Left)
	if i := slices.IndexFunc(m.peers, func(p *Peer) bool { return p.Address == e.Address }); i >= 0 {
		p := m.peers[i]
		switch {
		case gone && !p.PassedOver:
			// The peer's lease has run out, but it still answers, so it stays an owner. After an
			// outage of etcd this happens to every member, and each has usage that only it knows.
			p.listed = false
			return
		case e.Member == p.Member && !e.Left:
			p.listed = true
			return
		default:
			m.remove(p)
		}
	}
	if !gone && !e.Left && !e.Foreign {
		m.peers = append(m.peers, &Peer{Member: e.Member, Reachable: true, listed: true})
		m.emit(Action{Kind: Connect, Peer: e.Member})
	}
}

// noteForeign keeps this replica from answering while etcd lists a member that speaks
// another protocol. The two cannot hand counters over, so each would admit the whole
// quota. No replica registers beside a foreign member, so this is only for one that is
// starting, or whose own key had expired when the other came.
func (m *Machine) noteForeign(address string, foreign bool) {
	switch known := slices.Index(m.foreign, address); {
	case foreign && known < 0:
		m.foreign = append(m.foreign, address)
		m.role, m.awaited = Starting, awaited{}
		if m.stopping {
			m.role = Left
		}
	case !foreign && known >= 0:
		m.foreign = slices.Delete(m.foreign, known, known+1)
		m.emit(Action{Kind: Register})
	}
}

func (e MembersListed) apply(m *Machine) {
	known := slices.Clone(m.foreign)
	for _, p := range m.peers {
		known = append(known, p.Address)
	}
	for _, address := range append(known, m.self.Address) {
		if !slices.ContainsFunc(e.Members, func(listed MemberChanged) bool { return listed.Address == address }) {
			MemberChanged{Member: Member{Address: address}}.apply(m)
		}
	}
	for _, listed := range e.Members {
		listed.apply(m)
	}
}

func (e PeerHeard) apply(m *Machine) {
	p, heard := m.peer(e.Peer.Run), e.Heartbeat
	if p == nil {
		return
	}
	p.Heartbeat, p.Reachable = heard, true
	switch {
	case heard.HandedOff:
		m.remove(p)
	// A heartbeat from before the peer's claim may arrive after it, and is then out of date.
	case heard.Role == Standby && heard.Claims >= p.claims:
		m.passOver(p)
	case heard.AwaitsClaim && m.role == Owning:
		m.claimWanted = true
	}
}

func (e PeerLost) apply(m *Machine) {
	if p := m.peer(e.Peer.Run); p != nil {
		p.Reachable, p.Heartbeat = false, Heartbeat{}
		m.stopWaitingFor(p)
		m.passOver(p)
	}
}

func (e ClaimReceived) apply(m *Machine) {
	switch p := m.peer(e.Run); {
	case p != nil && p.Reachable:
		p.PassedOver, p.claims = false, max(p.claims, e.Claim)
		m.emit(Action{Kind: GrantClaim, Peer: p.Member})
	case p == nil && (m.role == Standby || m.role == Left):
		// Without etcd it may never learn of the claimant, but it admits for nobody.
		m.emit(Action{Kind: GrantClaim})
	}
}

func (m *Machine) passOver(p *Peer) {
	p.PassedOver = true
	if !p.listed {
		m.remove(p)
	}
}

func (m *Machine) remove(p *Peer) {
	m.peers = slices.DeleteFunc(m.peers, func(other *Peer) bool { return other == p })
	m.stopWaitingFor(p)
	m.emit(Action{Kind: Disconnect, Peer: p.Member})
}

func (m *Machine) stopWaitingFor(p *Peer) {
	m.endTasks(false, func(task Action) bool { return task.Peer == p.Member })
}
