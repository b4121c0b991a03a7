package accounts

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func newShadowCommand() *cobra.Command {
	var c kit.AdminClient
	return c.Group(&cobra.Command{
		Use:   "shadow",
		Short: "Try limits without enforcing them",
		Long:  "Try limits without enforcing them. In shadow mode every request passes, and a metric counts those that would have been denied.",
	}, shadowSwitchCommand(&c, true), shadowSwitchCommand(&c, false), shadowStatusCommand(&c))
}

func shadowSwitchCommand(c *kit.AdminClient, on bool) *cobra.Command {
	var write kit.WriteFlags
	var all bool
	word := kit.OnOff(on)
	cmd := c.Command(&cobra.Command{
		Use:     word + " [ACCOUNT]",
		Short:   "Turn shadow mode " + word + " for one account, or with --all for the whole service",
		Example: "  rlsd shadow " + word + " acme\n  rlsd shadow " + word + " --all",
	}, func(ctx context.Context, args []string) error {
		if all {
			response, err := c.SetServiceShadow(ctx, &adminv1.SetServiceShadowRequest{Shadow: new(on), Reason: write.Reason, DryRun: write.DryRun})
			if err != nil {
				return err
			}
			return c.PrintWrite(write, response, func(t *kit.Table) { t.Line("Shadow mode is %s for the whole service.", word) })
		}
		response, err := c.SetAccountShadow(ctx, &adminv1.SetAccountShadowRequest{
			Account: args[0], Shadow: new(on), Reason: write.Reason, DryRun: write.DryRun, ExpectedVersion: write.Version,
		})
		if err != nil {
			return err
		}
		return c.PrintChange(write, response, "Turned shadow mode %s for %s.", word, args[0])
	})
	// A forgotten argument must not lift every account's limits.
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if all == (len(args) == 1) {
			return kit.UsageError(cmd, errors.New("give either an account or --all"))
		}
		return nil
	}
	cmd.Flags().BoolVar(&all, "all", false, "the switch for the whole service; accounts keep their own")
	write.BindVersioned(cmd.Flags())
	cmd.MarkFlagsMutuallyExclusive("all", "if-version")
	return cmd
}

func shadowStatusCommand(c *kit.AdminClient) *cobra.Command {
	return c.Command(&cobra.Command{
		Use:     "status",
		Short:   "Show the switch for the whole service; 'account show' has an account's",
		Example: "  rlsd shadow status",
	}, func(ctx context.Context, _ []string) error {
		response, err := c.GetSettings(ctx, &adminv1.GetSettingsRequest{})
		if err != nil {
			return err
		}
		return c.Print(response, func(t *kit.Table) {
			t.Line("Shadow mode is %s for the whole service.", kit.OnOff(response.GetSettings().GetShadow()))
			if response.GetReplicaShadow() {
				t.Line("This replica was started with --shadow, so every request to it passes.")
			}
		})
	})
}
