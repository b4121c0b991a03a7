package admin

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/tiers"
)

const (
	viewer = tiers.Viewer
	editor = tiers.Editor
	admin  = tiers.Admin
)

// leastRole restates the policy by name, apart from the table under test.
func leastRole(method string) tiers.Role {
	switch {
	case regexp.MustCompile(`Token|Webhook|^(Set|Delete)Plan|SetServiceShadow|SetSettings|Export$|Backup|Restore|Prune|(Apply|Delete)Rules`).MatchString(method):
		return admin
	case regexp.MustCompile(`^(Get|List|ExportUsage|Find|Top.*Usage|Explain|WhoAmI|CheckSession|EndSession)`).MatchString(method):
		return viewer
	}
	return editor
}

func TestEveryMethodNeedsATokenAndItsRole(t *testing.T) {
	f := newFixture(t)
	tokens := map[tiers.Role]string{viewer: f.token("v", viewer), editor: f.token("e", editor), admin: f.token("a", admin)}
	revoked := f.token("gone", admin)
	f.call("RevokeToken", `{"name": "gone"}`, &adminv1.RevokeTokenResponse{})
	connection := f.dial()
	overGRPC := func(ctx context.Context, method string) codes.Code {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := connection.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, "/rlsd.admin.v1.AdminService/"+method)
		require.NoError(t, err)
		// An empty message is valid for every method, and a refusal shows on receiving.
		_ = stream.SendMsg(&adminv1.WhoAmIRequest{})
		return status.Code(stream.RecvMsg(&adminv1.WhoAmIRequest{}))
	}
	eachMethod(func(method string) {
		require.Equal(t, codes.Unauthenticated, overGRPC(t.Context(), method), method)
		for _, token := range []string{"", "wrong", rootToken + "x", revoked} {
			code, _ := f.post(method, token, "{}")
			require.Equal(t, http.StatusUnauthorized, code, method)
			require.Equal(t, codes.Unauthenticated, overGRPC(f.bearing(token), method), method)
		}
		for role, token := range tokens {
			want := []codes.Code{codes.OK, codes.InvalidArgument, codes.NotFound}
			switch {
			case role < leastRole(method):
				want = []codes.Code{codes.PermissionDenied}
			case method == "CheckSession":
				want = []codes.Code{codes.Unauthenticated} // An empty request names no live session.
			case method == "Backup" || method == "Restore":
				continue // They need a whole replica, so the tests of real processes run them.
			}
			require.Contains(t, want, overGRPC(f.bearing(token), method), "%s as %s", method, role)
		}
	})
	code, _ := f.post("Export", tokens[viewer], `{"without_secrets": true}`)
	require.Equal(t, http.StatusOK, code)
	_, answer := f.post("WhoAmI", tokens[editor], "")
	require.JSONEq(t, `{"name": "e", "role": "ROLE_EDITOR"}`, answer)
}

func (f *fixture) tokenFrom(request string) string {
	var created adminv1.CreateTokenResponse
	f.call("CreateToken", request, &created)
	return created.Secret
}

// customer registers an account that has something in every list, and returns its key.
func (f *fixture) customer(account string) *adminv1.CreateKeyResponse {
	f.call("AddContract", fmt.Sprintf(`{"account": %q, "note": "for %[1]s", "limits": {"per_month": 100}}`, account), &adminv1.AddContractResponse{})
	require.NoError(f.t, f.cluster.Decide(f.t.Context(), &counters.Call{Requests: []counters.Request{{Key: account, Cost: 1}}}, now()))
	var created adminv1.CreateKeyResponse
	f.call("CreateKey", fmt.Sprintf(`{"account": %q}`, account), &created)
	return &created
}

