package audit

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers"
)

// It is no subcommand of audit, where "prune" would be an account's id.
func newPruneAuditCommand() *cobra.Command {
	var c kit.AdminClient
	var write kit.WriteFlags
	var before *timestamppb.Timestamp
	cmd := c.Command(&cobra.Command{
		Use:   "prune-audit",
		Short: "Delete old entries from the audit trail",
		Long: `Delete old entries from the audit trail, to free their space in etcd. This needs the admin role, is
itself recorded, and cannot be undone: save the entries first with 'rlsd audit --limit 0 -o json'.
An interrupted run can be repeated.`,
		Example: "  rlsd prune-audit --older-than 400d --dry-run\n  rlsd prune-audit --before 2026-01-01 --reason archived --timeout 10m",
	}, func(ctx context.Context, _ []string) error {
		response, err := c.PruneAudit(ctx, &adminv1.PruneAuditRequest{Before: before, Reason: write.Reason, DryRun: write.DryRun})
		if err != nil {
			return err
		}
		return c.PrintWrite(write, response, func(t *kit.Table) {
			t.Line("Deleted %d audit entries from before %s.", response.GetEntries(), kit.FormatTime(before))
		})
	})
	c.Standalone(cmd)
	flags := cmd.Flags()
	flags.Func("before", "delete what is earlier than `T`, RFC 3339 or a UTC date", kit.SetTime(&before, tiers.ParseTime))
	flags.Func("older-than", "delete what is older than this `span`, such as 400d", kit.SetTime(&before, spanAgo))
	cmd.MarkFlagsOneRequired("before", "older-than")
	cmd.MarkFlagsMutuallyExclusive("before", "older-than")
	write.Bind(flags)
	return cmd
}

func spanAgo(text string, now time.Time) (time.Time, error) {
	span, err := tiers.ParseSpan(text)
	return now.Add(-span), err
}
