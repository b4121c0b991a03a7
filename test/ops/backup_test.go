package ops_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

func TestAnExportRestoresContractsKeysAndTokensIntoAnEmptyEtcd(t *testing.T) {
	t.Parallel()
	harness.AvoidHourBoundary(time.Minute)
	original := harness.StartRlsd(t, harness.RlsdOptions{})
	limitAcme(t, original, "3")
	key, token := original.CreateKey(t, "acme"), createToken(t, original, "support", viewer)
	require.Equal(t, 3, admitted(t, "acme", 4, original))
	backup := original.Run(t, "export")

	restored := harness.StartRlsd(t, harness.RlsdOptions{Etcd: harness.StartEtcd(t, 1).Endpoints()})
	restored.Run(t, "import", writeFile(t, backup))
	require.Equal(t, backup, restored.Run(t, "export"))
	status, _ := get(t, restored.HTTP, restored.AdminURL+"/openapi.json", token)
	require.Equal(t, 200, status)

	// Usage is not in an export, so the day begins anew.
	gateway := harness.StartEnvoy(t, harness.EnvoyConfig(t, harness.StartUpstream(t), restored))
	gateway.WaitHealthy(t, 1)
	for _, want := range []int{200, 200, 200, 429} {
		require.Equal(t, want, gateway.Get(t, "/listings", key).Status)
	}
}

func TestACopyOfTheDataDirectoryRestoresUsageAndAuditToo(t *testing.T) {
	t.Parallel()
	harness.AvoidHourBoundary(time.Minute)
	original := harness.StartRlsd(t, harness.RlsdOptions{})
	limitAcme(t, original, "10")
	require.Equal(t, 4, admitted(t, "acme", 4, original))
	audit := original.Run(t, "audit")
	require.Zero(t, original.Stop(t))

	restored := harness.NewRlsd(t, harness.RlsdOptions{})
	require.NoError(t, os.CopyFS(restored.DataDir, os.DirFS(original.DataDir)))
	restored.Start(t)
	require.Equal(t, 6, admitted(t, "acme", 10, restored))
	require.Equal(t, audit, restored.Run(t, "audit"))
}
