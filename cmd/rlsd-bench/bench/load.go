package bench

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// load is one stretch of calls, on connections of its own. It waits for every
// answer, so the slowest calls are never left out of the figures.
type load struct {
	cfg      Config
	lanes    []*lane
	duration time.Duration
	start    time.Time
	budget   atomic.Int64 // calls that a closed loop may still make
	open     atomic.Int64 // unanswered calls, plus one while the first are being made
	answered atomic.Int64
	done     chan struct{}
}

// lane is one connection to each address, used in turn, like a worker in Envoy.
type lane struct {
	conns []*conn
	turn  atomic.Uint64
}

func (l *lane) queue(due time.Time) { l.conns[l.turn.Add(1)%uint64(len(l.conns))].queue(due) }

func (l *lane) flush() error {
	for _, c := range l.conns {
		if err := c.flush(); err != nil {
			return err
		}
	}
	return nil
}

// measure makes calls until either their number or the duration is used up.
func measure(ctx context.Context, cfg Config, accounts *deck, calls int64, duration time.Duration) (Result, error) {
	l := &load{cfg: cfg, duration: duration, done: make(chan struct{})}
	l.budget.Store(calls)
	l.open.Store(1)

	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	for range cfg.Connections {
		lane := &lane{}
		for _, address := range cfg.Addresses {
			c, err := dial(ctx, address, cfg, accounts)
			if err != nil {
				return Result{}, err
			}
			context.AfterFunc(ctx, func() { c.socket.Close() })
			lane.conns = append(lane.conns, c)
		}
		l.lanes = append(l.lanes, lane)
	}

	before, err := readUsage(cfg.ServerPIDs)
	if err != nil {
		return Result{}, err
	}
	l.start = time.Now()
	for _, lane := range l.lanes {
		for _, c := range lane.conns {
			workers.Go(func() {
				err := c.receive(func(calls int64) error { return l.ended(lane, calls) })
				stop(fmt.Errorf("connection to %s: %w", c.socket.RemoteAddr(), err))
			})
		}
	}
	workers.Go(func() {
		if err := l.begin(ctx); err != nil {
			stop(err)
		}
	})
	if err := l.wait(ctx); err != nil {
		return Result{}, err
	}
	elapsed := time.Since(l.start)
	after, err := readUsage(cfg.ServerPIDs)
	if err != nil {
		return Result{}, err
	}
	total := newTally()
	for _, lane := range l.lanes {
		for _, c := range lane.conns {
			total.merge(c.tally)
		}
	}
	return newResult(total, elapsed, before, after), nil
}

func (l *load) begin(ctx context.Context) error {
	if l.cfg.Rate > 0 {
		if err := l.pace(ctx); err != nil {
			return err
		}
	} else {
		for i, lane := range l.lanes {
			if err := l.refill(lane, int64((l.cfg.InFlight+i)/len(l.lanes))); err != nil {
				return err
			}
		}
	}
	l.release(1)
	return nil
}

// pace makes calls on a fixed schedule. Each is timed from when it was due, so
// a stall counts against every call that it held up.
func (l *load) pace(ctx context.Context) error {
	for n := 0; ctx.Err() == nil; n++ {
		offset := time.Duration(float64(n) / float64(l.cfg.Rate) * float64(time.Second))
		due, over := l.start.Add(offset), offset >= l.duration
		if over || time.Now().Before(due) { // overdue calls share a write
			for _, lane := range l.lanes {
				if err := lane.flush(); err != nil {
					return err
				}
			}
			sleepUntil(due)
		}
		if over {
			return nil
		}
		l.open.Add(1)
		l.lanes[n%len(l.lanes)].queue(due)
	}
	return context.Cause(ctx)
}

// sleepUntil sleeps in the kernel. An idle Go program's timers fire up to a
// millisecond late, which is more than the latencies being measured.
func sleepUntil(t time.Time) {
	for wait := time.Until(t); wait > 0; wait = time.Until(t) {
		timeout := unix.NsecToTimeval(wait.Nanoseconds())
		_, _ = unix.Select(0, nil, nil, nil, &timeout) // only a signal fails it, and the loop sleeps again
	}
}

// refill makes up to n calls of a closed loop.
func (l *load) refill(lane *lane, n int64) error {
	now := time.Now()
	n = min(n, l.budget.Add(-n)+n)
	if n <= 0 || now.Sub(l.start) >= l.duration {
		return nil
	}
	l.open.Add(n)
	for range n {
		lane.queue(now)
	}
	return lane.flush()
}

func (l *load) ended(lane *lane, calls int64) error {
	if calls == 0 {
		return nil
	}
	l.answered.Add(calls)
	if l.cfg.Rate == 0 {
		if err := l.refill(lane, calls); err != nil {
			return err
		}
	}
	l.release(calls)
	return nil
}

func (l *load) release(calls int64) {
	if l.open.Add(-calls) == 0 {
		close(l.done)
	}
}

func (l *load) wait(ctx context.Context) error {
	ticker := time.NewTicker(l.cfg.Timeout)
	defer ticker.Stop()
	for seen := int64(0); ; {
		select {
		case <-l.done:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
			answered := l.answered.Load()
			if answered == seen {
				return fmt.Errorf("no answer for %v: check that the service is healthy, or raise the timeout", l.cfg.Timeout)
			}
			seen = answered
		}
	}
}
