package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func newAuditCommand() *cobra.Command {
	var c adminClient
	var pages pageFlags
	request := &adminv1.ListAuditRequest{}
	cmd := c.command(&cobra.Command{
		Use:   "audit [ACCOUNT]",
		Short: "Show who changed what, when and why, newest first",
		Long:  "Show who changed what, when and why, newest first. With -o json each entry holds the whole record before and after.",
		Example: `  rlsd audit acme
  rlsd audit --action contract --since 7d
  rlsd audit --actor billing --from 2027-01-01 --until 2027-03-31 --limit 0 -o json`,
	}, func(ctx context.Context, args []string) error {
		request.Account = optionalArg(args)
		return printPages(&c.output, pages, func(size int32, token string) (*adminv1.ListAuditResponse, int, error) {
			request.PageSize, request.PageToken = size, token
			response, err := c.ListAudit(ctx, request)
			return response, len(response.GetEntries()), err
		}, auditRows)
	})
	c.bindServer(cmd)
	c.bind(cmd)
	flags := cmd.Flags()
	flags.StringVar(&request.Actor, "actor", "", "only changes made with the token of this `name`")
	flags.StringVar(&request.Action, "action", "", "only this `action` (contract.add) or group of actions (contract)")
	bindTime(flags, &request.From, "from", "only changes from then on")
	bindUntil(flags, &request.Until, "only changes up to then")
	flags.Func("since", "only changes within this `span` before now, such as 7d", setTime(&request.From, spanAgo))
	cmd.MarkFlagsMutuallyExclusive("from", "since")
	pages.bind(flags)
	return cmd
}

func auditRows(t *table, response *adminv1.ListAuditResponse) {
	if len(response.GetEntries()) == 0 {
		t.line("No changes match.")
	}
	for _, entry := range response.GetEntries() {
		t.line("%s", strings.TrimSpace(fmt.Sprintf("%s  %s  %s  %s", formatTime(entry.GetTime()), entry.GetActor(), entry.GetAction(), auditSubject(entry))))
		if entry.GetReason() != "" {
			t.line("    reason: %s", entry.GetReason())
		}
		for _, change := range entry.GetChanges() {
			t.line("    %s", change)
		}
	}
}

func auditSubject(entry *adminv1.AuditEntry) string {
	before, after := entry.GetBefore(), entry.GetAfter()
	return cmp.Or(entry.GetAccount(), after.GetPlan().GetName(), before.GetPlan().GetName(), after.GetToken().GetName(), before.GetToken().GetName())
}
