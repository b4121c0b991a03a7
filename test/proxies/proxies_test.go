// Package proxies_test runs the files of deploy/proxies in the real nginx, Traefik and Caddy.
package proxies_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

const gatewayToken = "gateway-token-of-the-proxy-tests-0123456789"

// proxy is one shipped file, and the way to run it.
type proxy struct {
	program, version, file string
	// arguments may write more files to dir, which already holds the shipped one.
	arguments func(t *testing.T, dir, address string) []string
	// quotaOnSuccess is false where the proxy cannot copy headers from rlsd to the client.
	quotaOnSuccess bool
}

func nginxArguments(t *testing.T, dir, _ string) []string {
	main := "daemon off; master_process off; pid pid; error_log stderr; events {} http { access_log off; include nginx.conf;"
	if os.Geteuid() == 0 {
		// As root, nginx would look for the group "nobody", which Debian lacks.
		main = "user root;" + main
	}
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		main += kind + "_temp_path " + kind + ";"
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "main.conf"), []byte(main+"}"), 0o600))
	return []string{"-e", "stderr", "-p", dir, "-c", filepath.Join(dir, "main.conf")}
}

func traefikArguments(_ *testing.T, dir, address string) []string {
	return []string{
		"--global.checkNewVersion=false", "--global.sendAnonymousUsage=false",
		"--entryPoints.api.address=" + address, "--providers.file.filename=" + filepath.Join(dir, "traefik-routes.yaml"),
	}
}

func caddyArguments(t *testing.T, dir, _ string) []string {
	main := filepath.Join(dir, "main")
	require.NoError(t, os.WriteFile(main, []byte("{\n\tadmin off\n\tpersist_config off\n}\n\nimport Caddyfile\n"), 0o600))
	return []string{"run", "--adapter", "caddyfile", "--config", main}
}

// start runs the file with the test's own addresses and token, and returns the proxy's URL.
func (p proxy) start(t *testing.T, rlsd, upstream string) string {
	shipped, err := os.ReadFile(filepath.Join(harness.Root(t), "deploy", "proxies", p.file))
	require.NoError(t, err)
	dir, address := t.TempDir(), harness.FreeAddress(t)
	config := strings.NewReplacer(
		":10000", strings.TrimPrefix(address, "127.0.0.1"), "127.0.0.1:8083", rlsd, "127.0.0.1:8080", upstream,
		`Gateway-Token "";`, "Gateway-Token "+gatewayToken+";",
		// A busy machine must not make a call time out.
		"timeout 1s", "timeout 60s",
	).Replace(string(shipped))
	require.NoError(t, os.WriteFile(filepath.Join(dir, p.file), []byte(config), 0o600))

	command := append([]string{harness.CondaProgram(t, p.program, p.version)}, p.arguments(t, dir, address)...)
	process := harness.NewProcess(t, p.program, command...)
	process.Env = []string{"RLSD_GATEWAY_TOKEN=" + gatewayToken, "XDG_DATA_HOME=" + dir, "XDG_CONFIG_HOME=" + dir}
	process.Launch(t)
	harness.WaitFor(t, p.program+" to ask for a key", func() bool {
		require.True(t, process.Running())
		response, err := http.Get("http://" + address)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusUnauthorized
	})
	return "http://" + address
}

// requireError returns the fields under "error", whose correlation id must be the response's.
func requireError(t *testing.T, response harness.Response, status int, code string) map[string]any {
	t.Helper()
	require.Equal(t, status, response.Status, response.Body)
	require.Equal(t, []string{"application/json"}, response.Header.Values("Content-Type"))
	var body struct{ Error map[string]any }
	require.NoError(t, json.Unmarshal([]byte(response.Body), &body), response.Body)
	require.Equal(t, code, body.Error["code"])
	require.Equal(t, []string{fmt.Sprint(body.Error["correlation_id"])}, response.Header.Values("X-Request-Id"))
	require.NotEqual(t, "chosen", body.Error["correlation_id"])
	return body.Error
}

func TestEachProxyGivesTheDocumentedAnswers(t *testing.T) {
	for _, p := range []proxy{
		{"nginx", "1.31.1", "nginx.conf", nginxArguments, true},
		{"traefik", "3.7.1", "traefik-routes.yaml", traefikArguments, false},
		{"caddy", "2.11.2", "Caddyfile", caddyArguments, true},
	} {
		t.Run(p.program, func(t *testing.T) {
			t.Parallel()
			p.test(t)
		})
	}
}

func (p proxy) test(t *testing.T) {
	authAddress, upstream := harness.FreeAddress(t), harness.StartUpstream(t)
	rlsd := harness.StartRlsd(t, harness.RlsdOptions{Flags: []string{"--http-listen", authAddress}, Env: []string{"RLSD_GATEWAY_TOKEN=" + gatewayToken}})
	url := p.start(t, authAddress, upstream.Address)
	post := func(header, value string) harness.Response {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/listings.html?page=2", strings.NewReader("500 rows"))
		require.NoError(t, err)
		request.Header = http.Header{header: {value}, "X-Account-Id": {"other"}, "X-Request-Id": {"chosen"}}
		return harness.Do(t, request)
	}

	refused := post("Authorization", "Bearer unknown")
	requireError(t, refused, http.StatusUnauthorized, "UNAUTHORIZED")
	require.Equal(t, []string{"Bearer"}, refused.Header.Values("WWW-Authenticate"))

	key := rlsd.CreateKey(t, "acme")
	for i := range 10 {
		response := post([]string{"Authorization", "X-Api-Key"}[i%2], []string{"API " + key, key}[i%2])
		require.Equal(t, http.StatusOK, response.Status, response.Body)
		var seen harness.Echo
		require.NoError(t, json.Unmarshal([]byte(response.Body), &seen))
		require.Equal(t, "500 rows", seen.Body)
		require.Equal(t, []string{"acme"}, seen.Header.Values("X-Account-Id"))
		require.NotContains(t, response.Body, gatewayToken)
		if p.quotaOnSuccess {
			require.Regexp(t, fmt.Sprintf(`^"minute";r=%d;t=\d+$`, 9-i), strings.Join(response.Header.Values("RateLimit"), ","))
		}
	}

	denied := post("X-Api-Key", key)
	fields := requireError(t, denied, http.StatusTooManyRequests, "RATE_LIMITED")
	wait, err := strconv.Atoi(strings.Join(denied.Header.Values("Retry-After"), ","))
	require.NoError(t, err)
	require.Equal(t, map[string]any{
		"code": "RATE_LIMITED", "message": "Too many requests. Slow down.", "retry_after_seconds": float64(wait),
		"correlation_id": fields["correlation_id"], "doc_url": "https://listingsapi.com/docs/error-codes#rate_limited",
	}, fields)
	require.Len(t, denied.Header.Values("RateLimit-Policy"), 1)

	rlsd.Run(t, "account", "suspend", "acme")
	requireError(t, post("X-Api-Key", key), http.StatusForbidden, "ACCOUNT_SUSPENDED")

	rlsd.Run(t, "contract", "add", "big", "--minute", "unlimited", "--hour", "unlimited", "--day", "unlimited")
	key = rlsd.CreateKey(t, "big")
	unlimited := post("X-Api-Key", key)
	require.Equal(t, http.StatusOK, unlimited.Status)
	require.Empty(t, unlimited.Header.Values("RateLimit"))

	rlsd.Kill()
	require.GreaterOrEqual(t, post("X-Api-Key", key).Status, http.StatusInternalServerError)
	require.Equal(t, 11, upstream.Served())
}
