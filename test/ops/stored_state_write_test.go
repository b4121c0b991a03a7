package ops_test

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/gen/rlsd/admin/v1/adminv1connect"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/test/harness"
	"example.com/rlsd/test/replicatest"
)

var addFormat = flag.Bool("add-format", false, "write the stored state of this release's format to testdata, if it has none")

// This makes the state that the files in testdata hold.
func TestEveryKindOfKeyIsDocumentedAndInTheStoredState(t *testing.T) {
	t.Parallel()
	state := writeState(t)
	if *addFormat {
		content, err := json.MarshalIndent(state, "", "  ")
		require.NoError(t, err)
		require.NoError(t, os.MkdirAll(filepath.Dir(storedStatePath(record.Version)), 0o755))
		require.NoFileExists(t, storedStatePath(record.Version), "a stored state is never replaced")
		require.NoError(t, os.WriteFile(storedStatePath(record.Version), append(content, '\n'), 0o644))
	}

	documented := matches("[|,] `(/rlsd/[^<`]*)", readFile(t, "../../docs/storage.md"))
	committed := state.Values
	if isReleased(record.Version) {
		committed = readStoredState(t, record.Version).Values
	}
	kindOf := func(key string) string {
		return regexp.MustCompile(`^/rlsd/(tiers/|cluster/|audit/)?[a-z-]+`).FindString(key)
	}
	var kinds []string
	for key := range committed {
		kinds = append(kinds, kindOf(key))
	}
	for key := range state.Values {
		require.Contains(t, kinds, kindOf(key), "the stored state of this format lacks it")
		require.True(t, slices.ContainsFunc(documented, func(prefix string) bool { return strings.HasPrefix(key, prefix) }), "docs/storage.md lacks %q", key)
	}
}

func writeState(t *testing.T) storedState {
	at := func(hour, minute, second int) time.Time {
		return time.Date(2027, 1, 1, hour, minute, second, 0, time.UTC)
	}
	etcd, clock := harness.StartEtcd(t, 1), newClock(at(9, 0, 0).AddDate(0, 0, -1))
	var replica *harness.Rlsd
	stop := func() {}
	restartAt := func(moment time.Time) {
		stop()
		clock.advance(moment.Sub(clock.now()))
		replica, stop = replicatest.Start(t, etcd, clock.now)
	}
	use := func(account string, cost int) {
		request := harness.Request(account)
		request.Descriptors[0].HitsAddend, request.Descriptors[0].IsNegativeHits = wrapperspb.UInt64(uint64(max(cost, -cost))), cost < 0
		_, err := replica.RateLimit().ShouldRateLimit(t.Context(), request)
		require.NoError(t, err)
	}

	restartAt(clock.now())
	use("yesterday", 4)
	writeClosedMonthOfFormat3(t, replica)
	// A replica that has just started would wait a day before it closed yesterday.
	clock.advance(24 * time.Hour)
	client := etcd.Client(t)
	harness.WaitFor(t, "yesterday to be closed", func() bool { return hasClosedDay(t, client) })
	restartAt(at(9, 0, 0))
	state := writeTiers(t, replica.Admin(), clock.now, func() { clock.advance(time.Second) })
	writeRecordsOfFormat2(t, replica)
	writeRecordsOfFormat3(t, replica)
	use("acme", 300)
	use("müller & söhne/1", 7)
	restartAt(at(12, 19, 0))
	// Ten minutes on, a snapshot is due. What follows stays in the journal.
	harness.WaitFor(t, "a snapshot", func() bool {
		if clock.now().Before(at(12, 30, 0)) {
			clock.advance(5 * time.Second)
			return false
		}
		return replica.Metric(t, "rlsd_snapshots_total") > 0
	})
	use("acme", 20)
	restartAt(at(12, 34, 30))
	use("acme", 8)
	use("acme", -3)
	use("never-registered", 9)
	stop()

	all, err := etcd.Client(t).Get(t.Context(), "", clientv3.WithPrefix())
	require.NoError(t, err)
	state.Now, state.Values = at(12, 34, 56), map[string][]byte{}
	for _, kv := range all.Kvs {
		state.Values[string(kv.Key)] = append([]byte{}, kv.Value...)
	}
	return state
}

func hasClosedDay(t *testing.T, client *clientv3.Client) bool {
	days, err := client.Get(t.Context(), layout.HistoryDays, clientv3.WithPrefix(), clientv3.WithCountOnly())
	require.NoError(t, err)
	return days.Count > 0
}

func writeRecordsOfFormat2(t *testing.T, replica *harness.Rlsd) {
	replica.Run(t, "account", "subscribe", "unpaid", "listings", "growth")
	replica.Run(t, "account", "suspend", "unpaid")
	replica.Run(t, "rules", "apply", writeRules(t))
	replica.Run(t, "check", "edge", "remote_address=192.0.2.1", "-n", "2", "--listen", replica.Address)
	// No account here comes near a threshold, so nothing is ever sent.
	replica.Run(t, "webhook", "add", "https://hooks.invalid/rlsd", "--events", "usage.threshold")
}

