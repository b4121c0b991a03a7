package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers/rules"
	"example.com/rlsd/tiers/rules/source"
)

const mergeDomainsUsage = "join files that have the same domain, which are otherwise refused"

func checkCommand(out *kit.Output) *cobra.Command {
	var options rules.Options
	cmd := &cobra.Command{
		Use:   "check PATH...",
		Short: "Check rules files, with no server",
		Long: `Check rules files, or directories of them, as 'rlsd serve --rules' would load them. It needs no server.

It also warns of rules in the domain api, or beside an endpoint, that the shipped gateway configurations never match.`,
		Example: "  rlsd rules check config/",
		Args:    kit.ArgsFromUse,
		RunE: func(_ *cobra.Command, paths []string) error {
			files, err := readFiles(paths)
			if err != nil {
				return err
			}
			domains, err := rules.Load(files, options)
			if err != nil {
				return err
			}
			var result adminv1.ListRuleDomainsResponse
			for _, domain := range domains {
				result.Domains = append(result.Domains, adminmsg.RuleDomain(domain))
				for _, warning := range slices.Concat(domain.Warnings, domain.Unreachable(options.AccountKey)) {
					out.Remark("Warning: %s", warning)
				}
			}
			return out.Print(&result, func(t *kit.Table) {
				for _, domain := range domains {
					t.Line("Domain %s is valid, with %s.", domain.Name, english.Plural(len(domain.Rules), "rule", ""))
				}
			})
		},
	}
	cmd.Flags().StringVar(&options.AccountKey, "account-key", "account", "the server's --account-key: the descriptor `entry` that names an account")
	cmd.Flags().BoolVar(&options.MergeDomains, "merge-domains", false, mergeDomainsUsage)
	return cmd
}

// readFiles refuses to find nothing, which with --prune would delete every rule.
func readFiles(paths []string) ([]rules.File, error) {
	files, err := source.ReadFiles(paths...)
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("there are no rules files in %s", strings.Join(paths, ", "))
	}
	return files, err
}
