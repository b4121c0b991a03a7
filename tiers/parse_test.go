package tiers

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"
)

func TestParseTime(t *testing.T) {
	for text, want := range map[string][2]string{
		"2027-03-04":                  {"2027-03-04T00:00:00Z", "2027-03-05T00:00:00Z"},
		"2027/3/4":                    {"2027-03-04T00:00:00Z", "2027-03-05T00:00:00Z"},
		"2027年3月4日":                   {"2027-03-04T00:00:00Z", "2027-03-05T00:00:00Z"},
		"9999-12-31":                  {"9999-12-31T00:00:00Z", "9999-12-31T23:59:59Z"},
		"2027-03-04T10:00:00.5+02:00": {"2027-03-04T08:00:00Z", "2027-03-04T08:00:00Z"},
		"90m":                         {"2027-03-01T13:30:00Z", "2027-03-01T13:30:00Z"},
		"1w1d12h":                     {"2027-03-10T00:00:00Z", "2027-03-10T00:00:00Z"},
	} {
		require.Equal(t, want, [2]string{FormatTime(must(ParseTime(text, epoch()))), FormatTime(must(ParseUntil(text, epoch())))}, text)
	}
	for text, cause := range map[string]string{
		"03/04/2027": "ambiguous", "3.4.27": "ambiguous", "2027-02-30": "not a time", "": "not a time", "-1d": "not a time",
		"14": "not a time", "99999999999999999999d": "too long", "30000d30000d": "too long",
	} {
		require.ErrorContains(t, errOf(ParseUntil(text, epoch())), cause, text)
	}
}

func TestParseLimit(t *testing.T) {
	for text, want := range map[string]string{"0": "0", "4294967295": "4294967295", "Unlimited": "unlimited"} {
		require.Equal(t, want, FormatLimit(must(ParseLimit(text))))
	}
	for text, cause := range map[string]string{
		"": "missing", "-1": "negative", "4294967296": "too large", "99999999999999999999": "too large", "1.5": "not a limit", "lots": "not a limit",
	} {
		require.ErrorContains(t, errOf(ParseLimit(text)), cause, text)
	}
	for _, number := range []float64{-1, 0.5, 1 << 32, 1e300, math.NaN(), math.Inf(1)} {
		require.Error(t, errOf(limitOf(structpb.NewNumberValue(number))), number)
	}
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
		var check checker
		check.text("note", text)
		requireFails(t, check.err(), ErrInvalid, "control character "+fault)
	}
	var check checker
	check.text("note", "two\r\nlines\tand 名")
	require.NoError(t, check.err())
}
