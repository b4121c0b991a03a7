package journal

import (
	"errors"
	"sync"
	"time"

	"example.com/rlsd/internal/meter"
)

// settleTime is how long a clock must keep to a jump before it is believed.
const settleTime = 3 * time.Second

var errClockRanAhead = errors.New("the clock stepped back, and counters may have lost usage while it was ahead")

// jumpDetector notices that the clock has leapt. A sweep or a snapshot forgets
// every window that has ended, so a clock that is wrong for an instant must not
// be given the chance to end them all.
type jumpDetector struct {
	mu sync.Mutex
	// believed is the last reading that was believed, taken at believedAt by the monotonic clock.
	believed, believedAt time.Time
}

// settled reports whether a reading agrees with the last ones, or has disagreed for settleTime.
// It tells only if it is asked often.
func (d *jumpDetector) settled(reading time.Time) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	elapsed := time.Since(d.believedAt)
	if elapsed < settleTime && reading.Sub(d.believed.Add(elapsed)).Abs() > meter.MaxClockLead*time.Second {
		return false
	}
	d.believed, d.believedAt = reading.Round(0), time.Now()
	return true
}

// watchClock is called several times a second. A counter that was used while the clock was
// ahead has ended its windows early, and only etcd still has what they held.
func (j *Journal) watchClock() {
	if j.clock.settled(j.config.Now()) && j.Table().TakeRewound() {
		j.config.Mirror.Reload(errClockRanAhead)
	}
}
