package ownership

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	firstSeed = flag.Uint64("seed", 1, "seed of the first simulated history")
	histories = flag.Uint64("histories", 2000, "how many histories to simulate")
)

// episodes are the events in docs/failures.md that can move ownership. Each leaves the replicas to settle.
func (w *world) episodes() map[string]func(victim, other *replica) {
	pause := func(most time.Duration) { w.wait(w.upTo(most)) }
	join := func() { w.start(fmt.Sprint("r", len(w.runs))) }
	gone := func(r *replica) {
		for deadline := w.now + 5*time.Second; !r.dead && w.now < deadline; {
			w.wait(TickEvery)
		}
	}
	wrongClock := func(r *replica) {
		r.clockError = (2*ClockTolerance + w.upTo(1000*time.Hour)) * time.Duration(1-2*w.random.IntN(2))
		w.wait(2 * time.Second)
		if r.machine.View().Role != Standby {
			w.fail("%s is %v with a wrong clock", r.Address, r.machine.View().Role)
		}
		r.clockError = 0
	}
	return map[string]func(victim, other *replica){
		"two join":  func(_, _ *replica) { join(); pause(100 * time.Millisecond); join() },
		"two leave": func(victim, other *replica) { victim.stop(); pause(100 * time.Millisecond); other.stop() },
		"restart":   func(victim, _ *replica) { victim.stop(); gone(victim); w.start(victim.Address) },
		"one joins as one leaves": func(victim, _ *replica) {
			w.after(w.upTo(200*time.Millisecond), victim, victim.stop)
			pause(200 * time.Millisecond)
			join()
			gone(victim)
		},
		"kill": func(victim, _ *replica) {
			victim.dead, victim.excused = true, true
			pause(time.Second)
			w.start(victim.Address)
		},
		"freeze": func(victim, _ *replica) { victim.frozen = true; pause(time.Second); victim.thaw() },
		"freeze again while claiming": func(victim, _ *replica) {
			victim.frozen, victim.freezeAs = true, Claiming
			w.wait(peerTimeout + 3*TickEvery)
			victim.thaw()
			w.wait(peerTimeout)
			pause(time.Second)
			victim.freezeAs = Starting
			victim.thaw()
		},
		"freeze past the lease": func(victim, _ *replica) { victim.frozen = true; w.wait(leaseTTL + time.Second); victim.thaw() },
		"etcd outage":           func(_, _ *replica) { w.etcdDown = true; pause(3 * time.Second); w.etcdDown = false },
		"one leaves during an etcd outage": func(victim, _ *replica) {
			w.etcdDown = true
			pause(2 * time.Second)
			victim.stop()
			pause(2 * time.Second)
			w.etcdDown = false
		},
		"every lease runs out": func(_, _ *replica) {
			for _, r := range w.alive() {
				r.cutFromEtcd = true
			}
			w.wait(leaseTTL + TickEvery)
			for _, r := range w.alive() {
				pause(100 * time.Millisecond)
				r.cutFromEtcd = false
			}
		},
		"one loses etcd": func(victim, _ *replica) {
			victim.cutFromEtcd = true
			pause(3 * time.Second)
			victim.cutFromEtcd = false
		},
		"two lose etcd": func(victim, other *replica) {
			victim.cutFromEtcd, other.cutFromEtcd = true, true
			pause(2 * time.Second)
			victim.cutFromEtcd, other.cutFromEtcd = false, false
		},
		"wrong clock": func(victim, _ *replica) { wrongClock(victim) },
		"restart with a wrong clock": func(victim, _ *replica) {
			victim.stop()
			gone(victim)
			wrongClock(w.start(victim.Address))
		},
		"partition": func(victim, _ *replica) {
			victim.cutFromPeers, w.split = true, true
			pause(time.Second)
			victim.cutFromPeers = false
			w.wait(3 * TickEvery)
		},
	}
}

// simulate starts 3 to 9 replicas at once, takes them through a few episodes, and returns the first broken promise.
func simulate(seed uint64, defect defect) error {
	w := newWorld(seed, defect)
	lossRate := []float64{0, 0.2}[w.random.IntN(2)]
	w.lossRate = lossRate
	for i := range 3 + w.random.IntN(7) {
		w.start(fmt.Sprint("r", i)).etcdSince = -time.Minute
	}
	w.settle()
	episodes := w.episodes()
	var names, story []string
	for name := range episodes {
		names = append(names, name)
	}
	slices.Sort(names)
	for len(story) < 2 && w.violation == nil {
		alive, name := w.alive(), names[w.random.IntN(len(names))]
		if len(alive) > 7 && name == "two join" || len(alive) < 5 && strings.Contains(name, "leave") {
			continue
		}
		// Lost pings and a short freeze can add up to the peer timeout. That is a partition, and not exact.
		w.lossRate = lossRate
		if name == "freeze" {
			w.lossRate = 0
			w.wait(TickEvery)
		}
		order := w.random.Perm(len(alive))
		story = append(story, fmt.Sprintf("%s (%s, %s) at %v", name, alive[order[0]].Address, alive[order[1]].Address, w.now))
		episodes[name](alive[order[0]], alive[order[1]])
		w.settle()
	}
	if w.violation != nil {
		return fmt.Errorf("seed %d, after %s: %w", seed, strings.Join(story, "; "), w.violation)
	}
	return nil
}

func TestNoKeyEverHasTwoOwnersOrAStaleOne(t *testing.T) {
	for i := range *histories {
		require.NoError(t, simulate(*firstSeed+i, ""))
	}
}

func TestTheSimulationCatchesABrokenHandover(t *testing.T) {
	for defect, want := range map[defect]string{
		skipClaims: "two owners", admitAfterFreeze: "two owners",
		grantUnflushed: "a stale count", leaveUnflushed: "a stale count", handOffNothing: "a stale count",
	} {
		caught := false
		for seed := uint64(1); seed <= 200 && !caught; seed++ {
			err := simulate(seed, defect)
			caught = err != nil && strings.Contains(err.Error(), want)
		}
		require.True(t, caught, defect)
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := range uint64(20) {
		require.Equal(t, fmt.Sprint(simulate(seed, grantUnflushed)), fmt.Sprint(simulate(seed, grantUnflushed)))
	}
}
