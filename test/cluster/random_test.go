package cluster_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

// storm is one run of random faults.
type storm struct {
	*fleet
	load    *traffic
	random  *rand.Rand
	promise promise
}

// TestRandomFaults strikes under load, a round at a time, each with accounts of its own.
func TestRandomFaults(t *testing.T) {
	t.Parallel()
	const limit = 25
	// With so small a quota, snapshots are taken every few seconds.
	f := startFleet(t, setup{limits: perDay(limit), peerTimeout: brisk, proxied: true, etcdQuota: 8 << 20})
	s := &storm{fleet: f, load: f.startLoad(), random: rand.New(rand.NewPCG(*seed, 1)), promise: promise{limit: limit, lag: *journalLag}}
	faults := []struct {
		name   string
		strike func(victim, other *replica)
	}{
		{"restart", s.restart}, {"swap", s.swap}, {"etcd outage", s.etcdOutage}, {"kill", s.crash},
		{"freeze", s.freeze}, {"etcd link", s.breakEtcdLink}, {"peer link", s.breakPeerLink},
	}
	for round := range cmp.Or(*rounds, len(faults)) {
		if round%len(faults) == 0 {
			s.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		}
		fault, order := faults[round%len(faults)], s.random.Perm(len(f.replicas))
		t.Logf("%s round %d: %s of %s", time.Now().UTC().Format("15:04:05.000"), round, fault.name, f.replicas[order[0]].advertised)
		s.load.turnTo(skewed(names(fmt.Sprint("round", round), 24)))
		s.flow()
		fault.strike(f.replicas[order[0]], f.replicas[order[1]])
		f.settle()
		s.flow()
	}

	history := s.load.finish()
	require.NoError(t, s.promise.check(history))
	require.Positive(t, countKeys(t, f.etcd.Client(t), "/rlsd/snapshots/"))
	exact, accounts := 0, byAccount(history)
	for _, calls := range accounts {
		if !s.promise.metLapse(calls) {
			exact++
			require.False(t, slices.ContainsFunc(calls, func(c call) bool { return c.err != nil }), describe(calls))
		}
	}
	t.Logf("seed %d: %d calls; %d accounts linearizable, %d within the bounds", *seed, len(history), exact, len(accounts)-exact)
}

func (s *storm) flow() { s.load.flow(10 + s.random.IntN(60)) }

func (s *storm) brokenLink() harness.LinkState {
	return []harness.LinkState{harness.Cut, harness.Stalled, harness.Deaf}[s.random.IntN(3)]
}

func (s *storm) restart(victim, _ *replica) {
	s.stop(victim)
	s.flow()
	s.start(victim)
}

// swap makes a replica leave while another joins, and then two join at once.
func (s *storm) swap(victim, other *replica) {
	s.stop(victim)
	victim.Launch(s.t)
	time.Sleep(time.Duration(s.random.IntN(100)) * time.Millisecond)
	s.stop(other)
	s.start(other)
	victim.WaitReady(s.t)
	victim.serving.Store(true)
}

func (s *storm) etcdOutage(_, _ *replica) {
	s.setEtcdLinks(s.brokenLink())
	s.load.flow(100 + s.random.IntN(500))
	s.setEtcdLinks(harness.Healthy)
}

func (s *storm) breakEtcdLink(victim, _ *replica) {
	victim.etcdLink.Set(s.brokenLink())
	s.waitPassedOver(victim)
	s.flow()
	victim.etcdLink.Set(harness.Healthy)
}

// lapse notes the moments that the bounds depend on.
func (s *storm) lapse(victim *replica, l lapse, strike, mend func()) {
	l.settled = time.Now()
	s.settle()
	l.began = time.Now()
	strike()
	l.silenced = time.Now()
	s.waitPassedOver(victim)
	l.noticed = time.Now()
	s.flow()
	mend()
	s.settle()
	l.recovered = time.Now()
	s.promise.lapses = append(s.promise.lapses, l)
}

func (s *storm) crash(victim, _ *replica) {
	s.lapse(victim, lapse{fatal: true, repeats: 1}, victim.kill, func() { s.start(victim) })
}

func (s *storm) freeze(victim, _ *replica) {
	s.lapse(victim, lapse{repeats: 1}, func() { victim.freeze(s.t) }, func() { victim.thaw(s.t) })
}

func (s *storm) breakPeerLink(victim, _ *replica) {
	// An owner whose answers are lost charges a call for each peer that tries it.
	s.lapse(victim, lapse{repeats: len(s.replicas)},
		func() { victim.peerLink.Set(s.brokenLink()) }, func() { victim.peerLink.Set(harness.Healthy) })
}
