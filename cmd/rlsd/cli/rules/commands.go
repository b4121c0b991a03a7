// Package rules has the commands that check, store and inspect limits on descriptors.
package rules

import (
	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
)

// Commands returns `rlsd rules`.
func Commands() []*cobra.Command {
	var c kit.AdminClient
	group := &cobra.Command{
		Use:   "rules",
		Short: "Manage limits on any descriptor, in envoyproxy/ratelimit's YAML",
	}
	return []*cobra.Command{c.Group(group,
		checkCommand(&c.Output), applyCommand(&c), listCommand(&c), showCommand(&c), explainCommand(&c), deleteCommand(&c))}
}
