// Package cli is the rlsd command line. Each group of commands is a sub-package,
// and kit holds what they share.
package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/access"
	"example.com/rlsd/cmd/rlsd/cli/accounts"
	"example.com/rlsd/cmd/rlsd/cli/audit"
	"example.com/rlsd/cmd/rlsd/cli/backup"
	"example.com/rlsd/cmd/rlsd/cli/check"
	"example.com/rlsd/cmd/rlsd/cli/cluster"
	"example.com/rlsd/cmd/rlsd/cli/envoyconfig"
	"example.com/rlsd/cmd/rlsd/cli/importexport"
	"example.com/rlsd/cmd/rlsd/cli/kit"
	"example.com/rlsd/cmd/rlsd/cli/rules"
	"example.com/rlsd/cmd/rlsd/cli/serve"
	"example.com/rlsd/cmd/rlsd/cli/usage"
	"example.com/rlsd/cmd/rlsd/cli/webhooks"
	"example.com/rlsd/internal/clock"
)

// Run carries out the process's command line and returns its exit status.
// release is the version that was stamped into the program, if any.
func Run(ctx context.Context, release string) int {
	return RunWithClock(ctx, release, time.Now, clock.Uptime(time.Now))
}

// RunWithClock is Run with the wall clock and the monotonic clock that `rlsd serve` counts by.
func RunWithClock(ctx context.Context, release string, now func() time.Time, uptime func() time.Duration) int {
	root := newRootCommand(buildVersion(release), now, uptime)
	if err := root.ExecuteContext(ctx); err != nil {
		root.PrintErrln("rlsd:", kit.PrintableLines(err.Error()))
		if exit, ok := errors.AsType[kit.ExitError](err); ok {
			return exit.Status
		}
		return 1
	}
	return 0
}

func newRootCommand(version string, now func() time.Time, uptime func() time.Duration) *cobra.Command {
	root := &cobra.Command{
		Use:   "rlsd",
		Short: "Enforce per-account request limits at an Envoy gateway",
		Long: `rlsd enforces per-account request limits at an Envoy gateway.

Every flag can also be set by a variable: --data-dir is RLSD_DATA_DIR. The flag wins.`,
		Example: `  rlsd serve
  rlsd check acme -n 11
  rlsd account subscribe acme listings growth
  rlsd account show acme`,
		Version:           version,
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return kit.ApplyEnvironment(cmd) },
	}
	root.SetFlagErrorFunc(kit.UsageError)
	root.AddCommand(serve.NewCommand(version, now, uptime), newVersionCommand(version))
	root.AddCommand(accounts.Commands()...)
	root.AddCommand(access.Commands()...)
	root.AddCommand(audit.Commands()...)
	root.AddCommand(backup.Commands()...)
	root.AddCommand(check.Commands()...)
	root.AddCommand(cluster.Commands()...)
	root.AddCommand(envoyconfig.Commands()...)
	root.AddCommand(importexport.Commands()...)
	root.AddCommand(rules.Commands()...)
	root.AddCommand(usage.Commands()...)
	root.AddCommand(webhooks.Commands()...)
	return root
}
