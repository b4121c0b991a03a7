//go:build kubernetes

package kubernetes_test

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

const recipes = "../../deploy/gateways/"

// ask makes a request that also claims another account. Its status is 0 if no answer came.
func ask(t *testing.T, url, key string) harness.Response {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	request.Host = "api.example.com"
	harness.Forge(request.Header)
	if key != "" {
		request.Header.Set("Authorization", "API "+key)
	}
	//nolint:gosec // The test's gateway has a certificate for another name.
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{ServerName: request.Host, InsecureSkipVerify: true}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return harness.Response{}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return harness.Response{Status: response.StatusCode, Header: response.Header, Body: string(body)}
}

func waitForStatus(t *testing.T, url, key string, status int) {
	t.Helper()
	var last int
	harness.WaitFor(t, fmt.Sprint("a ", status), func() bool {
		if response := ask(t, url, key); response.Status != last {
			last = response.Status
			t.Logf("waiting for %d, got %d %.200s", status, last, response.Body)
		}
		return last == status
	})
}

// requireRecipeWorks sees the 401, ten requests and the 429, and then that the API stays closed without rlsd.
func requireRecipeWorks(t *testing.T, rlsd replica, url string) {
	waitForStatus(t, url, "", http.StatusUnauthorized)
	require.Contains(t, ask(t, url, "unknown").Body, `"code":"UNAUTHORIZED"`)
	// A gateway may take up its limits after its key check.
	waitForStatus(t, url, rlsd.exec("key", "create", "first"), http.StatusTooManyRequests)

	key := rlsd.exec("key", "create", "acme")
	for range 10 {
		response := ask(t, url, key)
		require.Equal(t, http.StatusOK, response.Status, response.Body)
		require.Equal(t, "acme", response.Body)
	}
	denial := ask(t, url, key)
	require.Equal(t, http.StatusTooManyRequests, denial.Status)
	require.Equal(t, []string{"application/json"}, denial.Header.Values("Content-Type"))
	require.Len(t, denial.Header.Values("Retry-After"), 1)
	require.Contains(t, denial.Body, `"code":"RATE_LIMITED"`)
	require.Contains(t, denial.Body, `"retry_after_seconds":`+denial.Header.Get("Retry-After"))
	t.Logf("the 429: %v %s", denial.Header, denial.Body)

	key = rlsd.exec("key", "create", "last")
	rlsd.Kill()
	var without harness.Response
	harness.WaitFor(t, "a refusal without rlsd", func() bool {
		without = ask(t, url, key)
		return without.Status != http.StatusOK && without.Status != http.StatusTooManyRequests
	})
	require.Contains(t, []int{http.StatusForbidden, http.StatusServiceUnavailable}, without.Status)
	t.Logf("without rlsd: %d %s", without.Status, without.Body)
}

// applyMisnamed applies a recipe whose patches match nothing.
func (c cluster) applyMisnamed(recipe, name, wrong string) {
	content, err := os.ReadFile(recipe)
	require.NoError(c, err)
	require.Contains(c, string(content), name)
	path := filepath.Join(c.TempDir(), "recipe.yaml")
	c.write(path, strings.ReplaceAll(string(content), name, wrong))
	c.apply(path)
}

const envoyGatewayURL = "http://127.0.0.1:10080"

// startEnvoyGateway installs its chart, and runs the controller and the Envoy that the controller deploys.
func (c cluster) startEnvoyGateway(flags ...string) {
	const namespace = "envoy-gateway-system"
	c.helmInstall("eg", given(c.T, "ENVOY_GATEWAY_CHART"), namespace, append(flags, "--no-hooks", "--set=topologyInjector.enabled=false",
		// The controller shares a network with its Envoy here, and by default both use the same two ports.
		"--set=config.envoyGateway.admin.address.port=19100,config.envoyGateway.telemetry.metrics.prometheus.disable=true")...)
	c.run("envoy-gateway", "certgen", "--disable-topology-injector")
	controller := c.pod(namespace, "control-plane=envoy-gateway", hostIP)
	c.start(controller.command("envoy-gateway", controller.args...)...)
	c.startAPI()
	c.apply("testdata/envoy-gateway.yaml")
	proxy := c.pod(namespace, "gateway.envoyproxy.io/owning-gateway-name=eg", hostIP)
	// Kubernetes passes "--flag value" as one argument, which Envoy accepts.
	c.start(proxy.command(harness.EnvoyBinary(c), append(proxy.args, "--disable-hot-restart")...)...)
	waitForStatus(c.T, envoyGatewayURL, "", http.StatusOK)
}

