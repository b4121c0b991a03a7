package spelling

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/dates"
	"example.com/rlsd/server/admin/adminmsg"
)

func TestLimitSpellings(t *testing.T) {
	for _, text := range []string{"1007200", "1,007,200", "1.007.200", "1 007 200", "1'007'200", "1_007_200", "1,007,200.00", "1.007.200,00", "1007200.0", "１００７２００", "10,07,200", "1.007200E+06", "1007200.000000"} {
		limit, err := ReadLimit(text)
		require.NoError(t, err, text)
		require.Equal(t, "1007200", adminmsg.FormatAmount(limit), text)
	}
	for _, text := range []string{"7,2", "7.20", "0.200", "1.23457E+06", "1.5E+00", "1E+16", "1,007.200", "7200.000", "1.23E+09", "-1,000", "9,007,199,254,740,992", "7k", "inf", ""} {
		_, err := ReadLimit(text)
		require.Error(t, err, text)
	}
}

func TestRoundExponentsAreLimits(t *testing.T) {
	for text, want := range map[string]string{"1E+06": "1000000", "1e+05": "100000", "3.60E+05": "360000", "1,5E+07": "15000000", "0E+00": "0", "No limit": "unlimited"} {
		limit, err := ReadLimit(text)
		require.NoError(t, err, text)
		require.Equal(t, want, adminmsg.FormatAmount(limit), text)
	}
}

func TestTimeSpellings(t *testing.T) {
	const endOfDay = "2027-04-01T00:00:00Z"
	for text, want := range map[string]string{
		"2027-03-31": endOfDay, "2027/3/31": endOfDay, "2027年3月31日": endOfDay, "31.03.2027": endOfDay, "31/03/2027": endOfDay,
		"3/31/2027": endOfDay, "Mar 31, 2027": endOfDay, "31 March 2027": endOfDay, "31-Mrz-2027": endOfDay, "2027-03-31 00:00:00": endOfDay,
		"31-Mar-27": endOfDay, "3/31/27": endOfDay, "31.03.27": endOfDay, "20270331": endOfDay, "Wednesday, March 31st, 2027": endOfDay, "31Mar2027": endOfDay,
		"2027-03-31T00:00:00.000000": endOfDay, "2027-03-31T14:30:00.000+0000": "2027-03-31T14:30:00Z", "2027-03-31 14:30:00 -5": "2027-03-31T19:30:00Z",
		"2027 年 3 月 31 日":           endOfDay,
		"03.04.2027":                "2027-04-04T00:00:00Z",
		"04/04/2027":                "2027-04-05T00:00:00Z",
		"2027-03-31T00:00:00Z":      "2027-03-31T00:00:00Z",
		"2027-03-31 14:30":          "2027-03-31T14:30:00Z",
		"3/31/2027 2:30 PM":         "2027-03-31T14:30:00Z",
		"3/31/2027 12:30:05 am":     "2027-03-31T00:30:05Z",
		"2027-03-31 14:30:00 +0200": "2027-03-31T12:30:00Z",
	} {
		moment, err := ReadTime("until", text, "")
		require.NoError(t, err, text)
		require.Equal(t, want, WriteTime(moment), text)
	}
	for text, want := range map[string]string{
		"03/04/2027": "ambiguous", "3-4-2027 10:00": "ambiguous", "31.03.99": "four digits", "03/04/27": "ambiguous", "27-03-31": "ambiguous", "46477": "not a date", "2027/3/1 9": "not a date",
		"31.02.2027": "not a day", "13/13/2027": "not a day", "30d": "span", "2027-03-31 25:00": "no such time",
	} {
		_, err := ReadTime("until", text, "")
		require.ErrorContains(t, err, want, text)
	}
}

func TestDateOrderSettlesAmbiguity(t *testing.T) {
	for order, want := range map[dates.Order]string{dates.MonthFirst: "2027-03-04T00:00:00Z", dates.DayFirst: "2027-04-03T00:00:00Z"} {
		moment, err := ReadTime("from", "03/04/2027", order)
		require.NoError(t, err)
		require.Equal(t, want, WriteTime(moment))
	}
	_, err := ReadTime("from", "31/03/2027", dates.MonthFirst)
	require.ErrorContains(t, err, "not a day")
}
