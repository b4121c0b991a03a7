package counters

import (
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/quota"
)

func TestASettledCostReplacesItsEstimateInTheWindowInWhichThatWasCharged(t *testing.T) {
	table, limits := NewTable(Config{}), per(quota.Day, 1000)
	const midnight = noon + 12*hour
	reserved := table.Decide(&Request{Key: "acme", Limits: limits, Kind: Reserve, Cost: 600}, midnight-1)
	require.False(t, table.Decide(&Request{Key: "acme", Limits: limits, Kind: Reserve, Cost: 600}, midnight-1).Allowed)

	table.Decide(&Request{Key: "acme", Limits: limits, Kind: Settle, Cost: 1500, Receipt: reserved.Receipt}, midnight+5)
	require.Equal(t, Totals{0, 1500, 0, 0, 1500, 1500}, table.Used("acme", midnight+5))
}

func TestAnEstimateAboveAWholeLimitReservesWhatRemains(t *testing.T) {
	table, request := NewTable(Config{}), Request{Key: "acme", Limits: per(quota.Day, 1000), Kind: Reserve, Cost: 2000}
	charge(table, "acme", nil, 300, noon)
	require.EqualValues(t, 700, table.Decide(&request, noon).Receipt.Amount)
	require.False(t, table.Decide(&request, noon).Allowed)
}

func TestASlotEndsWhenItIsFreedOrItsLifetimeIsOver(t *testing.T) {
	for _, lifetime := range []int64{1, 59, 60, 61, 300, 3601, day} {
		table, key, limits := NewTable(Config{}), SlotsKey("acme", "", quota.Requests, uint32(lifetime)), per(quota.Concurrent, 1)
		const start = noon + 1234
		free := Request{Key: key, Limits: limits, Kind: Settle, Receipt: charge(table, key, limits, 1, start).Receipt, Once: Once{1, start + 2*day}}
		require.EqualValues(t, 1, charge(table, key, limits, 1, start).Wait)
		table.Decide(&free, start)
		require.True(t, charge(table, key, limits, 1, start).Allowed)

		table.Decide(&free, start)
		require.False(t, charge(table, key, limits, 1, start+lifetime-1).Allowed, "freeing the first again does not free the second")
		require.True(t, charge(table, key, limits, 1, start+lifetime+lifetime/30).Allowed, lifetime)
	}
}

func TestOnlyUndecidedChargesInTheWayMakeACallWait(t *testing.T) {
	table, limits, decisions := NewTable(Config{}), per(quota.Day, 10), make([]Decision, 1)
	charge(table, "acme", limits, 2, noon)
	held := []Request{{Key: "acme", Limits: limits, Cost: 7}}
	table.DecideGroup(held, decisions, noon, false)

	blocked, denied := charge(table, "acme", limits, 8, noon), charge(table, "acme", limits, 9, noon)
	require.Equal(t, []any{true, int64(1)}, []any{blocked.Blocked, blocked.Wait})
	require.Equal(t, []any{false, false, int64(2)}, []any{denied.Blocked, denied.Allowed, denied.Usage[0].Used})

	table.Conclude(held, decisions, false, noon)
	require.True(t, charge(table, "acme", limits, 8, noon).Allowed)
}

func TestARequestWithAOnceAppliesOnceOnAnyCopyUntilItsTimeIsOver(t *testing.T) {
	table, replica := NewTable(Config{}), NewTable(Config{})
	late := Request{Key: "acme", Kind: ChargeLate, Cost: 5, Once: Once{ID: 7, Until: noon + 600}}
	table.Decide(&late, noon)
	deltas := table.Drain(nil)
	require.Equal(t, []any{2, true, Marked}, []any{len(deltas), deltas[0].Joined, deltas[1].Effect})
	replica.Add(noon, deltas...)

	for _, copied := range []*Table{table, replica, rebuild(table, Config{}, noon)} {
		require.True(t, copied.Decide(&late, noon+599).Repeated)
		require.EqualValues(t, 5, copied.Used("acme", noon+599).In(quota.Day))
		require.False(t, copied.Decide(&late, noon+600).Repeated)
	}
}

func TestADeniedOrUndoneRequestDoesNotUseUpItsOnce(t *testing.T) {
	table, request := NewTable(Config{}), Request{Key: "acme", Limits: per(quota.Day, 0), Cost: 5, Once: Once{ID: 7, Until: noon + 600}}
	require.False(t, table.Decide(&request, noon).Allowed)
	request.Limits = nil
	table.Decide(new(request.Undoing(new(table.Decide(&request, noon)))), noon)
	require.True(t, table.Decide(&request, noon).Charged)
	require.EqualValues(t, 5, table.Used("acme", noon).In(quota.Day))

	// The same holds when the id is used again, after its first mark has ended.
	request.Once.Until = noon + 1200
	table.Decide(new(request.Undoing(new(table.Decide(&request, noon+600)))), noon+600)
	require.True(t, table.Decide(&request, noon+600).Charged)
}

func TestALastUseTakesOneDeltaADay(t *testing.T) {
	table := NewTable(Config{})
	for _, now := range []int64{noon, noon + 1, noon + day, noon + day + hour} {
		table.NoteUse("acme", "k1", now)
	}
	require.Len(t, table.Drain(nil), 2)
	second, used := rebuild(table, Config{}, noon+300*day).LastUse("acme", "k1", noon+300*day)
	require.Equal(t, []any{int64(noon + day), true}, []any{second, used})
	_, used = table.LastUse("acme", "k2", noon)
	require.False(t, used)
}
