package cluster_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/cluster"
	"example.com/rlsd/test/harness"
)

// startMeasured is a fleet with the default timeouts.
func startMeasured(t *testing.T, s setup) *fleet {
	if !*measure {
		t.Skip("a measurement; run it with -measure on an idle machine")
	}
	s.peerTimeout, s.limits = cluster.DefaultPeerTimeout, perDay(1_000_000)
	return startFleet(t, s)
}

// oneOff gives each call an account of its own, so that a lost hit can be told.
func oneOff(prefix string) func(*rand.Rand) string {
	next := 0
	return func(*rand.Rand) string { next++; return fmt.Sprint(prefix, "-", next) }
}

// waits returns the longest call, and how long after a moment the last slow one ended.
func waits(history []call, after time.Time) (longest, lastSlow time.Duration, failed int) {
	for _, c := range history {
		if c.err != nil {
			failed++
		} else if c.ended.After(after) {
			took := c.ended.Sub(c.began)
			longest = max(longest, took)
			if took > 50*time.Millisecond {
				lastSlow = max(lastSlow, c.ended.Sub(after))
			}
		}
	}
	return longest.Round(time.Millisecond), lastSlow.Round(time.Millisecond), failed
}

func TestMeasureKill(t *testing.T) {
	f := startMeasured(t, setup{})
	victim := f.replicas[0]
	for run := range 5 {
		victim.serving.Store(false) // so that every call is one that the others answer
		load := f.startTraffic(time.Millisecond, oneOff(fmt.Sprint(run)))
		load.flow(500 + rand.IntN(100))
		killed := time.Now()
		victim.kill()
		load.flow(300)
		load.stop()
		f.settle()
		lost, twice, oldest := 0, 0, time.Duration(0)
		for _, c := range load.history {
			switch f.replicas[1].usage(t, c.account).GetUsed().GetDay() {
			case 0:
				lost, oldest = lost+1, max(oldest, killed.Sub(c.ended))
			case 2:
				twice++
			}
		}
		longest, _, failed := waits(load.history, killed)
		t.Logf("longest call %v, %d failed; %d hits forgotten, the oldest from %v before; %d counted twice",
			longest, failed, lost, oldest.Round(time.Millisecond), twice)
		f.start(victim)
		f.settle()
	}
}

func TestMeasureFreeze(t *testing.T) {
	f := startMeasured(t, setup{})
	victim := f.replicas[0]
	for run := range 5 {
		victim.serving.Store(false)
		load := f.startTraffic(time.Millisecond, oneOff(fmt.Sprint(run)))
		load.flow(300 + rand.IntN(100))
		frozen := time.Now()
		victim.freeze(t)
		load.flow(1000)
		load.stop()
		longest, lastSlow, failed := waits(load.history, frozen)
		t.Logf("longest call %v, %d failed; no call waited after %v", longest, failed, lastSlow)
		victim.thaw(t)
		f.settle()
	}
}

func TestMeasureHandover(t *testing.T) {
	f := startMeasured(t, setup{})
	for _, r := range f.replicas {
		load := f.startTraffic(time.Millisecond, oneOff(r.Address))
		load.flow(300)
		began := time.Now()
		f.stop(r)
		stopped := time.Now()
		f.start(r)
		started := time.Now()
		load.flow(300)
		load.stop()
		longest, _, failed := waits(load.history, began)
		t.Logf("exit %v after the drain, ready %v after the launch; longest call %v, %d failed",
			stopped.Sub(began).Round(time.Millisecond), started.Sub(stopped).Round(time.Millisecond), longest, failed)
	}
	f.etcd.Kill()
	began := time.Now()
	code := f.replicas[0].Stop(t)
	t.Logf("with etcd down: exit code %d, %v after the drain", code, time.Since(began).Round(time.Millisecond))
}

func TestMeasureLosingEtcdAlone(t *testing.T) {
	f := startMeasured(t, setup{proxied: true})
	for _, r := range f.replicas {
		time.Sleep(5 * time.Second) // the others must have had etcd for a while
		began := time.Now()
		r.etcdLink.Set(harness.Stalled)
		f.waitPassedOver(r)
		t.Logf("forwarding after %v", time.Since(began).Round(time.Millisecond))
		r.etcdLink.Set(harness.Healthy)
		f.settle()
	}
}

func TestMeasureOutage(t *testing.T) {
	f := startMeasured(t, setup{})
	r := f.replicas[0]
	report := func(state string, span time.Duration) {
		cpu, writes, lines := r.Metric(t, "process_cpu_seconds_total"), r.Metric(t, "rlsd_journal_writes_total"), logLines(r)
		time.Sleep(span)
		t.Logf("%s, %v: %.1f%% of a core, %.1f journal writes a second, %d log lines", state, span,
			100*(r.Metric(t, "process_cpu_seconds_total")-cpu)/span.Seconds(),
			(r.Metric(t, "rlsd_journal_writes_total")-writes)/span.Seconds(), logLines(r)-lines)
	}
	report("idle", 5*time.Second)
	load := f.startTraffic(time.Millisecond, skewed(names("account", 1000)))
	report("under load", 10*time.Second)
	f.etcd.Kill()
	report("under load with no etcd", 30*time.Second)
	f.etcd.Start(t)
	back := time.Now()
	f.settle()
	t.Logf("everything written and read %v after etcd was back", time.Since(back).Round(time.Millisecond))
	history := load.finish()
	require.NoError(t, promise{limit: 1_000_000}.check(history))
	t.Logf("%d calls, linearizable", len(history))
}

func TestMeasureAFrozenEtcdMember(t *testing.T) {
	f := startMeasured(t, setup{etcdMembers: 3})
	load := f.startTraffic(2*time.Millisecond, skewed(names("account", 1000)))
	for _, member := range f.etcd.Members {
		time.Sleep(5 * time.Second)
		member.Freeze(t)
		frozen := time.Now()
		time.Sleep(20 * time.Second)
		member.Thaw(t)
		f.settle()
		standbys := 0
		for _, r := range f.replicas {
			standbys += strings.Count(r.Logs(), "forwarding to them")
		}
		t.Logf("%v from the freeze to full health; %d standbys so far", time.Since(frozen).Round(time.Second), standbys)
	}
	history := load.finish()
	t.Logf("%d calls, linearizable: %v", len(history), promise{limit: 1_000_000}.check(history) == nil)
}

func TestMeasurePropagation(t *testing.T) {
	f := startMeasured(t, setup{etcdMembers: 3})
	load := f.startTraffic(time.Millisecond, oneOff("other"))
	defer load.stop()
	var delays []time.Duration
	for _, account := range names("customer", 200) {
		f.replicas[0].addContract(t, account, perDay(0))
		written := time.Now()
		for f.replicas[1].Hit(t, account) || f.replicas[2].Hit(t, account) {
		}
		delays = append(delays, time.Since(written).Round(100*time.Microsecond))
	}
	slices.Sort(delays)
	t.Logf("enforced by both other replicas after: median %v, most %v", delays[len(delays)/2], slices.Max(delays))
}
