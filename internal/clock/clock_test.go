package clock_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/rlsd/internal/clock"
)

const day = 24 * time.Hour

// machine has a true time, and a wall clock that is wrong by an offset.
type machine struct {
	start          time.Time
	uptime, offset time.Duration
	*clock.Steady
}

func newMachine(offset time.Duration) *machine {
	m := &machine{start: time.Unix(1_800_000_000, 0), offset: offset}
	m.Steady = clock.New(func() time.Time { return m.now().Add(m.offset) }, func() time.Duration { return m.uptime })
	return m
}

func (m *machine) now() time.Time { return m.start.Add(m.uptime) }

// errors is how far each end of the range is from the true time.
func (m *machine) errors() []time.Duration {
	earliest, latest := m.Range()
	return []time.Duration{earliest.Sub(m.now()), latest.Sub(m.now())}
}

func TestAJumpIsBelievedOnlyAfterADay(t *testing.T) {
	for _, jump := range []time.Duration{40 * day, -40 * day} {
		m := newMachine(0)
		m.Resume(m.now())
		m.uptime, m.offset = time.Hour, jump
		assert.ElementsMatch(t, []time.Duration{0, jump}, m.errors())
		m.uptime += day - time.Second
		assert.ElementsMatch(t, []time.Duration{0, jump}, m.errors())
		m.uptime += time.Second
		assert.Equal(t, []time.Duration{jump, jump}, m.errors())
	}
}

func TestASecondJumpStartsTheDayAgain(t *testing.T) {
	m := newMachine(0)
	m.Resume(m.now().Add(-time.Hour))
	assert.Equal(t, []time.Duration{-time.Hour, 0}, m.errors())
	m.uptime, m.offset = 23*time.Hour, 40*day
	m.errors()
	m.uptime += 2 * time.Hour
	assert.Equal(t, []time.Duration{-time.Hour, 40 * day}, m.errors())
}

func TestAStartWithAWrongClockVouchesOnlyForTheStoredTime(t *testing.T) {
	m := newMachine(40 * day)
	assert.Negative(t, m.Horizon().Unix(), "before Resume")
	m.Resume(m.now().Add(-5 * time.Second))
	assert.Equal(t, m.now().Add(-5*time.Second-clock.Tolerance), m.Horizon())
	m.offset = 0
	assert.Equal(t, []time.Duration{0, 0}, m.errors())
}

func TestAWitnessEndsTheWaitUnlessItIsAheadOfTheWallClock(t *testing.T) {
	m := newMachine(0)
	m.Resume(m.now().Add(-7 * day))
	m.Witness(m.now().Add(40 * day))
	assert.Equal(t, []time.Duration{-7 * day, 0}, m.errors())
	m.Witness(m.now().Add(-time.Second))
	assert.Equal(t, []time.Duration{0, 0}, m.errors())
}

func TestAClockThatWasWrongFromTheFirstStartIsBelievedOnceAWitnessAgrees(t *testing.T) {
	right := time.Date(2028, 1, 11, 12, 0, 0, 0, time.UTC)
	wall := right.AddDate(0, 0, 40)
	steady := clock.New(func() time.Time { return wall }, func() time.Duration { return 0 })
	steady.Resume(wall)
	steady.Witness(right)
	wall = right
	assert.Equal(t, right, steady.Now())
}

func TestThePresentIsTheWallClocksUnlessThatHasGoneFarBack(t *testing.T) {
	for offset, want := range map[time.Duration]time.Duration{0: 0, 40 * day: 40 * day, -time.Minute: -time.Minute, -3 * time.Hour: 0} {
		m := newMachine(0)
		m.Resume(m.now())
		m.Now()
		m.uptime, m.offset = time.Second, offset
		assert.Equal(t, m.now().Add(want), m.Present(m.now().Add(offset)), offset)
	}
}
