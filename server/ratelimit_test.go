package server

import (
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"example.com/rlsd/cluster"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/meter"
)

func TestOnlyTheAccountEntryChoosesTheQuota(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.call(t, entries("path", "/listings", "account", "acme"))
	s.call(t, entries("path", "/"), entries("account", "acme", "path", "/social"))
	_, err := s.send(s.ctx, &rlsv3.RateLimitRequest{Domain: "other", Descriptors: []*descriptor{account("acme")}})
	require.NoError(t, err)
	require.Equal(t, 7, s.remaining(t, "acme"))
	require.Equal(t, 10, s.remaining(t, "Acme"))
}

func TestAccountKeyNamesTheEntry(t *testing.T) {
	t.Parallel()
	s := start(t, func(c *Config, _ *cluster.Config) { c.AccountKey = "tenant" })
	require.Equal(t, 10, s.admitted(t, 12, entries("tenant", "acme")))
	require.Equal(t, 12, s.admitted(t, 12, account("acme")))
}

func TestEachDescriptorGetsTheStatusOfItsBindingWindow(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.at(100)
	s.contract(t, "hourly", meter.Limits{50, 5, 50})
	s.contract(t, "daily", meter.Limits{50, 50, 3})
	s.contract(t, "free", meter.Limits{meter.Unlimited, meter.Unlimited, meter.Unlimited})
	response := s.call(t, account("hourly"), entries("path", "/"), account("acme"), account("daily"), account("free"))
	require.NoError(t, response.ValidateAll())
	type row struct {
		name, unit              string
		limit, remaining, reset int
	}
	var rows []row
	for _, st := range response.Statuses {
		require.Equal(t, ok, st.Code)
		limit := st.CurrentLimit
		rows = append(rows, row{limit.GetName(), limit.GetUnit().String(), int(limit.GetRequestsPerUnit()), int(st.LimitRemaining), int(st.DurationUntilReset.GetSeconds())})
	}
	none := row{unit: "UNKNOWN"}
	require.Equal(t, []row{{"hour", "HOUR", 5, 4, 3500}, none, {"minute", "MINUTE", 10, 9, 60}, {"day", "DAY", 3, 2, 86300}, none}, rows)
	require.Equal(t, `"day";r=2;t=86300`, headers(response)["RateLimit"])
}

func TestAnAccountNamedTwiceIsChargedOnceAtTheLargerCost(t *testing.T) {
	t.Parallel()
	s := start(t)
	response := s.call(t, costing("acme", 2), costing("acme", 0), costing("acme", 3), refunding("acme", 9), account("acme"))
	require.Len(t, response.Statuses, 5)
	require.Equal(t, 7, s.remaining(t, "acme"))
}

func TestADenialByOneAccountLeavesTheOthersUncharged(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.call(t, costing("spent", 10))
	response := s.call(t, account("before"), account("spent"), account("after"))
	require.Equal(t, overLimit, response.OverallCode)
	require.Equal(t, "spent", response.DynamicMetadata.Fields["account"].GetStringValue())
	require.Equal(t, ok, response.Statuses[0].Code)
	require.Equal(t, overLimit, response.Statuses[1].Code)
	require.Equal(t, 10, s.remaining(t, "before"))
	require.Equal(t, 10, s.remaining(t, "after"))
	require.Equal(t, []cluster.Ranked{{Account: "spent", Used: [3]int64{10, 10, 10}, Denied: 1}}, s.config.Cluster.MostDenied(s.ctx, 5))
}

func TestParallelCallsForTwoAccountsChargeBothOrNeither(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.contract(t, "roomy", meter.Limits{1000, 1000, 1000})
	var passed atomic.Int64
	var callers sync.WaitGroup
	for range 200 {
		callers.Go(func() {
			if response, _ := s.send(s.ctx, request(account("roomy"), account("tight"))); response.GetOverallCode() == ok {
				passed.Add(1)
			}
		})
	}
	callers.Wait()
	require.EqualValues(t, 10, passed.Load())
	require.Equal(t, 990, s.remaining(t, "roomy"))
}

func TestHitsAddend(t *testing.T) {
	t.Parallel()
	s := start(t)
	remainingAfter := func(hits uint32, d *descriptor) int {
		r := request(d)
		r.HitsAddend = hits
		_, err := s.send(s.ctx, r)
		require.NoError(t, err)
		return s.remaining(t, "acme")
	}
	require.Equal(t, 9, remainingAfter(0, account("acme")), "0 on the request means 1")
	require.Equal(t, 6, remainingAfter(3, account("acme")))
	require.Equal(t, 4, remainingAfter(3, costing("acme", 2)), "the descriptor overrides")
	require.Equal(t, 4, remainingAfter(3, costing("acme", 0)), "a look is free")
	require.Equal(t, 4, remainingAfter(math.MaxUint32, account("acme")))
	require.Equal(t, 4, remainingAfter(0, costing("acme", math.MaxUint64)))
	require.Equal(t, 4, remainingAfter(0, costing("acme", 1<<32+1)))
	require.Equal(t, 7, remainingAfter(0, refunding("acme", 3)))
	require.Equal(t, 10, remainingAfter(0, refunding("acme", math.MaxUint64)), "down to no usage")

	require.Equal(t, 10, s.admitted(t, 11, account("acme")), "a refund leaves no credit")
	require.Equal(t, overLimit, s.call(t, costing("acme", 0)).OverallCode, "a look answers for one request")
}

func TestALimitOverrideIsIgnored(t *testing.T) {
	t.Parallel()
	d := account("acme")
	d.Limit = &ratelimitv3.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: 1000, Unit: typev3.RateLimitUnit_SECOND}
	require.Equal(t, 10, start(t).admitted(t, 25, d))
}

