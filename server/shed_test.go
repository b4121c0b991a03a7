package server

import (
	"context"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	batchv1 "example.com/rlsd/gen/rlsd/batch/v1"
)

func TestACallThatNobodyWaitsForIsNotDecided(t *testing.T) {
	s := newShedder()
	late, cancel := context.WithDeadline(t.Context(), time.Now())
	defer cancel()
	_, err := s.enter(late, 1)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	abandoned, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = s.enter(abandoned, 1)
	require.ErrorIs(t, err, context.Canceled)
	require.Zero(t, s.load.Load())
}

func TestABusyReplicasCallsWaitForATurnAndThenAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShedder()
		_, err := s.enter(t.Context(), busyLoad)
		require.NoError(t, err)
		turn, err := s.enter(t.Context(), busyLoad)
		require.NoError(t, err)
		_, err = s.enter(t.Context(), 1)
		require.ErrorIs(t, err, errBusy)

		time.AfterFunc(maxWait/2, func() { s.leave(turn) })
		_, err = s.enter(t.Context(), 1)
		require.NoError(t, err)
	})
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

func TestABatchIsWeighedByItsDecisions(t *testing.T) {
	s := start(t)
	batch := &batchv1.ShouldRateLimitRequest{Requests: slices.Repeat([]*rlsv3.RateLimitRequest{forAccount("account-12345")}, 1000)}
	// With this much load, 100 more calls fit. The batch costs as much as 150 to 200.
	s.shedder.load.Add(maxLoad - 100)
	_, err := batchv1.NewBatchServiceClient(s.conn).ShouldRateLimit(t.Context(), batch)
	require.Equal(t, codes.ResourceExhausted, status.Code(err))
	require.EqualValues(t, maxLoad-100, s.shedder.load.Load())
}

func TestAFullReplicaRefusesUncountedAndStaysHealthy(t *testing.T) {
	inBubble(t, func(t *testing.T, s *service) {
		s.shedder.load.Add(maxLoad)
		began := time.Now()
		require.Equal(t, http.StatusServiceUnavailable, s.request("POST /json", acmeJSON).Code)
		require.Equal(t, "SERVING", s.healthStatus())
		require.Zero(t, time.Since(began))
		require.Equal(t, each(codes.ResourceExhausted), s.callEach(t.Context()))
		require.Zero(t, s.Used("acme"))
		require.Equal(t, 4, s.Metric(t, "rlsd_refused_calls_total", "ResourceExhausted"))

		s.shedder.load.Add(-maxLoad)
		require.Equal(t, each(codes.OK), s.callEach(t.Context()))
	})
}
