package pace

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestWorkRestsOnlyWhileCallsAreDecided(t *testing.T) {
	for _, c := range []struct {
		callsPerSecond float64
		work, want     time.Duration
	}{
		{0, 3 * time.Second, 3 * time.Second},
		{100, 3 * time.Second, 3 * time.Second},
		{10_000, 3 * time.Second, 17500 * time.Millisecond},
		{10_000, 10 * time.Second, 44000 * time.Millisecond},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			pacer := NewLoad(func() uint64 { return uint64(c.callsPerSecond * time.Since(start).Seconds()) }).Pacer()
			for range c.work / (100 * time.Microsecond) {
				time.Sleep(100 * time.Microsecond) // This stands for the work.
				pacer.Step()
			}
			require.InEpsilon(t, c.want, time.Since(start), 0.02)
		})
	}
}

func TestWorkOnABusyReplicaIsPacedFromItsStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		load := NewLoad(func() uint64 { return uint64(time.Since(start).Milliseconds()) })
		time.Sleep(time.Minute)
		require.True(t, load.Pacer().Busy())
		require.True(t, load.Pacer().Busy())
	})
}
