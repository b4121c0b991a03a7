package kit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// Choice is a flag that takes one of a few words, and completes them.
type Choice struct {
	Value   string
	Allowed []string
}

func (c *Choice) Bind(cmd *cobra.Command, name, shorthand, usage string) {
	cmd.PersistentFlags().VarP(c, name, shorthand, usage+": "+strings.Join(c.Allowed, ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(c.Allowed, cobra.ShellCompDirectiveNoFileComp)))
}

func (c *Choice) String() string { return c.Value }

func (c *Choice) Type() string { return "string" }

func (c *Choice) Set(value string) error {
	if !slices.Contains(c.Allowed, value) {
		return fmt.Errorf("use one of %s", strings.Join(c.Allowed, ", "))
	}
	c.Value = value
	return nil
}
