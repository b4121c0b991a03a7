package ownership

import (
	"slices"
	"strconv"
	"time"

	"example.com/rlsd/internal/etcd/etcdhealth"
)

// replica is one run of a simulated process: a Machine, and a driver that works as package cluster's does.
type replica struct {
	Member
	world   *world
	run     int
	machine *Machine
	roles   []string // each that it has taken, for the scenarios
	ticks   int

	dead, frozen, stopping bool
	backlog                []func() // what came due while it was frozen
	freezeAs               Role     // it freezes on taking this role, unless that is Starting
	// excused means that peers passed it over, so they may lack its last admissions.
	excused bool

	clockError time.Duration

	cutFromEtcd, cutFromPeers bool
	watched                   int // how much of etcd's history it has applied
	etcdSince, etcdLast       time.Duration
	etcdCurrent               time.Duration

	links []*link
	read  [maxRuns]int  // how far it has read each run's admissions from etcd
	usage [maxRuns]span // its own admissions and adopted ones, from the last that etcd acknowledged
}

type span struct{ from, upTo int }

type link struct {
	to         *replica
	unanswered int
	down       bool
}

func (w *world) start(address string) *replica {
	run := len(w.runs)
	r := &replica{Member: Member{address, strconv.Itoa(run)}, world: w, run: run, etcdSince: w.now, etcdLast: w.now, etcdCurrent: w.now}
	r.machine = New(r.Member, peerTimeout)
	w.runs = append(w.runs, r)

	var listing MembersListed
	for _, m := range w.members {
		listing.Members = append(listing.Members, m.MemberChanged)
	}
	for _, e := range w.log {
		r.read[e.run] = max(r.read[e.run], e.upTo)
	}
	r.watched = len(w.log)
	r.step(listing)
	w.after(w.upTo(TickEvery), r, r.tick)
	return r
}

func (r *replica) stop() {
	r.stopping = true
	r.step(Stop{})
}

// thaw lets calls run before anything else does, and the rest in any order.
func (r *replica) thaw() {
	r.frozen = false
	r.world.callAll(r)
	for _, do := range r.backlog {
		r.world.after(r.world.latency(), r, do)
	}
	r.backlog = nil
}

func (r *replica) admits(key int) bool {
	awake := r.world.now <= r.machine.AwakeUntil() || r.world.defect == admitAfterFreeze
	return !r.dead && !r.frozen && awake && r.machine.View().Owns(r.world.keys[key])
}

func (r *replica) knows(run int) int {
	if adopted := r.usage[run]; r.read[run] >= adopted.from {
		return max(r.read[run], adopted.upTo)
	}
	return r.read[run]
}

func (r *replica) reachesEtcd() bool { return !r.world.etcdDown && !r.cutFromEtcd }

func (r *replica) health() etcdhealth.Health {
	return etcdhealth.Health{Silence: r.world.now - r.etcdLast, Steady: r.etcdLast - r.etcdSince, Staleness: r.world.now - r.etcdCurrent}
}

func (r *replica) step(event Event) (granted bool) {
	before := r.machine.View()
	for _, action := range r.machine.Step(r.world.now, r.health(), event) {
		granted = granted || action.Kind == GrantClaim
		r.act(action)
	}
	view := r.machine.View()
	if view != before {
		r.world.callAll(r)
	}
	if view.Role != before.Role {
		r.roles = append(r.roles, view.Role.String())
		if view.Role == r.freezeAs && r.freezeAs != Starting {
			r.frozen, r.freezeAs = true, Starting
		}
		if view.Role == Left {
			r.world.after(3*TickEvery, r, func() { r.dead = true })
		}
	}
	return granted
}

func (r *replica) tick() {
	w := r.world
	w.after(TickEvery, r, r.tick)
	r.step(Tick{})
	w.call(r, w.random.IntN(keyCount))
	r.ping()
	r.ticks++
	if !r.reachesEtcd() {
		return
	}
	r.noteEtcdContact()
	if r.watched < len(w.log) {
		r.watchLater()
	} else {
		r.etcdCurrent = w.now
	}
	if r.ticks%2 == 0 {
		r.flush(func(bool) {})
	}
	if r.stopping {
		return
	}
	if m := w.membershipAt(r.Address); m != nil && m.Member == r.Member {
		m.expires = w.now + leaseTTL
		return
	}
	if slices.ContainsFunc(w.members, func(m *membership) bool { return m.Foreign }) {
		return
	}
	w.putMember(MemberChanged{Member: r.Member})
	r.catchUp(func(bool) { r.step(Registered{}) })
}

func (r *replica) noteEtcdContact() {
	if r.world.now-r.etcdLast > etcdhealth.LostAfter {
		r.etcdSince = r.world.now
	}
	r.etcdLast = r.world.now
}

func (r *replica) ping() {
	w := r.world
	events := make([]Event, 0, len(r.links))
	for _, l := range r.links {
		dropped := l.unanswered < 4 && w.random.Float64() < w.lossRate
		if !l.to.dead && r.reaches(l.to) && !dropped {
			l.unanswered, l.down = 0, false
			heartbeat := l.to.machine.Heartbeat(r.Run, l.to.health())
			heartbeat.ClockLead = l.to.clockError - r.clockError
			events = append(events, PeerHeard{l.to.Member, heartbeat})
			continue
		}
		l.unanswered++
		if l.to.dead || l.unanswered > int(peerTimeout/TickEvery) {
			l.down, l.to.excused = true, l.to.machine.View().Role != Left
			events = append(events, PeerLost{l.to.Member})
		}
	}
	w.after(w.latency(), r, func() {
		for _, event := range events {
			r.step(event)
		}
	})
}