func requireRecordsOfFormat2(t *testing.T, replica *harness.Rlsd) {
	require.Regexp(t, "(?i)suspended", replica.Run(t, "account", "show", "unpaid"))
	require.Contains(t, replica.Run(t, "check", "edge", "remote_address=192.0.2.1", "--listen", replica.Address), "0 of 3")
	require.Contains(t, replica.Run(t, "webhook", "list"), "hooks.invalid")
	history, err := replica.Admin().GetUsageHistory(t.Context(), &adminv1.GetUsageHistoryRequest{Account: "yesterday"})
	require.NoError(t, err)
	require.Len(t, history.GetRows(), 1)
	require.EqualValues(t, 4, history.GetRows()[0].GetAdmitted())
}

// writeClosedMonthOfFormat3 runs on 31 December.
func writeClosedMonthOfFormat3(t *testing.T, replica *harness.Rlsd) {
	replica.Run(t, "account", "set", "metered", "--time-zone", "Asia/Tokyo")
	replica.Run(t, "contract", "add", "metered", "--limit", "tokens=100/month", "--overage", "tokens=50/month", "--limit", "4/concurrent")
	replica.Run(t, "check", "api", "account=metered", "rlsd.meter=tokens", "--cost", "130", "--listen", replica.Address)
}

func writeRecordsOfFormat3(t *testing.T, replica *harness.Rlsd) {
	replica.Run(t, "account", "set", "metered", "--billing-date", "2027-01-17")
	replica.Run(t, "contract", "top-up", "metered", "--limit", "tokens=25/month", "--request-id", "order-7")
	replica.Run(t, "check", "api", "account=metered", "rlsd.meter=tokens", "--cost", "60", "--listen", replica.Address)
	key := strings.TrimSpace(replica.Run(t, "key", "create", "metered", "--limit", "77/day"))
	replica.Run(t, "check", "api", "rlsd.key="+key, "-n", "6", "--listen", replica.Address)
	replica.Run(t, "token", "create", "portal", "--role", "keys", "--account", "metered", "--until", "2099-01-01")
}

func requireRecordsOfFormat3(t *testing.T, replica *harness.Rlsd) {
	invoice := replica.Run(t, "usage", "history", "metered", "--by", "period", "--meter", "tokens", "--from", "2026-12-31", "--until", "2027-01-01", "-o", "csv")
	require.Equal(t, `account,meter,from,until,plan,included,admitted,overage,shadow_denied
metered,tokens,2026-12-01T00:00:00Z,2026-12-31T15:00:00Z,launch,100,130,30,0
metered,tokens,2026-12-31T15:00:00Z,2027-01-16T15:00:00Z,launch,125,60,0,0
`, invoice)
	usage := replica.Run(t, "usage", "show", "metered")
	require.Regexp(t, `tokens +month +60 +125`, usage)
	require.Regexp(t, `day +6 +77 +71`, usage)
	require.Regexp(t, `2027-01-01 +77 a day`, replica.Run(t, "key", "list", "metered"), "the key's last use, and its limit")
	require.Regexp(t, `portal +keys .* metered +2099`, replica.Run(t, "token", "list"))
}

func writeTiers(t *testing.T, api adminv1connect.AdminServiceClient, now func() time.Time, tick func()) storedState {
	ctx := t.Context()
	must := func(_ any, err error) { require.NoError(t, err); tick() }
	days := func(n int) *timestamppb.Timestamp { return timestamppb.New(now().AddDate(0, 0, n)) }
	limits := func(minute, hour, day int64) *adminv1.Limits {
		return adminmsg.Limits(quota.RequestLimits(minute, hour, day))
	}

	must(api.SetPlan(ctx, &adminv1.SetPlanRequest{Name: "partner", Limits: limits(20, 200, 2_000), Rank: new(int32(25))}))
	must(api.Subscribe(ctx, &adminv1.SubscribeRequest{Account: "müller & söhne/1", Product: "social", Plan: "partner", Trial: true, Until: days(14)}))
	must(api.SetAccountShadow(ctx, &adminv1.SetAccountShadowRequest{Account: "müller & söhne/1", Shadow: new(true)}))
	must(api.Subscribe(ctx, &adminv1.SubscribeRequest{Account: "acme", Product: "listings", Plan: "growth", Reason: "signed up"}))
	must(api.AddContract(ctx, &adminv1.AddContractRequest{Account: "acme", Limits: limits(100, 5_000, 50_000), Until: days(365), Note: "a year", Reason: "signed"}))
	must(api.AddContract(ctx, &adminv1.AddContractRequest{Account: "acme", Limits: limits(900, quota.Unlimited, 500_000), Until: days(1), Reason: "launch week"}))
	must(api.SetServiceShadow(ctx, &adminv1.SetServiceShadowRequest{Shadow: new(true)}))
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
