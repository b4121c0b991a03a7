package walkthroughs_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

// The page starts one replica. The test gives it two more, and Envoy calls all three.
func TestLimitingAnAIAPI(t *testing.T) {
	t.Parallel()
	const gatewayToken = "RLSD_GATEWAY_TOKEN=gateway-token-of-the-walkthrough-0123456789"
	etcd := harness.StartEtcd(t, 1).Endpoints()
	options := harness.RlsdOptions{Etcd: etcd, Env: []string{gatewayToken}, Flags: []string{"--peer-timeout", "5s"}}
	replicas := []*harness.Rlsd{harness.NewRlsd(t, options), harness.StartRlsd(t, options), harness.StartRlsd(t, options)}
	api, listen, admin := harness.FreeAddress(t), harness.FreeAddress(t), harness.FreeAddress(t)
	steps := harness.Walkthrough(t, "docs/ai-api.md",
		"127.0.0.1:8080", api, "127.0.0.1:8083", harness.FreeAddress(t), "127.0.0.1:10000", listen,
		"go run ./examples/ai", harness.Build(t, "./examples/ai"), "apply examples/", "apply "+harness.Root(t)+"/examples/")
	require.Len(t, steps, 9)
	serve, runAPI, runEnvoy, setUp, requests := steps[0], steps[1], steps[2], steps[3:5], steps[5:]
	shell := harness.NewShell(t, t.TempDir(), gatewayToken, "RLSD_ADMIN_TOKEN="+harness.AdminToken, "RLSD_SERVER="+replicas[0].AdminAddress,
		"RLSD_ENVOY_LISTEN="+listen, "RLSD_ENVOY_ADMIN="+admin, "RLSD_RLSD="+replicas[0].Address+","+replicas[1].Address+","+replicas[2].Address)

	replicas[0].Args = append(replicas[0].Args, strings.Fields(strings.TrimPrefix(serve.Commands, "rlsd serve"))...)
	replicas[0].Start(t)
	example := harness.NewProcess(t, "the API", strings.Fields(runAPI.Commands)...)
	example.Env = []string{gatewayToken}
	example.Launch(t)
	harness.WaitFor(t, "the API to listen", func() bool {
		response, err := http.Get("http://" + api)
		return err == nil && response.Body.Close() == nil
	})
	shell.Follow(t, harness.Step{Commands: strings.TrimSuffix(runEnvoy.Commands, "envoy -c envoy.yaml\n")})
	config, err := os.ReadFile(filepath.Join(shell.Dir, "envoy.yaml"))
	require.NoError(t, err)
	gateway := harness.StartEnvoyWithYAML(t, harness.Patient(string(config)), listen, admin)
	gateway.WaitHealthy(t, 3)

	// A reader takes longer between two steps than the replicas need to catch up.
	replicas[0].Run(t, "contract", "add", "thrifty", "--limit", "unlimited/minute", "--limit", "cents=50/month")
	thrifty := replicas[0].CreateKey(t, "thrifty")
	for _, step := range setUp {
		shell.Follow(t, step)
	}
	for _, replica := range replicas {
		harness.WaitFor(t, "a replica to have the customer and the rule", func() bool {
			keys, _ := replica.Command(t, "key", "list", "acme").Output() // It fails until the replica has the account.
			return string(keys) == replicas[0].Run(t, "key", "list", "acme") && strings.Contains(replica.Run(t, "rules", "list"), "api")
		})
	}
	for _, step := range requests {
		shell.Follow(t, step)
		harness.WaitFor(t, "the second calls", func() bool {
			return gateway.Metric(t, "envoy_http_downstream_rq_active", "envoy_http_conn_manager_prefix=api") == 0 &&
				gateway.Metric(t, "envoy_cluster_upstream_rq_active", "envoy_cluster_name=rlsd") == 0
		})
	}
	require.Empty(t, example.Logs(), "the API reported the cost of each stream")

	// Each of these costs 20 cents.
	shell.Follow(t, harness.Step{
		Commands: "KEY=" + thrifty + "; for i in $(seq 20); do chat tokens=2000 & done | sort | uniq -c",
		Output:   "2 200 18 429",
	})
}
