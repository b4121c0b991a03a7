package ops_test

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/adminmsg"
	"example.com/rlsd/internal/etcdtest"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/internal/record"
	"example.com/rlsd/server/admin"
	"example.com/rlsd/test/harness"
	"example.com/rlsd/tiers/store"
)

var addFormat = flag.Bool("add-format", false, "write the stored state of this release's format to testdata, if it has none")

// This makes the state that the files in testdata hold.
func TestEveryKindOfKeyIsDocumentedAndInTheStoredState(t *testing.T) {
	state := writeState(t)
	if *addFormat {
		content, err := json.MarshalIndent(state, "", "  ")
		require.NoError(t, err)
		require.NoError(t, os.MkdirAll(filepath.Dir(storedStatePath(record.Version)), 0o755))
		require.NoFileExists(t, storedStatePath(record.Version), "a stored state is never replaced")
		require.NoError(t, os.WriteFile(storedStatePath(record.Version), append(content, '\n'), 0o644))
	}

	documented := matches("(?m)^\\| `(/rlsd/[^<`]*)", readFile(t, "../../docs/storage.md"))
	committed := readFile(t, storedStatePath(record.Version))
	for _, prefix := range documented {
		require.Contains(t, committed, `"`+prefix)
	}
	for key := range state.Values {
		require.Condition(t, func() (found bool) {
			for _, prefix := range documented {
				found = found || strings.HasPrefix(key, prefix)
			}
			return found
		}, "docs/storage.md lacks %q", key)
	}
}

func writeState(t *testing.T) storedState {
	var clock atomic.Int64
	now := func() time.Time { return time.Unix(clock.Load(), 0).UTC() }
	setClock := func(hour, minute, second int) {
		clock.Store(time.Date(2027, 1, 1, hour, minute, second, 0, time.UTC).Unix())
	}
	setClock(9, 0, 0)
	etcd := etcdtest.Start(t)
	store, counts, metrics := runParts(t, etcd, now)
	state := writeTiers(t, store, now, func() { clock.Add(1) })
	use := func(account string, kind meter.Kind, cost int64) {
		charge(t, store, counts, now(), account, kind, cost)
		require.NoError(t, counts.Flush(t.Context()))
	}

	use("acme", meter.Charge, 300)
	use("müller & söhne/1", meter.Charge, 7)
	// So much later, a snapshot is due. What follows stays in the journal.
	setClock(12, 30, 0)
	harness.WaitFor(t, "a snapshot", func() bool { return counterValue(t, metrics, "rlsd_snapshots_total") > 0 })
	use("acme", meter.Charge, 20)
	setClock(12, 34, 30)
	use("acme", meter.Charge, 8)
	use("acme", meter.Refund, 3)
	use("never-registered", meter.Charge, 9)
	setClock(12, 34, 56)

	all, err := etcd.Get(t.Context(), "", clientv3.WithPrefix())
	require.NoError(t, err)
	state.Now, state.Values = now(), map[string][]byte{}
	for _, kv := range all.Kvs {
		state.Values[string(kv.Key)] = append([]byte{}, kv.Value...)
	}
	return state
}

func writeTiers(t *testing.T, store *store.Store, now func() time.Time, tick func()) storedState {
	ctx, api := asRoot(t), admin.New(admin.Config{Tiers: store}).Methods()
	must := func(_ any, err error) { require.NoError(t, err); tick() }
	days := func(n int) *timestamppb.Timestamp { return timestamppb.New(now().AddDate(0, 0, n)) }
	limits := func(minute, hour, day int64) *adminv1.Limits {
		return adminmsg.Limits(meter.LimitsOf(minute, hour, day))
	}

	must(api.SetPlan(ctx, &adminv1.SetPlanRequest{Name: "partner", Limits: limits(20, 200, 2_000), Rank: new(int32(25))}))
	must(api.Subscribe(ctx, &adminv1.SubscribeRequest{Account: "müller & söhne/1", Product: "social", Plan: "partner", Trial: true, Until: days(14)}))
	must(api.SetAccountShadow(ctx, &adminv1.SetAccountShadowRequest{Account: "müller & söhne/1", Shadow: true}))
	must(api.Subscribe(ctx, &adminv1.SubscribeRequest{Account: "acme", Product: "listings", Plan: "growth", Reason: "signed up"}))
	must(api.AddContract(ctx, &adminv1.AddContractRequest{Account: "acme", Limits: limits(100, 5_000, 50_000), Until: days(365), Note: "a year", Reason: "signed"}))
	must(api.AddContract(ctx, &adminv1.AddContractRequest{Account: "acme", Limits: limits(900, meter.Unlimited, 500_000), Until: days(1), Reason: "launch week"}))
	must(api.SetServiceShadow(ctx, &adminv1.SetServiceShadowRequest{Shadow: true}))
	key, err := api.CreateKey(ctx, &adminv1.CreateKeyRequest{Account: "acme", Reason: "first key"})
	require.NoError(t, err)
	pass, err := api.StartDayPass(ctx, &adminv1.StartDayPassRequest{})
	require.NoError(t, err)
	token, err := api.CreateToken(ctx, &adminv1.CreateTokenRequest{Name: "support", Role: viewer})
	require.NoError(t, err)

	leaked, err := api.CreateKey(ctx, &adminv1.CreateKeyRequest{Account: "müller & söhne/1"})
	require.NoError(t, err)
	must(api.RevokeKey(ctx, &adminv1.RevokeKeyRequest{Id: leaked.GetKey().GetId()}))
	former, err := api.CreateToken(ctx, &adminv1.CreateTokenRequest{Name: "former", Role: viewer})
	require.NoError(t, err)
	must(api.RevokeToken(ctx, &adminv1.RevokeTokenRequest{Name: "former"}))
	return storedState{
		Key: key.GetSecret(), PassKey: pass.GetSecret(), Token: token.GetSecret(),
		RevokedKey: leaked.GetSecret(), RevokedToken: former.GetSecret(),
	}
}
