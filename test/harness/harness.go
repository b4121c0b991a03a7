// Package harness runs the whole system for a test: real rlsd, etcd and Envoy
// processes and an upstream, on free loopback ports. Everything ends with the
// test, and a failed test shows the end of each process's log.
//
//	etcd := harness.StartEtcd(t, 3)
//	a := harness.StartRlsd(t, harness.RlsdOptions{Etcd: etcd.Endpoints()})
//	b := harness.StartRlsd(t, harness.RlsdOptions{Etcd: etcd.Endpoints()})
//	gateway := harness.StartEnvoy(t, harness.EnvoyConfig(t, harness.StartUpstream(t), a, b))
//	response := gateway.Get(t, "/listings", a.CreateKey(t, "acme"))
//
// Set HARNESS_RACE=1 to build rlsd with the race detector.
package harness

import (
	"testing"
	"time"
)

// patience is generous because tests share a few cores with compilers.
const patience = 60 * time.Second

// WaitFor polls until done reports true, or fails the test. It calls done on
// the test's own goroutine, so done may fail the test too.
func WaitFor(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

// AvoidHourBoundary waits for the next UTC hour if less than need is left of
// this one, so that no hour or day counter resets in the middle of a test.
func AvoidHourBoundary(need time.Duration) { avoidEndOf(time.Hour, need) }

// AvoidMidnight is AvoidHourBoundary for a test that counts only by the day, which then seldom waits.
func AvoidMidnight(need time.Duration) { avoidEndOf(24*time.Hour, need) }

func avoidEndOf(period, need time.Duration) {
	if left := time.Until(time.Now().Truncate(period).Add(period)); left < need {
		time.Sleep(left + time.Second)
	}
}
