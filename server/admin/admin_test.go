package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"example.com/rlsd/cluster"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/gen/rlsd/admin/v1/adminv1connect"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/webhooks"
	"example.com/rlsd/test/etcdtest"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

const rootToken = "root-token-for-tests"

type fixture struct {
	t       *testing.T
	server  *httptest.Server
	store   *store.Store
	cluster *cluster.Cluster
}

func now() time.Time { return time.Date(2027, 3, 1, 12, 0, 30, 0, time.UTC) }

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	return startFixture(t)
}

func startFixture(t *testing.T) *fixture {
	etcd, log := etcdtest.Start(t), slog.New(slog.DiscardHandler)
	f := &fixture{t: t, store: store.New(store.Config{Etcd: etcd, Log: log, Now: now})}
	f.cluster = cluster.New(cluster.Config{
		Etcd: etcd, Exclusive: true, Address: "127.0.0.1:0", Now: now, Log: log, Metrics: prometheus.NewRegistry(),
	})
	var running errgroup.Group
	running.Go(func() error { return f.store.Run(t.Context()) })
	running.Go(func() error { return f.cluster.Run(t.Context()) })
	t.Cleanup(func() { require.NoError(t, running.Wait()) })
	<-f.store.Ready()
	<-f.cluster.Ready()
	webhooks := webhooks.New(webhooks.Config{Etcd: etcd, Store: f.store, Now: now, Horizon: now, Log: log})
	f.serve(Config{Tiers: f.store, Cluster: f.cluster, Webhooks: webhooks, RootToken: rootToken, Log: log, Now: now})
	return f
}

func (f *fixture) serve(config Config) {
	mux := http.NewServeMux()
	New(config).Register(mux)
	f.server = httptest.NewUnstartedServer(mux)
	f.server.Config.Protocols = &http.Protocols{}
	f.server.Config.Protocols.SetHTTP1(true)
	f.server.Config.Protocols.SetUnencryptedHTTP2(true)
	f.server.Start()
	f.t.Cleanup(f.server.Close)
}

// send is what curl does.
func (f *fixture) send(verb, path, token, body string) (int, string) {
	request, err := http.NewRequestWithContext(f.t.Context(), verb, f.server.URL+path, strings.NewReader(body))
	require.NoError(f.t, err)
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := f.server.Client().Do(request)
	require.NoError(f.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(f.t, err)
	return response.StatusCode, string(answer)
}

func (f *fixture) post(method, token, body string) (int, string) {
	return f.send(http.MethodPost, "/rlsd.admin.v1.AdminService/"+method, token, body)
}

func (f *fixture) call(method, body string, response proto.Message) {
	code, answer := f.post(method, rootToken, body)
	require.Equal(f.t, http.StatusOK, code, answer)
	require.NoError(f.t, protojson.Unmarshal([]byte(answer), response))
}

func (f *fixture) token(name string, role tiers.Role) string {
	var created adminv1.CreateTokenResponse
	f.call("CreateToken", fmt.Sprintf(`{"name": %q, "role": %q}`, name, role), &created)
	return created.Secret
}

func (f *fixture) dial() *grpc.ClientConn {
	connection, err := grpc.NewClient(f.server.Listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(f.t, err)
	f.t.Cleanup(func() { connection.Close() })
	return connection
}

func (f *fixture) bearing(token string) context.Context {
	return metadata.AppendToOutgoingContext(f.t.Context(), "authorization", "Bearer "+token)
}

func eachMethod(visit func(name string)) {
	methods := adminv1.File_rlsd_admin_v1_admin_proto.Services().ByName("AdminService").Methods()
	for i := range methods.Len() {
		visit(string(methods.Get(i).Name()))
	}
}

func TestDescriptionsNeedAToken(t *testing.T) {
	f := newFixture(t)
	code, _ := f.send(http.MethodGet, "/openapi.json", "", "")
	require.Equal(t, http.StatusUnauthorized, code)
	_, document := f.send(http.MethodGet, "/openapi.json", rootToken, "")
	require.Contains(t, document, `"securitySchemes"`)

	services := func(ctx context.Context) (string, error) {
		stream, err := reflectionpb.NewServerReflectionClient(f.dial()).ServerReflectionInfo(ctx)
		require.NoError(t, err)
		_ = stream.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}})
		response, err := stream.Recv()
		return response.String(), err
	}
	_, err := services(t.Context())
	require.Equal(t, codes.Unauthenticated, status.Code(err))
	listed, err := services(f.bearing(rootToken))
	require.NoError(t, err)
	require.Contains(t, listed, adminv1connect.AdminServiceName)
}

