// Package audit has the commands that read and prune the audit trail.
package audit

import "github.com/spf13/cobra"

// Commands returns what this package adds to the root command.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		newAuditCommand(),
		newPruneAuditCommand(),
	}
}
