package access

import (
	"bufio"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
)

func newKeyCommand() *cobra.Command {
	var c kit.AdminClient
	return c.Group(&cobra.Command{Use: "key", Short: "Manage the API keys that customers send"},
		keyCreateCommand(&c), keyListCommand(&c), keyFindCommand(&c), keyEditCommand(&c), keyRotateCommand(&c), keyRevokeCommand(&c))
}

func keyCreateCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	request := &adminv1.CreateKeyRequest{Limits: &adminv1.Limits{}}
	cmd := c.Command(&cobra.Command{
		Use:   "create ACCOUNT",
		Short: "Create an API key",
		Long: `Create an API key, and the account if it is new.

The key is printed alone on standard output, this once: only its hash is kept. Its own limits
apply as well as those of the account.`,
		Example: "  rlsd key create acme\n  KEY=$(rlsd key create acme --note staging --until 90d --limit 100/day)",
	}, func(ctx context.Context, args []string) error {
		request.Account, request.RequestId = args[0], write.ID()
		request.Reason, request.DryRun, request.ExpectedVersion = write.Reason, write.DryRun, write.Version
		response, err := c.CreateKey(ctx, request)
		if err != nil {
			return write.WithResendAdvice(err)
		}
		return c.PrintWrite(write, response, func(t *kit.Table) {
			if response.GetChange().GetCreated() {
				c.Remark("Created account %s.", args[0])
			}
			for _, notice := range response.GetChange().GetNotices() {
				c.Remark("%s", notice.GetMessage())
			}
			c.ShowSecret(t, "key "+response.GetKey().GetId()+" for "+args[0], response.GetSecret())
		})
	})
	flags := cmd.Flags()
	flags.StringVar(&request.Note, "note", "", "`text` to tell this key from others")
	kit.BindUntil(flags, &request.Until, &request.UntilDate, "when it stops working, if ever")
	kit.BindLimitList(flags, request.Limits)
	write.BindVersioned(flags)
	write.BindRequestID(flags)
	return cmd
}

func keyListCommand(c *kit.AdminClient) *cobra.Command {
	return c.Command(&cobra.Command{
		Use:     "list ACCOUNT",
		Short:   "List an account's keys by id",
		Example: "  rlsd key list acme",
	}, func(ctx context.Context, args []string) error {
		response, err := c.ListKeys(ctx, &adminv1.ListKeysRequest{Account: args[0]})
		if err != nil {
			return err
		}
		return c.Print(response, func(t *kit.Table) { KeyRows(t, response.GetKeys()) })
	})
}

func keyFindCommand(c *kit.AdminClient) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "find",
		Short: "Find the account of a key that is pasted on standard input",
		Long: `Find the account and the id of a key, such as one that has leaked.

The key is read from standard input, so that it stays out of the shell's history and the list of processes.`,
		Example: "  rlsd key find < leaked.txt",
	}
	c.Command(cmd, func(ctx context.Context, _ []string) error {
		c.Remark("Reading the key from standard input.")
		lines := bufio.NewScanner(cmd.InOrStdin())
		for lines.Scan() && lines.Text() == "" {
			continue
		}
		response, err := c.FindKey(ctx, &adminv1.FindKeyRequest{Secret: lines.Text()})
		if err != nil {
			return err
		}
		return c.Print(response, func(t *kit.Table) {
			t.Row("Account:", response.GetAccount())
			t.Line("")
			KeyRows(t, []*adminv1.Key{response.GetKey()})
		})
	})
	// The usual message would repeat the argument, which is likely the key.
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return kit.UsageError(cmd, errors.New("give the key on standard input, not as an argument"))
		}
		return nil
	}
	return cmd
}

func keyEditCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	request := &adminv1.EditKeyRequest{Limits: &adminv1.Limits{}}
	cmd := c.Command(&cobra.Command{
		Use:   "edit ID",
		Short: "Change a key's limits, end or note",
		Long:  "Change a key's limits, end or note. What is not given stays as it is. Keys that were rotated from each other share their limits.",
		Example: `  rlsd key edit ID --limit 500/day --note "partner integration"
  rlsd key edit ID --remove-limit day --no-end`,
	}, func(ctx context.Context, args []string) error {
		request.Id = args[0]
		request.Reason, request.DryRun, request.ExpectedVersion = write.Reason, write.DryRun, write.Version
		response, err := c.EditKey(ctx, request)
		if err != nil {
			return err
		}
		return c.PrintWrite(write, response, func(t *kit.Table) {
			kit.ChangeHeading(t, response.GetChange(), "Changed key %s.", response.GetKey().GetId())
			KeyRows(t, []*adminv1.Key{response.GetKey()})
			for _, notice := range response.GetChange().GetNotices() {
				t.Line("Notice: %s", notice.GetMessage())
			}
		})
	})
	flags := cmd.Flags()
	kit.BindOptional(flags, &request.Note, "note", "`text` to tell this key from others")
	kit.BindUntil(flags, &request.Until, &request.UntilDate, "when it stops working")
	flags.BoolVar(&request.ClearUntil, "no-end", false, "remove its end")
	write.BindVersioned(flags)
	cmd.MarkFlagsMutuallyExclusive("until", "no-end")
	cmd.MarkFlagsOneRequired(kit.BindLimitList(flags, request.Limits), kit.BindRemoveLimits(flags, &request.RemoveLimits), "note", "until", "no-end")
	return cmd
}

func keyRotateCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	request := &adminv1.RotateKeyRequest{}
	cmd := c.Command(&cobra.Command{
		Use:   "rotate ID --grace SPAN",
		Short: "Replace a key with a new one",
		Long: `Replace a key with a new one, which is printed alone on standard output, this once.

The new key has the old one's limits, usage, note and end. The old one works until the grace is
over, or until its own end if that is sooner.`,
		Example: "  KEY=$(rlsd key rotate ID --grace 24h)",
	}, func(ctx context.Context, args []string) error {
		request.Id, request.RequestId = args[0], write.ID()
		request.Reason, request.DryRun, request.ExpectedVersion = write.Reason, write.DryRun, write.Version
		response, err := c.RotateKey(ctx, request)
		if err != nil {
			return write.WithResendAdvice(err)
		}
		return c.PrintWrite(write, response, func(t *kit.Table) {
			c.Remark("Key %s stops working at %s.", response.GetOldKey().GetId(), kit.FormatTime(response.GetOldKey().GetUntil()))
			c.ShowSecret(t, "key "+response.GetKey().GetId()+" for "+response.GetChange().GetAfter().GetAccount().GetId(), response.GetSecret())
		})
	})
	flags := cmd.Flags()
	flags.Func("grace", "the `span` for which the old key goes on working; 0 ends it now", func(text string) error {
		grace, err := tiers.ParseSpan(text)
		request.GraceSeconds = new(int64(grace / time.Second))
		return err
	})
	_ = cmd.MarkFlagRequired("grace") // It fails only for a flag that does not exist.
	write.BindVersioned(flags)
	write.BindRequestID(flags)
	return cmd
}

func keyRevokeCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	cmd := c.Command(&cobra.Command{
		Use:     "revoke ID",
		Short:   "Revoke a key for good, by the id that 'key list' shows",
		Example: `  rlsd key revoke ID --reason "leaked"`,
	}, func(ctx context.Context, args []string) error {
		response, err := c.RevokeKey(ctx, &adminv1.RevokeKeyRequest{
			Id: args[0], Reason: write.Reason, DryRun: write.DryRun, ExpectedVersion: write.Version,
		})
		if err != nil {
			return err
		}
		return c.PrintWrite(write, response, func(t *kit.Table) {
			t.Line("Revoked key %s of %s.", response.GetKey().GetId(), response.GetChange().GetAfter().GetAccount().GetId())
		})
	})
	write.BindVersioned(cmd.Flags())
	return cmd
}

// KeyRows prints a table of API keys.
func KeyRows(t *kit.Table, keys []*adminv1.Key) {
	t.Row("KEY", "STATE", "SUFFIX", "CREATED", "UNTIL", "LAST USED", "LIMITS", "NOTE")
	for _, key := range keys {
		t.Row(key.GetId(), adminmsg.KeyState(key, time.Now()), key.GetSuffix(), kit.FormatTime(key.GetCreated()), kit.FormatTime(key.GetUntil()),
			key.GetLastUsed(), kit.DescribeLimits(key.GetLimits()), key.GetNote())
	}
}
