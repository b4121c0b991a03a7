package kit

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// UsageError adds the fix to a mistake on the command line.
func UsageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nUsage: %s\nRun '%s --help' for examples", err, cmd.UseLine(), cmd.CommandPath())
}

// argumentNames reads a command's usage line, in which NAME is required,
// [NAME] is optional, and a last NAME... may be repeated.
func argumentNames(cmd *cobra.Command) []string {
	arguments, _, _ := strings.Cut(cmd.Use, " -")
	return strings.Fields(arguments)[1:]
}

// ArgsFromUse checks the arguments against the command's own usage line.
func ArgsFromUse(cmd *cobra.Command, args []string) error {
	names := argumentNames(cmd)
	repeats := len(names) > 0 && strings.Contains(names[len(names)-1], "...")
	if len(args) > len(names) && !repeats {
		return UsageError(cmd, fmt.Errorf("unexpected argument %q", args[len(names)]))
	}
	for i, name := range names {
		optional := strings.HasPrefix(name, "[")
		if (i >= len(args) && !optional) || (i < len(args) && args[i] == "") {
			return UsageError(cmd, fmt.Errorf("%s is missing", strings.Trim(name, "[].")))
		}
	}
	return nil
}

func OptionalArg(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}
