package server

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/rlsd/internal/meter"
)

// timestamps is the meter's naive twin: one entry for every admitted hit.
type timestamps []int64

func (hits timestamps) used(now int64) (used [meter.Windows]int64) {
	for _, second := range hits {
		for w, counts := range []bool{now-second < 60, second/3600 == now/3600, second/86400 == now/86400} {
			if counts {
				used[w]++
			}
		}
	}
	return used
}

func (hits timestamps) admits(limits meter.Limits, cost, now int64) bool {
	used := hits.used(now)
	return used[0]+cost <= limits[0] && used[1]+cost <= limits[1] && used[2]+cost <= limits[2]
}

func TestAgreesWithAListOfTimestamps(t *testing.T) {
	t.Parallel()
	s, accounts := start(t), 0
	// Histories follow each other in time, so that the replica's own sweeps see one clock.
	var now int64
	rapid.Check(t, func(t *rapid.T) {
		accounts++
		id := strconv.Itoa(accounts)
		limits := meter.Limits{rapid.Int64Range(3, 8).Draw(t, "minute"), rapid.Int64Range(3, 15).Draw(t, "hour"), rapid.Int64Range(3, 25).Draw(t, "day")}
		now = (now/86400+2)*86400 - rapid.SampledFrom([]int64{30, 3630, 40_000}).Draw(t, "start")
		s.at(now)
		s.contract(t, id, limits)
		var hits timestamps
		for range 40 {
			now += rapid.SampledFrom([]int64{0, 0, 0, 0, 1, 1, 7, 29, 59, 60, 3599}).Draw(t, "pause")
			s.at(now)
			s.clock.Add(rapid.Int64Range(0, 999).Draw(t, "milliseconds"))
			cost := rapid.Int64Range(1, 3).Draw(t, "cost")
			if rapid.IntRange(0, 9).Draw(t, "refund") == 9 {
				require.Equal(t, ok, s.call(t, refunding(id, uint64(cost))).OverallCode)
				hits = hits[:max(len(hits)-int(cost), 0)]
				continue
			}

			response := s.call(t, costing(id, uint64(cost)))
			require.Equal(t, hits.admits(limits, cost, now), response.OverallCode == ok)
			if response.OverallCode == overLimit {
				require.True(t, hits.admits(limits, cost, now+wait(response)), "the wait suffices")
				require.False(t, hits.admits(limits, cost, now+wait(response)-1), "a second less does not")
				continue
			}
			for range cost {
				hits = append(hits, now)
			}
			used := hits.used(now)
			require.EqualValues(t, min(limits[0]-used[0], limits[1]-used[1], limits[2]-used[2]), response.Statuses[0].LimitRemaining)
		}
	})
}

func TestTheStatedWaitSufficesAndASecondLessDoesNot(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.contract(t, "acme", meter.Limits{4, 9, 20})
	windows := map[string]bool{}
	for now := int64(7); now < 2*86400; now += 3 {
		s.at(now)
		if response := s.call(t, costing("acme", 2)); response.OverallCode == overLimit {
			windows[window(response)] = true
			now += wait(response)
			s.at(now - 1)
			require.Equal(t, overLimit, s.call(t, costing("acme", 2)).OverallCode)
			s.at(now)
			require.Equal(t, ok, s.call(t, costing("acme", 2)).OverallCode)
		}
	}
	require.Len(t, windows, 3)
}

func TestTheMinuteRolls(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.at(59)
	require.Equal(t, 10, s.admitted(t, 10, account("acme")))
	s.at(60)
	require.EqualValues(t, 59, wait(s.call(t, account("acme"))))
	s.at(119)
	require.Equal(t, 10, s.admitted(t, 25, account("acme")))
}

func TestAClientAtExactlyItsRateIsNeverRefused(t *testing.T) {
	t.Parallel()
	s := start(t)
	for _, perMinute := range []int64{1, 7, 10, 50, 120} {
		id := strconv.FormatInt(perMinute, 10)
		s.contract(t, id, meter.Limits{perMinute, 60 * perMinute, meter.Unlimited})
		begin := (s.clock.Load()/3_600_000+1)*3_600_000 - 89_001
		for i := range 4 * perMinute {
			s.clock.Store(begin + i*60_000/perMinute)
			require.Equal(t, ok, s.call(t, account(id)).OverallCode, "call %d at %d a minute", i, perMinute)
		}
	}
}

func TestWithMinuteAndDaySpentTheWaitRunsToMidnight(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.contract(t, "acme", meter.Limits{5, 100, 5})
	s.at(50_000)
	require.Equal(t, 5, s.admitted(t, 5, account("acme")))
	response := s.call(t, account("acme"))
	require.Equal(t, "day", window(response))
	require.EqualValues(t, 36_400, wait(response))
}

func TestDenialsCostNothingAndUsageOutlivesItsLimits(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.contract(t, "acme", meter.Limits{100, 10, 100})
	require.Equal(t, 10, s.admitted(t, 50, account("acme")))
	s.at(1)
	s.contract(t, "acme", meter.Limits{100, 20, 100})
	require.Equal(t, 10, s.admitted(t, 50, account("acme")))
	s.at(2)
	s.contract(t, "acme", meter.Limits{100, 5, 100})
	require.Zero(t, s.remaining(t, "acme"))
}

func TestWhereNoWaitHelpsItIsTheWindowsLength(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.at(1234)
	require.EqualValues(t, 60, wait(s.call(t, costing("acme", 11))))
	require.EqualValues(t, 3600, wait(s.call(t, costing("acme", 601))))
	s.contract(t, "closed", meter.Limits{10, 10, 0})
	require.EqualValues(t, 86400, wait(s.call(t, account("closed"))))
}

func TestAClockThatStepsBackRefillsNothing(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.at(10)
	require.Equal(t, 10, s.admitted(t, 10, account("acme")))
	for _, second := range []int64{9, -1, -4000, -90_000, 69} {
		s.at(second)
		require.Equal(t, 70-second, wait(s.call(t, account("acme"))))
	}
}
