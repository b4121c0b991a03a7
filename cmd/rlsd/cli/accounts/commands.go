// Package accounts has the commands for plans, accounts, subscriptions, contracts
// and the settings.
package accounts

import "github.com/spf13/cobra"

// Commands returns what this package adds to the root command.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		newAccountCommand(),
		newContractCommand(),
		newPlanCommand(),
		newSettingsCommand(),
		newShadowCommand(),
		newSubscriptionCommand(),
	}
}
