package kit

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// variableFor names the environment variable that stands in for a flag.
func variableFor(flag string) string {
	return "RLSD_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// ApplyEnvironment sets each flag that the command line left out from its
// variable. An empty variable counts as unset.
func ApplyEnvironment(cmd *cobra.Command) error {
	var errs []error
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		value := os.Getenv(variableFor(flag.Name))
		if value == "" || flag.Changed || addedByCobra(flag) {
			return
		}
		if flag.Name == TokenFileFlag && TokenFromEnvironment() != "" {
			return
		}
		if err := cmd.Flags().Set(flag.Name, value); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w; correct the variable or unset it", variableFor(flag.Name), err))
		}
	})
	return errors.Join(errs...)
}

// addedByCobra is true of --help and --version, which are not settings.
func addedByCobra(flag *pflag.Flag) bool {
	return flag.Annotations[cobra.FlagSetByCobraAnnotation] != nil
}
