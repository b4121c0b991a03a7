package main

import (
	"encoding/json"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/cmd/rlsd-bench/bench"
)

func execute(t *testing.T, line string) (string, error) {
	t.Helper()
	var out strings.Builder
	root := newRootCommand()
	root.SetArgs(strings.Fields(line))
	root.SetOut(&out)
	root.SilenceErrors = true
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func TestRun(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	floor := bench.NewFloor()
	go floor.Serve(listener) //nolint:errcheck // ends with Stop
	defer floor.Stop()
	run := "run " + listener.Addr().String() + " --warm-up 0 --duration 100ms --rate 500 "

	out, err := execute(t, run)
	require.NoError(t, err)
	require.Regexp(t, `Admitted +50\n`, out)

	out, err = execute(t, run+"-o json")
	require.NoError(t, err)
	var result bench.Result
	require.NoError(t, json.Unmarshal([]byte(out), &result))
	require.EqualValues(t, 50, result.Admitted)

	for line, cause := range map[string]string{
		run + "--api soap":       "--api must be",
		run + "--api check":      "needs --key",
		run + "-o xml":           "--output must be",
		run + "--accounts 0":     "must be 1 to",
		run + "--in-flight 0":    "must be above 0",
		run + "--rate -1":        "cannot be negative",
		run + "--pid -1":         "must be running",
		run + "--tls-ca main.go": "holds no certificate",
		"accounts many":          "whole number",
		"accounts 10000000":      "must be 1 to",
	} {
		_, err := execute(t, line)
		require.ErrorContains(t, err, cause, line)
	}
}
