package server

import (
	"context"
	"net"
	"sync/atomic"
	"time"
)

const (
	// maxWait is the longest that a call is left in its socket.
	maxWait = 500 * time.Millisecond
	// maxTurnBytes is how much is read from a connection in one turn. That is usually enough for all its open calls.
	maxTurnBytes = 256 << 10
	// parseTimePerKiB is about how long the calls in those bytes take to become goroutines.
	parseTimePerKiB = 100 * time.Microsecond
)

// backPressure leaves calls in their sockets while the processors are behind.
//
// grpc-go starts a goroutine for each call that it reads. Thousands of those
// slow every call down, and delay the peers' answers and pings until replicas
// take each other for lost. A call in a socket costs nothing. So a busy replica
// reads its gateways' connections in turn, and refuses the calls that it then
// finds to have waited too long.
type backPressure struct {
	busy func() bool
	// turn is held by the connection that is next to be read. A channel keeps the rest in order.
	turn chan struct{}
	// waiting counts the connections that wait for a turn.
	waiting atomic.Int64
}

func newBackPressure(busy func() bool) *backPressure {
	return &backPressure{busy: busy, turn: make(chan struct{}, 1)}
}

// awaitTurn returns how long it waited, which is at most about maxWait.
func (b *backPressure) awaitTurn(bytes int) time.Duration {
	if b.waiting.Load() == 0 && !b.busy() {
		return 0
	}
	b.waiting.Add(1)
	defer b.waiting.Add(-1)
	began := time.Now()
	select {
	case b.turn <- struct{}{}:
	case <-time.After(maxWait):
		return maxWait
	}
	for b.busy() && time.Since(began) < maxWait {
		time.Sleep(time.Millisecond)
	}
	// The next connection gets its turn only after this one's calls have become goroutines.
	// Before that, it would find the replica less busy than it is about to be.
	if pause := time.Duration(bytes>>10) * parseTimePerKiB; pause > 0 {
		time.AfterFunc(pause, func() { <-b.turn })
	} else {
		<-b.turn
	}
	return time.Since(began)
}

// pacedConn is a connection that is read in its turn. Its fields need no lock, since one
// goroutine both reads it and screens its calls.
type pacedConn struct {
	net.Conn
	pressure *backPressure
	// carriesDecisions is set by the first call from a gateway. A connection without
	// one, such as a peer's or a health checker's, is never kept waiting.
	carriesDecisions bool
	// turnLeft is how many more bytes may be read in this turn.
	turnLeft int
	waited   time.Duration
}

func (c *pacedConn) Read(buffer []byte) (int, error) {
	began := time.Now()
	n, err := c.Conn.Read(buffer)
	if !c.carriesDecisions || err != nil {
		c.waited = 0
		return n, err
	}
	// A turn ends when its bytes are used up or the socket is empty. A slow read shows
	// that the socket was empty, even if the read before it filled the buffer.
	if c.turnLeft <= 0 || time.Since(began) > time.Millisecond {
		c.turnLeft = maxTurnBytes
		c.waited = c.pressure.awaitTurn(n)
	}
	c.turnLeft -= n
	if n < len(buffer) {
		c.turnLeft = 0 // The socket is empty.
	}
	return n, nil
}

// deductWait takes the time that a call spent in the socket off its deadline, which
// grpc-go counts from the reading. It reports false if that was longer than a call may wait.
func (c *pacedConn) deductWait(ctx context.Context) (_ context.Context, inTime bool) {
	if c.waited == 0 {
		return ctx, true
	}
	inTime = c.waited < allowedWait(ctx)
	if deadline, has := ctx.Deadline(); has && inTime {
		shortened, cancel := context.WithDeadline(ctx, deadline.Add(-c.waited))
		_ = cancel // The stream cancels ctx when the call ends, and that frees this one too.
		return shortened, true
	}
	return ctx, inTime
}

// allowedWait leaves a call at least half of its time to be decided in.
func allowedWait(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(maxWait, time.Until(deadline)/2)
	}
	return maxWait
}
