// Package check has the command that makes rate-limit calls as a gateway would.
package check

import "github.com/spf13/cobra"

// Commands returns what this package adds to the root command.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		newCheckCommand(),
	}
}
