package inprocess_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
	"example.com/rlsd/test/replicatest"
)

func TestATicketSettlesOnceAcrossARestartOfEveryReplica(t *testing.T) {
	t.Parallel()
	etcd, now := harness.StartEtcd(t, 1, "--unsafe-no-fsync"), midday()
	replica, stop := replicatest.Start(t, etcd, now)
	rules := filepath.Join(t.TempDir(), "api.yaml")
	require.NoError(t, os.WriteFile(rules, []byte("{domain: api, descriptors: [{key: rlsd.endpoint, value: POST /chat, reserve: {tokens: 200}}]}"), 0o600))
	replica.Run(t, "rules", "apply", rules)
	replica.Run(t, "contract", "add", "acme", "--limit", "tokens=1000/month", "--limit", "2/concurrent")

	type answer struct {
		Allowed   bool
		Remaining int
		Ticket    string
	}
	check := func(args ...string) answer {
		var report struct{ Calls []answer }
		require.NoError(t, json.Unmarshal([]byte(replica.Run(t, append([]string{"check", "api", "--listen", replica.Address, "-o", "json"}, args...)...)), &report))
		return report.Calls[0]
	}
	begin := func() answer { return check("account=acme", "rlsd.reports_end=true", "--endpoint", "POST /chat") }
	settled, open := begin().Ticket, begin().Ticket
	check("rlsd.ticket="+settled, "rlsd.cost=tokens=10")
	require.True(t, begin().Allowed)

	stop()
	replica, _ = replicatest.Start(t, etcd, now)
	check("rlsd.ticket="+settled, "rlsd.cost=tokens=500")
	require.False(t, begin().Allowed, "both slots are still taken")
	check("rlsd.ticket="+open, "rlsd.cost=tokens=30")
	require.True(t, begin().Allowed)
	require.Equal(t, 1000-10-200-30-200-1, check("account=acme", "rlsd.meter=tokens").Remaining)
}
