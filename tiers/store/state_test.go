package store

import (
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/mirror"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/test/etcdtest"
	"example.com/rlsd/tiers"
)

func TestStateAgreesWithAMap(t *testing.T) {
	const ids = 6000
	random := rand.New(rand.NewPCG(1, 2))
	state, model := emptyState(false), map[string]int64{}
	version := int64(0)
	write := func(i int, deleting bool) {
		id, account := Customer(i)
		id = strings.ToUpper(id)
		if version%2 == 0 {
			account.Contracts = append(account.Contracts, &tiersv1.Contract{Id: "open-ended"})
		}
		version++
		if deleting {
			require.NoError(t, state.set(layout.Accounts+id, nil))
			delete(model, id)
		} else {
			encoded, err := record.Encode(account)
			require.NoError(t, err)
			require.NoError(t, state.set(layout.Accounts+id, &mvccpb.KeyValue{Value: encoded, ModRevision: version}))
			model[id] = version
		}
	}
	idsOf := func(accounts iter.Seq[Record[*tiersv1.Account]]) []string {
		return adminmsg.Each(slices.Collect(accounts), func(r Record[*tiersv1.Account]) string { return r.Name })
	}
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
		require.Equal(t, sorted, idsOf(state.Accounts("", "")))
		require.Equal(t, len(model), state.AccountCount())
		const from = "CUSTOMER-0001234"
		matches := slices.DeleteFunc(sorted, func(id string) bool { return id < from || !strings.Contains(id, "R-00012") })
		require.Equal(t, matches, idsOf(state.Accounts(from, "r-00012")))
		contracts := 0
		for i := range ids {
			id, account := Customer(i)
			id = strings.ToUpper(id)
			byID, _ := state.lookup.account(id)
			byKey, _ := state.lookup.key(string(account.Keys[0].Sha256))
			require.Equal(t, [3]int64{model[id], model[id], model[id]}, [3]int64{byID.version(), byKey.owner.version(), state.entry(id).version()})
			require.Equal(t, publishedModel[id], published.entry(id).version(), "a clone must not see later writes")
			if model[id] != 0 {
				contracts += len(account.Contracts)
			}
		}
		require.Equal(t, contracts, state.endings.Len())
		openEnded := 0
		for _, version := range model {
			openEnded += int(version % 2)
		}
		require.Len(t, slices.Collect(state.Contracts(ContractFilter{Through: tiers.Never})), contracts+openEnded)
		require.Equal(t, openEnded, state.openEnded.Len(), "a listing must not have to read the other accounts")
	}
}

// Customer is a typical account: a subscription and a key, and for one in ten a contract.
func Customer(i int) (string, *tiersv1.Account) {
	id := fmt.Sprintf("customer-%07d", i)
	const since = 1803902400 // 2027-03-01T12:00:00Z
	hash := tiers.HashSecret("secret-" + id)
	account := &tiersv1.Account{
		Subscriptions: []*tiersv1.Subscription{{Id: tiers.SubscriptionID.New(id, "plan"), Product: "listings", Plan: "growth", From: since, Origin: tiersv1.Origin_ORIGIN_HAND}},
		Keys:          []*tiersv1.Key{{Id: tiers.KeyID.New(id, "key"), Sha256: hash[:], Created: since}},
	}
	if i%10 == 0 {
		account.Contracts = []*tiersv1.Contract{{
			Id: tiers.ContractID.New(id, "contract"), Limits: &tiersv1.Limits{Minute: 500, Hour: 30_000, Day: 360_000},
			From: since, Until: since + int64(1+i%365)*86400,
		}}
	}
	return id, account
}

func TestListingAgainAppliesDeletions(t *testing.T) {
	etcd, mirrored := etcdtest.Start(t), newMirrored(slog.Default(), false)
	id, account := Customer(1)
	encoded, err := record.Encode(account)
	require.NoError(t, err)
	var revision int64
	for _, write := range []clientv3.Op{clientv3.OpPut(layout.Accounts+id, string(encoded)), clientv3.OpDelete(layout.Accounts + id)} {
		response, err := etcd.Txn(t.Context()).Then(write).Commit()
		require.NoError(t, err)
		require.NoError(t, mirrored.Load(t.Context(), mirror.Listing{Client: etcd, Revision: response.Header.Revision}))
		state := mirrored.published.Load()
		found, _ := state.lookup.account(id)
		require.Equal(t, write.IsPut(), found != "")
		require.Greater(t, plans.Revision(state), revision, "a reload may have changed any kind")
		revision = plans.Revision(state)
	}
}
