// Package usage has the commands that show and reset what accounts have used.
package usage

import "github.com/spf13/cobra"

// Commands returns what this package adds to the root command.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		newUsageCommand(),
	}
}