func TestNarrowTokensReachOnlyTheirMethodsAndLearnNothingOfOtherAccounts(t *testing.T) {
	f := newFixture(t)
	f.customer("acme")
	others := f.customer("globex")
	noKey := strings.Repeat("k", len(others.Key.Id))
	const reads = "WhoAmI GetAccount ListKeys GetUsage GetUsageHistory ExportUsageHistory"
	const keys = reads + " CreateKey EditKey RotateKey RevokeKey"
	for request, allowed := range map[string]string{
		`{"name": "portal", "role": "ROLE_KEYS"}`:                        keys,
		`{"name": "own-keys", "role": "ROLE_KEYS", "account": "acme"}`:   keys,
		`{"name": "own-view", "role": "ROLE_VIEWER", "account": "acme"}`: reads + " ListContracts ListAudit GetSettings CheckSession EndSession",
	} {
		token := f.tokenFrom(request)
		eachMethod(func(method string) {
			status, _ := f.post(method, token, `{"account": "acme"}`)
			assert.Equal(t, strings.Contains(" "+allowed+" ", " "+method+" "), status != http.StatusForbidden, "%s with %s", method, request)
			if !strings.Contains(request, "acme") {
				return
			}
			for _, probe := range []string{`{}`, `{"by": "PERIOD_BILLING"}`, `{"search": "glob"}`, `{"include_ended": true}`, `{"action": "key"}`} {
				_, answer := f.post(method, token, probe)
				assert.NotContains(t, answer, "globex", "%s %s with %s", method, probe, request)
			}
			// What exists elsewhere is answered in the same words as what does not exist.
			for probe, values := range map[string][2]string{
				`{"account": %q}`: {"globex", "nobody"}, `{"secret": %q}`: {others.Secret, "no key"},
				`{"id": %q}`: {others.Key.Id, noKey}, `{"id": %q, "grace_seconds": 0}`: {others.Key.Id, noKey},
			} {
				_, real := f.post(method, token, fmt.Sprintf(probe, values[0]))
				_, unreal := f.post(method, token, fmt.Sprintf(probe, values[1]))
				assert.Equal(t, unreal, real, "%s %s with %s", method, probe, request)
			}
		})
	}
}

func TestAConfinedTokenFindsNoTrailUnderAnotherLetterCase(t *testing.T) {
	f := newFixture(t)
	f.customer("ACME")
	_, answer := f.post("ListAudit", f.tokenFrom(`{"name": "own", "role": "ROLE_VIEWER", "account": "acme"}`), `{"page_size": 1}`)
	require.JSONEq(t, `{"entries": [], "next_page_token": ""}`, answer)
}

func TestAKeysTokenChangesKeysAndNothingElse(t *testing.T) {
	f := newFixture(t)
	key, token := f.customer("acme").Key.Id, f.token("portal", tiers.Keys)
	for _, step := range []struct {
		method, request string
		status          int
	}{
		{"CreateKey", `{"account": "acme", "limits": {"per_day": 5}}`, http.StatusOK},
		{"EditKey", `{"id": "` + key + `", "limits": {"per_day": 5}}`, http.StatusOK},
		{"RotateKey", `{"id": "` + key + `", "grace_seconds": 60}`, http.StatusOK},
		{"RevokeKey", `{"id": "` + key + `"}`, http.StatusOK},
		{"CreateKey", `{"account": "newcomer"}`, http.StatusNotFound},
		{"CreateKey", `{"account": "acme", "limits": {"list": [{"meter": "new", "window": "day", "amount": 5}]}}`, http.StatusForbidden},
		{"ExportUsageHistory", `{}`, http.StatusForbidden},
	} {
		status, answer := f.post(step.method, token, step.request)
		assert.Equal(t, step.status, status, "%s %s: %s", step.method, step.request, answer)
	}
}

func TestAConfinedKeysTokenCannotTellAnotherAccountsMeterFromNone(t *testing.T) {
	f := newFixture(t)
	limitOn := func(meter string) string {
		return `"limits": {"list": [{"meter": "` + meter + `", "window": "day", "amount": 5}]}`
	}
	token := f.tokenFrom(`{"name": "own", "role": "ROLE_KEYS", "account": "acme"}`)
	f.call("AddContract", `{"account": "acme", `+limitOn("tokens")+`}`, &adminv1.AddContractResponse{})
	_, before := f.post("CreateKey", token, `{`+limitOn("drones")+`}`)
	f.call("AddContract", `{"account": "globex", `+limitOn("drones")+`}`, &adminv1.AddContractResponse{})
	_, after := f.post("CreateKey", token, `{`+limitOn("drones")+`}`)
	require.Equal(t, before, after)
	require.Contains(t, after, `"message":"naming a new meter`)
	for _, meter := range []string{"tokens", "requests"} {
		status, answer := f.post("CreateKey", token, `{`+limitOn(meter)+`}`)
		require.Equal(t, http.StatusOK, status, answer)
	}
}

