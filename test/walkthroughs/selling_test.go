package walkthroughs_test

import (
	"testing"
	"time"

	"example.com/rlsd/test/harness"
	"example.com/rlsd/test/replicatest"
)

func TestSellingAnAPIUpToTheInvoice(t *testing.T) {
	t.Parallel()
	// The clock stands still, so that no month ends during the test.
	now := time.Now()
	replica, _ := replicatest.Start(t, nil, func() time.Time { return now })
	shell := harness.NewShell(t, t.TempDir(), "RLSD_SERVER="+replica.AdminAddress, "RLSD_LISTEN="+replica.Address, "RLSD_ADMIN_TOKEN="+harness.AdminToken)
	for _, step := range harness.Walkthrough(t, "docs/selling.md") {
		shell.Follow(t, step)
	}
}
