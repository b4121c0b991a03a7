package ownership

import (
	"math"
	"time"

	"example.com/rlsd/internal/etcd/etcdhealth"
)

// Member names one run of one replica.
type Member struct {
	Address string
	Run     string
}

// Heartbeat is a replica's answer to a ping.
type Heartbeat struct {
	Role Role
	// Claims is how many claims it has begun. That shows whether a heartbeat is older than a claim.
	Claims uint64
	// AwaitsClaim means that it does not take the pinging replica for an owner, and will not until that replica claims its counters.
	AwaitsClaim bool
	// HandedOff means that it has left without etcd, and its peers have all its counts.
	HandedOff bool
	Etcd      etcdhealth.Health
	// ClockError is the Error of its own ClockCheck.
	ClockError time.Duration
	// ClockLead is how far its wall clock is ahead of the pinging replica's. The pinging side measures it.
	ClockLead time.Duration
}

// Event is something that happened to a replica.
type Event interface{ apply(*Machine) }

type (
	// Tick comes every TickEvery.
	Tick struct{}
	// Registered means that the replica has written its member key, or that etcd is too full to take it.
	Registered struct{}
	// MemberChanged is one member key from the watch, in order with the journal.
	// The run is empty if the key is gone.
	MemberChanged struct {
		Member
		Left bool
		// Foreign means that the member speaks another version of the peer protocol.
		Foreign bool
	}
	// MembersListed is all the member keys, from a new listing.
	MembersListed struct{ Members []MemberChanged }
	// PeerHeard is a peer's answer to a ping.
	PeerHeard struct {
		Peer      Member
		Heartbeat Heartbeat
	}
	// PeerLost means that a peer refuses connections, or has been silent for the peer timeout.
	PeerLost struct{ Peer Member }
	// ClaimReceived is a peer asking for its counters. Unless the step returns
	// GrantClaim, the driver tries it again for as long as the peer waits.
	ClaimReceived struct {
		Run   string
		Claim uint64
	}
	// TaskEnded reports on an action that had a task number.
	TaskEnded struct {
		Task uint64
		OK   bool
	}
	// Stop asks the replica to hand over its counters and leave.
	Stop struct{}
	// StopTimedOut ends the attempts to hand over.
	StopTimedOut struct{}
)

// Action is something that the driver must do.
type Action struct {
	Kind ActionKind
	// Task is 0, or the number to put in a TaskEnded, which the driver must send within a bounded time.
	Task uint64
	Peer Member
	// Claim is the number of a SendClaim.
	Claim uint64
	// MustYield is set when the replica is leaving or has a wrong clock. A HandOff then succeeds
	// even if the peer cannot catch up with etcd. Otherwise it is better to go on owning.
	MustYield bool
}

// ActionKind says what an action is.
type ActionKind string

// These actions have no task number.
const (
	// Connect starts to ping a peer.
	Connect ActionKind = "connect"
	// Disconnect drops the link to a peer, once the calls on it have ended.
	Disconnect ActionKind = "disconnect"
	// Register writes the member key again.
	Register ActionKind = "register"
	// GrantClaim flushes the journal, and then answers the claim of this step.
	GrantClaim ActionKind = "grant claim"
	// BecomeReady says that the replica can answer calls.
	BecomeReady ActionKind = "become ready"
)

// These actions are tasks.
const (
	// CatchUp reads everything that etcd held when the task began.
	CatchUp ActionKind = "catch up"
	// Flush writes everything that was admitted so far to the journal.
	Flush ActionKind = "flush"
	// SendClaim asks a peer to stop admitting for this replica's counters, and to flush.
	SendClaim ActionKind = "send claim"
	// HandOff gives a peer all the usage that etcd has not taken, and has it catch up.
	HandOff ActionKind = "hand off"
	// AnnounceLeft marks the member key as left.
	AnnounceLeft ActionKind = "announce left"
)

func (Tick) apply(m *Machine) { m.awakeUntil = m.now + m.peerTimeout - TickEvery }

func (Registered) apply(m *Machine) {
	if m.role == Starting && len(m.foreign) == 0 {
		m.role = Syncing
	}
	m.claimWanted = true
}

func (e TaskEnded) apply(m *Machine) {
	m.endTasks(e.OK, func(task Action) bool { return task.Task == e.Task })
}

func (Stop) apply(m *Machine) {
	m.stopping, m.awaited, m.retryAt = true, awaited{}, 0
	if m.role == Starting {
		m.role = Left
	}
}

// The replica goes on standby for good. Its peers then take its counters, although they lack its last usage.
func (StopTimedOut) apply(m *Machine) {
	if m.role != Left {
		m.role, m.awaited, m.retryAt = Standby, awaited{}, math.MaxInt64
	}
}
