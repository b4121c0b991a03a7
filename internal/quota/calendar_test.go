package quota_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/rlsd/internal/quota"
)

func at(t *testing.T, text string) int64 {
	moment, err := time.Parse(time.RFC3339, text)
	require.NoError(t, err)
	return moment.Unix()
}

func zone(t require.TestingT, name string) *time.Location {
	location, err := quota.LoadZone(name)
	require.NoError(t, err)
	return location
}

func TestPeriods(t *testing.T) {
	tokyo17 := []quota.Era{{Zone: zone(t, "Asia/Tokyo"), Day: 17}}
	moved := []quota.Era{{}, {Since: at(t, "2027-01-20T12:00:00Z"), Day: 17}}
	for name, c := range map[string]struct {
		eras            []quota.Era
		window          quota.Window
		now, start, end string
	}{
		"UTC":                          {nil, quota.Month, "2027-02-10T00:00:00Z", "2027-02-01T00:00:00Z", "2027-03-01T00:00:00Z"},
		"a month from the 17th":        {tokyo17, quota.Month, "2027-02-16T14:59:59Z", "2027-01-17T00:00:00+09:00", "2027-02-17T00:00:00+09:00"},
		"a year from 17 January":       {tokyo17, quota.Year, "2027-01-02T00:00:00Z", "2026-01-17T00:00:00+09:00", "2027-01-17T00:00:00+09:00"},
		"an hour follows UTC":          {[]quota.Era{{Zone: zone(t, "Asia/Kolkata")}}, quota.Hour, "2027-01-02T00:40:00Z", "2027-01-02T00:00:00Z", "2027-01-02T01:00:00Z"},
		"the 31st in February":         {[]quota.Era{{Day: 31}}, quota.Month, "2027-03-01T00:00:00Z", "2027-02-28T00:00:00Z", "2027-03-31T00:00:00Z"},
		"29 February in other years":   {[]quota.Era{{Month: time.February, Day: 29}}, quota.Year, "2027-06-01T00:00:00Z", "2027-02-28T00:00:00Z", "2028-02-29T00:00:00Z"},
		"23 hours":                     {[]quota.Era{{Zone: zone(t, "Europe/Berlin")}}, quota.Day, "2027-03-28T12:00:00Z", "2027-03-28T00:00:00+01:00", "2027-03-29T00:00:00+02:00"},
		"no midnight":                  {[]quota.Era{{Zone: zone(t, "America/Havana")}}, quota.Day, "2024-03-10T12:00:00Z", "2024-03-10T01:00:00-04:00", "2024-03-11T00:00:00-04:00"},
		"midnight twice":               {[]quota.Era{{Zone: zone(t, "America/Havana")}}, quota.Day, "2024-11-03T12:00:00Z", "2024-11-03T00:00:00-04:00", "2024-11-04T00:00:00-05:00"},
		"a day that was skipped":       {[]quota.Era{{Zone: zone(t, "Pacific/Apia")}}, quota.Day, "2011-12-29T12:00:00-10:00", "2011-12-29T00:00:00-10:00", "2011-12-31T00:00:00+14:00"},
		"the end of a leap year":       {[]quota.Era{{Zone: zone(t, "Europe/Berlin")}}, quota.Day, "2040-12-31T12:00:00Z", "2040-12-31T00:00:00+01:00", "2041-01-01T00:00:00+01:00"},
		"a change keeps the start":     {moved, quota.Month, "2027-02-05T00:00:00Z", "2027-01-01T00:00:00Z", "2027-02-17T00:00:00Z"},
		"and holds before the change":  {moved, quota.Month, "2027-01-05T00:00:00Z", "2027-01-01T00:00:00Z", "2027-02-17T00:00:00Z"},
		"and leaves earlier periods":   {moved, quota.Month, "2026-12-20T00:00:00Z", "2026-12-01T00:00:00Z", "2027-01-01T00:00:00Z"},
		"and later ones are as it set": {moved, quota.Month, "2027-02-17T00:00:00Z", "2027-02-17T00:00:00Z", "2027-03-17T00:00:00Z"},
	} {
		want := quota.Period{Start: at(t, c.start), End: at(t, c.end)}
		assert.Equal(t, want, quota.NewCalendar(c.eras...).Period(c.window, at(t, c.now)), name)
	}
}

func TestPeriodsTileTimeAndNoChangeMovesThePast(t *testing.T) {
	var zones []*time.Location
	for _, name := range []string{"UTC", "America/Havana", "America/Santiago", "Australia/Lord_Howe", "Pacific/Kiritimati", "Asia/Kathmandu"} {
		zones = append(zones, zone(t, name))
	}
	rapid.Check(t, func(t *rapid.T) {
		since := int64(1_800_000_000)
		var eras []quota.Era
		for range rapid.IntRange(2, 4).Draw(t, "eras") {
			since += rapid.Int64Range(0, 200).Draw(t, "days")*quota.DaySeconds + rapid.Int64Range(0, 24).Draw(t, "hours")*quota.HourSeconds
			eras = append(eras, quota.Era{
				Since: since, Zone: rapid.SampledFrom(zones).Draw(t, "zone"),
				Month: time.Month(rapid.IntRange(1, 12).Draw(t, "month")), Day: rapid.IntRange(1, 31).Draw(t, "day"),
			})
		}
		before, after := quota.NewCalendar(eras[:len(eras)-1]...), quota.NewCalendar(eras...)
		second := since + rapid.Int64Range(-400, 400).Draw(t, "offset")*rapid.SampledFrom([]int64{1, quota.HourSeconds, quota.DaySeconds}).Draw(t, "unit")
		for window := quota.Day; window <= quota.Year; window++ {
			period := after.Period(window, second)
			require.True(t, period.Contains(second))
			require.Equal(t, period, after.Period(window, period.Start))
			require.Equal(t, period, after.Period(window, period.End-1))
			require.Equal(t, period.End, after.Period(window, period.End).Start)
			require.Equal(t, period.End, after.Period(quota.Day, period.End).Start, "days add up to periods")
			if old := before.Period(window, second); old.End <= since {
				require.Equal(t, old, period)
			} else if second <= since {
				require.Equal(t, old.Start, period.Start)
			}
		}
	})
}

func TestLoadZoneRefusesWhatDiffersBetweenMachines(t *testing.T) {
	for _, name := range []string{"", "Local", "Mars/Olympus"} {
		_, err := quota.LoadZone(name)
		assert.ErrorContains(t, err, "is not a time zone")
	}
}
