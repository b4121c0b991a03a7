package main

import (
	"github.com/spf13/cobra"
)

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "rlsd",
		Short: "Enforce per-account request limits at an Envoy gateway",
		Long: `rlsd enforces per-account request limits at an Envoy gateway.

Every flag can also be set by a variable: --data-dir is RLSD_DATA_DIR. The flag wins.`,
		Example: `  rlsd serve
  rlsd check acme -n 11
  rlsd account subscribe acme listings growth
  rlsd account show acme`,
		Version:           buildVersion(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return applyEnvironment(cmd) },
	}
	root.SetFlagErrorFunc(usageError)
	root.AddCommand(
		newServeCommand(),
		newCheckCommand(),
		newPlanCommand(),
		newAccountCommand(),
		newContractCommand(),
		newKeyCommand(),
		newPassCommand(),
		newUsageCommand(),
		newShadowCommand(),
		newImportCommand(),
		newExportCommand(),
		newAuditCommand(),
		newPruneAuditCommand(),
		newTokenCommand(),
		newClusterCommand(),
		newEnvoyConfigCommand(),
		newVersionCommand(),
	)
	return root
}
