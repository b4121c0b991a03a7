package cluster

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
)

func TestAHandoverWaitsForVerdicts(t *testing.T) {
	for _, event := range []string{"join", "leave"} {
		t.Run(event, func(t *testing.T) {
			r := newRig(t)
			nodes := r.startThree()
			giver, accounts := nodes[0], slices.DeleteFunc(names(200), func(account string) bool { return !nodes[0].Owns(account) })
			requests := []counters.Request{daily(nodes[1].owned(), 10, 11)}
			for _, account := range accounts {
				requests = append(requests, daily(account, 10, 10))
			}
			deny := nodes[2].leaveUndecided(requests...)

			// The verdict comes well after the handover has begun, so that one which did not wait would be over.
			var verdict sync.WaitGroup
			defer verdict.Wait()
			verdict.Go(func() {
				for !slices.ContainsFunc(accounts, func(account string) bool { return !giver.Owns(account) }) && t.Context().Err() == nil {
					time.Sleep(time.Millisecond)
				}
				time.Sleep(200 * time.Millisecond)
				deny()
			})
			taker := nodes[1]
			if event == "join" {
				taker = r.start()
			} else {
				require.NoError(t, giver.Leave(t.Context()))
				require.NoError(t, taker.mirror.Sync(t.Context()))
			}
			moved := slices.DeleteFunc(slices.Clone(accounts), giver.Owns)
			require.NotEmpty(t, moved)
			require.Equal(t, each(moved, 0), taker.copyOf(moved...))
		})
	}
}

// The handover waits for the calls' verdicts, so a call that waited for the handover with its charges in place would run out of time.
func TestCallsWithSeveralOwnersPassThroughHandovers(t *testing.T) {
	r := newRig(t)
	r.configure = func(c *Config) { c.PeerTimeout = 5 * time.Minute }
	nodes, accounts := r.startThree(), names(24)
	var admitted atomic.Int64
	var done atomic.Bool
	var flood errgroup.Group
	for i := range 8 {
		caller := nodes[i%2]
		flood.Go(func() error {
			for !done.Load() {
				call := callOf()
				for _, account := range accounts {
					call.Requests = append(call.Requests, daily(account, quota.Unlimited, 1))
				}
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				err := caller.Decide(ctx, call, r.now())
				cancel()
				if err != nil {
					return err
				}
				admitted.Add(1)
			}
			return nil
		})
	}
	for range 3 {
		nodes = append(nodes, r.start())
		require.NoError(t, nodes[len(nodes)-2].Leave(t.Context()))
	}
	done.Store(true)
	require.NoError(t, flood.Wait())
	r.share(nodes...)
	require.Equal(t, each(accounts, admitted.Load()), nodes[0].copyOf(accounts...))
}
