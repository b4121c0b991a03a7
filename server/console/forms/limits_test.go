package forms

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
)

func TestFormsReadLimitsAsPagesAndCommandsWriteThem(t *testing.T) {
	amounts := rapid.OneOf(rapid.Int64Range(0, quota.MaxAmount), rapid.Just[int64](quota.Unlimited))
	rapid.Check(t, func(t *rapid.T) {
		limit := quota.Limit{
			// The odd names are words of the grammar.
			Meter:  rapid.SampledFrom([]string{quota.Requests, "tokens", "gpt-4_in", "a", "in", "per", "plus", "unlimited"}).Draw(t, "meter"),
			Window: rapid.SampledFrom([]quota.Window{quota.Second, quota.Hour, quota.Month, quota.Year, quota.Concurrent}).Draw(t, "window"),
			Amount: amounts.Draw(t, "amount"),
		}
		read := func(text string) quota.Limits {
			entry, err := readWrittenLimit(text)
			require.NoError(t, err)
			return adminmsg.LimitsOf(&adminv1.Limits{List: []*adminv1.Limit{entry}})
		}
		require.Equal(t, quota.Limits{limit}, read(limit.String()))
		named, isLimit := limitOfField(amountField(limit))
		require.True(t, isLimit)
		require.Zero(t, quota.Compare(limit, named))

		limit.Overage = amounts.Draw(t, "overage")
		require.Equal(t, quota.Limits{limit}, read(limit.Words()))
	})
}

func TestALineThatIsNoLimitIsRefused(t *testing.T) {
	for line, why := range map[string]string{
		"lots": "not a limit", "5": "not a limit", "tokens=5 cents a day": "not a limit", "5 million tokens a day": "not a limit",
		"5 a fortnight": "not a window", "1,5 tokens a day": "not a limit", "5 a month plus some overage": "not a limit", "9x=5/day": "meter's name",
	} {
		_, err := readWrittenLimit(line)
		require.ErrorContains(t, err, why, line)
	}
}
