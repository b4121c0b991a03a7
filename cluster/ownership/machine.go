// Package ownership decides which replica admits for which counters, as
// replicas join, leave, freeze and lose etcd.
//
// It is a pure state machine, with no I/O, clock or goroutine. Its driver feeds
// it events and the time, carries out the actions that it returns, and reports
// how they ended. So any history can be replayed exactly, and the tests
// simulate thousands.
package ownership

import (
	"time"

	"example.com/rlsd/internal/etcd/etcdhealth"
)

const (
	// TickEvery is how often the driver sends a Tick, and pings each peer that it has calls for.
	TickEvery = 50 * time.Millisecond

	// etcdSteadyAfter is how long etcd must answer without a break to count as steady. After
	// an outage, replicas reconnect at different moments. This is longer than the gap between
	// them, so that the slowest one does not conclude that it alone has lost etcd.
	etcdSteadyAfter = 4 * time.Second
	// retryAfter is the pause after a handover that failed.
	retryAfter = 2 * TickEvery
)

// Machine is one replica's side of the protocol. It is not safe for concurrent use.
type Machine struct {
	self        Member
	peerTimeout time.Duration

	// These describe the step in progress.
	now     time.Duration
	etcd    etcdhealth.Health
	actions []Action

	role       Role
	listed     bool // etcd has this replica's member key
	peers      []*Peer
	foreign    []string // the addresses of the members that speak another protocol
	clock      ClockCheck
	view       *View
	awakeUntil time.Duration

	claims      uint64 // how many claims this replica has begun
	claimWanted bool
	ready       bool
	stopping    bool
	handedOff   bool // it gave its last usage to its peers, because etcd did not take it
	retryAt     time.Duration

	lastTask uint64
	awaited  awaited
}

// awaited is the tasks that a handover is waiting for, and how it goes on.
type awaited struct {
	tasks  []Action
	failed bool
	then   func(ok bool)
}

// New returns a replica that has yet to register. peerTimeout is the silence
// after which the replicas pass over each other.
func New(self Member, peerTimeout time.Duration) *Machine {
	return &Machine{self: self, peerTimeout: peerTimeout, view: &View{}}
}

// Step applies one event. now is monotonic, and goes on while the process is
// frozen. The driver must put View into force first, then AwakeUntil, and only
// then carry out the actions.
func (m *Machine) Step(now time.Duration, etcd etcdhealth.Health, event Event) []Action {
	m.now, m.etcd, m.actions = now, etcd, nil
	if now > m.awakeUntil {
		m.wake()
	}
	event.apply(m)
	m.compareClocks()
	for m.awaited.then != nil && len(m.awaited.tasks) == 0 {
		done := m.awaited
		m.awaited = awaited{}
		done.then(!done.failed)
	}
	if m.awaited.then == nil {
		m.beginHandover()
	}
	m.updateView()
	return m.actions
}

// View says who may own counters. It is replaced, never changed.
func (m *Machine) View() *View { return m.view }

// AwakeUntil is the time after which the replica must not admit, whatever the
// view says. Every tick moves it on, so it passes only if the process stood
// still for so long that its peers may have taken its counters. A call can run
// before the first tick after such a freeze, so each call must check it.
func (m *Machine) AwakeUntil() time.Duration { return m.awakeUntil }

// wake follows a freeze. The peers may have taken this replica's counters meanwhile, so it
// must claim them again from the start, even if it was in the middle of a claim.
func (m *Machine) wake() {
	m.awakeUntil = m.now + m.peerTimeout - TickEvery
	if m.role == Syncing || m.role.takesCounters() {
		m.role, m.awaited = Syncing, awaited{}
	}
}

func (m *Machine) emit(action Action) { m.actions = append(m.actions, action) }

// await starts a task, and goes on with then once it has ended.
func (m *Machine) await(kind ActionKind, then func(ok bool)) {
	m.awaitEach(kind, []Member{{}}, then)
}

// awaitEach starts a task for each peer, and goes on once all have ended.
func (m *Machine) awaitEach(kind ActionKind, peers []Member, then func(allOK bool)) {
	m.awaited = awaited{then: then}
	for _, peer := range peers {
		m.lastTask++
		task := Action{Kind: kind, Task: m.lastTask, Peer: peer, Claim: m.claims, MustYield: m.stopping || m.clock.Outvoted}
		m.awaited.tasks = append(m.awaited.tasks, task)
		m.emit(task)
	}
}

// endTasks stops waiting for the tasks that match.
func (m *Machine) endTasks(ok bool, matches func(Action) bool) {
	waiting := m.awaited.tasks[:0]
	for _, task := range m.awaited.tasks {
		if !matches(task) {
			waiting = append(waiting, task)
		} else if !ok {
			m.awaited.failed = true
		}
	}
	m.awaited.tasks = waiting
}
