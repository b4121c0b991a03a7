package accounts

import (
	"context"

	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func newSettingsCommand() *cobra.Command {
	var c kit.AdminClient
	return c.Group(&cobra.Command{Use: "settings", Short: "Choose the default plan and product, and the wording of errors"},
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
  rlsd settings set --default-plan sandbox --default-product api`,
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
	write.Bind(flags)
	cmd.MarkFlagsOneRequired("default-plan", "default-product", "message", "doc-url")
	return cmd
}

func settingsRows(t *kit.Table, settings *adminv1.Settings) {
	t.Row("Default plan:", settings.GetDefaultPlan())
	t.Row("Default product:", settings.GetDefaultProduct())
	t.Row("Message:", settings.GetMessage())
	t.Row("Doc URL:", settings.GetDocUrl())
	t.Row("Shadow mode:", kit.OnOff(settings.GetShadow()))
}
