package server

import (
	"context"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
)

// occupy takes all the room that there is without waiting.
func occupy(t *testing.T, s *shedder) (passes []pass) {
	for range 2 * busyLoad {
		p, err := s.enter(t.Context(), 0)
		require.NoError(t, err)
		passes = append(passes, p)
	}
	return passes
}

func TestABusyReplicaLetsCallsWaitWhileTheirDeadlineAllows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShedder()
		passes := occupy(t, s)
		waited := func(deadline time.Duration) (time.Duration, error) {
			ctx, cancel := context.WithTimeout(t.Context(), deadline)
			defer cancel()
			began := time.Now()
			p, err := s.enter(ctx, 0)
			if err == nil {
				s.leave(p)
			}
			return time.Since(began), err
		}
		for deadline, want := range map[time.Duration]time.Duration{20 * time.Millisecond: 10 * time.Millisecond, time.Hour: maxWait} {
			wait, err := waited(deadline)
			require.ErrorIs(t, err, errBusy)
			require.Equal(t, want, wait)
		}

		time.AfterFunc(time.Millisecond, func() {
			for _, p := range passes {
				s.leave(p)
			}
		})
		wait, err := waited(time.Second)
		require.NoError(t, err)
		require.Equal(t, time.Millisecond, wait)
		synctest.Wait()
		require.Zero(t, s.load.Load())
	})
}

func TestACallThatNobodyWaitsForIsNotDecided(t *testing.T) {
	s := newShedder()
	late, cancel := context.WithDeadline(t.Context(), time.Now())
	defer cancel()
	_, err := s.enter(late, 0)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	abandoned, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = s.enter(abandoned, 0)
	require.ErrorIs(t, err, context.Canceled)
	require.Zero(t, s.load.Load())
}

func TestGoroutinesCountAsLoadOnlyWhileTheyWaitToRun(t *testing.T) {
	s := newShedder()
	var parked, done sync.WaitGroup
	var stop atomic.Bool
	wake := make(chan struct{})
	parked.Add(2 * maxLoad)
	for range 2 * maxLoad {
		done.Go(func() {
			parked.Done()
			for <-wake; !stop.Load(); {
				runtime.Gosched()
			}
		})
	}
	parked.Wait()
	require.False(t, s.full())
	close(wake)
	full := s.full()
	stop.Store(true)
	done.Wait()
	require.True(t, full)
}

func TestLargeRequestsFillTheLineSooner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShedder()
		occupy(t, s)
		for range maxLoad / (MaxRequestBytes >> 10) {
			go func() { _, _ = s.enter(t.Context(), MaxRequestBytes) }()
			synctest.Wait()
		}
		began := time.Now()
		_, err := s.enter(t.Context(), MaxRequestBytes)
		require.ErrorIs(t, err, errBusy)
		require.Zero(t, time.Since(began))
	})
}

func TestAFullReplicaRefusesUncountedAndStaysHealthy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t)
		s.shedder.load.Add(maxLoad)
		began := time.Now()
		require.Equal(t, http.StatusServiceUnavailable, s.request("POST /json", acmeJSON).Code)
		require.Zero(t, time.Since(began))
		require.Equal(t, each(codes.ResourceExhausted), s.callEach(t.Context()))
		require.Equal(t, "SERVING", s.healthStatus())
		require.Zero(t, s.Used("acme"))
		require.Equal(t, 4, s.Metric(t, "rlsd_refused_calls_total", "ResourceExhausted"))

		s.shedder.load.Add(-maxLoad)
		require.Equal(t, each(codes.OK), s.callEach(t.Context()))
	})
}
