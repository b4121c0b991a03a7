// Package envoyconfig has the command that prints a configuration for Envoy.
package envoyconfig

import "github.com/spf13/cobra"

// Commands returns what this package adds to the root command.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		newEnvoyConfigCommand(),
	}
}
