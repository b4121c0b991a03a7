package envoy_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"example.com/rlsd/client"
	"example.com/rlsd/deploy/envoy"
	"example.com/rlsd/test/harness"
)

func python(t *testing.T, args ...string) *exec.Cmd {
	command := harness.Python(t, args...)
	command.Dir = filepath.Join(harness.Root(t), "examples", "python")
	command.Env = append(command.Env, "no_proxy=*")
	return command
}

// curl is the command of docs/customers.md.
func curl(t *testing.T, key, url string) *exec.Cmd {
	return exec.CommandContext(t.Context(), "curl", "--noproxy", "*",
		"--fail", "--retry", "4", "--retry-max-time", "300", "-H", "Authorization: API "+key, url)
}

// The wait is a real minute. So this test comes first in the package, starts all
// its clients, and only then lets the other tests run beside it.
func TestClientsSucceedAfterOneWaitAndOneRetry(t *testing.T) {
	b := startBackend(t)
	gateway := b.gateway(t, envoy.Keys)
	run := func(command *exec.Cmd, key string) func() error {
		command.Env = append(command.Environ(), "API_KEY="+key)
		return func() error {
			if output, err := command.CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w\n%s", command, err, output)
			}
			return nil
		}
	}
	clients := map[string]func(key string) func() error{
		"go": func(key string) func() error {
			request := gateway.NewRequest(t, http.MethodPost, "/go", key, strings.NewReader("500 rows"))
			return func() error { return postWithRetry(request, "500 rows") }
		},
		"requests": func(key string) func() error { return run(python(t, "retry.py", gateway.URL+"/requests"), key) },
		"urllib3":  func(key string) func() error { return run(python(t, "stock_urllib3.py", gateway.URL+"/urllib3"), key) },
		"curl":     func(key string) func() error { return run(curl(t, key, gateway.URL+"/curl"), key) },
	}
	var running errgroup.Group
	for name, prepare := range clients {
		key := b.CreateKey(t, name)
		call := prepare(key)
		require.Equal(t, 10, admitted(t, gateway, key, 10))
		running.Go(call)
	}
	t.Parallel()
	require.NoError(t, running.Wait())

	for name := range clients {
		var logged []any
		harness.WaitFor(t, name+"'s success in the access log", func() bool {
			logged = nil
			for _, fields := range gateway.AccessLogs(t, `"/`+name+`"`) {
				logged = append(logged, fields["status"])
			}
			return len(logged) > 0 && logged[len(logged)-1] == 200.0
		})
		require.Equal(t, []any{429.0, 200.0}, logged, name)
	}
}

func postWithRetry(request *http.Request, body string) error {
	response, err := (&http.Client{Transport: &client.Transport{}}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var echo harness.Echo
	if err := json.NewDecoder(response.Body).Decode(&echo); err != nil {
		return err
	}
	if echo.Body != body {
		return fmt.Errorf("the upstream got the body %q", echo.Body)
	}
	return nil
}

func TestClientsGiveUpAtOnceOnASpentDay(t *testing.T) {
	t.Parallel()
	b := startBackend(t)
	gateway := b.gateway(t, envoy.Keys)
	b.Run(t, "contract", "add", "acme", "--minute", "10", "--hour", "10", "--day", "0")
	key := b.CreateKey(t, "acme")

	var limited *client.RateLimitError
	require.ErrorAs(t, postWithRetry(gateway.NewRequest(t, http.MethodPost, "/go", key, nil), ""), &limited)
	require.ErrorIs(t, limited, client.ErrWaitTooLong)
	require.Subset(t, gateway.AccessLog(t, limited.CorrelationID), map[string]any{"path": "/go", "window": "day"})

	command := python(t, "retry.py", gateway.URL)
	command.Env = append(command.Env, "API_KEY="+key)
	output, err := command.CombinedOutput()
	require.Error(t, err)
	require.Regexp(t, `attempt 1, retry after 86400 s \(correlation id '[0-9a-f-]{36}'\)`, string(output))

	output, err = curl(t, key, gateway.URL).CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(output), "429")
}

func TestThePythonExamplesFailOnABadKey(t *testing.T) {
	t.Parallel()
	gateway := startBackend(t).gateway(t, envoy.Keys)
	for _, example := range []string{"retry.py", "stock_urllib3.py"} {
		command := python(t, example, gateway.URL)
		command.Env = append(command.Env, "API_KEY=unknown")
		output, err := command.CombinedOutput()
		require.Error(t, err, example)
		require.Contains(t, string(output), "401", example)
	}
}

func TestThePythonExampleKeepsTheRules(t *testing.T) {
	t.Parallel()
	output, err := python(t, "-m", "unittest", "test_retry").CombinedOutput()
	require.NoError(t, err, string(output))
}

func TestTheGRPCExample(t *testing.T) {
	t.Parallel()
	example, rlsd := harness.Build(t, "./examples/grpc"), harness.StartRlsd(t, harness.RlsdOptions{})
	ask := func() string {
		output, err := exec.Command(example, rlsd.Address, "acme").CombinedOutput()
		require.NoError(t, err, string(output))
		return string(output)
	}
	require.Equal(t, "admitted: 9 left this minute\n", ask())
	for range 9 {
		require.True(t, rlsd.Hit(t, "acme"))
	}
	require.Contains(t, ask(), `denied: {"error":{"code":"RATE_LIMITED"`)
}
