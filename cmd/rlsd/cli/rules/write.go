package rules

import (
	"context"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func applyCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	request := &adminv1.ApplyRulesRequest{Files: map[string][]byte{}}
	cmd := c.Command(&cobra.Command{
		Use:   "apply PATH...",
		Short: "Store rules files in etcd, for every replica",
		Long: `Store rules files, or directories of them, in etcd, for every replica.

Each file replaces all the rules of its domain. Either every domain is stored or none is, and counters keep their usage.`,
		Example: `  rlsd rules apply config/ --dry-run
  rlsd rules apply config/ --prune --reason "release 42"`,
	}, func(ctx context.Context, paths []string) error {
		files, err := readFiles(paths)
		if err != nil {
			return err
		}
		for _, file := range files {
			request.Files[file.Name] = file.Text
		}
		request.Reason, request.DryRun = write.Reason, write.DryRun
		response, err := c.ApplyRules(ctx, request)
		if err != nil {
			return err
		}
		for _, warning := range response.GetWarnings() {
			c.Remark("Warning: %s", warning)
		}
		return c.PrintWrite(write, response, func(t *kit.Table) { printChanges(t, response.GetDomains()...) })
	})
	cmd.ValidArgsFunction = nil // The shell completes paths.
	cmd.Flags().BoolVar(&request.Prune, "prune", false, "delete the domains in etcd that these files lack")
	cmd.Flags().BoolVar(&request.MergeDomains, "merge-domains", false, mergeDomainsUsage)
	write.Bind(cmd.Flags())
	return cmd
}

func deleteCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	cmd := c.Command(&cobra.Command{
		Use:     "delete DOMAIN",
		Short:   "Delete a domain's rules from etcd",
		Example: "  rlsd rules delete api",
	}, func(ctx context.Context, args []string) error {
		response, err := c.DeleteRules(ctx, &adminv1.DeleteRulesRequest{Domain: args[0], Reason: write.Reason, DryRun: write.DryRun})
		if err != nil {
			return err
		}
		return c.PrintWrite(write, response, func(t *kit.Table) { printChanges(t, response.GetChange()) })
	})
	write.Bind(cmd.Flags())
	return cmd
}

func printChanges(t *kit.Table, changes ...*adminv1.RulesChange) {
	for _, change := range changes {
		t.Line("Domain %s: %s, %s.", change.GetDomain(), change.GetAction(), english.Plural(int(change.GetRules()), "rule", ""))
		for _, line := range change.GetChanges() {
			t.Line("  %s", line)
		}
	}
}
