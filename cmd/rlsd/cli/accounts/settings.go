package accounts

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers"
)

func newSettingsCommand() *cobra.Command {
	var c kit.AdminClient
	return c.Group(&cobra.Command{Use: "settings", Short: "Choose the defaults of the whole service, and the wording of errors"},
		settingsShowCommand(&c), settingsSetCommand(&c))
}

func settingsShowCommand(c *kit.AdminClient) *cobra.Command {
	return c.Command(&cobra.Command{
		Use:     "show",
		Short:   "Show the settings of the whole service",
		Example: "  rlsd settings show",
	}, func(ctx context.Context, _ []string) error {
		response, err := c.GetSettings(ctx, &adminv1.GetSettingsRequest{})
		if err != nil {
			return err
		}
		return c.Print(response, func(t *kit.Table) { settingsRows(t, response.GetSettings()) })
	})
}

func settingsSetCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	request := &adminv1.SetSettingsRequest{}
	cmd := c.Command(&cobra.Command{
		Use:   "set",
		Short: "Change settings on every replica",
		Long:  "Change settings on every replica. What is not given stays as it is, and an empty value restores the default.",
		Example: `  rlsd settings set --message "Slow down, please." --doc-url https://example.com/docs/errors
  rlsd settings set --default-plan sandbox --default-product api --time-zone Europe/Berlin`,
	}, func(ctx context.Context, _ []string) error {
		request.Reason, request.DryRun = write.Reason, write.DryRun
		response, err := c.SetSettings(ctx, request)
		if err != nil {
			return err
		}
		return c.PrintWrite(write, response, func(t *kit.Table) {
			settingsRows(t, response.GetAfter())
			kit.NoticeRows(t, response.GetNotices())
		})
	})
	flags := cmd.Flags()
	kit.BindOptional(flags, &request.DefaultPlan, "default-plan", "the `plan` of an account with no subscription in force")
	kit.BindOptional(flags, &request.DefaultProduct, "default-product", "the `product` of a day pass, and of an imported row that names none")
	kit.BindOptional(flags, &request.Message, "message", "the `text` of a 429")
	kit.BindOptional(flags, &request.DocUrl, "doc-url", "the `URL` of the page that explains errors; each adds its code as the #fragment, unless this has one")
	kit.BindOptional(flags, &request.TimeZone, "time-zone", "the `zone` of the accounts that have none of their own")
	flags.Func("slot-lifetime", "the `span` after which a request in flight frees its slot, if its end is never reported", func(text string) error {
		lifetime, err := tiers.ParseSpan(cmp.Or(text, "0"))
		request.SlotLifetimeSeconds = new(int32(min(lifetime/time.Second, math.MaxInt32)))
		return err
	})
	flags.Func("ipv6-prefix", "how many leading `bits` of an IPv6 address are counted as one client", func(text string) error {
		bits, err := strconv.ParseUint(cmp.Or(text, "0"), 10, 8)
		if err != nil {
			return errors.New("give a number of bits, such as 56")
		}
		request.Ipv6Prefix = new(int32(bits))
		return nil
	})
	write.Bind(flags)
	cmd.MarkFlagsOneRequired("default-plan", "default-product", "message", "doc-url", "time-zone", "slot-lifetime", "ipv6-prefix")
	return cmd
}

func settingsRows(t *kit.Table, settings *adminv1.Settings) {
	t.Row("Default plan:", settings.GetDefaultPlan())
	t.Row("Default product:", settings.GetDefaultProduct())
	t.Row("Message:", settings.GetMessage())
	t.Row("Doc URL:", settings.GetDocUrl())
	t.Row("Time zone:", settings.GetTimeZone())
	t.Row("Slot lifetime:", time.Duration(settings.GetSlotLifetimeSeconds())*time.Second)
	t.Row("IPv6 prefix:", settings.GetIpv6Prefix())
	t.Row("Shadow mode:", kit.OnOff(settings.GetShadow()))
}
