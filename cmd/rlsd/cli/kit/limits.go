package kit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
)

// BindLimits adds --limit, and a flag for each usual window. It returns their names.
func BindLimits(flags *pflag.FlagSet, limits *adminv1.Limits) []string {
	names := []string{BindLimitList(flags, limits)}
	for _, window := range adminmsg.UsualWindows() {
		names = append(names, window.String())
		flags.Func(window.String(), "requests per "+window.String()+": `N`, or unlimited", func(text string) error {
			limit, err := adminmsg.ParseAmount(text)
			adminmsg.SetLimit(limits, window, limit)
			return err
		})
	}
	return names
}

// BindLimitList adds --limit alone, and returns its name.
func BindLimitList(flags *pflag.FlagSet, limits *adminv1.Limits) string {
	flags.Func("limit", "a `limit` as [METER=]AMOUNT/WINDOW, such as 200/minute or tokens=90000/month; may be repeated", func(text string) error {
		limit, err := quota.ParseLimit(text)
		limits.List = append(limits.List, adminmsg.Limit(limit))
		return err
	})
	return "limit"
}

// BindOverage adds --overage, and returns its name.
func BindOverage(flags *pflag.FlagSet, limits *adminv1.Limits) string {
	flags.Func("overage", "admit this `amount` past a month's or a year's limit, as [METER=]AMOUNT/WINDOW; may be repeated", func(text string) error {
		overage, err := quota.ParseLimit(text)
		limits.List = append(limits.List, &adminv1.Limit{Meter: overage.Meter, Window: overage.Window.String(), Overage: adminmsg.AmountValue(overage.Amount)})
		return err
	})
	return "overage"
}

// BindRemoveLimits adds --remove-limit, and returns its name.
func BindRemoveLimits(flags *pflag.FlagSet, names *[]string) string {
	flags.StringArrayVar(names, "remove-limit", nil, "remove the limit of this `name`, as [METER/]WINDOW, such as month or tokens/month; may be repeated")
	return "remove-limit"
}

// RequireLimits is BindLimits and BindOverage for a command that needs one of those
// flags, or of others. --minute, --hour and --day then go together.
func RequireLimits(cmd *cobra.Command, limits *adminv1.Limits, others ...string) {
	names := append(append(BindLimits(cmd.Flags(), limits), BindOverage(cmd.Flags(), limits)), others...)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		given, together := cmd.Flags().Changed, []string{"minute", "hour", "day"}
		if !slices.ContainsFunc(names, given) {
			return UsageError(cmd, errors.New("the limits are missing; give --limit, or --minute, --hour and --day"))
		}
		for _, name := range together {
			if !given(name) && slices.ContainsFunc(together, given) {
				return UsageError(cmd, fmt.Errorf("--%s is missing; give --minute, --hour and --day, each a number or unlimited, or else use --limit", name))
			}
		}
		return nil
	}
}

// LimitColumns says how a table shows limits: a column for each of some usual
// windows, and one for all other limits if any row has such.
type LimitColumns struct {
	windows []quota.Window
	others  bool
}

// ColumnsFor has the minute, the hour and the day, and whatever else some row limits.
func ColumnsFor[Row any](rows []Row, limitsOf func(Row) *adminv1.Limits) (columns LimitColumns) {
	named := map[quota.Window]bool{}
	for _, row := range rows {
		for _, limit := range adminmsg.LimitsOf(limitsOf(row)) {
			if tiers.IsUsual(limit) {
				named[limit.Window] = true
			} else {
				columns.others = true
			}
		}
	}
	columns.windows = slices.DeleteFunc(adminmsg.UsualWindows(), func(window quota.Window) bool { return !named[window] && !adminmsg.GoesTogether(window) })
	return columns
}

// Headings names the columns.
func (c LimitColumns) Headings() Cells {
	headings := adminmsg.Each(c.windows, func(window quota.Window) any { return strings.ToUpper(window.String()) })
	if c.others {
		headings = append(headings, "OTHER LIMITS")
	}
	return headings
}

// Cells is one row's limits. An overage follows its amount after a plus sign.
func (c LimitColumns) Cells(message *adminv1.Limits) (cells Cells) {
	limits := adminmsg.LimitsOf(message)
	for _, window := range c.windows {
		cell := ""
		if limit, named := limits.Find(quota.Requests, window); named {
			cell = quota.FormatAmount(limit.Amount) + overageText("+%s", limit)
		}
		cells = append(cells, cell)
	}
	if c.others {
		others := slices.DeleteFunc(limits, tiers.IsUsual)
		cells = append(cells, strings.Join(adminmsg.Each(others, func(limit quota.Limit) string { return limit.String() + overageText("+%s", limit) }), " "))
	}
	return cells
}

// DescribeLimits names the limits that are given, as in "10 a minute, 600 an hour".
func DescribeLimits(limits *adminv1.Limits) string {
	return strings.Join(adminmsg.Each(adminmsg.LimitsOf(limits), describeLimit), ", ")
}

// describeLimit differs from quota's Words in its bare digits, which scripts read.
func describeLimit(limit quota.Limit) string {
	text := quota.FormatAmount(limit.Amount)
	if limit.Meter != quota.Requests {
		text += " " + limit.Meter
	}
	return text + " " + limit.Window.Per() + overageText(" plus %s overage", limit)
}

func overageText(format string, limit quota.Limit) string {
	if limit.Overage == 0 {
		return ""
	}
	return fmt.Sprintf(format, quota.FormatAmount(limit.Overage))
}
