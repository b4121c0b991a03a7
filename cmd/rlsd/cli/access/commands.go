// Package access has the commands for API keys, day passes and admin tokens.
package access

import "github.com/spf13/cobra"

// Commands returns what this package adds to the root command.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		newKeyCommand(),
		newPassCommand(),
		newTokenCommand(),
	}
}
