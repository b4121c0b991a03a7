package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers"
)

func newKeyCommand() *cobra.Command {
	var c adminClient
	return c.group(&cobra.Command{Use: "key", Short: "Manage the API keys that customers send"},
		keyCreateCommand(&c), keyListCommand(&c), keyRevokeCommand(&c))
}

func keyCreateCommand(c *adminClient) *cobra.Command {
	var write writeFlags
	request := &adminv1.CreateKeyRequest{}
	cmd := c.command(&cobra.Command{
		Use:   "create ACCOUNT",
		Short: "Create an API key",
		Long: `Create an API key, and the account if it is new.

The key is printed alone on standard output, this once: only its hash is kept.`,
		Example: "  rlsd key create acme\n  KEY=$(rlsd key create acme --note staging --until 90d)",
	}, func(ctx context.Context, args []string) error {
		request.Account, request.RequestId = args[0], write.id()
		request.Reason, request.DryRun, request.ExpectedVersion = write.reason, write.dryRun, write.version
		response, err := c.CreateKey(ctx, request)
		if err != nil {
			return write.withResendAdvice(err)
		}
		return c.printWrite(write, response, func(t *table) {
			if response.GetChange().GetCreated() {
				c.remark("Created account %s.", args[0])
			}
			c.showSecret(t, "key "+response.GetKey().GetId()+" for "+args[0], response.GetSecret())
		})
	})
	flags := cmd.Flags()
	flags.StringVar(&request.Note, "note", "", "`text` to tell this key from others")
	bindUntil(flags, &request.Until, "when it stops working, if ever")
	write.bindVersioned(flags)
	write.bindRequestID(flags)
	return cmd
}

func keyListCommand(c *adminClient) *cobra.Command {
	return c.command(&cobra.Command{
		Use:     "list ACCOUNT",
		Short:   "List an account's keys by id",
		Example: "  rlsd key list acme",
	}, func(ctx context.Context, args []string) error {
		response, err := c.ListKeys(ctx, &adminv1.ListKeysRequest{Account: args[0]})
		if err != nil {
			return err
		}
		return c.print(response, func(t *table) { keyRows(t, response.GetKeys()) })
	})
}

func keyRevokeCommand(c *adminClient) *cobra.Command {
	var write writeFlags
	cmd := c.command(&cobra.Command{
		Use:     "revoke ID",
		Short:   "Revoke a key for good, by the id that 'key list' shows",
		Example: `  rlsd key revoke ID --reason "leaked"`,
	}, func(ctx context.Context, args []string) error {
		response, err := c.RevokeKey(ctx, &adminv1.RevokeKeyRequest{
			Id: args[0], Reason: write.reason, DryRun: write.dryRun, ExpectedVersion: write.version,
		})
		if err != nil {
			return err
		}
		return c.printWrite(write, response, func(t *table) {
			t.line("Revoked key %s of %s.", response.GetKey().GetId(), response.GetChange().GetAfter().GetAccount().GetId())
		})
	})
	write.bindVersioned(cmd.Flags())
	return cmd
}

func keyRows(t *table, keys []*adminv1.Key) {
	t.row("KEY", "STATE", "CREATED", "UNTIL", "NOTE")
	for _, key := range keys {
		t.row(key.GetId(), tiers.KeyState(key, time.Now()), formatTime(key.GetCreated()), formatTime(key.GetUntil()), key.GetNote())
	}
}
