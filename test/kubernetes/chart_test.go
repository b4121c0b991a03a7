//go:build kubernetes

package kubernetes_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

func TestTheAPIServerTakesTheChart(t *testing.T) {
	const image = "--set=image.repository=rlsd,image.tag=v1"
	c := startCluster(t)
	c.helmInstall("rlsd", chart, "bundled", image, "--set=etcd.bundled.enabled=true")
	token := c.secret("bundled", "rlsd-admin")
	c.run("helm", "upgrade", "rlsd", chart, "--namespace=bundled", image, "--set=etcd.bundled.enabled=true,replicas=0")
	require.Equal(t, token, c.secret("bundled", "rlsd-admin"))

	// The Prometheus operator is not installed, so the API server lacks its two kinds.
	c.helmInstall("rlsd", chart, "secure", image, "--values=../../deploy/testdata/values-secure.yaml",
		"--set=monitoring.serviceMonitor=false,monitoring.alerts=false")
}

func TestTheChartsPodServesRulesAndHTTPBehindAToken(t *testing.T) {
	const token = "gateway-token-of-the-chart-test-0123456789"
	c := startCluster(t)
	c.run("kubectl", "create", "secret", "generic", "gateway", "--from-literal=token="+token)
	c.run("kubectl", "create", "configmap", "rules",
		"--from-literal=api.yaml={domain: api, descriptors: [{key: remote_address, rate_limit: {unit: minute, requests_per_unit: 1}}]}")
	rlsd := c.installRlsd("default", "--set=gatewayToken.existingSecret=gateway,networkPolicy.enabled=false",
		"--set=http.enabled=true,rules.configMap=rules,etcd.prefix=/staging/")
	key := rlsd.exec("key", "create", "acme")
	auth := func(token string) int {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+rlsdIP+":8083/auth", nil)
		require.NoError(t, err)
		request.Header = http.Header{"X-Api-Key": {key}, "X-Rlsd-Gateway-Token": {token}, "X-Forwarded-For": {"192.0.2.1"}}
		return harness.Do(t, request).Status
	}
	require.Equal(t, []int{401, 200, 429}, []int{auth("wrong"), auth(token), auth(token)})
}
