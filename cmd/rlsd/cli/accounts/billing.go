package accounts

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/dates"
	"example.com/rlsd/internal/quota"
)

// This file has the commands that concern an account's billing periods.

func accountSetCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	request := &adminv1.SetAccountRequest{}
	cmd := c.Command(&cobra.Command{
		Use:   "set ACCOUNT",
		Short: "Set an account's billing date or time zone",
		Long: `Set an account's billing date or time zone, creating the account if it is new.

Its months start on the date's day of the month, and its years on that day of the year. Its days,
months and years start at midnight in the zone. The present periods keep their start and their
usage, and end at the first new boundary. An empty value restores the default.`,
		Example: "  rlsd account set acme --billing-date 2027-01-17 --time-zone Asia/Tokyo",
	}, func(ctx context.Context, args []string) error {
		request.Account = args[0]
		request.Reason, request.DryRun, request.ExpectedVersion = write.Reason, write.DryRun, write.Version
		response, err := c.SetAccount(ctx, request)
		if err != nil {
			return err
		}
		return c.PrintWrite(write, response, func(t *kit.Table) {
			kit.ChangeHeading(t, response.GetChange(), "Changed the billing periods of %s.", args[0])
			billingRows(t, response.GetChange().GetAfter())
			kit.NoticeRows(t, response.GetChange().GetNotices())
		})
	})
	flags := cmd.Flags()
	flags.Func("billing-date", "any `date` on which one of its billing years starts", func(text string) error {
		request.BillingDate = &text
		if text == "" {
			return nil
		}
		date, isDate, err := dates.Read(text, "")
		if err == nil && !isDate {
			return errors.New("give a date with no time of day, since periods start at midnight")
		}
		request.BillingDate = new(date.Format(time.DateOnly))
		return err
	})
	kit.BindOptional(flags, &request.TimeZone, "time-zone", "its `zone`, such as Asia/Tokyo")
	write.BindVersioned(flags)
	cmd.MarkFlagsOneRequired("billing-date", "time-zone")
	return cmd
}

// billingRows say when each of the account's periods next renews.
func billingRows(t *kit.Table, view *adminv1.AccountView) {
	t.Row("Billing date:", cmp.Or(view.GetAccount().GetBillingDate(), "none, so months start on the 1st"))
	t.Row("Time zone:", view.GetTimeZone())
	zone, err := quota.LoadZone(view.GetTimeZone())
	for _, period := range view.GetPeriods() {
		renewal := kit.FormatTime(period.GetUntil())
		if err == nil && zone != time.UTC {
			renewal += period.GetUntil().AsTime().In(zone).Format(" (2 January 2006 there)")
		}
		t.Row("The "+period.GetWindow()+" renews:", renewal)
	}
}

func contractTopUpCommand(c *kit.AdminClient) *cobra.Command {
	var write kit.WriteFlags
	request := &adminv1.TopUpRequest{Limits: &adminv1.Limits{}}
	cmd := c.Command(&cobra.Command{
		Use:   "top-up ACCOUNT --limit LIMIT",
		Short: "Add to an account's limits for its present day, month or year",
		Long: `Add to an account's limits for its present day, month or year, creating the account if it is new.

Top-ups add up, and what is left of them ends with the period. 'rlsd contract end' takes one back.`,
		Example: "  rlsd contract top-up acme --limit tokens=1000000/month --request-id order-7",
	}, func(ctx context.Context, args []string) error {
		request.Account, request.RequestId = args[0], write.ID()
		request.Reason, request.DryRun, request.ExpectedVersion = write.Reason, write.DryRun, write.Version
		response, err := c.TopUp(ctx, request)
		if err != nil {
			return write.WithResendAdvice(err)
		}
		topUp := response.GetTopUp()
		end := response.GetChange().GetAfter().GetTerms()[topUp.GetId()].GetUntil()
		description := topUp.GetId() + ": " + kit.DescribeLimits(topUp.GetLimits()) + describeDates(topUp.GetFrom(), end)
		if !response.GetChange().GetChanged() {
			c.Remark("This request id already added top-up %s.", description)
		}
		return c.PrintChange(write, response, "Added top-up %s.", description)
	})
	flags := cmd.Flags()
	kit.BindLimitList(flags, request.Limits)
	flags.StringVar(&request.Note, "note", "", "`text` to keep with the top-up")
	write.BindVersioned(flags)
	write.BindRequestID(flags)
	return cmd
}
