package tiers

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers/packed"
)

func limitsOf(texts ...string) (limits quota.Limits) {
	for _, text := range texts {
		limits = limits.With(must(quota.ParseLimit(text)))
	}
	return limits
}

func (e *Edit) grant(second int64) Grant { return NewTimeline(e.Account).At(e.Catalog, second) }

func (e *Edit) sign(from, until int64, limits ...string) *tiersv1.Contract {
	contract := &tiersv1.Contract{From: from, Until: until}
	SetContractLimits(contract, limitsOf(limits...))
	return must(e.AddContract(contract))
}

// changeCalendar changes the account's date or zone, or the default zone.
func changeCalendar(t *rapid.T, e *Edit, settings *tiersv1.Settings) {
	zone := rapid.SampledFrom([]string{"", "UTC", "Asia/Tokyo", "America/Santiago", "Pacific/Kiritimati", "Pacific/Pago_Pago"}).Draw(t, "zone")
	date := rapid.SampledFrom([]string{"", "2027-01-17", "2027-01-31", "2028-02-29"}).Draw(t, "date")
	switch rapid.IntRange(0, 2).Draw(t, "change") {
	case 0:
		require.NoError(t, e.SetBilling(&date, nil))
	case 1:
		require.NoError(t, e.SetBilling(nil, &zone))
	default:
		e.Check.SetDefaultZone(settings, zone, e.Now)
		e.Catalog = e.Catalog.WithSettings(SettingsOf(proto.CloneOf(settings)))
	}
}

func TestAChangeOfCalendarKeepsThePastAndThePresentPeriodsStart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e, settings := newEdit(), &tiersv1.Settings{}
		for range 6 {
			e.Now += rapid.Int64Range(0, 40*quota.DaySeconds).Draw(t, "wait")
			before := e.Catalog.CalendarOf(e.Account)
			changeCalendar(t, e, settings)
			after := e.grant(e.Now).Calendar
			for _, window := range []quota.Window{quota.Day, quota.Month, quota.Year} {
				was, is := before.Period(window, e.Now), after.Period(window, e.Now)
				require.Equal(t, was.Start, is.Start)
				require.Greater(t, is.End, e.Now)
				require.Equal(t, before.Period(window, was.Start-1), after.Period(window, was.Start-1))
				require.Equal(t, is.End, after.Period(window, is.End).Start)
			}
		}
	})
}

func TestTopUpsAddToThePeriodThatHoldsThemAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e, settings := newEdit(), &tiersv1.Settings{}
		window := rapid.SampledFrom([]quota.Window{quota.Day, quota.Month, quota.Year}).Draw(t, "window")
		e.sign(0, 0, "tokens=1000/"+window.String())
		for range 12 {
			e.Now += rapid.Int64Range(0, window.Seconds()/2).Draw(t, "wait")
			if rapid.Bool().Draw(t, "buys") {
				must(e.AddTopUp(quota.Limits{{Meter: "tokens", Window: window, Amount: rapid.Int64Range(1, 99).Draw(t, "amount")}}, ""))
			} else {
				changeCalendar(t, e, settings)
			}
			grant, want := e.grant(e.Now), int64(1000)
			period := grant.Calendar.Period(window, e.Now)
			for _, topUp := range e.Account.TopUps {
				require.Equal(t, period.Contains(topUp.From), TopUpStatus(topUp, grant.Calendar, e.Now).State == Applies)
				if period.Contains(topUp.From) {
					want += topUp.Limits[0].Amount
					require.Equal(t, period.End, grant.Until)
				}
			}
			require.Equal(t, want, grant.Limits.Amount("tokens", window))
			require.Equal(t, want, e.grant(period.End-1).Limits.Amount("tokens", window))
			require.EqualValues(t, 1000, e.grant(period.End).Limits.Amount("tokens", window))
		}
	})
}

func TestLimitsSurviveTheirStoredAndPackedForms(t *testing.T) {
	amount := rapid.OneOf(rapid.Int64Range(0, quota.MaxAmount), rapid.Just[int64](quota.Unlimited))
	limit := rapid.Custom(func(t *rapid.T) quota.Limit {
		limit := quota.Limit{
			Meter:  rapid.SampledFrom([]string{quota.Requests, quota.Requests, "tokens"}).Draw(t, "meter"),
			Window: rapid.SampledFrom(append(slices.Collect(quota.AccountWindows()), quota.Concurrent)).Draw(t, "window"),
			Amount: amount.Draw(t, "amount"),
		}
		if limit.Window == quota.Month && rapid.Bool().Draw(t, "has overage") {
			limit.Overage = amount.Draw(t, "overage")
		}
		return limit
	})
	rapid.Check(t, func(t *rapid.T) {
		limits := quota.NewLimits(rapid.SliceOfN(limit, 1, 20).Draw(t, "limits")...)
		contract, plan := &tiersv1.Contract{}, &tiersv1.Plan{}
		SetContractLimits(contract, limits)
		SetPlanLimits(plan, limits)
		require.Equal(t, limits, ContractLimits(contract))
		require.Equal(t, normalPlanLimits(limits), PlanLimits(plan))
		require.Equal(t, limits, quota.Limits(slices.Collect(packed.Limits(string(packed.AppendLimits(nil, limits))))))
	})
}

func TestRotationsNeverLengthenAKeysLife(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e := newEdit()
		_, first := NewKey("first")
		ownEnd := rapid.SampledFrom([]int64{0, e.Now + 50}).Draw(t, "end")
		first.Until = ownEnd
		SetKeyLimits(first, limitsOf("100/day"))
		require.NoError(t, e.AddKey(first))
		for range 8 {
			e.Now += rapid.Int64Range(0, 10).Draw(t, "wait")
			old, grace := rapid.SampledFrom(e.Account.Keys).Draw(t, "key"), rapid.Int64Range(0, 60).Draw(t, "grace")
			end := EndOf(old.Until)
			_, next, _ := e.IssueKey()
			if end <= e.Now {
				require.ErrorIs(t, e.RotateKey(old, next, grace), ErrRefused)
				continue
			}
			require.NoError(t, e.RotateKey(old, next, grace))
			require.Equal(t, min(end, e.Now+grace), old.Until)
			require.Equal(t, ownEnd, next.Until)
			require.Equal(t, "first", LineOf(next))
			require.Equal(t, limitsOf("100/day"), LimitsOf(next.Limits))
		}
	})
}
