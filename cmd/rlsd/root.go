package main

import (
	"fmt"
	"strings"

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
		newCheckCommand(),
		newVersionCommand(),
	)
	return root
}

// usageError adds the fix to a mistake on the command line.
func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nUsage: %s\nRun '%s --help' for examples", err, cmd.UseLine(), cmd.CommandPath())
}

// argsFromUse checks the arguments against the command's own usage line, in
// which NAME is required and [NAME] is optional.
func argsFromUse(cmd *cobra.Command, args []string) error {
	var names []string
	for _, word := range strings.Fields(cmd.Use)[1:] {
		if strings.HasPrefix(strings.TrimPrefix(word, "["), "-") {
			break
		}
		names = append(names, word)
	}
	if len(args) > len(names) {
		return usageError(cmd, fmt.Errorf("unexpected argument %q", args[len(names)]))
	}
	for i, name := range names {
		optional := strings.HasPrefix(name, "[")
		if (i >= len(args) && !optional) || (i < len(args) && args[i] == "") {
			return usageError(cmd, fmt.Errorf("%s is missing", strings.Trim(name, "[]")))
		}
	}
	return nil
}
