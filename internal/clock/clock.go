// Package clock gives a second opinion on the time, so that nothing is destroyed
// on the word of one clock.
//
// Decisions follow the machine's wall clock, which can be set wrong. A Steady keeps
// time by the monotonic clock, which cannot be set, and believes a jump of the wall
// clock only after it has lasted a day. Until then, whatever would still be needed
// at either time must be kept.
package clock

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Tolerance is how far two clocks may differ and still agree.
	Tolerance = time.Minute
	// Patience is how long a jump of the wall clock must last to be believed.
	Patience = 24 * time.Hour
)

// Steady is safe for concurrent use.
type Steady struct {
	now    func() time.Time
	uptime func() time.Duration

	// lastRead is the steady time at the last reading, in Unix seconds. It lets Present take no lock.
	lastRead atomic.Int64

	mu sync.Mutex
	// believed is when the uptime was 0, by the last clock that was believed. It is zero until Resume.
	believed time.Time
	// claimed is the same by the wall clock, which has said so since the uptime claimedSince.
	claimed      time.Time
	claimedSince time.Duration
	// witnessed is the same by another replica's Steady.
	witnessed time.Time
}

// New returns a Steady that vouches for no time until Resume is called.
func New(now func() time.Time, uptime func() time.Duration) *Steady {
	return &Steady{now: now, uptime: uptime}
}

// Trusting returns a Steady that believes every jump of a clock, for tests that move time themselves.
func Trusting(now func() time.Time) *Steady {
	s := New(now, Uptime(now))
	s.Resume(now())
	return s
}

// Uptime returns the time that has passed since this call. For time.Now, Go measures that by the monotonic clock.
func Uptime(now func() time.Time) func() time.Duration {
	start := now()
	return func() time.Duration { return now().Sub(start) }
}

// Resume starts from the last time that the stored data vouches for. A replica cannot
// tell a wrong clock from a long stop, so it takes the time since then for a jump.
// Only the first call counts.
func (s *Steady) Resume(stored time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.believed.IsZero() {
		s.believed = stored.Round(0).Add(-s.uptime())
	}
}

// Witness takes the Now of another replica's Steady. A wall clock that agrees with a
// witness is believed at once, so a replica that has just started need not wait a day.
func (s *Steady) Witness(vouched time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.witnessed = vouched.Round(0).Add(-s.uptime())
	if !s.believed.IsZero() && s.witnessed.After(s.believed) && vouched.Before(s.now()) {
		s.believed = s.witnessed
	}
}

// Now is the steady time, which is the wall clock's unless that has jumped within the last day.
func (s *Steady) Now() time.Time {
	steady, _ := s.read()
	return steady
}

// Range returns the earliest and the latest time that it may be. They are the same
// while the clocks agree. Before Resume, the earliest is the start of 1970.
func (s *Steady) Range() (earliest, latest time.Time) {
	steady, wall := s.read()
	if steady.Before(wall) {
		return steady, wall
	}
	return wall, steady
}

func (s *Steady) read() (steady, wall time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Round drops the monotonic reading, which would hide a jump from Sub.
	wall, uptime := s.now().Round(0), s.uptime()
	if s.believed.IsZero() {
		return time.Unix(0, 0), wall
	}
	start := wall.Add(-uptime)
	if !agree(start, s.claimed) {
		s.claimed, s.claimedSince = start, uptime
	}
	if agree(start, s.believed) || agree(start, s.witnessed) || uptime-s.claimedSince >= Patience {
		s.believed = start
	}
	steady = s.believed.Add(uptime)
	s.lastRead.Store(steady.Unix())
	return steady, wall
}

// Present is the time by which to decide, given a reading of the wall clock. That is the reading
// itself, unless the clock has stepped far back. It is cheap enough to call for every decision.
func (s *Steady) Present(wall time.Time) time.Time {
	if wall.Unix() >= s.lastRead.Load()-int64(Tolerance/time.Second) {
		return wall
	}
	if steady := s.Now(); steady.Sub(wall) > Tolerance {
		return steady
	}
	return wall
}

func agree(a, b time.Time) bool { return a.Sub(b).Abs() <= Tolerance }

// Horizon is a time that has passed by every clock. What ended before it may be destroyed.
func (s *Steady) Horizon() time.Time {
	earliest, _ := s.Range()
	return earliest.Add(-Tolerance)
}
