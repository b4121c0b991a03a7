package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers"
)

func newTokenCommand() *cobra.Command {
	var c adminClient
	return c.group(&cobra.Command{Use: "token", Short: "Manage the tokens that staff and scripts use for the admin API"},
		tokenCreateCommand(&c), tokenListCommand(&c), tokenRevokeCommand(&c), tokenWhoAmICommand(&c))
}

func tokenCreateCommand(c *adminClient) *cobra.Command {
	var write writeFlags
	role := choice{value: "viewer", allowed: []string{"viewer", "editor", "admin"}}
	cmd := c.command(&cobra.Command{
		Use:   "create NAME",
		Short: "Create a named token",
		Long: `Create a named token. The audit trail shows its name as the actor.

A viewer reads. An editor also changes accounts, contracts, keys and usage. An admin also changes
plans, tokens and service-wide shadow mode, and makes backups.

The token is printed alone on standard output, this once: only its hash is kept.`,
		Example: "  rlsd token create support --role viewer\n  rlsd token create billing --role editor > billing.token",
	}, func(ctx context.Context, args []string) error {
		response, err := c.CreateToken(ctx, &adminv1.CreateTokenRequest{
			Name:   args[0],
			Role:   adminv1.Role(adminv1.Role_value["ROLE_"+strings.ToUpper(role.value)]),
			Reason: write.reason, DryRun: write.dryRun,
		})
		if err != nil {
			return err
		}
		return c.printWrite(write, response, func(t *table) {
			c.showSecret(t, role.value+" token "+response.GetToken().GetName(), response.GetSecret())
		})
	})
	role.bind(cmd, "role", "", "its `role`")
	write.bind(cmd.Flags())
	return cmd
}

func tokenListCommand(c *adminClient) *cobra.Command {
	return c.command(&cobra.Command{
		Use:     "list",
		Short:   "List the named tokens",
		Example: "  rlsd token list",
	}, func(ctx context.Context, _ []string) error {
		response, err := c.ListTokens(ctx, &adminv1.ListTokensRequest{})
		if err != nil {
			return err
		}
		return c.print(response, func(t *table) {
			t.row("TOKEN", "ROLE", "CREATED")
			for _, token := range response.GetTokens() {
				t.row(token.GetName(), tiers.EnumWord(token.GetRole()), formatTime(token.GetCreated()))
			}
		})
	})
}

func tokenRevokeCommand(c *adminClient) *cobra.Command {
	var write writeFlags
	cmd := c.command(&cobra.Command{
		Use:     "revoke TOKEN",
		Short:   "Revoke a token, by its name",
		Example: "  rlsd token revoke support",
	}, func(ctx context.Context, args []string) error {
		response, err := c.RevokeToken(ctx, &adminv1.RevokeTokenRequest{Name: args[0], Reason: write.reason, DryRun: write.dryRun})
		if err != nil {
			return err
		}
		return c.printWrite(write, response, func(t *table) { t.line("Revoked token %s.", args[0]) })
	})
	write.bind(cmd.Flags())
	return cmd
}

func tokenWhoAmICommand(c *adminClient) *cobra.Command {
	return c.command(&cobra.Command{
		Use:     "whoami",
		Short:   "Show the name and role of the token in use",
		Example: "  rlsd token whoami",
	}, func(ctx context.Context, _ []string) error {
		response, err := c.WhoAmI(ctx, &adminv1.WhoAmIRequest{})
		if err != nil {
			return err
		}
		return c.print(response, func(t *table) {
			t.row("Token:", response.GetName())
			t.row("Role:", tiers.EnumWord(response.GetRole()))
			t.row("From:", c.tokenSource)
		})
	})
}
