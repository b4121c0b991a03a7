package server

import (
	"context"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"example.com/rlsd/internal/meter"
)

// Load is measured in calls, and a large request counts once more for each KiB.
const (
	// busyLoad is decided at once. Above it, calls take turns, and this much has a turn at a time.
	busyLoad = 1024
	// maxLoad bounds the memory of the calls that wait, at some 10 KiB each.
	maxLoad = 16 * 1024
	// maxWait is the longest wait for a turn. It is never more than half of the caller's deadline.
	maxWait = 500 * time.Millisecond
)

// overload is a cause of refusal that counts as meter.ErrOverloaded.
type overload string

const errBusy overload = "rlsd is overloaded, and refused this call without counting it"

func (o overload) Error() string        { return string(o) }
func (o overload) Is(target error) bool { return target == meter.ErrOverloaded }

// shedder keeps a replica useful when more calls come than it can decide. It
// bounds the calls being decided, so that those which are charged also get their
// answer in time. Others wait in line while their deadline allows, since a wait
// costs less than a refusal and a retry. The rest are refused before any work is done.
type shedder struct {
	load  atomic.Int64
	turns *semaphore.Weighted
}

// pass is what one call holds of the shedder.
type pass struct{ load, turns int64 }

func newShedder() *shedder { return &shedder{turns: semaphore.NewWeighted(busyLoad)} }

// full reports whether a new call must be refused, whatever its size.
func (s *shedder) full() bool { return s.holds(maxLoad) }

// busy reports whether a new call would only wait.
func (s *shedder) busy() bool { return s.holds(busyLoad) }

// holds also counts the goroutines that wait to run: when the processors are the
// bottleneck, most calls have not reached enter yet. Counting those takes a lock,
// so it is done only when there are enough goroutines of any kind.
func (s *shedder) holds(calls int64) bool {
	load := s.load.Load()
	return load >= calls || int64(runtime.NumGoroutine()) >= calls && load+runnableGoroutines() >= calls
}

func runnableGoroutines() int64 {
	sample := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// enter takes no lock unless the replica is busy.
func (s *shedder) enter(ctx context.Context, size int) (pass, error) {
	// A call that has waited past its deadline to run would be charged for an answer that nobody reads.
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= 0 {
		return pass{}, context.DeadlineExceeded
	}
	if err := ctx.Err(); err != nil {
		return pass{}, err
	}
	p := pass{load: 1 + int64(size>>10)}
	load := s.load.Add(p.load)
	if load <= busyLoad {
		return p, nil
	}
	if turns := min(p.load, busyLoad); load <= maxLoad && s.waitForTurn(ctx, turns) {
		p.turns = turns
		return p, nil
	}
	s.leave(p)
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

func allowedWait(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(maxWait, time.Until(deadline)/2)
	}
	return maxWait
}

func (s *shedder) leave(p pass) {
	s.load.Add(-p.load)
	if p.turns > 0 {
		s.turns.Release(p.turns)
	}
}