func TestEnvoyGateway(t *testing.T) {
	c := startCluster(t)
	rlsd := c.installRlsd("rlsd")
	c.startEnvoyGateway("--set=config.envoyGateway.extensionApis.enableEnvoyPatchPolicy=true")

	c.applyMisnamed(recipes+"envoy-gateway.yaml", "name: default/eg/http", "name: tcp-80")
	waitForStatus(t, envoyGatewayURL, "", http.StatusForbidden)
	c.apply(recipes + "envoy-gateway.yaml")
	requireRecipeWorks(t, rlsd, envoyGatewayURL)
}

func TestEnvoyGatewaysGlobalRateLimit(t *testing.T) {
	const steps = recipes + "envoy-gateway-global/"
	c := startCluster(t)
	c.startEnvoyGateway("--values", steps+"1-gateway-values.yaml")
	c.retry("kubectl", "get", "--namespace=envoy-gateway-system", "service", "envoy-ratelimit")
	rlsd := c.installRlsd("envoy-gateway-system", "--values", steps+"2-rlsd-values.yaml")
	c.apply(steps + "3-policies.yaml")
	requireRecipeWorks(t, rlsd, envoyGatewayURL)
}

func TestIstio(t *testing.T) {
	const url = "http://127.0.0.1:80"
	c, charts := startCluster(t), given(t, "ISTIO_CHARTS")
	rlsd := c.installRlsd("rlsd")
	c.helmInstall("istio-base", charts+"/base", "istio-system", "--set=defaultRevision=")
	c.helmInstall("istio-ingress", charts+"/gateway", "istio-ingress")
	c.startAPI()
	c.apply("testdata/istio.yaml")
	// There is no agent to hand out the mesh's certificates.
	c.write("/etc/istio/mesh", "enableAutoMtls: false\n")
	// Plain Envoy lacks Istio's filter for metadata exchange. No cloud is asked where this runs.
	c.start("env", "--chdir", t.TempDir(), "PILOT_ENABLE_METADATA_EXCHANGE=false", "CLOUD_PLATFORM=none", "POD_NAMESPACE=istio-system",
		"pilot-discovery", "discovery", "--kubeconfig", os.Getenv("KUBECONFIG"), "--meshConfig=/etc/istio/mesh",
		"--grpcAddr=127.0.0.1:15010", "--ctrlz_port=0")
	labels, err := json.Marshal(c.pod("istio-ingress", "app=istio-ingress", hostIP).labels)
	require.NoError(t, err)
	c.start(harness.EnvoyBinary(t), "--disable-hot-restart", "--log-level", "warn", "--config-path", "testdata/istio-envoy.yaml",
		"--config-yaml", fmt.Sprintf(`{"node": {"metadata": {"LABELS": %s}}}`, labels))
	waitForStatus(t, url, "", http.StatusOK)

	c.applyMisnamed(recipes+"istio.yaml", "context: GATEWAY", "context: SIDECAR_INBOUND")
	waitForStatus(t, url, "", http.StatusForbidden)
	c.apply(recipes + "istio.yaml")
	requireRecipeWorks(t, rlsd, url)
}

func TestContour(t *testing.T) {
	const steps = recipes + "contour/"
	c := startCluster(t)
	rlsd := c.installRlsd("rlsd")
	c.apply(given(t, "CONTOUR_CRDS"))
	c.run("kubectl", "wait", "--for=condition=Established", "--all", "customresourcedefinitions")
	c.startAPI()
	c.run("kubectl", "create", "secret", "tls", "api-tls", "--cert", c.certificates+"/apiserver.crt", "--key", c.certificates+"/apiserver.key")

	c.apply(steps + "1-service.yaml")
	c.start("contour", "serve", "--config-path", steps+"2-settings.yaml", "--kubeconfig", os.Getenv("KUBECONFIG"),
		"--insecure", "--disable-leader-election", "--xds-address=127.0.0.1", "--xds-port=8001",
		"--envoy-service-http-port=10080", "--envoy-service-https-port=10443")
	c.apply(steps + "3-proxy.yaml")

	bootstrap := filepath.Join(t.TempDir(), "envoy.json")
	c.run("contour", "bootstrap", bootstrap, "--admin-address=/run/admin.sock")
	c.start(harness.EnvoyBinary(t), "--disable-hot-restart", "--log-level", "warn", "--config-path", bootstrap,
		"--service-cluster", "projectcontour", "--service-node", "envoy")
	requireRecipeWorks(t, rlsd, "https://127.0.0.1:10443")
}
