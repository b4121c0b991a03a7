// Package cluster has the commands that look at the replicas and etcd.
package cluster

import "github.com/spf13/cobra"

// Commands returns what this package adds to the root command.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		newClusterCommand(),
	}
}
