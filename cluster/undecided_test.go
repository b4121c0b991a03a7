package cluster

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
)

func daily(account string, limit, cost int64) counters.Request {
	return counters.Request{Key: account, Limits: quota.Limits{{Meter: quota.Requests, Window: quota.Day, Amount: limit}}, Cost: cost}
}

// leaveUndecided has the owners charge a call, and returns a function that gives them the verdict.
func (n *node) leaveUndecided(requests ...counters.Request) (conclude func()) {
	call := &counters.Call{Requests: requests, Decisions: make([]counters.Decision, len(requests))}
	r := n.newRound(n.rig.t.Context(), len(requests))
	r.add(call, false, n.rig.second.Load())
	r.await()
	return r.finish
}

func TestUndecidedCharges(t *testing.T) {
	r := newRig(t)
	var thresholds atomic.Int64
	r.configure = func(c *Config) {
		c.OnThreshold = func(threshold counters.Threshold) {
			if !threshold.CutOff {
				thresholds.Add(1)
			}
		}
	}
	nodes := r.startThree()
	first, second := nodes[0].owned(), nodes[1].owned()
	nextDay := func() { r.second.Add(quota.DaySeconds) }

	t.Run("of a flood of denied calls deny nobody else, and reach no threshold", func(t *testing.T) {
		require.NoError(t, nodes[0].Decide(t.Context(), callOf(daily(first, 1000, 500)), r.now()))
		var done atomic.Bool
		var flood errgroup.Group
		for i := range 12 {
			flood.Go(func() error {
				for !done.Load() {
					call := callOf(daily(first, 1000, 100*int64(1+i%5)), daily(second, 10, 100))
					if err := nodes[i%3].Decide(t.Context(), call, r.now()); err != nil || !call.Denied {
						t.Error("a call of the flood was not denied:", err)
					}
				}
				return nil
			})
		}
		for i := range 100 {
			call := callOf(daily(first, 1000, 1), daily(nodes[2].owned(), 1000, 1))
			if i%10 == 0 {
				call.Requests[0].Kind, call.Requests[0].Cost = counters.Look, 400 // it fits only while no charge of the flood is there
			}
			require.NoError(t, nodes[i%3].Decide(t.Context(), call, r.now()))
			require.False(t, call.Denied, i)
		}
		done.Store(true)
		require.NoError(t, flood.Wait())
		require.Equal(t, []int64{590}, nodes[0].copyOf(first))
		for _, threshold := range nodes[0].Table().DrainThresholds(nil) {
			require.True(t, threshold.CutOff, "the costliest calls do not fit what is really used, but no share was reached")
		}
		require.Zero(t, thresholds.Load())
	})

	t.Run("reach their thresholds once they are kept", func(t *testing.T) {
		nextDay()
		conclude := nodes[2].leaveUndecided(daily(first, 1000, 1000), daily(second, quota.Unlimited, 1))
		require.Empty(t, nodes[0].Table().DrainThresholds(nil))
		conclude()
		require.Eventually(t, func() bool { return thresholds.Load() == 2 }, time.Minute, 10*time.Millisecond)
	})

	t.Run("of calls that each need what the other holds let exactly one pass", func(t *testing.T) {
		for range 40 {
			nextDay()
			var admitted atomic.Int64
			var calls errgroup.Group
			for i := range 6 {
				calls.Go(func() error {
					// Each of two replicas charges its own counter before the other's.
					call := callOf(daily(first, 10, 10), daily(second, 10, 10))
					err := nodes[i%3].Decide(t.Context(), call, r.now())
					if !call.Denied {
						admitted.Add(1)
					} else if max(call.Decisions[0].Wait, call.Decisions[1].Wait) == 1 {
						t.Error("a call waited until it ran out of time")
					}
					return err
				})
			}
			require.NoError(t, calls.Wait())
			require.EqualValues(t, 1, admitted.Load())
		}
	})

	t.Run("that outlast a call deny it for a second", func(t *testing.T) {
		nextDay()
		defer nodes[2].leaveUndecided(daily(first, 10, 10), daily(second, 10, 11))()
		inShadow := daily(first, 10, 1)
		inShadow.Mode = counters.Shadow
		other := nodes[2].owned()
		calls := []*counters.Call{callOf(daily(first, 10, 1)), callOf(daily(first, 10, 1), daily(other, 10, 1)), callOf(inShadow, daily(other, 10, 2))}
		ctx, cancel := context.WithTimeout(t.Context(), 8*time.Second)
		defer cancel()
		nodes[1].DecideBatch(ctx, calls, r.now())
		for i, call := range calls {
			require.NoError(t, call.Err)
			require.Equal(t, i < 2, call.Denied)
			require.Equal(t, []any{false, false, int64(1)}, []any{call.Decisions[0].Allowed, call.Decisions[0].Blocked, call.Decisions[0].Wait})
		}
		require.Equal(t, []int64{2}, nodes[2].copyOf(other))
	})

	t.Run("do not make a waiting call repeat its refund", func(t *testing.T) {
		nextDay()
		nodes[1].take(second, counters.Charge, 5)
		conclude := nodes[2].leaveUndecided(daily(first, 10, 10), daily(nodes[2].owned(), 10, 11))
		go func() {
			for nodes[0].waitlist.waiting.Load() == 0 {
				time.Sleep(time.Millisecond)
			}
			conclude()
		}()
		call := callOf(request(second, counters.Refund, 2), daily(first, 10, 1))
		require.NoError(t, nodes[2].Decide(t.Context(), call, r.now()))
		require.False(t, call.Denied)
		require.Equal(t, []int64{1, 3}, append(nodes[0].copyOf(first), nodes[1].copyOf(second)...))
	})
}
