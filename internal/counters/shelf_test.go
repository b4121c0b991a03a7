package counters

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/clock"
	"example.com/rlsd/internal/quota"
)

// machine has a wall clock that can be set wrong.
type machine struct{ elapsed, wrongBy int64 }

func (m *machine) now() int64 { return noon + m.elapsed + m.wrongBy }

// config is that of a replica that starts now, on data that was last written at the true time.
func (m *machine) config() Config {
	steady := clock.New(func() time.Time { return time.Unix(m.now(), 0) }, func() time.Duration { return time.Duration(m.elapsed) * time.Second })
	steady.Resume(time.Unix(noon+m.elapsed, 0))
	return Config{Clock: steady}
}

func TestAWrongClockDestroysNothing(t *testing.T) {
	for _, wrongBy := range []int64{MaxClockLead + 2, 13 * hour, 40 * day, 400 * day, -2 * hour, -40 * day, -noon} {
		for _, restarts := range []bool{false, true} {
			m := &machine{}
			table := NewTable(m.config())
			charge(table, "busy", nil, 10, m.now())
			charge(table, "quiet", nil, 10, m.now())

			m.wrongBy = wrongBy
			charge(table, "busy", nil, 1, m.now())
			table.Sweep(m.now(), nil)
			if restarts {
				table = rebuild(table, m.config(), m.now())
			}

			m.elapsed, m.wrongBy = 1, 0
			if restarts {
				table = rebuild(table, m.config(), m.now())
			}
			busy, quiet := table.Used("busy", m.now()), table.Used("quiet", m.now())
			require.Equal(t, []int64{11, 11, 11, 11, 11}, busy[1:], "wrong by %d, restarts %t", wrongBy, restarts)
			require.Equal(t, []int64{10, 10, 10, 10, 10}, quiet[1:], "wrong by %d, restarts %t", wrongBy, restarts)
		}
	}
}

func TestTheShelfHoldsFewMinutesAndEveryDay(t *testing.T) {
	const accounts = 2 * shardsOfAKind * maxBriefShelved / quota.MinuteSeconds
	m := &machine{}
	table := NewTable(m.config())
	chargeAll := func() {
		for i := range accounts {
			charge(table, strconv.Itoa(i), nil, 1, m.now())
		}
	}
	for m.elapsed = range quota.MinuteSeconds {
		chargeAll()
	}
	m.wrongBy = 2 * day
	chargeAll()

	entries := 0
	for i := range table.shards {
		for _, parts := range table.shards[i].shelf {
			entries += len(parts)
		}
	}
	require.LessOrEqual(t, entries, shardsOfAKind*maxBriefShelved+2*accounts, "each account may add its hour and its day")
	m.wrongBy = 0
	for i := range accounts {
		require.EqualValues(t, quota.MinuteSeconds+1, table.Used(strconv.Itoa(i), m.now()).In(quota.Day))
	}
}

func TestAJumpThatLastsADayIsBelieved(t *testing.T) {
	m := &machine{}
	table := NewTable(m.config())
	charge(table, "acme", nil, 10, m.now())
	m.wrongBy = 400 * day
	table.Sweep(m.now(), nil)
	require.Equal(t, 1, table.Len())
	m.elapsed = day
	table.Sweep(m.now(), nil)
	require.Zero(t, table.Len())
}

func TestAClockThatRanAheadLocksOutForAMinuteAtMost(t *testing.T) {
	for _, lead := range []int64{MaxClockLead + 1, 2 * hour, 400 * day} {
		table, limits := NewTable(Config{}), map[string]quota.Limits{"acme": launch(), ruleKey("r", quota.Minute): per(quota.Minute, 10)}
		for key, limit := range limits {
			charge(table, key, limit, 10, noon+lead)
			require.EqualValues(t, 60, charge(table, key, limit, 1, noon).Wait, "stepping back refills nothing")
			require.True(t, charge(table, key, limit, 10, noon+60).Allowed)
		}
		replica := NewTable(Config{})
		replica.Add(noon+60, table.Drain(nil)...)
		require.True(t, charge(replica, "acme", launch(), 10, noon+121).Allowed)
		require.EqualValues(t, 30, replica.Used("acme", noon+121).In(quota.Day), "what the wrong clock admitted still counts")
	}
}

func TestAClockThatStepsFarBackAndReturnsRefillsNothing(t *testing.T) {
	for _, lag := range []int64{MaxClockLead + 1, 2 * hour, noon} {
		m := &machine{}
		table := NewTable(m.config())
		charge(table, "acme", launch(), 10, m.now())
		m.wrongBy = -lag
		require.False(t, charge(table, "acme", launch(), 1, m.now()).Allowed)
		m.elapsed, m.wrongBy = 1, 0
		require.Equal(t, Totals{0, 10, 10, 10, 10, 10}, table.Used("acme", m.now()))
		m.elapsed = 60
		require.True(t, charge(table, "acme", launch(), 10, m.now()).Allowed)
	}
}

func TestASmallStepBackOverMidnightRefillsNothing(t *testing.T) {
	table := NewTable(Config{})
	charge(table, "acme", per(quota.Day, 5), 5, newYear+5)
	for _, now := range []int64{newYear - 20, newYear + 6} {
		require.False(t, charge(table, "acme", per(quota.Day, 5), 1, now).Allowed)
	}
}
