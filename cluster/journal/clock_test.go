package journal

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/clock"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/test/harness"
)

// startWrong starts a node whose wall clock is ahead by the seconds in wrongBy.
func (r *rig) startWrong(wrongBy *atomic.Int64) *node {
	n, started := r.newNode(), r.now()
	n.config.Now = func() time.Time { return r.now().Add(time.Duration(wrongBy.Load()) * time.Second) }
	n.config.Counters.Clock = clock.New(n.config.Now, func() time.Duration { return r.now().Sub(started) })
	return r.follow(n)
}

func TestAStartWithAWrongClockBeforeAnyUsageVouchesForNothingNew(t *testing.T) {
	r := newRig(t)
	r.start().stop()
	var wrongBy atomic.Int64
	wrongBy.Store(40 * day)
	require.Equal(t, r.now().Add(-clock.Tolerance), r.startWrong(&wrongBy).config.Counters.Clock.Horizon())
}

func TestAWrongClockAtTheFirstStartMisleadsNoOtherReplica(t *testing.T) {
	r := newRig(t)
	var wrongBy atomic.Int64
	wrongBy.Store(40 * day)
	r.startWrong(&wrongBy)
	require.Equal(t, r.now(), r.startWrong(new(atomic.Int64)).config.Counters.Clock.Now())
}

func TestUsageFromAClockThatWasAheadHasOneDayEverywhere(t *testing.T) {
	r := newRig(t)
	var wrongBy atomic.Int64
	wrong, right := r.startWrong(&wrongBy), r.start()
	wrong.take("acme", counters.Charge, 5)
	r.share(wrong, right)

	wrongBy.Store(day)
	late := request("acme", counters.Charge, 2)
	require.True(t, wrong.Table().Decide(&late, wrong.config.Now().Unix()).Allowed)
	r.share(wrong, right)
	wrongBy.Store(0)

	ctx, cancel := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	watching.Go(func() { wrong.watchClock(ctx) })
	harness.WaitFor(t, "the usage to leave tomorrow", func() bool { return len(wrong.Ledger().Days()) == 1 })
	cancel()
	watching.Wait()
	right.foldIfDue()
	r.requireHistory([]string{"Jan 1 acme {7 0 0}"}, wrong, right)

	// By now the wrong date has come, so only the snapshot can tell that it was wrong.
	r.second.Add(day)
	r.requireHistory([]string{"Jan 1 acme {7 0 0}"}, wrong, right)
}

func TestAFoldByAClockThatWasAheadDoesNotPutOffTheNext(t *testing.T) {
	r := newRig(t)
	n := r.start()
	n.take("acme", counters.Charge, 1)
	r.share(n)
	n.folds.succeeded = r.now().AddDate(0, 0, 40)
	due, err := n.foldIsDue(t.Context(), r.now())
	require.NoError(t, err)
	require.True(t, due)
}

func TestAStopVouchesForTheIdleTimeBeforeIt(t *testing.T) {
	r := newRig(t)
	var wrongBy atomic.Int64
	n, used := r.startWrong(&wrongBy), r.now()
	n.take("acme", counters.Charge, 1)
	r.share(n)
	r.second.Add(day / 2)
	require.NoError(t, n.FlushLast(t.Context()))

	wrongBy.Store(40 * day)
	require.Equal(t, r.now(), r.startWrong(&wrongBy).config.Counters.Clock.Now())
	wrongBy.Store(-40 * day)
	require.Equal(t, used, r.startWrong(&wrongBy).config.Counters.Clock.Now())
}