func TestJSON(t *testing.T) {
	f := newFixture(t)
	const limits = `"limits": {"per_minute": 500, "per_hour": 4294967295, "per_day": "unlimited"}`
	f.call("AddContract", `{"account": "acme", "reason": "signed", `+limits+`}`, &adminv1.AddContractResponse{})
	require.Equal(t, quota.RequestLimits(500, math.MaxUint32, 0)[:2], f.store.Grant("acme", now()).Limits)
	_, answer := f.post("GetAccount", rootToken, `{"account": "acme"}`)
	require.Contains(t, strings.ReplaceAll(answer, " ", ""), strings.ReplaceAll(strings.TrimSuffix(limits, "}"), " ", ""))
	require.NotContains(t, answer, `"line"`, "what only an import has is left out")

	for _, refusal := range []struct{ method, body, code, cause string }{
		{"AddContract", `{"account": "acme", "limits": {"per_minute": 1, "per_hour": null}}`, "invalid_argument", "per_hour: the limit is missing"},
		{"AddContracts", `{}`, "unimplemented", "no method"},
		{"AddContract", `{"account": "acme", "dryrun": true, ` + limits + `}`, "invalid_argument", "dryrun"},
		{"AddContract", `{"account": "acme", "expected_version": 1, ` + limits + `}`, "aborted", "version"},
		{"AddContract", `{"note": "` + strings.Repeat("x", maxRequestBytes) + `"}`, "resource_exhausted", "1048576"},
		{"ListKeys", `{"account": "nobody"}`, "not_found", "not registered"},
		{"DeletePlan", `{"name": "launch"}`, "failed_precondition", "default plan"},
		{"TopUsage", `{"count": -1}`, "invalid_argument", "count"},
	} {
		_, answer := f.post(refusal.method, rootToken, refusal.body)
		var got struct{ Code, Message string }
		require.NoError(t, json.Unmarshal([]byte(answer), &got))
		require.Equal(t, refusal.code, got.Code, answer)
		require.Contains(t, got.Message, refusal.cause)
	}
}

func TestUsage(t *testing.T) {
	f := newFixture(t)
	for account, calls := range map[string]int{"acme": 13, "calm": 2} {
		for call := range calls {
			// The limiter, which is not here, reports denials to the cluster.
			if call >= 10 {
				f.cluster.Note(counters.Delta{Key: account, Effect: counters.Denied, Amount: 1}, now().Unix())
			}
			err := f.cluster.Decide(t.Context(), &counters.Call{Requests: []counters.Request{{Key: account, Limits: f.store.Grant(account, now()).Limits.Of(quota.Requests), Cost: 1}}}, now())
			require.NoError(t, err)
		}
	}
	var shown adminv1.GetAccountResponse
	f.call("GetAccount", `{"account": "acme"}`, &shown)
	require.Equal(t, "590", adminmsg.FormatAmount(shown.Usage.Remaining.PerHour))
	require.EqualValues(t, 10, shown.Usage.LastMinute[59])

	var top adminv1.TopUsageResponse
	f.call("TopUsage", `{}`, &top)
	require.Len(t, top.Accounts, 2)
	f.call("TopUsage", `{"by": "RANKING_DENIED"}`, &top)
	require.Equal(t, []any{"acme", int64(3), "launch"}, []any{top.Accounts[0].Account, top.Accounts[0].Denied, top.Accounts[0].Plan})

	for _, reset := range []struct {
		dryRun bool
		left   int64
	}{{true, 10}, {false, 0}} {
		f.call("ResetUsage", fmt.Sprintf(`{"account": "acme", "dry_run": %t}`, reset.dryRun), &adminv1.ResetUsageResponse{})
		var usage adminv1.GetUsageResponse
		f.call("GetUsage", `{"account": "acme"}`, &usage)
		require.Equal(t, reset.left, usage.Usage.Used.Day)
	}
	var audit adminv1.ListAuditResponse
	f.call("ListAudit", `{"account": "acme", "actor": "root"}`, &audit)
	require.Len(t, audit.Entries, 1)
	require.Equal(t, []string{"- usage: requests: 10 in the second, 10 in the minute, 10 in the hour, 10 in the day, 10 in the month, 10 in the year"}, audit.Entries[0].Changes)

	var state adminv1.GetClusterStatusResponse
	f.call("GetClusterStatus", `{}`, &state)
	require.Len(t, state.Members, 1)
	require.True(t, state.Members[0].Self)
}

func TestStreamsOverHTTP1(t *testing.T) {
	f := newFixture(t)
	client := adminv1connect.NewAdminServiceClient(f.server.Client(), f.server.URL)
	authorized := func() context.Context {
		ctx, call := connect.NewClientContext(t.Context())
		call.RequestHeader().Set("Authorization", "Bearer "+rootToken)
		return ctx
	}
	// Larger than any other method takes, and than one part of an export.
	state := &adminv1.State{}
	for i := range 600 {
		subscription := &adminv1.Subscription{Id: "s", Origin: adminv1.Origin_ORIGIN_HAND, Product: "listings", Plan: "growth", Note: strings.Repeat("x", 2000)}
		state.Accounts = append(state.Accounts, &adminv1.Account{Id: fmt.Sprintf("%03d", i), Subscriptions: []*adminv1.Subscription{subscription}})
	}
	reports, err := client.StreamImport(authorized(), &adminv1.StreamImportRequest{Import: &adminv1.ImportRequest{State: state}})
	require.NoError(t, err)
	var received []*adminv1.StreamImportResponse
	for reports.Receive() {
		received = append(received, reports.Msg())
	}
	require.NoError(t, reports.Err())
	require.Less(t, received[0].Done, received[0].Total)
	require.EqualValues(t, 600, received[len(received)-1].Result.Created)

	parts, err := client.StreamExport(authorized(), &adminv1.StreamExportRequest{})
	require.NoError(t, err)
	exported := &adminv1.State{}
	for parts.Receive() {
		exported.Accounts = append(exported.Accounts, parts.Msg().State.Accounts...)
	}
	require.NoError(t, parts.Err())
	require.True(t, proto.Equal(state, exported))
}
