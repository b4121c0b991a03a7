package server

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/wait"
)

// Load is measured in ordinary calls. A large request counts as several, by its size.
const (
	// busyLoad is as much as a replica decides at once. Above it, gRPC calls wait in their sockets.
	busyLoad = 1024
	// maxLoad bounds the memory of the calls in progress, at some 10 KiB each. Above it, calls are refused.
	maxLoad = 16 * 1024

	// bytesPerCall is how much of a request costs about as much as one more call.
	bytesPerCall = 1024
	// batchBytesPerCall is less, because a batch holds a decision in every 40 bytes
	// or so, and five of its decisions take as long as one call.
	batchBytesPerCall = 200
)

// overload is a cause of refusal that counts as counters.ErrOverloaded.
type overload string

const errBusy overload = "rlsd is overloaded, and refused this call without counting it"

func (o overload) Error() string        { return string(o) }
func (o overload) Is(target error) bool { return target == counters.ErrOverloaded }

// shedder measures the load of the calls in progress. Past busyLoad, backPressure stops reading
// new calls, and those that were read already take turns. Past maxLoad, calls are refused.
//
// One read of a socket can bring thousands of calls. If they all ran at once, they would delay
// the answers to the peers' pings, and the peers would start to decide for this replica's counters.
type shedder struct {
	load  atomic.Int64
	turns *semaphore.Weighted
}

func newShedder() *shedder { return &shedder{turns: semaphore.NewWeighted(busyLoad)} }

// pass is what one call holds of the shedder.
type pass struct{ load, turns int64 }

// loadOf is the load of a request of that size.
func loadOf(size, bytesPerCall int) int64 { return int64(1 + size/bytesPerCall) }

// full reports whether a new call must be refused, whatever its size.
func (s *shedder) full() bool { return s.holds(maxLoad) }

// busy reports whether a new call would only wait for a processor.
func (s *shedder) busy() bool { return s.holds(busyLoad) }

// holds also counts the goroutines that wait to run: when the processors are the
// bottleneck, most calls have not reached enter yet. Counting those takes a lock,
// so it is done only when there are enough goroutines of any kind.
func (s *shedder) holds(calls int64) bool {
	load := s.load.Load()
	return load >= calls || int64(runtime.NumGoroutine()) >= calls && load+wait.RunQueue() >= calls
}

// enter adds a call's load, and takes no lock unless the replica is busy. Unless it fails, the caller must give the pass to leave.
func (s *shedder) enter(ctx context.Context, load int64) (pass, error) {
	// A call that has waited past its deadline to run would be charged for an answer that nobody reads.
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= 0 {
		return pass{}, context.DeadlineExceeded
	}
	if err := ctx.Err(); err != nil {
		return pass{}, err
	}
	total := s.load.Add(load)
	if total <= busyLoad {
		return pass{load: load}, nil
	}
	if turns := min(load, busyLoad); total <= maxLoad && s.waitForTurn(ctx, turns) {
		return pass{load, turns}, nil
	}
	s.leave(pass{load: load})
	return pass{}, errBusy
}

func (s *shedder) waitForTurn(ctx context.Context, turns int64) bool {
	if s.turns.TryAcquire(turns) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, allowedWait(ctx))
	defer cancel()
	return s.turns.Acquire(ctx, turns) == nil
}

func (s *shedder) leave(p pass) {
	s.load.Add(-p.load)
	if p.turns > 0 {
		s.turns.Release(p.turns)
	}
}
