package journal

import (
	"sync"
	"time"

	"example.com/rlsd/internal/meter"
)

// settleTime is how long a clock must keep to a jump before it is believed.
const settleTime = 3 * time.Second

// jumpDetector notices that the clock has leapt forward. A sweep or a snapshot
// forgets every window that has ended, so a clock that is wrong for an instant
// must not be given the chance to end them all.
type jumpDetector struct {
	mu sync.Mutex
	// reading is what the clock said when it was last read, at readAt by the monotonic clock.
	reading, readAt time.Time
	jumpedAt        time.Time
}

// settled takes a reading, and reports whether the clock has run evenly for settleTime.
func (d *jumpDetector) settled(now func() time.Time) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	reading := now().Round(0)
	if !d.readAt.IsZero() && reading.Sub(d.reading)-time.Since(d.readAt) > meter.MaxClockLead*time.Second {
		d.jumpedAt = time.Now()
	}
	d.reading, d.readAt = reading, time.Now()
	return time.Since(d.jumpedAt) >= settleTime
}
