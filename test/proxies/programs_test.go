// Package proxies_test runs the files of deploy/proxies in the real nginx, Traefik and Caddy.
package proxies_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

const gatewayToken = "gateway-token-of-the-proxy-tests-0123456789"

// program is one proxy, its shipped files, and the way to run them.
type program struct {
	name, version string
	files         []string
	// arguments may write more files to dir, which already holds the shipped ones.
	arguments func(t *testing.T, dir string) []string
	// replica is what the files say of one replica, and separator goes between two.
	replica, separator string
	// options are pairs of old and new text that turn on what the files' comments
	// offer: a load balancer at 127.0.0.1, the example origin and the example public routes.
	options []string
	// Traefik can neither copy headers from rlsd to a successful answer, nor write a body of its own.
	quotaOnSuccess, writesErrors bool
}

func programs() []program {
	return []program{{
		name: "nginx", version: "1.31.1", files: []string{"nginx.conf"}, arguments: nginxArguments,
		replica: "server 127.0.0.1:8083 max_fails=0;", quotaOnSuccess: true, writesErrors: true,
		options: []string{"# set_real_ip_from 10.0.0.0/8", "set_real_ip_from 127.0.0.1", "# https://app", "https://app", `# "~^(/login`, `"~^(/login`},
	}, {
		name: "traefik", version: "3.7.1", files: []string{"traefik.yaml", "traefik-routes.yaml"}, arguments: traefikArguments,
		replica: `"127.0.0.1:8083"`, separator: " ",
		options: []string{
			"# forwardedHeaders: { trustedIPs: [10.0.0.0/8]", "forwardedHeaders: { trustedIPs: [127.0.0.1]",
			"$origins := list", `$origins := list "https://app.example.com"`, "$public := ``", "$public := `^(/login$|/docs/)`",
		},
	}, {
		name: "caddy", version: "2.11.2", files: []string{"Caddyfile"}, arguments: caddyArguments,
		replica: "127.0.0.1:8083", separator: " ", quotaOnSuccess: true, writesErrors: true,
		options: []string{"# trusted_proxies static 10.0.0.0/8", "trusted_proxies static 127.0.0.1", "# https://app", "https://app", "# ~^(/login", "~^(/login"},
	}}
}

func forEachProgram(t *testing.T, test func(*testing.T, program)) {
	t.Parallel()
	for _, p := range programs() {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			test(t, p)
		})
	}
}

func nginxArguments(t *testing.T, dir string) []string {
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

func traefikArguments(t *testing.T, dir string) []string {
	path := filepath.Join(dir, "traefik.yaml")
	editFile(t, path, "providers:", "global: { checkNewVersion: false, sendAnonymousUsage: false }\nproviders:")
	editFile(t, path, "filename: ", "filename: "+dir+"/")
	return []string{"--configFile=" + path}
}

func caddyArguments(t *testing.T, dir string) []string {
	path := filepath.Join(dir, "Caddyfile")
	editFile(t, path, "\tservers {", "\tadmin off\n\tpersist_config off\n\tservers {")
	return []string{"run", "--config", path}
}

func editFile(t *testing.T, path, from, to string) {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Contains(t, string(content), from)
	require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(content), from, to, 1)), 0o600))
}

// setup is what a test changes in the shipped files.
type setup struct {
	replicas []string
	upstream string
	// timeout takes the place of the second that a call to rlsd has, which a busy machine would exceed.
	timeout     string
	withOptions bool
}

// proxy is a running program, at this URL.
type proxy string

func (p program) start(t *testing.T, s setup) proxy {
	dir, address := t.TempDir(), harness.FreeAddress(t)
	var replicas []string
	for _, replica := range s.replicas {
		replicas = append(replicas, strings.Replace(p.replica, "127.0.0.1:8083", replica, 1))
	}
	edits := []string{
		p.replica, strings.Join(replicas, p.separator), "127.0.0.1:8080", s.upstream,
		":10000", strings.TrimPrefix(address, "127.0.0.1"), "127.0.0.1:10001", harness.FreeAddress(t),
		`Gateway-Token "";`, "Gateway-Token " + gatewayToken + ";", "imeout 1s", "imeout " + s.timeout, "imeout: 1s", "imeout: " + s.timeout,
	}
	if s.withOptions {
		edits = append(edits, p.options...)
	}
	for _, file := range p.files {
		shipped, err := os.ReadFile(filepath.Join(harness.Root(t), "deploy", "proxies", file))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(strings.NewReplacer(edits...).Replace(string(shipped))), 0o600))
	}

	command := append([]string{harness.CondaProgram(t, p.name, p.version)}, p.arguments(t, dir)...)
	process := harness.NewProcess(t, p.name, command...)
	process.Env = []string{"RLSD_GATEWAY_TOKEN=" + gatewayToken, "XDG_DATA_HOME=" + dir, "XDG_CONFIG_HOME=" + dir}
	process.Launch(t)
	harness.WaitFor(t, p.name+" to ask for a key", func() bool {
		require.True(t, process.Running())
		response, err := http.Get("http://" + address)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusUnauthorized
	})
	return proxy("http://" + address)
}

// request prepares a request with the headers, given as names and values in turn. The target is sent as it is.
func (p proxy) request(t *testing.T, method, target string, headers ...string) *http.Request {
	request, err := http.NewRequestWithContext(t.Context(), method, string(p), strings.NewReader("500 rows"))
	require.NoError(t, err)
	request.URL.Opaque = target
	for header := range slices.Chunk(headers, 2) {
		request.Header.Add(header[0], header[1])
	}
	return request
}

func (p proxy) send(t *testing.T, method, target string, headers ...string) harness.Response {
	t.Helper()
	return harness.Do(t, p.request(t, method, target, headers...))
}

// replica is an rlsd with its HTTP port.
type replica struct {
	*harness.Rlsd
	httpAddress string
}

func newReplica(t *testing.T, options harness.RlsdOptions) replica {
	address := harness.FreeAddress(t)
	options.Flags = append(options.Flags, "--http-listen", address)
	options.Env = []string{"RLSD_GATEWAY_TOKEN=" + gatewayToken}
	return replica{harness.NewRlsd(t, options), address}
}

// unlimitedKey returns a key of a new account that no plan holds back.
func (r replica) unlimitedKey(t *testing.T, account string) string {
	r.Run(t, "contract", "add", account, "--minute", "unlimited", "--hour", "unlimited", "--day", "unlimited")
	return r.CreateKey(t, account)
}

// seenByUpstream returns what the upstream saw of a request that passed.
func seenByUpstream(t *testing.T, response harness.Response) (echo harness.Echo) {
	t.Helper()
	require.Equal(t, http.StatusOK, response.Status, response.Body)
	require.NoError(t, json.Unmarshal([]byte(response.Body), &echo))
	return echo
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
