package ops_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/test/harness"
)

const viewer = adminv1.Role_ROLE_VIEWER

func createToken(t *testing.T, replica *harness.Rlsd, name string, role adminv1.Role) string {
	created, err := replica.Admin().CreateToken(t.Context(), &adminv1.CreateTokenRequest{Name: name, Role: role})
	require.NoError(t, err)
	return created.GetSecret()
}

func TestProfilesNeedTheAdminRole(t *testing.T) {
	t.Parallel()
	replica := harness.StartRlsd(t, harness.RlsdOptions{})
	editor := createToken(t, replica, "sales", adminv1.Role_ROLE_EDITOR)
	for _, page := range []string{"", "heap", "goroutine?debug=1", "cmdline", "symbol", "trace?seconds=0.01"} {
		for token, want := range map[string]int{
			"": http.StatusUnauthorized, "a-guess": http.StatusUnauthorized, editor: http.StatusForbidden, harness.AdminToken: http.StatusOK,
		} {
			status, _ := get(t, replica.HTTP, replica.AdminURL+"/debug/pprof/"+page, token)
			require.Equal(t, want, status, page)
		}
	}
}

func TestNoKeyOrTokenReachesALogOrAMetric(t *testing.T) {
	t.Parallel()
	etcd := harness.StartEtcd(t, 1)
	replica := harness.StartRlsd(t, harness.RlsdOptions{Etcd: etcd.Endpoints(), Flags: patientPeers("--log-level", "debug")})
	gateway := harness.StartPatientEnvoy(t, harness.EnvoyConfig(t, harness.StartUpstream(t), replica))
	gateway.WaitHealthy(t, 1)
	pass, err := replica.Admin().StartDayPass(t.Context(), &adminv1.StartDayPassRequest{})
	require.NoError(t, err)
	secrets := []string{
		harness.AdminToken, createToken(t, replica, "support", viewer),
		replica.CreateKey(t, "acme"), pass.GetSecret(), "a-key-that-nobody-issued-0123456789",
	}

	// Each is used where it belongs, and wherever a user might paste it by mistake.
	for _, secret := range secrets {
		for range 11 {
			gateway.Get(t, "/listings?api_key="+secret, secret)
		}
		get(t, replica.HTTP, replica.AdminURL+"/debug/pprof/?token="+secret, secret)
		_, err := replica.AdminAs(secret).DeletePlan(t.Context(), &adminv1.DeletePlanRequest{Name: "launch"})
		require.Error(t, err)
		_, err = replica.Admin().RevokeKey(t.Context(), &adminv1.RevokeKeyRequest{Id: secret + "x"})
		require.Error(t, err)

		misplaced := harness.Request(secret)
		misplaced.Descriptors[0].Entries[0].Key = "authorization"
		_, err = replica.RateLimit().ShouldRateLimit(t.Context(), misplaced)
		require.NoError(t, err)
	}
	waitForLog(t, replica, "authorization")
	_, metrics := get(t, replica.HTTP, replica.AdminURL+"/metrics", "")
	audit := replica.Run(t, "audit", "-o", "json")
	require.Zero(t, replica.Stop(t))
	harness.WaitFor(t, "the access log", func() bool { return len(gateway.AccessLogs(t, "/listings")) == 11*len(secrets) })

	for _, secret := range secrets {
		// The end of a key is secret even where its start is shown.
		tail := secret[len(secret)-12:]
		for place, text := range map[string]string{"rlsd's log": replica.Logs(), "Envoy's log": gateway.Logs(), "the metrics": metrics, "the audit trail": audit} {
			require.False(t, strings.Contains(text, tail), "%s holds %s", place, secret)
		}
	}
}
