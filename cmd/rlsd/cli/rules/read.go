package rules

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	"example.com/rlsd/cmd/rlsd/cli/usage"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func listCommand(c *kit.AdminClient) *cobra.Command {
	var pages kit.PageFlags
	request := &adminv1.ListRulesRequest{}
	cmd := c.Command(&cobra.Command{
		Use:   "list [DOMAIN]",
		Short: "List the domains in force, or one domain's rules",
		Long:  "List the domains in force with their sources, or one domain's rules with the hits that each replica has seen since it started.",
		Example: `  rlsd rules list
  rlsd rules list api --search login`,
	}, func(ctx context.Context, args []string) error {
		domains, err := c.ListRuleDomains(ctx, &adminv1.ListRuleDomainsRequest{})
		if err != nil {
			return err
		}
		defer warnOfSources(c, domains.GetSources())
		request.Domain = kit.OptionalArg(args)
		if request.Domain == "" && request.Search == "" {
			return c.Print(domains, func(t *kit.Table) {
				t.Row("DOMAIN", "SOURCE", "RULES", "ACCOUNT QUOTA")
				for _, domain := range domains.GetDomains() {
					t.Row(domain.GetName(), domain.GetSource(), domain.GetRules(), kit.YesNo(domain.GetAccountQuota()))
				}
			})
		}
		return kit.PrintPages(&c.Output, pages, func(size int32, token string) (*adminv1.ListRulesResponse, int, error) {
			request.PageSize, request.PageToken = size, token
			page, err := c.ListRules(ctx, request)
			return page, len(page.GetRules()), err
		}, func(t *kit.Table, page *adminv1.ListRulesResponse) {
			t.Row("DOMAIN", "RULE", "LIMIT", "ALLOWED", "DENIED", "SHADOW DENIED")
			for _, rule := range page.GetRules() {
				traffic := rule.GetTraffic()
				t.Row(rule.GetDomain(), rule.GetId(), rule.GetSummary(), traffic.GetAllowed(), traffic.GetDenied(), traffic.GetShadowDenied())
			}
		})
	})
	cmd.Flags().StringVar(&request.Search, "search", "", "list the rules whose path or name contains this `text`")
	pages.Bind(cmd.Flags())
	return cmd
}

func warnOfSources(c *kit.AdminClient, sources []*adminv1.RuleSource) {
	for _, source := range sources {
		if source.GetError() != "" {
			c.Remark("Warning: the rules from %s cannot be loaded, so the last good ones are in force:", source.GetSource())
			for line := range strings.SplitSeq(source.GetError(), "\n") {
				c.Remark("  %s", line)
			}
		}
		for _, domain := range source.GetOverridden() {
			c.Remark("Warning: domain %s in %s is ignored, because another source has it.", domain, source.GetSource())
		}
	}
}

func showCommand(c *kit.AdminClient) *cobra.Command {
	return c.Command(&cobra.Command{
		Use:     "show DOMAIN",
		Short:   "Print a domain's rules as YAML, whatever their source",
		Example: "  rlsd rules show api > api.yaml",
	}, func(ctx context.Context, args []string) error {
		response, err := c.GetRules(ctx, &adminv1.GetRulesRequest{Domain: args[0]})
		if err != nil {
			return err
		}
		if c.WantsJSON() {
			return c.PrintJSON(response)
		}
		_, err = fmt.Fprintf(c.Cmd.OutOrStdout(), "# Source: %s\n%s", response.GetDomain().GetSource(), response.GetYaml())
		return err
	})
}

func explainCommand(c *kit.AdminClient) *cobra.Command {
	var endpoint string
	cmd := c.Command(&cobra.Command{
		Use:   "explain DOMAIN [KEY=VALUE...]",
		Short: "Say which rules match a descriptor or a request, why, and their usage",
		Long: `Say which rules match a descriptor or a request, why, and their usage. It charges nothing.

For one descriptor, give its entries in the order in which Envoy sends them.
For a request through a shipped gateway, give --endpoint, and its account and remote_address if they matter.`,
		Example: `  rlsd rules explain api path=/login remote_address=203.0.113.7
  rlsd rules explain api --endpoint "POST /login" remote_address=203.0.113.7`,
	}, func(ctx context.Context, args []string) error {
		response, err := c.ExplainRules(ctx, &adminv1.ExplainRulesRequest{Domain: args[0], Entries: args[1:], Endpoint: endpoint})
		if err != nil {
			return err
		}
		return c.Print(response, func(t *kit.Table) {
			for _, rule := range response.GetRules() {
				t.Line("Rule %s, from %s: %s.", rule.GetId(), rule.GetSource(), rule.GetSummary())
			}
			if len(response.GetRules()) == 0 {
				t.Line("No rule matches.")
			}
			for _, step := range response.GetSteps() {
				t.Line("  %s", step)
			}
			if account := response.GetAccount(); account != "" {
				t.Line("The plan of account %s applies to this descriptor.", account)
			}
			if len(response.GetUsage()) > 0 {
				t.Line("")
				usage.CounterRows(t, response.GetUsage())
			}
		})
	})
	cmd.Flags().StringVar(&endpoint, "endpoint", "", "the request's `\"METHOD /path\"`")
	return cmd
}
