package audit

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers"
)

func newAuditCommand() *cobra.Command {
	var c kit.AdminClient
	var pages kit.PageFlags
	request := &adminv1.ListAuditRequest{}
	cmd := c.Command(&cobra.Command{
		Use:   "audit [ACCOUNT]",
		Short: "Show who changed what, when and why, newest first",
		Long:  "Show who changed what, when and why, newest first. An import is one line, which --import opens, unless an\naccount is named. With -o json every entry is listed, with each changed field before and after.",
		Example: `  rlsd audit acme
  rlsd audit --action contract --since 7d
  rlsd audit --actor billing --from 2027-01-01 --until 2027-03-31 --limit 0 -o json`,
	}, func(ctx context.Context, args []string) error {
		request.Account, request.FoldImports = kit.OptionalArg(args), !c.WantsJSON()
		return kit.PrintPages(&c.Output, pages, func(size int32, token string) (*adminv1.ListAuditResponse, int, error) {
			request.PageSize, request.PageToken = size, token
			response, err := c.ListAudit(ctx, request)
			return response, len(response.GetEntries()), err
		}, auditRows)
	})
	c.Standalone(cmd)
	flags := cmd.Flags()
	flags.StringVar(&request.Actor, "actor", "", "only changes made with the token of this `name`")
	flags.StringVar(&request.Action, "action", "", "only this `action` (contract.add) or group of actions (contract)")
	flags.StringVar(&request.ImportId, "import", "", "only the changes of the import with this `id`")
	flags.Func("from", "only changes from then on: `T` is RFC 3339, a UTC date, or a span before now (7d)", kit.SetTime(&request.From, tiers.LookingBack(tiers.ParseTime)))
	flags.Func("until", "only changes up to `T`, which is written the same way; a date is included", kit.SetTime(&request.Until, tiers.LookingBack(tiers.ParseUntil)))
	flags.Func("since", "only changes within this `span` before now, such as 7d", kit.SetTime(&request.From, spanAgo))
	cmd.MarkFlagsMutuallyExclusive("from", "since")
	pages.Bind(flags)
	return cmd
}

func auditRows(t *kit.Table, response *adminv1.ListAuditResponse) {
	if len(response.GetEntries()) == 0 {
		t.Line("No changes match.")
	}
	for _, entry := range response.GetEntries() {
		t.Line("%s", strings.TrimSpace(fmt.Sprintf("%s  %s  %s  %s", kit.FormatTime(entry.GetTime()), entry.GetActor(), entry.GetAction(), auditSubject(entry))))
		if entry.GetReason() != "" {
			t.Line("    reason: %s", entry.GetReason())
		}
		for _, line := range kit.ChangeLines(entry.GetDetails(), entry.GetChanges()) {
			t.Line("    %s", line)
		}
		if summary := entry.GetImport(); summary != nil {
			t.Line("    %s; see them with: rlsd audit --import %s", importCounts(summary), entry.GetImportId())
		}
	}
}

// importCounts mentions removals only if there are any, since only an exact import makes them.
func importCounts(summary *adminv1.ImportSummary) string {
	counts := fmt.Sprintf("%d created, %d updated", summary.GetCreated(), summary.GetUpdated())
	if summary.GetRemoved() > 0 {
		counts += fmt.Sprintf(", %d removed", summary.GetRemoved())
	}
	return counts
}

func auditSubject(entry *adminv1.AuditEntry) string {
	before, after := entry.GetBefore(), entry.GetAfter()
	if source := entry.GetImport().GetSource(); source != "" {
		return strings.TrimSpace(entry.GetImport().GetFileName() + " (source " + source + ")")
	}
	return cmp.Or(entry.GetImport().GetFileName(), entry.GetAccount(), after.GetPlan().GetName(), before.GetPlan().GetName(), after.GetToken().GetName(), before.GetToken().GetName())
}
