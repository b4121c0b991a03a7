package wait

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSleepEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		start := time.Now()
		require.True(t, Sleep(ctx, time.Minute))
		require.False(t, Sleep(ctx, time.Minute))
		require.Equal(t, 90*time.Second, time.Since(start))
	})
}

func TestEveryRunsAtOnceAndThenOnItsBeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 5500*time.Millisecond)
		defer cancel()
		start := time.Now()
		var runs []time.Duration
		Every(ctx, 2*time.Second, func() {
			runs = append(runs, time.Since(start))
			time.Sleep(time.Second)
		})
		require.Equal(t, []time.Duration{0, 2 * time.Second, 4 * time.Second}, runs)
	})
}

func TestWakeLeavesOneSignal(t *testing.T) {
	signal := make(chan struct{}, 1)
	Wake(signal)
	Wake(signal)
	require.Len(t, signal, 1)
}
