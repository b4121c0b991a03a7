package tiers

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestParseTime(t *testing.T) {
	for text, want := range map[string][2]string{
		"2027-03-04":                  {"2027-03-04T00:00:00Z", "2027-03-05T00:00:00Z"},
		"2027/3/4":                    {"2027-03-04T00:00:00Z", "2027-03-05T00:00:00Z"},
		"2027年3月4日":                   {"2027-03-04T00:00:00Z", "2027-03-05T00:00:00Z"},
		"9999-12-31":                  {"9999-12-31T00:00:00Z", "9999-12-31T23:59:59Z"},
		"2027-03-04T10:00:00.5+02:00": {"2027-03-04T08:00:00Z", "2027-03-04T08:00:00Z"},
		"4 Mar 2027":                  {"2027-03-04T00:00:00Z", "2027-03-05T00:00:00Z"},
		"31/03/2027 14:00":            {"2027-03-31T14:00:00Z", "2027-03-31T14:00:00Z"},
		"3 days":                      {"2027-03-04T12:00:00Z", "2027-03-04T12:00:00Z"},
		"1y":                          {"2028-03-01T12:00:00Z", "2028-03-01T12:00:00Z"},
		"1 Year, 6 months":            {"2028-09-01T12:00:00Z", "2028-09-01T12:00:00Z"},
		"90m":                         {"2027-03-01T13:30:00Z", "2027-03-01T13:30:00Z"},
		"1w1d12h":                     {"2027-03-10T00:00:00Z", "2027-03-10T00:00:00Z"},
	} {
		require.Equal(t, want, [2]string{FormatTime(must(ParseTime(text, epoch()))), FormatTime(must(ParseUntil(text, epoch())))}, text)
	}
	for text, cause := range map[string]string{
		"03/04/2027": "ambiguous", "2027-02-30": "not a date", "": "not a date", "-1d": "not a date", "6M": "not a date",
		"14": "not a date", "99999999999999999999d": "100 years", "40000d": "100 years",
	} {
		require.ErrorContains(t, errOf(ParseUntil(text, epoch())), cause, text)
	}
}

func TestSpansFollowTheCalendar(t *testing.T) {
	lastOfJanuary := time.Date(2028, 1, 31, 0, 0, 0, 0, time.UTC)
	require.Equal(t, "2028-02-29T00:00:00Z", FormatTime(must(ParseTime("1 month", lastOfJanuary))))
	require.Equal(t, "2027-11-30T00:00:00Z", FormatTime(must(LookingBack(ParseTime)("2 months", lastOfJanuary))))
	require.Equal(t, "2028-01-24T00:00:00Z", FormatTime(must(LookingBack(ParseTime)("7d", lastOfJanuary))))
}

func TestAccountIDs(t *testing.T) {
	for _, id := range []string{"a", "Acme Corp", "客户/7", "head", strings.Repeat("x", 256)} {
		require.NoError(t, CheckAccountID(id))
	}
	for _, id := range []string{"", " a", "a ", "a\nb", "a\x00", "a\x7f", "\xff", strings.Repeat("x", 257)} {
		require.ErrorIs(t, CheckAccountID(id), ErrInvalid, "%q", id)
	}
}

func TestTextHoldsNoControlCharacter(t *testing.T) {
	for text, fault := range map[string]string{"a\x00b": `"\x00"`, "\x1b[2J": `"\x1b"`, "ü\u009b": `"\u009b"`} {
		var check Checker
		check.Text("note", text)
		require.ErrorContains(t, check.Err(), "control character "+fault)
	}
	var check Checker
	check.Text("note", "two\r\nlines\tand 名")
	require.NoError(t, check.Err())
}

func epoch() time.Time { return time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }
