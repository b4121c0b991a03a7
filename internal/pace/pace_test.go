package pace

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestWorkRestsOnlyWhileCallsAreDecided(t *testing.T) {
	for callsPerSecond, want := range map[float64]time.Duration{0: 10 * time.Second, 100: 10 * time.Second, 10_000: 30 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			pacer := New(func() uint64 { return uint64(callsPerSecond * time.Since(start).Seconds()) })
			for range 100_000 {
				time.Sleep(100 * time.Microsecond) // This stands for the work.
				pacer.Step()
			}
			require.InEpsilon(t, want, time.Since(start), 0.02)
		})
	}
}
