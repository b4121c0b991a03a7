package meter

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/timeunit"
)

const testRoom = 1 << 20

func (t *Table) bytes() (total int) {
	eachLocked(t.shards[:], func(s *shard) { total += s.bytes() })
	return total
}

func TestAFloodOfIDsForgetsNobodyWhoIsSpentOrRegistered(t *testing.T) {
	table := NewTable(Room{Unregistered: testRoom, Account: func(key string) (Limits, bool) { return launch(), strings.HasPrefix(key, "customer") }})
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
			require.Less(t, table.bytes(), testRoom*11/10)
		}
	}
	for i := range regulars {
		require.False(t, charge(table, "spent"+strconv.Itoa(i), launch(), 1, noon).Allowed)
		require.EqualValues(t, 1, table.Used("customer"+strconv.Itoa(i), noon)[Day])
	}
	accounts, rules := table.Forgotten()
	require.Equal(t, []int64{int64(60_000 + 2*regulars - table.Len()), 0}, []int64{accounts, rules})
}

func TestAFloodOnSomeRulesHarmsNoOtherRuleAndNoAccount(t *testing.T) {
	for floods, bound := range map[int]int{1: testRoom, 5: 2 * testRoom} {
		table, minute := NewTable(Room{Unregistered: testRoom, EachRule: testRoom, AllRules: 2 * testRoom}), Span{Unit: timeunit.Minute}
		const bystanders = 300
		for i := range bystanders {
			charge(table, strconv.Itoa(i), launch(), 1, noon)
			charge(table, ruleKey("quiet", minute, strconv.Itoa(i)), RuleLimit(1000), 1, noon)
			// A copy has not been told the limit.
			table.Add(noon, Delta{Key: ruleKey("0", minute, "spent", strconv.Itoa(i)), Second: noon, Amount: 5})
		}
		for i := range 80_000 {
			charge(table, ruleKey(strconv.Itoa(i%floods), minute, strconv.Itoa(i)), RuleLimit(5), 1, noon)
		}
		require.Less(t, table.bytes(), bound*11/10)
		for i := range bystanders {
			require.EqualValues(t, 1, table.Used(strconv.Itoa(i), noon)[Day])
			require.EqualValues(t, 1, table.Used(ruleKey("quiet", minute, strconv.Itoa(i)), noon)[RuleWindow])
			require.EqualValues(t, 5, table.Used(ruleKey("0", minute, "spent", strconv.Itoa(i)), noon)[RuleWindow])
		}
	}
}

func TestWhatIsForgottenIsJudgedByItsOwnLimit(t *testing.T) {
	table, hour := NewTable(Room{EachRule: testRoom}), Span{Unit: timeunit.Hour}
	spent := ruleKey("r", hour, "spent")
	charge(table, spent, RuleLimit(2), 2, noon)
	for i := range 40_000 {
		charge(table, ruleKey("r", hour, strconv.Itoa(i)), RuleLimit(1000), 50, noon)
	}
	require.False(t, charge(table, spent, RuleLimit(2), 1, noon).Allowed)
}
