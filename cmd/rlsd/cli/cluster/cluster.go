package cluster

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// exitWithProblems lets a script tell a cluster that is unwell from a server that did not answer.
const exitWithProblems = 2

func newClusterCommand() *cobra.Command {
	var c kit.AdminClient
	return c.Group(&cobra.Command{Use: "cluster", Short: "Look at the replicas and etcd"}, clusterStatusCommand(&c))
}

func clusterStatusCommand(c *kit.AdminClient) *cobra.Command {
	return c.Command(&cobra.Command{
		Use:   "status",
		Short: "Show the replicas, their share of accounts and lag, and the size of etcd",
		Long: `Show the replicas, their share of accounts and lag, the size of etcd, and any problems.

The exit status is 0 if all is well, 2 if there are problems, and 1 if the server could not be asked.`,
		Example: "  rlsd cluster status",
	}, func(ctx context.Context, _ []string) error {
		status, err := c.GetClusterStatus(ctx, &adminv1.GetClusterStatusRequest{})
		if err != nil {
			return err
		}
		err = c.Print(status, func(t *kit.Table) {
			t.Row("REPLICA", "ADDRESS", "STATE", "SHARE", "LAG", "VERSION", "STARTED")
			for _, member := range status.GetMembers() {
				id := member.GetId()
				if member.GetSelf() {
					id += " (answering)"
				}
				t.Row(id, member.GetAddress(), member.GetState(), fmt.Sprintf("%.0f%%", 100*member.GetShare()),
					member.GetLag().AsDuration().Round(time.Millisecond), member.GetVersion(), kit.FormatTime(member.GetStarted()))
			}
			t.Section("Accounts:", fmt.Sprint(status.GetRegisteredAccounts(), " registered"))
			t.Row("etcd:", describeEtcd(status))
			for _, problem := range status.GetProblems() {
				t.Row("Problem:", problem)
			}
			for _, key := range status.GetDamaged() {
				t.Row("Damaged:", key)
			}
		})
		if err == nil && len(status.GetProblems()) > 0 {
			return kit.ExitError{Status: exitWithProblems, Message: "the cluster has problems"}
		}
		return err
	})
}

func describeEtcd(status *adminv1.GetClusterStatusResponse) string {
	if !status.GetEtcdReachable() && len(status.GetEtcdProblems()) == 0 {
		return "unreachable"
	}
	size := func(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
	return fmt.Sprintf("%s on disk, %s in use, quota %s", size(status.GetEtcdBytes()), size(status.GetEtcdBytesInUse()), size(status.GetEtcdQuotaBytes()))
}
