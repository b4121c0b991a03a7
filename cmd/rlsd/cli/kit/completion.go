package kit

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// completionWait keeps a shell responsive when the server is not.
const completionWait = 2 * time.Second

// completeArgument offers the stored names for the argument that the command's
// usage line has in this place.
func (c *AdminClient) completeArgument(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	names := argumentNames(cmd)
	if len(args) >= len(names) {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	name := strings.Trim(names[len(args)], "[]")
	if name == "FILE" {
		return nil, cobra.ShellCompDirectiveDefault
	}
	if ApplyEnvironment(cmd) != nil || c.connect(cmd.Context()) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionWait)
	defer cancel()
	return slices.DeleteFunc(c.storedNames(ctx, name, args, typed), func(candidate string) bool {
		// Some shells expand what they are offered, so stored text with their syntax in it is not.
		return !strings.HasPrefix(candidate, typed) || printable(candidate) != candidate || strings.ContainsAny(candidate, "$`<>(){}\\")
	}), cobra.ShellCompDirectiveNoFileComp
}

// storedNames ignores errors: half-way through a line is no place to show one.
func (c *AdminClient) storedNames(ctx context.Context, argument string, args []string, typed string) []string {
	var names []string
	switch argument {
	case "ACCOUNT":
		response, _ := c.ListAccounts(ctx, &adminv1.ListAccountsRequest{Search: typed, PageSize: MaxPageSize})
		for _, view := range response.GetAccounts() {
			names = append(names, view.GetAccount().GetId())
		}
	case "PLAN":
		response, _ := c.ListPlans(ctx, &adminv1.ListPlansRequest{})
		for _, plan := range response.GetPlans() {
			names = append(names, plan.GetName())
		}
	case "PRODUCT":
		settings, _ := c.GetSettings(ctx, &adminv1.GetSettingsRequest{})
		names = []string{settings.GetSettings().GetDefaultProduct()}
		for _, subscription := range c.subscriptionsOf(ctx, args[0]) {
			names = append(names, subscription.GetProduct())
		}
		slices.Sort(names)
		names = slices.Compact(names)
	case "SUBSCRIPTION":
		for _, subscription := range c.subscriptionsOf(ctx, args[0]) {
			names = append(names, subscription.GetId())
		}
	case "CONTRACT":
		response, _ := c.ListContracts(ctx, &adminv1.ListContractsRequest{Account: args[0]})
		for _, listed := range response.GetContracts() {
			names = append(names, listed.GetContract().GetId())
		}
	case "TOKEN":
		response, _ := c.ListTokens(ctx, &adminv1.ListTokensRequest{})
		for _, token := range response.GetTokens() {
			names = append(names, token.GetName())
		}
	}
	return names
}

func (c *AdminClient) subscriptionsOf(ctx context.Context, account string) []*adminv1.Subscription {
	response, _ := c.GetAccount(ctx, &adminv1.GetAccountRequest{Account: account})
	return response.GetView().GetAccount().GetSubscriptions()
}
