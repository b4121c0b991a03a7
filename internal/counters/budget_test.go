package counters

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/quota"
)

const testBudget = 1 << 20

func (t *Table) bytes() (total int) {
	glance(t.shards[:], func(s *shard) { total += s.bytes() })
	return total
}

func TestAFloodOfIDsForgetsNobodyWhoIsSpentOrRegistered(t *testing.T) {
	table := NewTable(Config{Budget: Budget{Unregistered: testBudget}, Account: func(key string) Account {
		return Account{Limits: launch(), Registered: strings.HasPrefix(key, "customer")}
	}})
	const regulars = 200
	for i := range regulars {
		charge(table, "spent"+strconv.Itoa(i), launch(), 10, noon)
		charge(table, "customer"+strconv.Itoa(i), launch(), 1, noon)
	}
	for i := range 60_000 {
		id := strconv.Itoa(i) + strings.Repeat("x", i%250)
		require.True(t, charge(table, id, launch(), 1, noon).Allowed)
		if i%1000 == 0 {
			require.False(t, charge(table, id, launch(), 10, noon).Allowed, "a newcomer has a counter of its own")
			require.Less(t, table.bytes(), testBudget*11/10)
		}
	}
	for i := range regulars {
		require.False(t, charge(table, "spent"+strconv.Itoa(i), launch(), 1, noon).Allowed)
		require.EqualValues(t, 1, table.Used("customer"+strconv.Itoa(i), noon).In(quota.Day))
	}
	accounts, rules := table.Forgotten()
	require.Equal(t, []int64{int64(60_000 + 2*regulars - table.Len()), 0}, []int64{accounts, rules})
}

func TestAFloodOnSomeRulesHarmsNoOtherRuleAndNoAccount(t *testing.T) {
	for floods, bound := range map[int]int{1: testBudget, 5: 2 * testBudget} {
		table, minute := NewTable(Config{Budget: Budget{Unregistered: testBudget, EachRule: testBudget, AllRules: 2 * testBudget}}), quota.Minute
		const bystanders = 300
		for i := range bystanders {
			charge(table, strconv.Itoa(i), launch(), 1, noon)
			charge(table, ruleKey("quiet", minute, strconv.Itoa(i)), per(minute, 1000), 1, noon)
			// A copy has not been told the limit.
			table.Add(noon, Delta{Key: ruleKey("0", minute, "spent", strconv.Itoa(i)), Second: noon, Amount: 5})
		}
		for i := range 80_000 {
			charge(table, ruleKey(strconv.Itoa(i%floods), minute, strconv.Itoa(i)), per(minute, 5), 1, noon)
		}
		require.Less(t, table.bytes(), bound*11/10)
		for i := range bystanders {
			require.EqualValues(t, 1, table.Used(strconv.Itoa(i), noon).In(quota.Day))
			require.EqualValues(t, 1, table.Used(ruleKey("quiet", minute, strconv.Itoa(i)), noon).In(quota.Minute))
			require.EqualValues(t, 5, table.Used(ruleKey("0", minute, "spent", strconv.Itoa(i)), noon).In(quota.Minute))
		}
	}
}

func TestWhatIsForgottenIsJudgedByItsOwnLimit(t *testing.T) {
	table, hourly := NewTable(Config{Budget: Budget{EachRule: testBudget}}), quota.Hour
	spent := ruleKey("r", hourly, "spent")
	charge(table, spent, per(hourly, 2), 2, noon)
	for i := range 40_000 {
		charge(table, ruleKey("r", hourly, strconv.Itoa(i)), per(hourly, 1000), 50, noon)
	}
	require.False(t, charge(table, spent, per(hourly, 2), 1, noon).Allowed)
}
