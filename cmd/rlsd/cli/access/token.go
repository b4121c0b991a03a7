package access

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
)

func newTokenCommand() *cobra.Command {
	var c kit.AdminClient
	return c.Group(&cobra.Command{Use: "token", Short: "Manage the tokens that staff and scripts use for the admin API"},
		tokenCreateCommand(&c), tokenListCommand(&c), tokenRevokeCommand(&c), tokenWhoAmICommand(&c))
}

func tokenCreateCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	role := kit.Choice{Value: "viewer", Allowed: []string{"viewer", "keys", "editor", "admin"}}
	request := &adminv1.CreateTokenRequest{}
	cmd := c.Command(&cobra.Command{
		Use:   "create NAME",
		Short: "Create a named token",
		Long: `Create a named token. The audit trail shows its name as the actor.

A viewer reads. An editor also changes accounts, contracts, keys and usage. An admin also changes
plans, tokens and service-wide shadow mode, and makes backups. A keys token, for a customer portal,
manages the keys of registered accounts, and reads an account's limits and usage.

The token is printed alone on standard output, this once: only its hash is kept.`,
		Example: "  rlsd token create support --role viewer\n  rlsd token create billing --role editor > billing.token\n  rlsd token create acme-portal --role keys --account acme --until 90d",
	}, func(ctx context.Context, args []string) error {
		request.Name, request.Reason, request.DryRun = args[0], write.Reason, write.DryRun
		request.Role = adminv1.Role(adminv1.Role_value["ROLE_"+strings.ToUpper(role.Value)])
		response, err := c.CreateToken(ctx, request)
		if err != nil {
			return err
		}
		return c.PrintWrite(write, response, func(t *kit.Table) {
			c.ShowSecret(t, role.Value+" token "+response.GetToken().GetName(), response.GetSecret())
		})
	})
	role.Bind(cmd, "role", "", "its `role`")
	cmd.Flags().Func("account", "confine a viewer's or a keys token to this `account`", func(id string) error {
		request.Account = &id
		return nil
	})
	cmd.Flags().Func("until", "when it and its console sessions stop working, if ever: `T` is RFC 3339, a UTC date (included), or a span from now (90m, 14d)",
		kit.SetTime(&request.Until, tiers.ParseUntil))
	write.Bind(cmd.Flags())
	return cmd
}

func tokenListCommand(c *kit.AdminClient) *cobra.Command {
	return c.Command(&cobra.Command{
		Use:     "list",
		Short:   "List the named tokens",
		Example: "  rlsd token list",
	}, func(ctx context.Context, _ []string) error {
		response, err := c.ListTokens(ctx, &adminv1.ListTokensRequest{})
		if err != nil {
			return err
		}
		return c.Print(response, func(t *kit.Table) {
			t.Row("TOKEN", "ROLE", "CREATED", "ACCOUNT", "UNTIL", "LAST USED")
			for _, token := range response.GetTokens() {
				t.Row(token.GetName(), adminmsg.EnumWord(token.GetRole()), kit.FormatTime(token.GetCreated()),
					token.GetAccount(), kit.FormatTime(token.GetUntil()), token.GetLastUsed())
			}
		})
	})
}

func tokenRevokeCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	cmd := c.Command(&cobra.Command{
		Use:     "revoke TOKEN",
		Short:   "Revoke a token, by its name",
		Example: "  rlsd token revoke support",
	}, func(ctx context.Context, args []string) error {
		response, err := c.RevokeToken(ctx, &adminv1.RevokeTokenRequest{Name: args[0], Reason: write.Reason, DryRun: write.DryRun})
		if err != nil {
			return err
		}
		return c.PrintWrite(write, response, func(t *kit.Table) { t.Line("Revoked token %s.", args[0]) })
	})
	write.Bind(cmd.Flags())
	return cmd
}

func tokenWhoAmICommand(c *kit.AdminClient) *cobra.Command {
	return c.Command(&cobra.Command{
		Use:     "whoami",
		Short:   "Show the name and role of the token in use",
		Example: "  rlsd token whoami",
	}, func(ctx context.Context, _ []string) error {
		response, err := c.WhoAmI(ctx, &adminv1.WhoAmIRequest{})
		if err != nil {
			return err
		}
		return c.Print(response, func(t *kit.Table) {
			t.Row("Token:", response.GetName())
			t.Row("Role:", adminmsg.EnumWord(response.GetRole()))
			if response.Account != nil {
				t.Row("Account:", response.GetAccount())
			}
			t.Row("From:", c.TokenSource)
		})
	})
}