func (r *replica) reaches(other *replica) bool {
	return !other.frozen && !r.cutFromPeers && !other.cutFromPeers
}

func (r *replica) watchLater() {
	w := r.world
	upTo, asked := len(w.log), w.now
	w.after(2*w.latency(), r, func() { r.watch(upTo, asked) })
}

func (r *replica) watch(upTo int, asked time.Duration) {
	for r.watched < upTo {
		e := r.world.log[r.watched]
		r.watched++
		if e.member != nil {
			r.step(*e.member)
		} else {
			r.read[e.run] = max(r.read[e.run], e.upTo)
		}
	}
	r.etcdCurrent = max(r.etcdCurrent, asked)
}

// askEtcd runs a request there. Its answer can be lost after it was applied.
func (r *replica) askEtcd(apply func(), then func(ok bool)) {
	w := r.world
	w.after(w.latency(), nil, func() {
		if !r.reachesEtcd() {
			w.after(peerTimeout, r, func() { then(false) })
			return
		}
		apply()
		w.after(w.latency(), r, func() { then(r.reachesEtcd()) })
	})
}

func (r *replica) catchUp(then func(ok bool)) {
	upTo, asked := 0, r.world.now
	r.askEtcd(func() { upTo = len(r.world.log) }, func(ok bool) {
		if ok {
			r.noteEtcdContact()
			r.watch(upTo, asked)
		}
		then(ok)
	})
}

func (r *replica) flush(then func(ok bool)) {
	var records []entry
	for run, usage := range r.usage[:len(r.world.runs)] {
		if usage.upTo > usage.from {
			records = append(records, entry{run: run, upTo: usage.upTo})
		}
	}
	if len(records) == 0 {
		r.world.after(0, r, func() { then(true) })
		return
	}
	r.askEtcd(func() {
		for _, record := range records {
			r.world.commit(record)
		}
	}, func(ok bool) {
		for _, record := range records {
			usage := &r.usage[record.run]
			if ok {
				r.read[record.run] = r.knows(record.run)
				usage.from = max(usage.from, record.upTo)
			}
		}
		then(ok)
	})
}

func (r *replica) act(action Action) {
	w := r.world
	ended := func(ok bool) { w.after(w.latency(), r, func() { r.step(TaskEnded{action.Task, ok}) }) }
	var peer *replica
	if run, err := strconv.Atoi(action.Peer.Run); err == nil {
		peer = w.runs[run]
	}
	switch kind := action.Kind; {
	case kind == Connect:
		r.links = append(r.links, &link{to: peer})
	case kind == Disconnect:
		r.links = slices.DeleteFunc(r.links, func(l *link) bool { return l.to == peer })
	case kind == SendClaim && w.defect == skipClaims, kind == Flush && w.defect == leaveUnflushed:
		ended(true)
	case kind == CatchUp:
		r.catchUp(ended)
	case kind == Flush:
		r.flush(ended)
	case kind == AnnounceLeft:
		r.askEtcd(func() { w.putMember(MemberChanged{Member: r.Member, Left: true}) }, ended)
	case kind == SendClaim:
		r.send(peer, ended, func() { peer.grant(r, action.Claim, w.now+peerTimeout, ended) })
	case kind == HandOff:
		unwritten := r.usage
		r.send(peer, ended, func() { peer.adopt(unwritten, action.MustYield, ended) })
	}
}

// send runs a request on a peer. One that the network loses is sent again.
func (r *replica) send(to *replica, ended func(ok bool), handle func()) {
	switch w := r.world; {
	case to.dead || r.cutFromPeers || to.cutFromPeers:
		ended(false)
	case w.random.Float64() < w.lossRate:
		w.after(TickEvery, r, func() { r.send(to, ended, handle) })
	default:
		w.after(w.latency(), to, handle)
	}
}

func (r *replica) grant(claimant *replica, claim uint64, deadline time.Duration, answer func(ok bool)) {
	switch granted := r.step(ClaimReceived{claimant.Run, claim}); {
	case granted && r.world.defect == grantUnflushed:
		answer(true)
	case granted:
		r.flush(answer)
	case r.world.now > deadline:
		answer(false)
	default:
		r.world.after(0, r, func() { r.grant(claimant, claim, deadline, answer) })
	}
}

func (r *replica) adopt(unwritten [maxRuns]span, mustYield bool, answer func(ok bool)) {
	if role := r.machine.View().Role; role == Starting || role == Left {
		answer(false)
		return
	}
	for run, given := range unwritten {
		if own := &r.usage[run]; given.upTo > max(given.from, own.upTo) && r.world.defect != handOffNothing {
			if own.upTo < given.from || own.upTo == 0 {
				own.from = given.from
			}
			own.upTo = given.upTo
		}
	}
	r.catchUp(func(current bool) { answer(current || mustYield) })
}
