package harness

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/deploy/envoy"
)

// Envoy is a running gateway.
type Envoy struct {
	*Process
	// Address is the HOST:PORT for API requests, and URL the same with http://.
	Address, URL string
	AdminURL     string
}

// EnvoyIsAtLeast compares the version of EnvoyBinary with one such as "1.40".
func EnvoyIsAtLeast(t testing.TB, version string) bool {
	t.Helper()
	// It prints "envoy  version: COMMIT/1.40.0/Clean/RELEASE/BoringSSL".
	printed, err := output(exec.Command(EnvoyBinary(t), "--version"))
	require.NoError(t, err)
	_, build, _ := strings.Cut(printed, "version: ")
	return strings.Split(build, "/")[1] >= version
}

// EnvoyConfig is the shipped configuration on free ports. Change it at will before StartEnvoy.
func EnvoyConfig(t testing.TB, upstream *Upstream, replicas ...*Rlsd) envoy.Config {
	t.Helper()
	config := envoy.Default()
	config.Listen, config.Admin = FreeAddress(t), FreeAddress(t)
	config.Upstream, config.Rlsd = upstream.Address, nil
	for _, replica := range replicas {
		config.Rlsd = append(config.Rlsd, replica.Address)
	}
	return config
}

// StartEnvoy returns once Envoy listens and has checked each replica's health,
// with whatever result. Each pair of edits replaces text in the rendered YAML.
func StartEnvoy(t testing.TB, config envoy.Config, edits ...[2]string) *Envoy {
	t.Helper()
	return StartEnvoyWithYAML(t, render(t, config, edits), config.Listen, config.Admin)
}

// StartPatientEnvoy is StartEnvoy with a Patient configuration.
func StartPatientEnvoy(t testing.TB, config envoy.Config, edits ...[2]string) *Envoy {
	t.Helper()
	return StartEnvoyWithYAML(t, Patient(render(t, config, edits)), config.Listen, config.Admin)
}

func render(t testing.TB, config envoy.Config, edits [][2]string) string {
	t.Helper()
	rendered, err := config.Render()
	require.NoError(t, err)
	yaml := string(rendered)
	for _, edit := range edits {
		require.Contains(t, yaml, edit[0])
		yaml = strings.ReplaceAll(yaml, edit[0], edit[1])
	}
	return yaml
}

// Patient gives each call to rlsd in an Envoy configuration longer than the shipped second.
// On a busy machine Envoy would otherwise repeat a slow call, and a test's counts would be off.
func Patient(yaml string) string {
	return strings.NewReplacer("timeout: 2s", "timeout: 60s", "timeout: 1s", "timeout: 30s", `value: "1000"`, `value: "30000"`).Replace(yaml)
}

// StartEnvoyWithYAML is StartEnvoy for a configuration that listens on those two addresses.
func StartEnvoyWithYAML(t testing.TB, yaml, listen, admin string, env ...string) *Envoy {
	t.Helper()
	path := filepath.Join(t.TempDir(), "envoy.yaml")
	require.NoError(t, os.WriteFile(path, []byte(yaml), 0o600))

	e := &Envoy{Address: listen, URL: "http://" + listen, AdminURL: "http://" + admin}
	e.Process = NewProcess(t, "envoy "+e.Address, EnvoyBinary(t), "--config-path", path,
		"--concurrency", "2", "--disable-hot-restart", "--file-flush-interval-msec", "50", "--log-level", "warn")
	e.Env = env
	e.Launch(t)
	e.waitUntil(t, "ready", func() bool {
		return answersOK(&http.Client{Timeout: patience}, e.AdminURL+"/ready") &&
			e.Metric(t, "envoy_listener_manager_workers_started") == 1
	})
	return e
}

// NewRequest prepares an API request, with the key if there is one.
func (e *Envoy) NewRequest(t testing.TB, method, path, key string, body io.Reader) *http.Request {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, e.URL+path, body)
	require.NoError(t, err)
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	return request
}

// Get makes one API request.
func (e *Envoy) Get(t testing.TB, path, key string) Response {
	t.Helper()
	return Do(t, e.NewRequest(t, http.MethodGet, path, key, nil))
}

// Metric is like Rlsd.Metric, for Envoy's statistics under their Prometheus names.
func (e *Envoy) Metric(t testing.TB, name string, labels ...string) float64 {
	t.Helper()
	return scrape(t, &http.Client{Timeout: patience}, e.AdminURL+"/stats/prometheus", name, labels)
}

// WaitHealthy waits until Envoy holds exactly this many replicas healthy.
func (e *Envoy) WaitHealthy(t testing.TB, replicas int) {
	t.Helper()
	e.waitUntil(t, "aware of the replicas' health", func() bool {
		return int(e.Metric(t, "envoy_cluster_membership_healthy", "envoy_cluster_name=rlsd")) == replicas
	})
}

// AccessLogs returns the fields of each line so far that contains the text.
func (e *Envoy) AccessLogs(t testing.TB, text string) (lines []map[string]any) {
	t.Helper()
	for line := range strings.Lines(e.Logs()) {
		if strings.Contains(line, text) && strings.HasSuffix(line, "\n") {
			var fields map[string]any
			require.NoError(t, json.Unmarshal([]byte(line), &fields), line)
			lines = append(lines, fields)
		}
	}
	return lines
}

// AccessLog waits for a request's line in the access log, and returns its fields.
func (e *Envoy) AccessLog(t testing.TB, correlationID string) map[string]any {
	t.Helper()
	require.NotEmpty(t, correlationID)
	e.waitUntil(t, "logging "+correlationID, func() bool { return len(e.AccessLogs(t, correlationID)) > 0 })
	return e.AccessLogs(t, correlationID)[0]
}
