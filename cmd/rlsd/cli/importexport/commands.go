// Package importexport has the commands that move accounts in and out of files.
package importexport

import "github.com/spf13/cobra"

// Commands returns what this package adds to the root command.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		newImportCommand(),
		newExportCommand(),
	}
}
