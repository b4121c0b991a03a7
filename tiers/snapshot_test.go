package tiers

import (
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"example.com/rlsd/internal/record"
)

func TestSnapshotAgreesWithAMap(t *testing.T) {
	const ids = 6000
	random := rand.New(rand.NewPCG(1, 2))
	state, model := emptySnapshot(), map[string]int64{}
	version := int64(0)
	write := func(i int, deleting bool) {
		id, account := customer(i)
		id = strings.ToUpper(id)
		if version++; deleting {
			require.NoError(t, state.set(accountPrefix+id, nil))
			delete(model, id)
		} else {
			require.NoError(t, state.set(accountPrefix+id, &mvccpb.KeyValue{Value: must(record.Encode(account)), ModRevision: version}))
			model[id] = version
		}
	}
	idsOf := func(entries iter.Seq[entry]) []string { return mapSlice(slices.Collect(entries), entry.id) }
	for i := range ids / 4 {
		write(2*i, false)
	}
	for _, deletingPercent := range []int{10, 50, 90, 100, 20} {
		published, publishedModel := state.clone(), maps.Clone(model)
		for _, i := range random.Perm(ids) {
			write(i, random.IntN(100) < deletingPercent)
		}
		sorted := slices.AppendSeq([]string{}, maps.Keys(model))
		slices.Sort(sorted)
		require.Equal(t, sorted, idsOf(state.accounts.all))
		require.Equal(t, len(model), state.accounts.count)
		const from = "CUSTOMER-0001234"
		matches := slices.DeleteFunc(sorted, func(id string) bool { return id < from || !strings.Contains(id, "R-00012") })
		require.Equal(t, matches, idsOf(state.accounts.search(from, "r-00012")))
		contracts := 0
		for i := range ids {
			id, account := customer(i)
			id = strings.ToUpper(id)
			byID, _ := state.lookup.account(id)
			byKey, _ := state.lookup.key(string(account.Keys[0].Sha256))
			require.Equal(t, [3]int64{model[id], model[id], model[id]}, [3]int64{byID.version(), byKey.version(), state.entry(id).version()})
			require.Equal(t, publishedModel[id], published.entry(id).version(), "a clone must not see later writes")
			if model[id] != 0 {
				contracts += len(account.Contracts)
			}
		}
		require.Equal(t, contracts, state.contracts.Len())
	}
}