func TestAKeysTokenCannotLeaveAnAccountNoRoomForAContract(t *testing.T) {
	f := newFixture(t)
	key, token := f.customer("acme").Key.Id, f.token("portal", tiers.Keys)
	note := strings.Repeat("x", 2000)
	status, answer := http.StatusOK, ""
	for status == http.StatusOK {
		status, answer = f.post("CreateKey", token, `{"account": "acme", "note": "`+note+`"}`)
	}
	require.Contains(t, answer, "its keys would hold")
	_, answer = f.post("EditKey", token, `{"id": "`+key+`", "note": "`+note+`"}`)
	require.Contains(t, answer, "its keys would hold")
	f.call("AddContract", `{"account": "acme", "note": "`+note+`", "limits": {"per_month": 1}}`, &adminv1.AddContractResponse{})
}

func TestAKeysTokenReadsNoNoteOfTheStaff(t *testing.T) {
	f := newFixture(t)
	f.call("AddContract", `{"account": "acme", "note": "private", "limits": {"per_month": 100}}`, &adminv1.AddContractResponse{})
	f.call("TopUp", `{"account": "acme", "note": "private", "limits": {"per_month": 100}}`, &adminv1.TopUpResponse{})
	f.call("Subscribe", `{"account": "acme", "note": "private", "product": "api", "plan": "growth"}`, &adminv1.SubscribeResponse{})
	f.call("SetAccountSuspended", `{"account": "acme", "reason": "private", "suspended": true}`, &adminv1.SetAccountSuspendedResponse{})
	token := f.token("portal", tiers.Keys)
	_, answer := f.post("CreateKey", token, `{"account": "acme", "note": "staging"}`)
	require.Contains(t, answer, "staging")
	eachMethod(func(method string) {
		_, answer := f.post(method, token, `{"account": "acme"}`)
		assert.NotContains(t, answer, "private", method)
	})
	_, answer = f.post("GetAccount", rootToken, `{"account": "acme"}`)
	require.Contains(t, answer, "private")
}

func TestATokenEndsAndShowsItsLastUse(t *testing.T) {
	f := newFixture(t)
	token := f.tokenFrom(`{"name": "brief", "role": "ROLE_VIEWER", "until": "2027-03-02T00:00:00Z"}`)
	var listed adminv1.ListTokensResponse
	f.call("ListTokens", `{}`, &listed)
	require.Nil(t, listed.Tokens[0].LastUsed)
	status, _ := f.post("WhoAmI", token, `{}`)
	require.Equal(t, http.StatusOK, status)
	f.call("ListTokens", `{}`, &listed)
	require.Equal(t, "2027-03-01", listed.Tokens[0].GetLastUsed())

	f.serve(Config{Tiers: f.store, Log: slog.New(slog.DiscardHandler), Now: func() time.Time { return time.Date(2027, 3, 2, 0, 0, 0, 0, time.UTC) }})
	status, answer := f.post("CheckSession", token, `{"session": {"id": "a", "started": "2027-03-01T23:59:00Z"}}`)
	require.Equal(t, http.StatusUnauthorized, status)
	require.Contains(t, answer, "ended at 2027-03-02")
	status, _ = f.post("WhoAmI", " ", `{}`)
	require.Equal(t, http.StatusUnauthorized, status, "with no root token, an empty one is not root")
}

func TestATokenThatWouldBeWiderThanMeantIsRefused(t *testing.T) {
	f := newFixture(t)
	for _, fields := range []string{`"ROLE_EDITOR", "account": "acme"`, `"ROLE_KEYS", "account": ""`, `"ROLE_VIEWER", "until": "2020-01-01T00:00:00Z"`, `9`} {
		status, _ := f.post("CreateToken", rootToken, `{"name": "t", "role": `+fields+`}`)
		assert.Equal(t, http.StatusBadRequest, status, fields)
	}
}

func TestAnExportKeepsATokensBounds(t *testing.T) {
	from, to := newFixture(t), startFixture(t)
	token := from.tokenFrom(`{"name": "own", "role": "ROLE_KEYS", "account": "acme", "until": "2030-01-01T00:00:00Z"}`)
	_, exported := from.post("Export", rootToken, `{}`)
	var export adminv1.ExportResponse
	require.NoError(t, protojson.Unmarshal([]byte(exported), &export))
	to.call("Import", protojson.Format(&adminv1.ImportRequest{State: export.State}), &adminv1.ImportResponse{})
	_, answer := to.post("WhoAmI", token, `{}`)
	require.JSONEq(t, `{"name": "own", "role": "ROLE_KEYS", "account": "acme"}`, answer)
	_, answer = to.post("ListTokens", rootToken, `{}`)
	require.Contains(t, answer, "2030-01-01")
}
