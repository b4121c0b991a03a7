package importexport

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

func TestExportWithADamagedRecordWritesTheRestAndFails(t *testing.T) {
	const damaged = "/rlsd/tiers/accounts/broken"
	etcd := harness.StartEtcd(t, 1)
	_, err := etcd.Client(t).Put(t.Context(), damaged, "edited by hand")
	require.NoError(t, err)
	server := harness.StartRlsd(t, harness.RlsdOptions{Etcd: etcd.Endpoints()})
	server.Run(t, "account", "subscribe", "acme", "listings", "growth")

	for _, format := range []string{"yaml", "json", "csv"} {
		var stdout, stderr strings.Builder
		export := server.Command(t, "export", "-o", format)
		export.Stdout, export.Stderr = &stdout, &stderr
		require.Error(t, export.Run())
		require.Equal(t, 1, export.ProcessState.ExitCode())
		require.Contains(t, stdout.String(), "acme")
		require.Contains(t, stderr.String(), damaged)
	}

	server.Run(t, "account", "delete", "broken")
	require.Contains(t, server.Run(t, "audit", "broken"), `- damaged record "`+damaged+`"`)
	require.Contains(t, server.Run(t, "export"), "acme")
}