func TestARequestWithNoAccountPassesAndIsReported(t *testing.T) {
	t.Parallel()
	s := start(t)
	require.Equal(t, 30, s.admitted(t, 30, entries("acount", "a-secret", "path", "/")))
	response := s.call(t, entries("path", "/"))
	require.Nil(t, response.Statuses[0].CurrentLimit)
	require.Empty(t, response.ResponseHeadersToAdd)
	require.EqualValues(t, 31, testutil.ToFloat64(s.metrics.withoutAccount))
	require.Equal(t, 1, strings.Count(s.logs.String(), "names no account"))
	require.Contains(t, s.logs.String(), `keys="[acount path]"`)
	require.NotContains(t, s.logs.String(), "a-secret")
}

// withBytes stands in for a message with a string that the generated code would refuse to send.
func withBytes(t *testing.T, message proto.Message, placeholder, replacement string) proto.Message {
	data, err := proto.Marshal(message)
	require.NoError(t, err)
	raw := &emptypb.Empty{}
	raw.ProtoReflect().SetUnknown([]byte(strings.ReplaceAll(string(data), placeholder, replacement)))
	return raw
}

func TestUnusableIDsShareOneCounter(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.call(t, account(""))
	s.call(t, account(strings.Repeat("x", 257)))
	s.call(t, account(strings.Repeat("y", 60_000)))
	var response rlsv3.RateLimitResponse
	notUTF8 := withBytes(t, request(entries("account", "???", "request_id", "???", "???", "x")), "???", "\xff\xfe\x00")
	for range 8 {
		require.NoError(t, s.conn.Invoke(s.ctx, rlsv3.RateLimitService_ShouldRateLimit_FullMethodName, notUTF8, &response))
	}
	require.Equal(t, overLimit, response.OverallCode)
	require.Len(t, denialBody(t, &response).CorrelationID, 36)
	require.Equal(t, 10, s.admitted(t, 11, account(strings.Repeat("x", 256))))
}

func TestPastTheCapNewUnregisteredIDsShareOneCounter(t *testing.T) {
	t.Parallel()
	s := start(t, func(_ *Config, c *cluster.Config) { c.Capacity = func() int { return 2 } })
	s.call(t, account("first"))
	s.call(t, account("second"))
	passed := 0
	for i := range 50 {
		passed += s.admitted(t, 1, account(strings.Repeat("z", i+1)))
	}
	require.Equal(t, 10, passed)
	denial := s.call(t, account("first"), account("late"))
	require.Equal(t, cluster.SharedName, denial.DynamicMetadata.Fields["account"].GetStringValue())
	require.Equal(t, 9, s.remaining(t, "first"))
	s.contract(t, "customer", meter.Limits{12, 12, 12})
	require.Equal(t, 12, s.admitted(t, 15, account("customer")))
}

func TestMalformedRequestsAreRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	s := start(t)
	for cause, r := range map[string]*rlsv3.RateLimitRequest{
		"no domain":       {Descriptors: []*descriptor{account("acme")}},
		"no descriptors":  request(),
		"65 descriptors":  request(slices.Repeat([]*descriptor{account("acme")}, 65)...),
		"limit is 64 KiB": request(entries("account", "acme", "path", strings.Repeat("x", 64<<10))),
	} {
		_, err := s.send(s.ctx, r)
		require.Equal(t, codes.InvalidArgument, status.Code(err))
		require.ErrorContains(t, err, cause)
	}
	_, err := s.send(s.ctx, request(account(strings.Repeat("x", 1<<20))))
	require.ErrorContains(t, err, "larger than max")
	require.Equal(t, 10, s.remaining(t, "acme"))
	require.Len(t, s.call(t, slices.Repeat([]*descriptor{account("acme")}, 64)...).Statuses, 64)
}

func TestShadowModePassesAllAndCountsWhatWouldBeDenied(t *testing.T) {
	t.Parallel()
	s := start(t)
	_, err := s.api().SetServiceShadow(s.ctx, &adminv1.SetServiceShadowRequest{Shadow: true})
	require.NoError(t, err)
	require.Equal(t, 25, s.admitted(t, 25, account("acme")))
	require.EqualValues(t, 15, testutil.ToFloat64(s.metrics.decisions.WithLabelValues("shadow_denied", "launch", "minute")))
	response := s.call(t, account("acme"))
	require.Equal(t, ok, response.Statuses[0].Code)
	require.Empty(t, response.RawBody)
	require.NotContains(t, headers(response), "retry-after")
	require.NotContains(t, headers(response), "content-type")
}

func TestAnAccountInShadowDoesNotShieldAnother(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.contract(t, "trying", meter.Limits{2, 2, 2})
	_, err := s.api().SetAccountShadow(s.ctx, &adminv1.SetAccountShadowRequest{Account: "trying", Shadow: true})
	require.NoError(t, err)
	require.Equal(t, 10, s.admitted(t, 25, account("trying"), account("enforced")))
	require.Equal(t, 25, s.admitted(t, 25, account("trying")))
}

func TestNothingIsAllowedBeforeTheStartAndAllIsAnsweredWhileDraining(t *testing.T) {
	t.Parallel()
	s := prepare(t)
	health := func() string {
		response, err := healthv1.NewHealthClient(s.conn).Check(s.ctx, &healthv1.HealthCheckRequest{})
		require.NoError(t, err)
		return response.Status.String()
	}
	_, err := s.send(s.ctx, request(account("acme")))
	require.Equal(t, codes.Unavailable, status.Code(err))
	require.Equal(t, "NOT_SERVING", health())
	s.Start()
	require.Equal(t, "SERVING", health())
	s.Drain()
	require.Equal(t, "NOT_SERVING", health())
	require.Equal(t, 10, s.admitted(t, 11, account("acme")))
}
