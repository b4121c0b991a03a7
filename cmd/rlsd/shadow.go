package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func newShadowCommand() *cobra.Command {
	var c adminClient
	return c.group(&cobra.Command{
		Use:   "shadow",
		Short: "Try limits without enforcing them",
		Long:  "Try limits without enforcing them. In shadow mode every request passes, and a metric counts those that would have been denied.",
	}, shadowSwitchCommand(&c, true), shadowSwitchCommand(&c, false), shadowStatusCommand(&c))
}

func shadowSwitchCommand(c *adminClient, on bool) *cobra.Command {
	var write writeFlags
	var all bool
	word := onOff(on)
	cmd := c.command(&cobra.Command{
		Use:     word + " [ACCOUNT]",
		Short:   "Turn shadow mode " + word + " for one account, or with --all for the whole service",
		Example: "  rlsd shadow " + word + " acme\n  rlsd shadow " + word + " --all",
	}, func(ctx context.Context, args []string) error {
		if all {
			response, err := c.SetServiceShadow(ctx, &adminv1.SetServiceShadowRequest{Shadow: on, Reason: write.reason, DryRun: write.dryRun})
			if err != nil {
				return err
			}
			return c.printWrite(write, response, func(t *table) { t.line("Shadow mode is %s for the whole service.", word) })
		}
		response, err := c.SetAccountShadow(ctx, &adminv1.SetAccountShadowRequest{
			Account: args[0], Shadow: on, Reason: write.reason, DryRun: write.dryRun, ExpectedVersion: write.version,
		})
		if err != nil {
			return err
		}
		return c.printChange(write, response, "Turned shadow mode %s for %s.", word, args[0])
	})
	// A forgotten argument must not lift every account's limits.
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if all == (len(args) == 1) {
			return usageError(cmd, errors.New("give either an account or --all"))
		}
		return nil
	}
	cmd.Flags().BoolVar(&all, "all", false, "the switch for the whole service; accounts keep their own")
	write.bindVersioned(cmd.Flags())
	cmd.MarkFlagsMutuallyExclusive("all", "if-version")
	return cmd
}

func shadowStatusCommand(c *adminClient) *cobra.Command {
	return c.command(&cobra.Command{
		Use:     "status",
		Short:   "Show the switch for the whole service; 'account show' has an account's",
		Example: "  rlsd shadow status",
	}, func(ctx context.Context, _ []string) error {
		response, err := c.GetSettings(ctx, &adminv1.GetSettingsRequest{})
		if err != nil {
			return err
		}
		return c.print(response, func(t *table) {
			t.line("Shadow mode is %s for the whole service.", onOff(response.GetSettings().GetShadow()))
			if response.GetReplicaShadow() {
				t.line("This replica was started with --shadow, so every request to it passes.")
			}
		})
	})
}
