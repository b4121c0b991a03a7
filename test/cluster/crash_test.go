package cluster_test

import (
	"context"
	"testing"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"example.com/rlsd/test/harness"
)

func TestSpentAccountsStaySpentAfterKill(t *testing.T) {
	t.Parallel()
	// With this timeout, a call that waited for the dead owner would fail the test.
	f := startFleet(t, setup{limits: perDay(10), peerTimeout: time.Hour})
	spent, started := names("spent", 30), names("started", 30)
	f.requireAdmitted(spent, 10, 10)
	f.requireAdmitted(started, 4, 4)
	f.settle()
	for i, victim := range f.replicas[:2] {
		victim.kill()
		f.requireAdmitted(spent, 2, 0)
		f.requireAdmitted(started, 1, 1)
		f.settle()
		require.Len(t, f.serving(), 2-i)
	}
	f.start(f.replicas[:2]...)
	f.requireAdmitted(spent, 3, 0)
	f.requireAdmitted(started, 10, 4)
}

func TestCallsForAFrozenOwnerAreAnsweredWithinTheirDeadline(t *testing.T) {
	t.Parallel()
	f := startFleet(t, setup{limits: perDay(2), peerTimeout: time.Hour})
	accounts := names("account", 30)
	f.requireAdmitted(accounts, 1, 1)
	f.settle()
	f.replicas[0].freeze(t)

	var calls errgroup.Group
	for _, account := range accounts {
		calls.Go(func() error {
			ctx, cancel := context.WithTimeout(t.Context(), 12*time.Second)
			defer cancel()
			response, err := f.replicas[1].RateLimit().ShouldRateLimit(ctx, harness.Request(account))
			if err == nil && (response.GetOverallCode() != rlsv3.RateLimitResponse_OK || response.GetStatuses()[0].GetLimitRemaining() != 0) {
				t.Errorf("%s did not get the last of its two: %v", account, response)
			}
			return err
		})
	}
	require.NoError(t, calls.Wait())
	require.Positive(t, f.total("rlsd_ownerless_decisions_total"))
}

func TestAnOwnerCatchesUpOnWakingBeforeItAdmits(t *testing.T) {
	for name, loseLease := range map[string]bool{"in time for its lease": false, "after its lease ran out": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t, setup{limits: perDay(10), peerTimeout: brisk})
			accounts, sleeper := names("account", 30), f.replicas[0]
			f.requireAdmitted(accounts, 4, 4)
			f.settle()
			sleeper.freeze(t)
			f.waitPassedOver(sleeper)
			harness.WaitFor(t, "the lease to run out", func() bool { return !loseLease || f.replicas[1].stateOf(t, sleeper) == "" })
			f.requireAdmitted(accounts, 5, 5)
			require.Zero(t, f.total("rlsd_ownerless_decisions_total"), "no call waits once it is passed over")

			// These wait in its socket, and are the first thing that it sees.
			history := make([]call, 2*len(accounts))
			var waiting errgroup.Group
			for i := range history {
				waiting.Go(func() error {
					history[i] = sleeper.ask(accounts[i/2])
					return history[i].err
				})
			}
			time.Sleep(50 * time.Millisecond)
			sleeper.thaw(t)
			require.NoError(t, waiting.Wait())
			for account, calls := range byAccount(history) {
				require.NotEqual(t, calls[0].admitted, calls[1].admitted, "%s had exactly one left", account)
			}
			f.settle()
			f.requireAdmitted(accounts, 3, 0)
		})
	}
}

func TestAnOwnerCutOffFromItsPeersStillSharesTheJournal(t *testing.T) {
	t.Parallel()
	f := startFleet(t, setup{limits: perDay(10), peerTimeout: brisk, proxied: true})
	accounts := names("account", 30)
	for _, r := range f.replicas {
		r.peerLink.Set(harness.Stalled)
	}
	for _, r := range f.replicas {
		f.waitPassedOver(r)
	}
	// Each now admits for every account, and knows what the others did a journal's lag ago.
	for i, r := range f.replicas {
		for _, account := range accounts {
			for hit := range 4 {
				require.Equal(t, 4*i+hit < 10, r.Hit(t, account), account)
			}
		}
		f.waitFresh(f.replicas, "rlsd_journal_unwritten_seconds")
		f.waitFresh(f.replicas, "rlsd_journal_lag_seconds")
	}
	for _, r := range f.replicas {
		r.peerLink.Set(harness.Healthy)
	}
	f.settle()
	f.requireAdmitted(names("later", 30), 12, 10)
}

func TestAResetConnectionMovesNoAccount(t *testing.T) {
	t.Parallel()
	f := startFleet(t, setup{limits: perDay(10), proxied: true})
	f.replicas[0].peerLink.Reset()
	f.requireAdmitted(names("account", 30), 11, 10)
	for _, r := range f.replicas {
		require.NotContains(t, r.Logs(), "passing over")
	}
}
