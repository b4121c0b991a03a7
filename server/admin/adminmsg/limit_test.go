package adminmsg

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"
	"pgregory.net/rapid"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
)

func TestParseLimit(t *testing.T) {
	for text, want := range map[string]string{"0": "0", "9007199254740991": "9007199254740991", "Unlimited": "unlimited"} {
		limit, err := ParseAmount(text)
		require.NoError(t, err)
		require.Equal(t, want, FormatAmount(limit))
	}
	for text, cause := range map[string]string{
		"": "missing", "-1": "negative", "9007199254740992": "too large", "99999999999999999999": "too large", "1.5": "not a limit", "lots": "not a limit",
	} {
		_, err := ParseAmount(text)
		require.ErrorContains(t, err, cause, text)
	}
	for _, number := range []float64{-1, 0.5, 1 << 53, 1e300, math.NaN(), math.Inf(1)} {
		_, err := readAmount(structpb.NewNumberValue(number))
		require.Error(t, err, number)
	}
}

func TestAContractInAnAnswerNamesTheSameLimitsWhenItIsSentBack(t *testing.T) {
	limit := rapid.Custom(func(t *rapid.T) quota.Limit {
		limit := quota.Limit{
			Meter:  rapid.SampledFrom([]string{quota.Requests, quota.Requests, "tokens"}).Draw(t, "meter"),
			Window: rapid.SampledFrom(append(UsualWindows(), quota.Year, quota.Concurrent)).Draw(t, "window"),
			Amount: rapid.SampledFrom([]int64{1, quota.MaxAmount, quota.Unlimited}).Draw(t, "amount"),
		}
		if limit.Window == quota.Month && limit.Amount != quota.Unlimited {
			limit.Overage = rapid.SampledFrom([]int64{0, 5, quota.Unlimited}).Draw(t, "overage")
		}
		return limit
	})
	rapid.Check(t, func(t *rapid.T) {
		limits := quota.NewLimits(rapid.SliceOfN(limit, 1, 30).Draw(t, "limits")...)
		contract := &tiersv1.Contract{Boost: rapid.Bool().Draw(t, "boost")}
		tiers.SetContractLimits(contract, limits)
		var check tiers.Checker
		require.Equal(t, limits, tiers.ContractLimits(ReadContract(&check, Contract(contract))))
		require.NoError(t, check.Err())
		require.Equal(t, limits, LimitsOfContract(Contract(contract)))
	})
}

func TestLimitsThatCannotBeRead(t *testing.T) {
	for text, cause := range map[string]string{
		`{"per_minute": 1, "list": [{"window": "minute", "amount": 2}]}`:   "1/minute and 2/minute are for the same meter and window",
		`{"list": [{"meter": "tokens", "window": "month", "overage": 2}]}`: "the overage tokens=2/month has no limit to go past",
		`{"list": [{"window": "week", "amount": 2}]}`:                      `"week" is not a window`,
		`{"list": [{"meter": "a b", "window": "day", "amount": 2}]}`:       `"a b" is not a meter's name`,
		`{"list": [{"window": "day"}]}`:                                    "the limit on requests a day has no amount",
	} {
		var given adminv1.Limits
		require.NoError(t, protojson.Unmarshal([]byte(text), &given))
		var check tiers.Checker
		ReadLimitsOver(&check, &given, nil)
		require.ErrorContains(t, check.Err(), cause)
	}
}
