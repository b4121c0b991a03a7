package main

import (
	"errors"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/test/harness"
)

func TestTheDemoTellsItsStoryAndLeavesNothingBehind(t *testing.T) {
	temporary := t.TempDir()
	demo := exec.CommandContext(t.Context(), harness.Build(t, "./cmd/rlsd-demo"))
	demo.Env = append(os.Environ(), "TMPDIR="+temporary)
	output, err := demo.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Regexp(t, `(?s)10 of 25 passed.*HTTP 429.*"RATE_LIMITED".*12 of 12 passed.*Killed.*8 of 25 passed`, string(output))
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestAFailedStepEndsTheDemo(t *testing.T) {
	failure := errors.New("on purpose")
	require.ErrorIs(t, inTurn(func() error { return failure }, func() error { return errors.New("went on") }), failure)
}
