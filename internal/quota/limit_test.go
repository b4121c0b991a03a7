package quota_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/quota"
)

func parse(t *testing.T, texts ...string) (limits quota.Limits) {
	for _, text := range texts {
		limit, err := quota.ParseLimit(text)
		require.NoError(t, err)
		limits = limits.With(limit)
	}
	return limits
}

func TestLimitsAreReadWrittenAndWorded(t *testing.T) {
	limits := parse(t, "Tokens = 9007199254740991 / Year", "4/concurrent", "cents=unlimited/day", "1/hour", "requests=6000/hour")
	var written []string
	for _, limit := range limits {
		written = append(written, limit.String())
	}
	assert.Equal(t, []string{"6000/hour", "4/concurrent", "cents=unlimited/day", "tokens=9007199254740991/year"}, written)
	assert.Equal(t, "6,000 an hour, 4 in flight, 9,007,199,254,740,991 tokens a year", limits.Words())
	assert.Equal(t, []string{"requests", "cents", "tokens"}, limits.Meters())
	assert.Equal(t, parse(t, "6000/hour"), limits.Of(quota.Requests))
	assert.Empty(t, limits.Of("reports"))
	assert.EqualValues(t, quota.Unlimited, limits.Amount("tokens", quota.Day))
}

func TestBadLimitsSayWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"200":                  "write AMOUNT/WINDOW",
		"200/week":             "is not a window",
		"-1/day":               "is negative",
		"9007199254740992/day": "is too large",
		"1.5/day":              "is not a limit",
		"/day":                 "is missing",
		"my tokens=1/day":      "is not a meter's name",
	} {
		_, err := quota.ParseLimit(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestOverageIsWhatLiesPastTheAmountAndWithinTheAllowance(t *testing.T) {
	limit := quota.Limit{Amount: 100, Overage: 20}
	assert.Equal(t, []int64{0, 5, 20}, []int64{limit.OverageOf(100), limit.OverageOf(105), limit.OverageOf(500)})
	assert.EqualValues(t, 15, limit.Remaining(105))
	assert.False(t, quota.Limit{Amount: 100, Overage: quota.Unlimited}.Limited())
}

func TestWindowsOfSeveralUnits(t *testing.T) {
	window := quota.Minute.Times(5)
	assert.Equal(t, "5 minutes", window.String())
	assert.Equal(t, quota.Period{Start: 600, End: 900}, window.Period(700))
	assert.Equal(t, quota.Minute, quota.Minute.Times(0))
	assert.Equal(t, quota.Period{Start: 641, End: 701}, quota.Minute.Period(700))
}
