package server

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"example.com/rlsd/internal/wait"
)

const (
	maxGatheredBytes = 16 << 10
	// maxGatherTime ends the wait for a call that is slow, or that grpc-go dropped before its handler.
	maxGatherTime = time.Millisecond
)

// gatheringConn sends the answers to a burst of calls in one write.
//
// grpc-go writes whenever it has caught up with the handlers, about three times
// in a burst, and each write costs both ends more than several decisions do. So
// bytes are held while a call that has been read is waiting for a processor, and
// leave with a later write or after maxGatherTime. A call that arrives alone is never
// held. Close drops what is held, which happens only if it also cuts calls off.
type gatheringConn struct {
	net.Conn
	// queued counts the calls that have been read, and whose handlers have not begun.
	queued atomic.Int64

	mu    sync.Mutex
	held  []byte
	timer *time.Timer
}

func newGatheringConn(conn net.Conn) *gatheringConn {
	c := &gatheringConn{Conn: conn}
	c.timer = wait.StoppedTimer(c.stopWaiting)
	return c
}

func (c *gatheringConn) callRead() { c.queued.Add(1) }

func (c *gatheringConn) callBegun() {
	if c.queued.Add(-1) < 0 {
		c.queued.Add(1) // stopWaiting had given this call up.
	}
}

func (c *gatheringConn) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	hold := c.queued.Load() > 0 && len(c.held)+len(data) <= maxGatheredBytes
	switch {
	case len(c.held) == 0 && !hold:
		return c.Conn.Write(data)
	case len(c.held) == 0:
		c.timer.Reset(maxGatherTime)
	}
	c.held = append(c.held, data...)
	if hold {
		return len(data), nil
	}
	c.timer.Stop()
	if err := c.flush(); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (c *gatheringConn) stopWaiting() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queued.Store(0)
	if len(c.held) > 0 && c.flush() != nil {
		c.Close() // Nobody is waiting for the error, and the stream of frames is broken.
	}
}

func (c *gatheringConn) flush() error {
	_, err := c.Conn.Write(c.held)
	c.held = c.held[:0]
	return err
}
