package ownership

import (
	"slices"

	"example.com/rlsd/internal/etcd/etcdhealth"
)

// beginHandover starts whichever handover is due. Only one runs at a time.
func (m *Machine) beginHandover() {
	switch {
	case m.role == Starting, m.role == Left, m.now < m.retryAt:
	case m.stopping:
		m.leave()
	case m.role == Syncing, m.role == Owning && m.claimWanted, m.role == Standby && m.mayEndStandby():
		m.claim()
	case m.role == Owning && m.clock.Outvoted:
		m.handOff(func() { m.role = Standby })
	case m.role == Owning && m.cutOffFromEtcd():
		m.standBy()
	}
}

// claim takes up this replica's counters, when it joins, wakes or was passed
// over. It catches up to learn who the members are, has each of them stop
// admitting for its counters and flush, and catches up again to read those counts.
func (m *Machine) claim() {
	// A replica that already owns may have usage that no other replica knows. So it goes on
	// owning even if it cannot catch up. Only standBy, which hands that usage over, ends that.
	wasOwning := m.role == Owning
	if !wasOwning {
		m.role = Syncing
	}
	finish := func(current bool) {
		if wasOwning || m.mayOwn(current) {
			m.endClaim(Owning)
		} else {
			m.giveUpClaim()
		}
	}
	m.await(CatchUp, func(current bool) {
		m.claimWanted = false
		if !m.mayOwn(current) {
			finish(current)
			return
		}
		m.role = Claiming
		m.claims++
		// A peer that does not grant the claim cannot be waited for: the counters need an owner.
		m.awaitEach(SendClaim, m.peersThat(func(p *Peer) bool { return p.Reachable }), func(bool) {
			if current {
				m.await(CatchUp, finish)
			} else {
				finish(false)
			}
		})
	})
}

// giveUpClaim goes on standby. After a short freeze the peers may still take this
// replica for the owner, so they first get the counts that only it knows.
func (m *Machine) giveUpClaim() {
	m.awaitEach(HandOff, m.successors(), func(bool) { m.endClaim(Standby) })
}

func (m *Machine) endClaim(role Role) {
	m.role = role
	if !m.ready {
		m.ready = true
		m.emit(Action{Kind: BecomeReady})
	}
}

// mayOwn says whether this replica should own counters. current says that it has just caught
// up with etcd. If it could not, it may still own if no owning peer reaches etcd either:
// etcd is then down, and no other replica has a better copy.
func (m *Machine) mayOwn(current bool) bool {
	if m.clock.Outvoted {
		return false
	}
	if current {
		return m.listed || len(m.peers) == 0
	}
	return !slices.ContainsFunc(m.peers, func(p *Peer) bool { return p.Heartbeat.Role != Standby && p.reachesEtcd() })
}

func (p *Peer) reachesEtcd() bool {
	return p.Heartbeat != Heartbeat{} && p.Heartbeat.Etcd.Reachable()
}

// mayEndStandby waits for a steady etcd, since a claim on a shaky one might not
// get the peers' latest counts. If nobody else owns, there is nothing to wait for.
func (m *Machine) mayEndStandby() bool {
	return m.etcd.Current() && m.mayOwn(true) && (m.etcd.Steady > etcdSteadyAfter || len(m.successors()) == 0)
}

// cutOffFromEtcd reports whether a peer has kept reaching etcd well after this replica last did.
func (m *Machine) cutOffFromEtcd() bool {
	return slices.ContainsFunc(m.peers, func(p *Peer) bool {
		theirs := p.Heartbeat.Etcd
		return theirs.Steady > etcdSteadyAfter && m.etcd.Silence-theirs.Silence > max(etcdhealth.LostAfter, m.peerTimeout)
	})
}

// successors are the peers that would own in this replica's place.
func (m *Machine) successors() []Member {
	return m.peersThat(func(p *Peer) bool { return !p.PassedOver })
}

// standBy gives up the counters of a replica that alone has lost etcd. If any successor
// cannot take its usage, the replica goes on owning, so that the count stays exact.
func (m *Machine) standBy() {
	if !slices.ContainsFunc(m.peers, func(p *Peer) bool { return !p.PassedOver && !p.reachesEtcd() }) {
		m.handOff(func() { m.role = Standby })
	}
}

// leave writes the last journal record, and then notes in the member key that this replica has left.
// Peers read both from one watch, so they take over with its full count. If etcd does not take them,
// the peers get the count directly.
func (m *Machine) leave() {
	throughPeers := func() { m.handOff(func() { m.role, m.handedOff = Left, true }) }
	flush := func(then func(ok bool)) { m.await(Flush, then) }
	m.transfer(flush, throughPeers, func() {
		m.await(AnnounceLeft, func(ok bool) {
			if ok {
				m.role = Left
			} else {
				// The member key may have been changed all the same, so the replica must not own
				// again.
				throughPeers()
			}
		})
	})
}

func (m *Machine) handOff(succeeded func()) {
	send := func(then func(ok bool)) {
		if successors := m.successors(); len(successors) > 0 {
			m.awaitEach(HandOff, successors, then)
		} else {
			then(false)
		}
	}
	m.transfer(send, func() { m.retryAt = m.now + retryAfter }, succeeded)
}

// transfer sends this replica's counts twice. The first time it goes on
// admitting, so that calls are held only once sending is known to work and the
// backlog is gone. The second time carries what it admitted meanwhile.
func (m *Machine) transfer(send func(then func(ok bool)), failed, succeeded func()) {
	send(func(ok bool) {
		if !ok {
			failed()
			return
		}
		previous := m.role
		if previous == Owning {
			m.role = Releasing
		}
		send(func(ok bool) {
			if ok {
				succeeded()
				return
			}
			m.role = previous
			failed()
		})
	})
}
