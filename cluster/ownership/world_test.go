package ownership

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

const (
	peerTimeout = 400 * time.Millisecond
	leaseTTL    = 5 * time.Second
	// quantum is the resolution of simulated time.
	quantum = 5 * time.Millisecond

	keyCount = 12
	maxRuns  = 32
)

// defect is a deliberate mistake in the simulated driver, which the checks must catch.
type defect string

const (
	skipClaims       defect = "a joiner does not wait for its peers"
	grantUnflushed   defect = "a claim is granted before the journal is flushed"
	leaveUnflushed   defect = "a leaver does not write its last record"
	handOffNothing   defect = "a hand-off carries no usage"
	admitAfterFreeze defect = "a call does not check for a freeze"
)

// world simulates replicas, their network and etcd. Its seed fixes every delay and choice.
//
// Usage is modelled by numbering each run's admissions. What a replica knows is
// then one number for each run, and a journal record says how far a run has got.
type world struct {
	random *rand.Rand
	defect defect
	now    time.Duration
	agenda [1024][]job // by quantum, as a ring
	runs   []*replica
	keys   [keyCount]string

	etcdDown bool
	log      []entry // etcd's history, which every replica watches
	members  []*membership

	lossRate float64
	// split suspends the checks while a partition lets both sides admit.
	split bool
	// admissions is, for each key and run, the number of that run's last admission for the key.
	admissions [keyCount][maxRuns]int
	violation  error
}

type job struct {
	on *replica
	do func()
}

// entry is a change to a member key, or else a journal record.
type entry struct {
	member    *MemberChanged
	run, upTo int
}

type membership struct {
	MemberChanged
	expires time.Duration
}

func newWorld(seed uint64, defect defect) *world {
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), defect: defect}
	for i := range w.keys {
		w.keys[i] = "key-" + strconv.Itoa(i)
	}
	return w
}

func (w *world) upTo(most time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(most)))
}

func (w *world) latency() time.Duration { return w.upTo(25 * time.Millisecond) }

// after runs do on a replica later. A frozen replica runs it when it thaws, and a dead one never. etcd is nil.
func (w *world) after(delay time.Duration, on *replica, do func()) {
	slot := &w.agenda[int((w.now+max(delay, quantum))/quantum)%len(w.agenda)]
	*slot = append(*slot, job{on, do})
}

func (w *world) wait(duration time.Duration) {
	for end := w.now + duration; w.now < end; {
		w.now += quantum
		slot := &w.agenda[int(w.now/quantum)%len(w.agenda)]
		for _, j := range *slot {
			switch {
			case j.on != nil && j.on.dead:
			case j.on != nil && j.on.frozen:
				j.on.backlog = append(j.on.backlog, j.do)
			default:
				j.do()
			}
		}
		*slot = (*slot)[:0]
		w.expireLeases()
	}
}

func (w *world) alive() []*replica {
	return slices.DeleteFunc(slices.Clone(w.runs), func(r *replica) bool { return r.dead })
}

// settle waits until every replica has caught up and owns its share, and then holds them all to exact counts again.
func (w *world) settle() {
	asked := w.now
	unsettled := func(r *replica) bool {
		view, inTouch := r.machine.View(), r.machine.listed && r.etcdCurrent > asked
		return r.stopping || !inTouch || view.Role != Owning || len(view.Candidates) != len(w.alive())
	}
	for deadline := w.now + 15*time.Second; slices.ContainsFunc(w.alive(), unsettled); w.wait(TickEvery) {
		if w.now > deadline {
			w.fail("the replicas never settled")
			return
		}
	}
	if w.split || slices.ContainsFunc(w.alive(), func(r *replica) bool { return r.excused }) {
		w.wait(300 * time.Millisecond) // the journal's lag
	}
	w.split = false
	for _, r := range w.alive() {
		r.excused = false
	}
}

func (w *world) fail(format string, args ...any) {
	if w.violation == nil {
		w.violation = fmt.Errorf("at %v: %s", w.now, fmt.Sprintf(format, args...))
	}
}

// call admits for a key on a replica, if the replica would, and checks the two
// promises of an exact count: no other replica would admit for the key as well,
// and this one knows of every earlier admission.
func (w *world) call(r *replica, key int) {
	if !r.admits(key) {
		return
	}
	for _, other := range w.runs {
		switch {
		case w.split || other == r:
		case other.admits(key):
			w.fail("two owners: %s and %s both admit for %s", r.Address, other.Address, w.keys[key])
		case !other.excused && r.knows(other.run) < w.admissions[key][other.run]:
			w.fail("a stale count: %s admits for %s without all that %s admitted", r.Address, w.keys[key], other.Address)
		}
	}
	r.usage[r.run].upTo++
	w.admissions[key][r.run] = r.usage[r.run].upTo
}

func (w *world) callAll(r *replica) {
	for key := range keyCount {
		w.call(r, key)
	}
}

// commit appends to etcd's history, which reaches each watcher a little later.
func (w *world) commit(e entry) {
	w.log = append(w.log, e)
	for _, r := range w.runs {
		if !r.dead && r.reachesEtcd() {
			r.watchLater()
		}
	}
}

func (w *world) membershipAt(address string) *membership {
	for _, m := range w.members {
		if m.Address == address {
			return m
		}
	}
	return nil
}

func (w *world) putMember(member MemberChanged) {
	w.members = slices.DeleteFunc(w.members, func(m *membership) bool { return m.Address == member.Address })
	w.members = append(w.members, &membership{member, w.now + leaseTTL})
	w.commit(entry{member: &member})
}

// expireLeases starts them afresh while etcd is down, as etcd does when it comes back.
func (w *world) expireLeases() {
	w.members = slices.DeleteFunc(w.members, func(m *membership) bool {
		if w.etcdDown {
			m.expires = w.now + leaseTTL
		} else if w.now > m.expires {
			w.commit(entry{member: &MemberChanged{Member: Member{Address: m.Address}}})
		}
		return w.now > m.expires
	})
}
