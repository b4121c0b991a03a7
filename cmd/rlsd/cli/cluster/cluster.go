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

func newClusterCommand() *cobra.Command {
	var c kit.AdminClient
	return c.Group(&cobra.Command{Use: "cluster", Short: "Look at the replicas and etcd"}, clusterStatusCommand(&c))
}

func clusterStatusCommand(c *kit.AdminClient) *cobra.Command {
	return c.Command(&cobra.Command{
		Use:     "status",
		Short:   "Show the replicas, their share of accounts and lag, and the size of etcd",
		Example: "  rlsd cluster status",
	}, func(ctx context.Context, _ []string) error {
		status, err := c.GetClusterStatus(ctx, &adminv1.GetClusterStatusRequest{})
		if err != nil {
			return err
		}
		return c.Print(status, func(t *kit.Table) {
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
			for _, problem := range status.GetEtcdProblems() {
				t.Row("Problem:", problem)
			}
			for _, key := range status.GetDamaged() {
				t.Row("Damaged:", key)
			}
		})
	})
}

func describeEtcd(status *adminv1.GetClusterStatusResponse) string {
	if !status.GetEtcdReachable() && len(status.GetEtcdProblems()) == 0 {
		return "unreachable; limits are still enforced, and changes fail"
	}
	size := func(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
	return fmt.Sprintf("%s on disk, %s in use, quota %s", size(status.GetEtcdBytes()), size(status.GetEtcdBytesInUse()), size(status.GetEtcdQuotaBytes()))
}
