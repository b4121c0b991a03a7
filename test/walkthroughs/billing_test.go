package walkthroughs_test

import (
	"testing"

	"example.com/rlsd/test/harness"
)

func TestTheBillingExample(t *testing.T) {
	t.Parallel()
	httpAddress := harness.FreeAddress(t)
	r := harness.StartRlsd(t, harness.RlsdOptions{Flags: []string{"--http-listen", httpAddress}})
	shell := harness.NewShell(t, t.TempDir(), append(r.Env, "RLSD_SERVER="+r.AdminAddress)...)
	for _, step := range harness.Walkthrough(t, "examples/billing/README.md",
		"go run ./examples/billing", harness.Build(t, "./examples/billing"), "127.0.0.1:8082", r.AdminAddress, "127.0.0.1:8083", httpAddress) {
		shell.Follow(t, step)
	}
}
