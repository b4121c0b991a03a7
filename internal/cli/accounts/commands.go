// Package accounts has the commands for plans, accounts, contracts and shadow mode.
package accounts

import "github.com/spf13/cobra"

// Commands returns what this package adds to the root command.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		newAccountCommand(),
		newContractCommand(),
		newPlanCommand(),
		newShadowCommand(),
	}
}
