package cluster

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/test/harness"
)

func TestKeysOutliveARollingRestart(t *testing.T) {
	r := newRig(t)
	nodes, accounts := r.startThree(), names(100)
	nodes[0].chargeEach(accounts, 5)
	sendAll := func(n *node) {
		var calls []*counters.Call
		for i, account := range accounts {
			refund, late := request(account, counters.Refund, 1), request(account, counters.ChargeLate, 3)
			refund.Once, late.Once = r.once(2*i+1), r.once(2*i+2)
			calls = append(calls, callOf(refund), callOf(late))
		}
		n.DecideBatch(t.Context(), calls, r.now())
		for _, call := range calls {
			require.NoError(t, call.Err)
		}
	}
	sendAll(nodes[0])
	for i, n := range nodes {
		require.NoError(t, n.Leave(t.Context()))
		n.crash()
		sendAll(nodes[(i+1)%3])
		nodes[i] = r.start()
		sendAll(nodes[i])
	}
	r.share(nodes...)
	require.Equal(t, each(accounts, 5-1+3), r.stored(accounts...))
}

func TestAKeyedCallThatRunsOutOfTimeKeepsItsDeadlineAndItsKey(t *testing.T) {
	r := newRig(t)
	nodes := r.startThree()
	slow, quick, entry := nodes[0].owned(), nodes[1].owned(), nodes[2]
	keyed := func(id int, kind counters.Kind, cost int64) *counters.Call {
		call := callOf(request(slow, kind, cost), request(quick, kind, cost))
		call.Requests[0].Once, call.Requests[1].Once = r.once(id), r.once(id)
		return call
	}
	release := nodes[0].holdCalls()
	ctx, cancel := context.WithTimeout(t.Context(), 400*time.Millisecond)
	defer cancel()
	batch := []*counters.Call{keyed(1, counters.ChargeLate, 3), keyed(2, counters.Charge, 1)}
	began := time.Now()
	entry.DecideBatch(ctx, batch, r.now())
	require.Less(t, time.Since(began), longestWait)
	require.ErrorIs(t, batch[0].Err, counters.ErrOverloaded)
	require.Error(t, batch[1].Err)

	release()
	used := func() []int64 { return append(nodes[0].copyOf(slow), nodes[1].copyOf(quick)...) }
	harness.WaitFor(t, "the late cost, which no gateway has repeated", func() bool { return used()[0] == 3 && used()[1] == 3 })
	for range 2 {
		require.NoError(t, entry.Decide(t.Context(), keyed(1, counters.ChargeLate, 3), r.now()))
		require.NoError(t, entry.Decide(t.Context(), keyed(2, counters.Charge, 1), r.now()))
		require.Equal(t, []int64{4, 4}, used())
	}
}
