package limiter_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/counters"
)

func TestAFloodOnOneRuleHarmsNoOtherRuleAndNoAccount(t *testing.T) {
	const budget, bystanders, flood = 512 << 10, 300, 100_000
	f := withRules(t, `
- {key: route, value: login, descriptors: [{key: address, rate_limit: {unit: hour, requests_per_unit: 5}}]}
- {key: route, value: search, descriptors: [{key: address, rate_limit: {unit: hour, requests_per_unit: 1000}}]}
`)
	table := f.SetBudget(counters.Budget{Unregistered: budget, EachRule: budget, AllRules: 2 * budget})

	// The bystanders have used less of their limits than any caller in the flood, so in a shared budget they would go first.
	search, account := func(i int) string { return fmt.Sprint("route=search,address=", i) }, func(i int) string { return fmt.Sprint("account=", i) }
	for i := range bystanders {
		require.Equal(t, 1, f.admitted(1, search(i), account(i)))
	}
	require.Equal(t, 5, f.admitted(6, "route=login,address=spent"))

	for i := range flood {
		require.Equal(t, 1, f.admitted(1, fmt.Sprint("route=login,address=", i)))
	}
	require.Less(t, table.Len(), flood/4, "the flood must have filled its budget")

	for i := range bystanders {
		require.Equal(t, []int{1, 1}, []int{f.used(search(i)), f.used(account(i))})
	}
	require.Zero(t, f.admitted(1, "route=login,address=spent"))
	require.Equal(t, 5, f.admitted(6, "route=login,address=newcomer"))
	require.Equal(t, 1000, f.admitted(1001, search(bystanders)))
	require.Equal(t, 10, f.admitted(11, account(bystanders)))
}
